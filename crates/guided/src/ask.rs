//! Small questions to the model. Each answer is kept in the conversation, so that no question is asked twice.

use std::hash::Hasher;
use std::sync::Mutex;

use agent_core::text::thousands;
use agent_core::{
    CancellationToken, Delta, Message, Part, ProviderError, Reply, Request, Role, StopReason, Usage, lock,
};
use serde_json::json;

use crate::Choice;
use crate::guide::{Guide, Interruption};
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
    pub(crate) shown: Shown,
}

/// What the user sees while the model writes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Shown {
    #[default]
    Nothing,
    /// That a call of this tool is being written.
    Call(&'static str),
    Text,
}

/// The model's reply, with its prefill.
#[derive(Default)]
pub(crate) struct ModelText {
    pub(crate) text: String,
    pub(crate) was_cut: bool,
    /// The likeliest tokens after the prefill, with their odds.
    pub(crate) first_token: Vec<(String, f64)>,
}

/// The options with their odds, which add up to one, or to zero if the model took none.
pub(crate) struct Odds(Vec<(String, f64)>);

impl Odds {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn of(&self, option: &str) -> f64 {
        self.0.iter().find(|(name, _)| name == option).map_or(0.0, |(_, odds)| *odds)
    }
}

/// The option that `text` names first, or else begins.
fn option_in<'a>(text: &str, options: &[&'a str]) -> Option<&'a str> {
    let text = text.trim().to_lowercase();
    let place = |option: &'a str| {
        let option_text = option.to_lowercase();
        let is_whole =
            |(at, _): &(usize, &str)| names(&text[..at + option_text.len()]).last() == names(&option_text).last();
        Some((text.match_indices(&option_text).find(is_whole)?.0, std::cmp::Reverse(option.len()), option))
    };
    let named = options.iter().copied().filter_map(place).min().map(|(.., option)| option);
    named.or_else(|| options.iter().copied().find(|option| text.len() > 1 && option.to_lowercase().starts_with(&text)))
}

