//! Small questions to the model. Each answer is kept in the conversation, so that no question is asked twice.

use std::hash::Hasher;
use std::sync::Mutex;

use agent_core::text::thousands;
use agent_core::{CancellationToken, Delta, Message, Part, ProviderError, Reply, Request, StopReason, Usage, lock};
use serde::{Deserialize, Serialize};

use crate::Choice;
use crate::guide::{Guide, Interruption, Work};
use crate::words::names;

/// What a model may spend on thinking that cannot be turned off.
const THINKING_ROOM: u64 = 4096;
/// For a model that puts its choice into a sentence.
const SENTENCE_TOKENS: u64 = 40;
/// If the options together have lower odds than this, the model had something else in mind.
const LEAST_ODDS: f64 = 0.02;

#[derive(Default)]
pub(crate) struct Question<'a> {
    pub(crate) system: &'a str,
    /// The user's and the assistant's, in turn.
    pub(crate) messages: Vec<Message>,
    /// Goes at the end of the last message, and is no part of what the answer is remembered by.
    pub(crate) postscript: String,
    /// The reply's first words and the text that ends it, for a server that can continue a reply.
    pub(crate) prefill: String,
    pub(crate) stop: Option<String>,
    /// What another server is told instead.
    pub(crate) without_prefill: String,
    /// If there are any, the reply goes on with one of these.
    pub(crate) options: &'a [&'a str],
    pub(crate) most_tokens: u64,
    /// Above zero, the reply is a random sample with this seed.
    pub(crate) sample: u32,
    /// Whether the reply so far, with its prefill, is all that is needed.
    pub(crate) is_enough: Option<&'a (dyn Fn(&str) -> bool + Sync)>,
    /// The user sees that a call of this tool is being written. A reply without a prefill is shown itself.
    pub(crate) for_tool: Option<&'a str>,
}

impl<'a> Question<'a> {
    pub(crate) fn new(system: &'a str, text: impl Into<String>, prefill: &str) -> Self {
        Self { system, messages: vec![Message::user(text)], prefill: prefill.into(), ..Self::default() }
    }

    pub(crate) fn until(self, stop: &str, most_tokens: u64) -> Self {
        Self { stop: Some(stop.into()), most_tokens, ..self }
    }

    fn among(self, options: &'a [&'a str], most_tokens: u64) -> Self {
        let instead = format!("Go on from \"{}\" with only one of these:\n{}", self.prefill, options.join("\n"));
        Self { options, most_tokens, without_prefill: instead, ..self }
    }
}

/// The model's reply, with its prefill. It is stored in this form.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct ModelText {
    pub(crate) text: String,
    pub(crate) cut: bool,
    /// The likeliest tokens after the prefill.
    pub(crate) odds: Vec<(String, f64)>,
}

/// The option that `text` names first, or else begins.
fn option_in<'a>(text: &str, prefill: &str, options: &[&'a str]) -> Option<&'a str> {
    let text = text.strip_prefix(prefill).unwrap_or(text).trim().to_lowercase();
    let place = |option: &'a str| {
        let wanted = option.to_lowercase();
        let is_whole = |(at, _): &(usize, &str)| names(&text[..at + wanted.len()]).last() == names(&wanted).last();
        Some((text.match_indices(&wanted).find(is_whole)?.0, std::cmp::Reverse(option.len()), option))
    };
    let named = options.iter().copied().filter_map(place).min().map(|(.., option)| option);
    named.or_else(|| options.iter().copied().find(|option| text.len() > 1 && option.to_lowercase().starts_with(&text)))
}

