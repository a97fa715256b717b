//! Whether an answer says that the job could not be done.

#[rustfmt::skip]
const INABILITY: &[&str] = &[
    "i could not", "i couldn't", "i cannot", "i can't", "i can not", "i was unable to", "i am unable to",
    "i'm unable to", "i was not able to", "i wasn't able to", "i am not able to", "i'm not able to", "i failed to",
    "i did not manage to", "i didn't manage to", "i have not been able to", "i haven't been able to",
];
/// What follows those when they are about the job, and not about a search or a test run.
#[rustfmt::skip]
const JOBS: &[&str] = &[
    "finish", "complete", "do", "fix", "mend", "repair", "solve", "resolve", "implement", "make", "get", "satisfy",
    "find a way", "find a fix", "find the cause", "find the bug", "figure", "work out",
];
const SURRENDER: &[&str] = &["i give up", "i am giving up", "i'm giving up", "i gave up"];
const ADVERBS: &[&str] = &["still", "really", "honestly", "fully", "completely", "properly", "safely", "quite"];

/// Where an answer says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum GivingUp {
    No,
    /// This may be about a side matter, so it counts only while tests fail.
    Later,
    InTheFirstSentence,
}

pub(super) fn giving_up(answer: &str) -> GivingUp {
    let answer = answer.replace('’', "'").to_lowercase();
    // Quoted text and code are not the model's own words.
    let prose = answer.split("```").step_by(2).flat_map(str::lines).filter(|line| !line.trim_start().starts_with('>'));
    let mut sentences = prose.flat_map(|line| line.split(". ")).filter(|it| it.contains(char::is_alphabetic));
    match sentences.position(admits_failure) {
        None => GivingUp::No,
        Some(0) => GivingUp::InTheFirstSentence,
        Some(_) => GivingUp::Later,
    }
}

fn admits_failure(sentence: &str) -> bool {
    let unquoted = sentence.split(['"', '`', '“', '”']).step_by(2);
    let words = unquoted.flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && c != '\''));
    let words: Vec<_> = words.filter(|word| !word.is_empty() && !ADVERBS.contains(word)).collect();
    let sentence = format!(" {} ", words.join(" ").replace("but could", "i could").replace("but was", "i was"));
    let has = |phrase: &str| sentence.contains(&format!(" {phrase} "));
    SURRENDER.iter().any(|phrase| has(phrase))
        || INABILITY.iter().any(|lead| has(lead) && JOBS.iter().any(|job| has(&format!("{lead} {job}"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_models_own_words_about_the_job_count() {
        for (answer, expected) in [
            ("I could not finish: the parser needs a redesign.", GivingUp::InTheFirstSentence),
            ("**Sorry, I couldn’t get the test to pass.**", GivingUp::InTheFirstSentence),
            ("I tried twice but was unable to fix a.py. It needs a key.", GivingUp::InTheFirstSentence),
            ("I still cannot make it work", GivingUp::InTheFirstSentence),
            ("The sum is right now. I was not able to fix the rounding.", GivingUp::Later),
            ("Done.\n\nI give up on the rest.", GivingUp::Later),
            ("Fixed. I could not find any other caller.", GivingUp::No),
            ("I couldn't run the tests here.", GivingUp::No),
            ("It now prints \"I cannot do that\".", GivingUp::No),
            ("Output:\n```\nI could not finish\n```\n> I give up", GivingUp::No),
            ("The API cannot do that, so I wrote a loop.", GivingUp::No),
            ("", GivingUp::No),
        ] {
            assert_eq!(giving_up(answer), expected, "{answer}");
        }
    }
}