impl Guide<'_> {
    /// The odds of each option as the next word. An option is a word, and then others that a model says for it. Where
    /// the server gives no odds, the model's choice has them all.
    pub(crate) async fn weigh(&mut self, question: Question<'_>, options: &[&[&str]]) -> Result<Odds, Interruption> {
        let words: Vec<_> = options.iter().map(|words| words[0]).collect();
        let said = self.ask_for_one_of(question, &words, 1).await?;
        let odds_of = |words: &[&str]| {
            let is_one = |token: &str| token.len() > 2 && words.iter().any(|word| word.starts_with(token));
            said.first_token
                .iter()
                .filter(|(token, _)| is_one(&token.trim().to_lowercase()))
                .map(|it| it.1)
                .sum::<f64>()
        };
        let total: f64 = options.iter().map(|words| odds_of(words)).sum();
        if total < LEAST_ODDS {
            return Ok(Odds(Vec::from_iter(option_in(&said.text, &words).map(|word| (word.to_owned(), 1.0)))));
        }
        Ok(Odds(options.iter().map(|words| (words[0].to_owned(), odds_of(words) / total)).collect()))
    }

    /// The option that the model takes.
    pub(crate) async fn pick<'o>(
        &mut self,
        question: Question<'_>,
        options: &[&'o str],
    ) -> Result<Option<&'o str>, Interruption> {
        if options.len() < 2 {
            return Ok(options.first().copied());
        }
        let longest = options.iter().map(|option| option.len()).max().unwrap_or_default();
        Ok(option_in(&self.ask_for_one_of(question, options, longest as u64 + 2).await?.text, options))
    }

    /// The text is without its prefill.
    async fn ask_for_one_of(
        &mut self,
        question: Question<'_>,
        options: &[&str],
        most_tokens: u64,
    ) -> Result<ModelText, Interruption> {
        let prefill = question.prefill.clone();
        let without_prefill = format!("Go on from \"{prefill}\" with only one of these:\n{}", options.join("\n"));
        let said = self.ask(Question { options, most_tokens, without_prefill, ..question }).await?;
        Ok(ModelText { text: said.text.strip_prefix(&prefill).unwrap_or(&said.text).to_owned(), ..said })
    }

    pub(crate) async fn ask(&mut self, question: Question<'_>) -> Result<ModelText, Interruption> {
        // The key is stored, so its hash must be the same in every release.
        let mut hasher = fnv::FnvHasher::default();
        question.messages.iter().for_each(|message| hasher.write(message.text().as_bytes()));
        hasher.write(format!("{}{}{}", question.system, question.prefill, question.sample).as_bytes());
        let key = format!("{:016x}", hasher.finish());
        if let Some(known) = self.known_answers.get(&key).or(self.new_answers.get(&key)) {
            let first_token = serde_json::from_value(known["odds"].clone()).unwrap_or_default();
            let text = known["text"].as_str().unwrap_or_default().into();
            return Ok(ModelText { text, was_cut: known["cut"] == true, first_token });
        }
        let said = self.ask_anew(&question).await?;
        self.new_answers.insert(key, json!({ "text": said.text, "cut": said.was_cut, "odds": said.first_token }));
        Ok(said)
    }

    async fn ask_anew(&mut self, question: &Question<'_>) -> Result<ModelText, Interruption> {
        let thinks = self.model.info().thinking.is_some_and(|level| !matches!(level.as_str(), "off" | "none"));
        // A prefill would take the place of the thinking.
        let mut prefills = !question.prefill.is_empty() && !thinks && self.model.takes_prefill();
        let mut thinking_room = if thinks { THINKING_ROOM } else { 0 };
        loop {
            let cap = question.most_tokens + thinking_room + if prefills { 0 } else { SENTENCE_TOKENS };
            let Choice { reply, first_token } = match self.send(question, prefills, cap).await {
                Err(error) if prefills && self.model.refuses_prefill(&error) => {
                    prefills = false;
                    continue;
                }
                reply => reply.map_err(|error| Interruption::Failed(without_overflow(error)))?,
            };
            if reply.stop == StopReason::Filtered {
                return Err(Interruption::Refused(reply.explanation));
            }
            let was_cut = reply.stop != StopReason::Finished;
            if was_cut && thinking_room == 0 && reply.parts.iter().any(|part| matches!(part, Part::Reasoning(_))) {
                (thinking_room, prefills) = (THINKING_ROOM, false);
                continue;
            }
            let text = if prefills { with_prefill(&question.prefill, reply.text()) } else { reply.text() };
            // Rounded, so that a later step reads back from the log exactly what this one saw.
            let first_token = first_token.into_iter().map(|(token, odds)| (token, (odds * 1e3).round() / 1e3));
            return Ok(ModelText { text, was_cut, first_token: first_token.filter(|(_, odds)| *odds > 0.0).collect() });
        }
    }

    async fn send(&mut self, question: &Question<'_>, prefills: bool, cap: u64) -> Result<Choice, ProviderError> {
        let mut messages = question.messages.clone();
        let additions = [&*question.postscript, if prefills { "" } else { &question.without_prefill }];
        if let Some(last) = messages.last_mut() {
            last.parts.extend(additions.into_iter().filter(|it| !it.is_empty()).map(|it| Part::Text(it.into())));
        }
        messages.extend(prefills.then(|| assistant(&question.prefill)));
        let mut request = Request::new(question.system.trim(), &messages);
        (request.max_output, request.variation) = (Some(cap), question.sample);
        // Text that follows other paragraphs is shown with them, at the end.
        let streams = question.shown == Shown::Text && self.report.is_empty() && self.streamed.is_empty();
        let (written, enough, deltas) = (Mutex::new(String::new()), CancellationToken::new(), self.deltas);
        let relay = |delta| match delta {
            Delta::Text(more) => {
                lock(&written).push_str(&more);
                let so_far = || with_prefill(if prefills { &question.prefill } else { "" }, lock(&written).clone());
                if more.contains('\n') && question.is_enough.is_some_and(|is_enough| is_enough(&so_far())) {
                    enough.cancel();
                }
                match question.shown {
                    Shown::Call(tool) => deltas(Delta::Call { name: tool.into(), bytes: lock(&written).len() }),
                    // With nothing to see, the reply's speed is still counted from here.
                    _ => deltas(Delta::Text(if streams { more } else { String::new() })),
                }
            }
            Delta::Retry { .. } => {
                lock(&written).clear();
                deltas(delta);
            }
            _ => deltas(delta),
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
        let estimate = || Usage::new(sent as u64 / 4, choice.reply.text().len() as u64 / 4);
        self.usage += choice.reply.usage.unwrap_or_else(estimate);
        if streams {
            self.streamed = std::mem::take(&mut *lock(&written));
        }
        Ok(choice)
    }
}

/// Some servers repeat the prefill, and some ignore it and open a code block of their own.
fn with_prefill(prefill: &str, text: String) -> String {
    let has_it = text.starts_with(prefill.lines().next().unwrap_or_default()) || crate::fence::opens_a_block(&text);
    if has_it { text } else { format!("{prefill}{text}") }
}

/// The loop would answer an overflow with a compaction, which cannot make a small request smaller.
fn without_overflow(error: ProviderError) -> ProviderError {
    let ProviderError::Overflow { window, message } = error else { return error };
    let size = window.map(|window| format!(" of {} tokens", thousands(window))).unwrap_or_default();
    let way_out = "Shorten the message, or give the model a larger window.";
    ProviderError::Failed(format!("The request does not fit the window{size}: {message}\n{way_out}"))
}

pub(crate) fn assistant(text: &str) -> Message {
    Message::new(Role::Assistant, vec![Part::Text(text.trim_start().into())])
}
