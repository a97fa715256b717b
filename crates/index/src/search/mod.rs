//! Ranking files for a query. All files are scored from the index, and the likeliest are then read and scored again.

mod history;
mod passages;
mod query;
mod signals;

pub use history::History;
use query::Query;
use signals::{Signal, Signals};

use crate::HashMap;
use crate::entry::Entry;
use crate::outline::Row;
use crate::role::{Role, is_test_word, stem};
use crate::terms::{Field, Term, exact, join, pieces, stemmed};
use crate::{Snapshot, parallel};

/// How many files are read, unless more results are wanted.
const FINALISTS: usize = 30;
/// How many of the files with the best text are asked what they use.
const WITNESSES: usize = 8;
/// Puts a file that declares the very name that was asked for before all others.
const DECLARES_THE_NAME: f32 = 20.0;
/// For a file with a string that most of a short query quotes.
const HOLDS_THE_MESSAGE: f32 = 4.0;
/// A file that is this far behind the best has a closeness of 1/e.
const CLOSENESS_SCALE: f32 = 10.0;

/// A file that a search found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Match {
    /// From the index's root.
    pub path: String,
    /// Its declarations and lines that fit the query, best first.
    pub rows: Vec<Row>,
    /// How close it comes to the best file, from 0 to 1.
    pub closeness: f32,
    /// The share of the query's words that it or its path has, from 0 to 1.
    pub coverage: f32,
}

struct Candidate<'a> {
    entry: &'a Entry,
    signals: Signals,
    /// The lines that the query points to.
    pointed: Vec<u32>,
    /// For being just what a short query asks for.
    bonus: f32,
    score: f32,
    rows: Vec<Row>,
}

/// BM25's weight for a term that `having` of `all` documents have.
fn rarity(having: u32, all: usize) -> f32 {
    (1.0 + (all as f32 - having as f32 + 0.5).max(0.0) / (having as f32 + 0.5)).ln()
}

/// BM25's value of a count, in a document that is `length` times as long as usual.
fn saturated(count: f32, length: f32) -> f32 {
    count * 2.2 / (count + 1.2 * (0.25 + 0.75 * length))
}

impl Snapshot {
    /// Up to `most` files that `query` is about, best first. It may be a name, a question or a whole bug report.
    pub fn search(&self, query: &str, history: &History, most: usize) -> Vec<Match> {
        let query = Query::new(query);
        let (mut candidates, rarities) = self.by_terms(&query);
        add_places(&mut candidates, &query);
        candidates.retain(|candidate| candidate.signals.0.iter().any(|value| *value > 0.0));
        add_tests(&mut candidates);
        add_history(&mut candidates, history, &query);
        let witnesses = witnesses(&candidates);
        let best = rank(&mut candidates, Signals::default(), &query);

        candidates.truncate(FINALISTS.max(most));
        self.add_passages(&mut candidates, &query, &rarities);
        self.add_references(&mut candidates, &witnesses);
        rank(&mut candidates, best, &query);

        let top = candidates.first().map_or(0.0, |best| best.score);
        let found = candidates.into_iter().take(most).map(|candidate| Match {
            path: candidate.entry.path.to_string(),
            closeness: ((candidate.score - top) / CLOSENESS_SCALE).exp(),
            coverage: query.coverage(&candidate.entry.terms),
            rows: candidate.rows,
        });
        found.collect()
    }

