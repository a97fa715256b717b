//! A closer look at one likely file: which of its declarations fit the query, and which of its lines the query quotes.

use super::query::Query;
use super::saturated;
use crate::HashMap;
use crate::entry::Entry;
use crate::outline::{Declaration, Row};
use crate::terms::{Field, Phrases, exact, split, words};

/// Lines that are in no declaration are taken this many at a time.
const LOOSE_LINES: usize = 20;
/// How many words a passage of ordinary length has.
const USUAL_LENGTH: f32 = 120.0;
const MOST_ROWS: usize = 4;
/// A passage is shown if it has this share of the best one's score.
const WORTH_SHOWING: f32 = 0.5;
const VAGUE: f32 = 0.7;

#[derive(Default)]
pub(super) struct Reading {
    /// The score of the best passage, for the whole query and for its first line.
    pub(super) best: f32,
    pub(super) best_for_title: f32,
    /// The numbers of the query's phrases that the file has.
    pub(super) phrases: Vec<usize>,
    /// Best first.
    pub(super) rows: Vec<Row>,
}

/// A declaration without those inside it, or a run of other lines.
#[derive(Clone, Default)]
struct Passage {
    /// A probe's number, once for each time that it occurs.
    found: Vec<usize>,
    length: u32,
    /// The score and the number of the line that fits best.
    best_line: (f32, u32),
    /// The same, for a line that the query quotes.
    quoted_line: (f32, u32),
}

/// `rarity` is by the number of a probe. `pointed` are the lines that the query names.
pub(super) fn read(entry: &Entry, text: &str, query: &Query<'_>, rarity: &[f32], pointed: &[u32]) -> Reading {
    let lines: Vec<_> = text.lines().collect();
    let declarations = &entry.outline.declarations;
    let mut owners: Vec<_> = (0..lines.len()).map(|line| declarations.len() + line / LOOSE_LINES).collect();
    for (index, it) in declarations.iter().enumerate() {
        let own = (it.first_line as usize).saturating_sub(1)..lines.len().min(it.last_line as usize);
        owners.get_mut(own).unwrap_or_default().fill(index);
    }
    let mut passages = vec![Passage::default(); declarations.len() + lines.len() / LOOSE_LINES + 1];
    let mut reading = Reading::default();
    let worth = |number: usize| rarity[number] * (query.probes[number].weight + query.probes[number].title_weight);
    let mut known: HashMap<&str, Vec<usize>> = HashMap::default();
    let mut phrases = Phrases::default();
    for ((line, number), owner) in lines.iter().zip(1..).zip(&owners) {
        let passage = &mut passages[*owner];
        let found_before = passage.found.len();
        let mut quoted = 0.0;
        for (_, word) in words(line) {
            passage.length += 1;
            passage.found.extend_from_slice(known.entry(word).or_insert_with(|| probes_in(word, Field::Text, query)));
            if let Some(phrase) = phrases.push(word).and_then(|it| query.terms.number_of(Field::Message.term(it))) {
                reading.phrases.push(phrase);
                quoted += 1.0;
            }
        }
        let found = &mut passage.found[found_before..];
        found.sort_unstable();
        let score = found.chunk_by(|a, b| a == b).map(|same| worth(same[0])).sum::<f32>();
        if score > passage.best_line.0 {
            passage.best_line = (score, number);
        }
        if quoted >= if query.is_short { 1.0 } else { 3.0 } && quoted * score > passage.quoted_line.0 {
            passage.quoted_line = (quoted * score, number);
        }
    }
    reading.phrases.sort_unstable();
    reading.phrases.dedup();

    let asked_for: Vec<_> =
        query.name.iter().flat_map(|name| entry.outline.find(name)).map(|(_, it)| it.line).collect();
    let mut ranked = Vec::new();
    for (index, passage) in passages.iter_mut().enumerate() {
        passage.found.sort_unstable();
        let (mut score, mut title_score) = (0.0, 0.0);
        for same in passage.found.chunk_by(|a, b| a == b) {
            let value = rarity[same[0]] * saturated(same.len() as f32, passage.length as f32 / USUAL_LENGTH);
            score += value * query.probes[same[0]].weight;
            title_score += value * query.probes[same[0]].title_weight;
        }
        reading.best = reading.best.max(score);
        reading.best_for_title = reading.best_for_title.max(title_score);
        let declaration = declarations.get(index);
        let by_name = declaration.map_or(0.0, |it| names_in(it, query).into_iter().map(worth).sum());
        let is_pointed = |line: &u32| owners.get((*line as usize).wrapping_sub(1)) == Some(&index);
        let pointed = pointed.iter().copied().find(is_pointed);
        let is_named = pointed.is_some() || declaration.is_some_and(|it| asked_for.contains(&it.line));
        // Imports, and a class as a whole, say less of where to look than a function does.
        let is_vague =
            declaration.is_none_or(|it| declarations.get(index + 1).is_some_and(|next| next.depth > it.depth));
        let score = (score + title_score + by_name) * if is_vague { VAGUE } else { 1.0 };
        ranked.push((is_named, score + passage.quoted_line.0 / 2.0, index, pointed));
    }
    ranked.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    let least = ranked.iter().map(|it| it.1).fold(0.0, f32::max) * WORTH_SHOWING;
    // Of a run of overloads, the last one has the body.
    let is_overload = |index: usize| {
        let pair = declarations.get(index).zip(declarations.get(index + 1));
        pair.is_some_and(|(it, next)| it.line == it.last_line && (&it.name, it.kind) == (&next.name, next.kind))
    };
    ranked.retain(|it| it.0 || it.1 > least);
    let has_others = ranked.iter().any(|it| !is_overload(it.2));
    ranked.retain(|it| !has_others || !is_overload(it.2));
    for (_, _, index, pointed) in ranked.into_iter().take(MOST_ROWS) {
        let passage = &passages[index];
        let declaration = declarations.get(index);
        reading.rows.extend(declaration.map(|it| it.row(&lines)));
        // Where its name does not show why a declaration is listed, one of its lines does.
        let needs_line = declaration.is_none_or(|it| query.is_short && names_in(it, query).is_empty());
        let quoted = Some(passage.quoted_line.1).filter(|line| *line > 0);
        let line = pointed.or(quoted).or(needs_line.then_some(passage.best_line.1));
        let line = line.filter(|line| *line > 0 && declaration.is_none_or(|it| it.line != *line));
        reading.rows.extend(line.map(|line| Row::new(&lines, line, line)));
    }
    reading
}

fn probes_in(name: &str, field: Field, query: &Query<'_>) -> Vec<usize> {
    let mut numbers = Vec::new();
    split(name, |term| numbers.extend(query.terms.number_of(field.term(term))));
    numbers
}

fn names_in(declaration: &Declaration, query: &Query<'_>) -> Vec<usize> {
    let mut numbers = probes_in(&declaration.name, Field::Text, query);
    numbers.extend(query.terms.number_of(Field::Name.term(exact(&declaration.name))));
    numbers
}
