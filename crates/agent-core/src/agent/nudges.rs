//! Replies that look like an answer and are none: empty, cut off, refused, or stopping short of what they announce.

use super::turn::End;
use crate::message::calls_of;
use crate::text::headline;
use crate::{EndCause, Reply, StopReason};

const EMPTY: &str = "Your last reply was empty. Call a tool to go on, or give your final answer.";
const CUT_OFF: &str = "Your reply was cut off at the output limit. Continue it from the very next character. \
     Repeat nothing, and do not mention the cut.";
const ONLY_ANNOUNCED: &str = "You said what you would do next, and called no tool, so nothing happened. \
     Make the call now. If the work is done, give your final answer.";
const MOST_CONTINUATIONS: u32 = 3;
const LONGEST_EXPLANATION: usize = 500;

/// How a sentence begins in which a model says what it is about to do, after words such as "now" or "next".
const ANNOUNCEMENTS: &[&str] = &["let me ", "let's ", "i'll ", "i will ", "i'm going to ", "i am going to "];
const LEAD_INS: &[&str] = &["ok", "okay", "good", "great", "so", "now", "next", "first", "then", "finally"];
/// With these the sentence is an offer or a sign-off, and the model rightly waits.
const FOR_THE_USER: &[&str] = &["know", "if", "you", "your", "once", "when", "wait", "stop", "leave", "not"];

/// The nudges that one turn has had.
#[derive(Default)]
pub(super) struct Nudges {
    last_was_empty: bool,
    continuations: u32,
    has_only_announced: bool,
}

impl Nudges {
    /// What to tell the model, if `reply` neither works nor answers.
    pub(super) fn after(&mut self, reply: &Reply, can_call_tools: bool) -> Result<Option<&'static str>, End> {
        if reply.stop == StopReason::Filtered {
            return Err(refusal(&reply.explanation));
        }
        if reply.gave_up {
            return Err(End::because(EndCause::GaveUp, "The model could not finish the job. Its answer says why."));
        }
        let text = reply.text();
        if calls_of(&reply.parts).next().is_some() {
            *self = Self { has_only_announced: self.has_only_announced, ..Self::default() };
            Ok(None)
        } else if text.trim().is_empty() {
            if std::mem::replace(&mut self.last_was_empty, true) {
                return Err(End::failed("The model sent two empty replies. Rephrase the goal or try another model."));
            }
            Ok(Some(EMPTY))
        } else if reply.stop == StopReason::OutputCap {
            self.continuations += 1;
            if self.continuations > MOST_CONTINUATIONS {
                let reason = "The answer is incomplete: it kept being cut off at the model's output limit. \
                     Ask for less at a time, or have the model write it to a file.";
                return Err(End::because(EndCause::OutputLimit, reason));
            }
            Ok(Some(CUT_OFF))
        } else if can_call_tools && !self.has_only_announced && ends_in_an_announcement(&text) {
            self.has_only_announced = true;
            Ok(Some(ONLY_ANNOUNCED))
        } else {
            Ok(None)
        }
    }
}

fn refusal(explanation: &str) -> End {
    let said = match headline(&explanation.split_whitespace().collect::<Vec<_>>().join(" "), LONGEST_EXPLANATION) {
        explanation if explanation.is_empty() => "The server gave no reason.".into(),
        explanation => format!("The server said: {explanation}"),
    };
    let reason = format!(
        "The model or its content filter refused this request. {said}\nRephrase the goal or try another model."
    );
    End::because(EndCause::Refused, reason)
}

fn ends_in_an_announcement(text: &str) -> bool {
    let last_line = text.trim_end().lines().next_back().unwrap_or_default().trim_end_matches(['*', '_', ' ']);
    if last_line.ends_with('?') {
        return false;
    }
    let sentence = last_line.rsplit(". ").next().unwrap_or_default().rsplit("! ").next().unwrap_or_default();
    let sentence = sentence.to_lowercase().replace('’', "'");
    let words: Vec<_> = sentence.split([' ', ',', '*', '.']).filter(|word| !word.is_empty()).collect();
    let plain = words.iter().skip_while(|word| LEAD_INS.contains(word)).copied().collect::<Vec<_>>().join(" ");
    // A colon promises more in any language. A lone word before it is a label, or a line of code.
    let breaks_off = last_line.ends_with('：') || (last_line.ends_with(':') && words.len() > 1);
    breaks_off
        || (ANNOUNCEMENTS.iter().any(|start| plain.starts_with(start))
            && !words.iter().any(|word| FOR_THE_USER.contains(word)))
}

#[cfg(test)]
mod tests {
    use super::ends_in_an_announcement;

    #[test]
    fn an_announcement_is_told_from_an_answer() {
        for announcement in [
            "The bound is wrong. Now let me write the fix:",
            "Found it! I’ll update the parser.",
            "OK, next, I will run the tests\n\n",
            "**Now the fix:**",
            "Jetzt korrigiere ich die Datei:",
            "现在修改文件：",
        ] {
            assert!(ends_in_an_announcement(announcement), "{announcement}");
        }
        for answer in [
            "Let me explain. The bound was wrong, and I fixed it.",
            "Fixed. Let me know if anything else is needed.",
            "Done. I'll push it if you want.",
            "I'll leave the rest as it is.",
            "I will not delete the database.",
            "Let's use SQLite, shall we?",
            "The file has:\n```\nelse:\n```",
            "build:",
        ] {
            assert!(!ends_in_an_announcement(answer), "{answer}");
        }
    }
}