    /// A candidate for each file, and the rarity of each probe.
    fn by_terms(&self, query: &Query<'_>) -> (Vec<Candidate<'_>>, Vec<f32>) {
        let found: Vec<Vec<_>> = self.entries.iter().map(|entry| entry.terms.among(&query.terms).collect()).collect();
        let mut files_with = vec![0; query.probes.len()];
        found.iter().flatten().for_each(|(number, _)| files_with[*number] += 1);
        let rarities: Vec<_> = files_with.iter().map(|having| rarity(*having, self.entries.len())).collect();
        let usual = |size: fn(&Entry) -> usize| {
            let sizes = self.entries.iter().filter(|it| it.role == Role::Source).map(|it| size(it));
            let (total, count) = sizes.fold((0, 0), |(total, count), size| (total + size, count + 1));
            (total as f32 + 50.0) / (count as f32 + 1.0)
        };
        let usual_length = usual(|entry| entry.length as usize);
        let usual_declarations = usual(|entry| entry.outline.declarations.len());
        let is_phrase = |number: &usize| query.probes[*number].field == Field::Message;
        let phrases = (0..query.probes.len()).filter(is_phrase).count();
        let mut candidates = Vec::with_capacity(found.len());
        for (entry, found) in self.entries.iter().zip(found) {
            let mut signals = Signals::default();
            let phrases_found = found.iter().filter(|(number, _)| is_phrase(number)).count();
            for (number, count) in found {
                let probe = query.probes[number];
                let count = f32::from(count);
                // What several files declare or hold points to each of them less.
                let shared = (files_with[number] as f32).sqrt().recip();
                let (signal, for_title, value) = match probe.field {
                    Field::Text => {
                        (Signal::Text, Some(Signal::TextTitle), saturated(count, entry.length as f32 / usual_length))
                    }
                    Field::Declared => {
                        let length = entry.outline.declarations.len() as f32 / usual_declarations;
                        (Signal::Declared, Some(Signal::DeclaredTitle), saturated(count, length))
                    }
                    Field::Name => (Signal::Name, Some(Signal::NameTitle), shared),
                    Field::FileName => (Signal::FileName, Some(Signal::FileNameTitle), 1.0),
                    Field::Folder => (Signal::Folder, Some(Signal::FolderTitle), 1.0),
                    Field::Module => (Signal::Module, None, shared),
                    Field::Message => (Signal::Message, None, shared),
                    Field::Mention => continue,
                };
                signals[signal] += value * rarities[number] * probe.weight;
                if let Some(signal) = for_title {
                    signals[signal] += value * rarities[number] * probe.title_weight;
                }
            }
            let declares = |name: &str| entry.outline.find(name).iter().any(|(_, it)| it.is_definition());
            let declares_the_name = signals[Signal::Declared] > 0.0 && query.name.is_some_and(declares);
            let holds_the_message = query.is_short && phrases_found >= 2 && phrases_found * 2 >= phrases;
            let bonus =
                if declares_the_name { DECLARES_THE_NAME } else { f32::from(holds_the_message) * HOLDS_THE_MESSAGE };
            candidates.push(Candidate { entry, signals, pointed: Vec::new(), bonus, score: 0.0, rows: Vec::new() });
        }
        (candidates, rarities)
    }