impl Guide<'_> {
    /// The odds of each option as the next word. An option is a word, and then others that a model says for it. Where
    /// the server gives no odds, the model's choice has them all. They add up to zero if it took none.
    pub(crate) async fn weigh<const N: usize>(&mut self, question: Question<'_>, options: [&str; N]) -> Work<[f64; N]> {
        let prefill = question.prefill.clone();
        let words = options.map(|option| names(option).next().unwrap_or_default());
        let said = self.ask(question.among(&words, 1)).await?;
        let odds = options.map(|option| {
            let begins = |token: &str| token.len() > 2 && names(option).any(|word| word.starts_with(token));
            said.odds.iter().filter(|(token, _)| begins(&token.trim().to_lowercase())).map(|it| it.1).sum::<f64>()
        });
        let total: f64 = odds.iter().sum();
        let chosen = words.map(|word| f64::from(option_in(&said.text, &prefill, &words) == Some(word)));
        Ok(if total < LEAST_ODDS { chosen } else { odds.map(|odds| odds / total) })
    }

    /// The option that the model takes.
    pub(crate) async fn pick<'o>(&mut self, question: Question<'_>, options: &[&'o str]) -> Work<Option<&'o str>> {
        if options.len() < 2 {
            return Ok(options.first().copied());
        }
        let prefill = question.prefill.clone();
        let longest = options.iter().map(|option| option.len() as u64).max().unwrap_or_default();
        Ok(option_in(&self.ask(question.among(options, longest + 2)).await?.text, &prefill, options))
    }

    pub(crate) async fn ask(&mut self, question: Question<'_>) -> Work<ModelText> {
        // The fingerprint is stored, so its hash must be the same in every release.
        let mut hasher = fnv::FnvHasher::default();
        question.messages.iter().for_each(|message| hasher.write(message.text().as_bytes()));
        hasher.write(format!("{}{}{}", question.system, question.prefill, question.sample).as_bytes());
        let fingerprint = format!("{:016x}", hasher.finish());
        if let Some(known) = self.known_answer(&fingerprint).and_then(|known| ModelText::deserialize(known).ok()) {
            return Ok(known);
        }
        let said = self.ask_anew(&question).await?;
        self.new_answers.insert(fingerprint, serde_json::json!(said));
        Ok(said)
    }

    async fn ask_anew(&mut self, question: &Question<'_>) -> Work<ModelText> {
        let mut thinks = self.model.info().thinking.is_some_and(|level| !matches!(level.as_str(), "off" | "none"));
        let mut prefill = if self.model.takes_prefill() { question.prefill.as_str() } else { "" };
        loop {
            // A prefill would take the place of the thinking.
            prefill = if thinks { "" } else { prefill };
            let more_tokens = u64::from(thinks) * THINKING_ROOM + u64::from(prefill.is_empty()) * SENTENCE_TOKENS;
            match self.send(question, prefill, question.most_tokens + more_tokens).await {
                Err(error) if !prefill.is_empty() && self.model.refuses_prefill(&error) => prefill = "",
                Err(error) => return Err(Interruption::Failed(without_overflow(error))),
                Ok(Choice { reply, .. }) if reply.stop == StopReason::Filtered => {
                    return Err(Interruption::Refused(reply.explanation));
                }
                Ok(Choice { reply, first_token }) => {
                    let cut = reply.stop != StopReason::Finished;
                    if thinks || !cut || !reply.parts.iter().any(|part| matches!(part, Part::Reasoning(_))) {
                        // Rounded, so that a later step reads back from the log exactly what this one saw.
                        let odds = first_token.into_iter().map(|(token, odds)| (token, (odds * 1e3).round() / 1e3));
                        let odds = odds.filter(|(_, odds)| *odds > 0.0).collect();
                        return Ok(ModelText { text: with_prefill(prefill, &reply.text()), cut, odds });
                    }
                    thinks = true;
                }
            }
        }
    }

    async fn send(&mut self, question: &Question<'_>, prefill: &str, cap: u64) -> Result<Choice, ProviderError> {
        let prefills = !prefill.is_empty();
        let mut messages = question.messages.clone();
        let additions = [&*question.postscript, if prefills { "" } else { &question.without_prefill }];
        if let Some(last) = messages.last_mut() {
            last.parts.extend(additions.into_iter().filter(|it| !it.is_empty()).map(|it| Part::Text(it.into())));
        }
        messages.extend(prefills.then(|| assistant(prefill)));
        let mut request = Request::new(question.system.trim(), &messages);
        request.max_output = Some(cap);
        request.variation = question.sample;
        // Text that follows other paragraphs is shown with them, at the end.
        let streams = question.prefill.is_empty() && self.report.is_empty() && self.streamed.is_empty();
        let (written, enough) = (Mutex::new(String::new()), CancellationToken::new());
        let relay = |delta| {
            let mut written = lock(&written);
            if let Delta::Retry { .. } = delta {
                written.clear();
            }
            let Delta::Text(more) = delta else { return (self.deltas)(delta) };
            written.push_str(&more);
            if more.contains('\n') && question.is_enough.is_some_and(|it| it(&with_prefill(prefill, &written))) {
                enough.cancel();
            }
            // With nothing to see, the reply's speed is still counted from here.
            let call = question.for_tool.map(|tool| Delta::Call { name: tool.into(), bytes: written.len() });
            (self.deltas)(call.unwrap_or(Delta::Text(if streams { more } else { String::new() })));
        };
        let asked = async {
            if prefills && !question.options.is_empty() {
                return self.model.choose(request, question.options, &relay).await;
            }
            let stop = question.stop.as_deref().filter(|_| prefills);
            Ok(Choice::new(self.model.complete_greedily(request, stop, &relay).await?, Vec::new()))
        };
        let so_far = || Ok(Choice::new(Reply::new(vec![Part::Text(lock(&written).clone())]), Vec::new()));
        let choice = enough.run_until_cancelled(asked).await.unwrap_or_else(so_far)?;
        let sent = messages.iter().map(|message| message.text().len()).sum::<usize>() + question.system.len();
        self.usage += choice.reply.usage.unwrap_or(Usage::new(sent as u64 / 4, choice.reply.text().len() as u64 / 4));
        if streams {
            self.streamed = lock(&written).clone();
        }
        Ok(choice)
    }
}

/// Some servers repeat the prefill, and some ignore it and open a code block of their own.
fn with_prefill(prefill: &str, text: &str) -> String {
    let has_it = text.starts_with(prefill.lines().next().unwrap_or_default()) || crate::fence::opens_a_block(text);
    if has_it { text.into() } else { format!("{prefill}{text}") }
}

/// The loop would answer an overflow with a compaction, which cannot make a small request smaller.
fn without_overflow(error: ProviderError) -> ProviderError {
    let ProviderError::Overflow { window, message } = error else { return error };
    let size = window.map(|window| format!(" of {} tokens", thousands(window))).unwrap_or_default();
    let way_out = "Shorten the message, or give the model a larger window.";
    ProviderError::Failed(format!("The request does not fit the window{size}: {message}\n{way_out}"))
}

pub(crate) fn assistant(text: &str) -> Message {
    Message::new(agent_core::Role::Assistant, vec![Part::Text(text.trim_start().into())])
}