    fn add_passages(&self, candidates: &mut [Candidate<'_>], query: &Query<'_>, rarities: &[f32]) {
        let readings = parallel::map(candidates, |it| {
            passages::read(it.entry, &self.text(it.entry), query, rarities, &it.pointed)
        });
        let mut files_with = vec![0_u32; query.probes.len()];
        readings.iter().flat_map(|reading| &reading.phrases).for_each(|number| files_with[*number] += 1);
        for (candidate, reading) in candidates.iter_mut().zip(readings) {
            candidate.signals[Signal::Passage] = reading.best;
            candidate.signals[Signal::PassageTitle] = reading.best_for_title;
            let quoted = reading.phrases.iter().map(|number| (files_with[*number] as f32).powi(-2));
            candidate.signals[Signal::Quoted] = quoted.sum::<f32>().ln_1p();
            candidate.rows = reading.rows;
        }
    }

    fn add_references(&self, candidates: &mut [Candidate<'_>], witnesses: &[(&Entry, f32)]) {
        let names_of = |entry: &Entry| {
            let definitions = entry.outline.declarations.iter().filter(|it| it.is_definition());
            let mut names: Vec<_> = definitions.map(|it| exact(&it.name)).collect();
            names.sort_unstable();
            names.dedup();
            names
        };
        let names: Vec<_> = candidates.iter().map(|candidate| names_of(candidate.entry)).collect();
        let usage = self.usage(names.iter().flatten().copied());
        for (candidate, names) in candidates.iter_mut().zip(names) {
            for (witness, weight) in witnesses.iter().filter(|(witness, _)| witness.path != candidate.entry.path) {
                let used = names.iter().filter(|name| witness.terms.has(Field::Mention.term(**name)));
                let ties = used
                    .filter_map(|name| usage.get(name))
                    .map(|it| 1.0 / (it.declared_in * it.mentioned_in).max(1) as f32);
                candidate.signals[Signal::Referenced] += weight * ties.sum::<f32>().min(1.0);
            }
        }
    }
}

/// Scores and sorts them. Gives the best value of each signal, which is at least that of `best`.
fn rank(candidates: &mut [Candidate<'_>], best: Signals, query: &Query<'_>) -> Signals {
    let best = candidates.iter().fold(best, |best, candidate| best.max(&candidate.signals));
    for candidate in candidates.iter_mut() {
        candidate.score = candidate.signals.score(&best, candidate.entry.role, query) + candidate.bonus;
    }
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    best
}

/// A path in the query may come from another machine, so it means the files that share most of its end.
fn add_places(candidates: &mut [Candidate<'_>], query: &Query<'_>) {
    if query.places.is_empty() {
        return;
    }
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::default();
    for (at, Candidate { entry, .. }) in candidates.iter().enumerate() {
        by_name.entry(entry.path.rsplit('/').next().unwrap_or_default()).or_default().push(at);
    }
    let mut frames = 0.0;
    for place in &query.places {
        let Some(namesakes) = by_name.get(place.parts[0]) else { continue };
        let shared =
            |at: usize| candidates[at].entry.path.rsplit('/').zip(&place.parts).take_while(|(a, b)| a == *b).count();
        let most = namesakes.iter().map(|at| shared(*at)).max().unwrap_or_default();
        let meant: Vec<_> = namesakes.iter().copied().filter(|at| shared(*at) == most).collect();
        let mut is_new_frame = false;
        for at in &meant {
            let Candidate { entry, signals, pointed, .. } = &mut candidates[*at];
            // With other folders than ours, it is probably another project's file of the same name.
            let is_elsewhere = most == 1 && place.parts.len() > 1 && entry.path.contains('/');
            let certainty = if is_elsewhere { 0.2 } else { 1.0 } / meant.len() as f32;
            signals[Signal::Path] = signals[Signal::Path].max(certainty);
            if let Some(line) = place.line.filter(|_| !is_elsewhere) {
                is_new_frame |= pointed.is_empty() && entry.role == Role::Source;
                signals[Signal::Frame] = signals[Signal::Frame].max(certainty / (1.0 + frames));
                pointed.push(line);
            }
        }
        frames += f32::from(u8::from(is_new_frame));
    }
}

/// A report often reads more like the tests of a file than like the file.
fn add_tests(candidates: &mut [Candidate<'_>]) {
    let subject = |entry: &Entry| pieces(stem(&entry.path)).filter(|it| !is_test_word(it)).map(stemmed).reduce(join);
    let mut by_subject: HashMap<Option<Term>, f32> = HashMap::default();
    for test in candidates.iter().filter(|candidate| candidate.entry.role == Role::Test) {
        let best = by_subject.entry(subject(test.entry)).or_default();
        *best = best.max(test.signals[Signal::Text] + test.signals[Signal::TextTitle]);
    }
    for source in candidates.iter_mut().filter(|candidate| candidate.entry.role == Role::Source) {
        source.signals[Signal::Tested] = by_subject.get(&subject(source.entry)).map_or(0.0, |score| score * score);
    }
}

fn add_history(candidates: &mut [Candidate<'_>], history: &History, query: &Query<'_>) {
    let records = history.records(query);
    for Candidate { entry, signals, .. } in candidates {
        let record = records.get(&*entry.path).copied().unwrap_or_default();
        signals[Signal::Churn] = record.churn.ln_1p();
        signals[Signal::Commits] = record.likeness.sqrt();
        signals[Signal::Size] = (entry.length as f32 / 100.0).ln_1p();
    }
}

/// The code whose text fits best, each file with a weight that falls with its rank.
fn witnesses<'a>(candidates: &[Candidate<'a>]) -> Vec<(&'a Entry, f32)> {
    let code = candidates.iter().filter(|it| matches!(it.entry.role, Role::Source | Role::Test | Role::Example));
    let mut best: Vec<_> =
        code.map(|it| (it.entry, it.signals[Signal::Text] + it.signals[Signal::TextTitle])).collect();
    best.sort_by(|a, b| b.1.total_cmp(&a.1));
    best.into_iter().take(WITNESSES).zip(2..).map(|((entry, _), rank)| (entry, 2.0 / rank as f32)).collect()
}
