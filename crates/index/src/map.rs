//! The most important declarations of a project, within a budget.

use std::path::Path;

use crate::HashMap;
use crate::Snapshot;
use crate::entry::Entry;
use crate::index::Usage;
use crate::outline::{Declaration, Kind, Row};
use crate::role::Role;
use crate::terms::{Field, Term, exact, pieces};

/// What is in focus comes before all else, and what it uses or is used by counts this many times as much.
const IN_FOCUS: f32 = 1e6;
const NEAR_FOCUS: f32 = 20.0;
/// How many files in focus are asked what they mention.
const MOST_FOCUS_FILES: usize = 50;

/// The result of [`Snapshot::map`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Map {
    /// Each file's path from the index's root and its rows, the most important file first. A row is a line of the form
    /// `LINE: declaration`, indented by its depth.
    pub files: Vec<(String, Vec<String>)>,
    /// How many other files declare something.
    pub files_left_out: usize,
    /// The items of the focus that name no file, folder or symbol.
    pub unknown_focus: Vec<String>,
}

/// What the user's focus names.
struct Focus<'a> {
    /// For each entry, whether a path names it.
    has_file: Vec<bool>,
    files: Vec<&'a Entry>,
    /// Each symbol's entry, line and name.
    symbols: Vec<(usize, u32, Term)>,
    unknown: Vec<String>,
}

impl<'a> Focus<'a> {
    fn new(entries: &'a [std::sync::Arc<Entry>], items: &[&str]) -> Self {
        let mut focus =
            Self { has_file: vec![false; entries.len()], files: Vec::new(), symbols: Vec::new(), unknown: Vec::new() };
        for item in items {
            let place = Path::new(item.trim_start_matches("./"));
            let own_name = item.trim_end_matches("()").rsplit(['.', ':', '#']).next().unwrap_or(item);
            let mut is_known = false;
            for (at, entry) in entries.iter().enumerate() {
                let is_named = Path::new(&*entry.path).ancestors().any(|path| path.ends_with(place));
                let may_declare = entry.terms.has(Field::Name.term(exact(own_name)));
                let symbols = if may_declare { entry.outline.find(item) } else { Vec::new() };
                focus.has_file[at] |= is_named;
                if is_named || !symbols.is_empty() {
                    is_known = true;
                    focus.files.extend((focus.files.len() < MOST_FOCUS_FILES).then_some(&**entry));
                }
                focus.symbols.extend(symbols.iter().take(5).map(|(_, it)| (at, it.line, exact(&it.name))));
            }
            focus.unknown.extend((!is_known).then(|| (*item).to_owned()));
        }
        focus
    }

    /// Each declaration's weight in one file.
    fn weights(&self, at: usize, entry: &Entry, usage: &HashMap<Term, Usage>) -> Vec<f32> {
        let uses_a_symbol = self.symbols.iter().take(20).any(|(.., name)| entry.terms.has(Field::Mention.term(*name)));
        // For each declaration that is open: in how many files its name is mentioned.
        let mut outer: Vec<u32> = Vec::new();
        let weight = |declaration: &Declaration| {
            let name = exact(&declaration.name);
            let mut usage = usage.get(&name).copied().unwrap_or_default();
            // A file that never names the type probably means another's member of that name.
            outer.truncate(declaration.depth.into());
            usage.mentioned_in = usage.mentioned_in.min(outer.last().copied().unwrap_or(u32::MAX));
            outer.push(if declaration.kind == Kind::Module { u32::MAX } else { usage.mentioned_in });
            let weight = importance(declaration, usage) * if entry.role == Role::Source { 1.0 } else { 0.02 };
            let is_used =
                || usage.declared_in < 3 && self.files.iter().any(|it| it.terms.has(Field::Mention.term(name)));
            if self.symbols.contains(&(at, declaration.line, name)) {
                IN_FOCUS * IN_FOCUS
            } else if self.has_file[at] {
                weight * IN_FOCUS
            } else if uses_a_symbol || is_used() {
                weight * NEAR_FOCUS
            } else {
                weight
            }
        };
        entry.outline.declarations.iter().map(weight).collect()
    }
}

/// By how many other files mention its name. A name that many files declare says little of which one is meant, and a
/// member or variable that is one plain word is often mentioned by chance.
fn importance(declaration: &Declaration, usage: Usage) -> f32 {
    let declared_in = usage.declared_in.max(1);
    let users = usage.mentioned_in.saturating_sub(declared_in) as f32;
    let is_plain_word = pieces(&declaration.name).nth(1).is_none();
    let is_member = declaration.depth > 0 || !declaration.owner.is_empty();
    let by_kind = match declaration.kind {
        Kind::Type => 1.0,
        Kind::Function if is_plain_word && is_member => 0.1,
        Kind::Function if is_plain_word => 0.4,
        Kind::Function => 0.7,
        Kind::Variable if !is_plain_word => 0.3,
        Kind::Prototype if !is_plain_word => 0.2,
        _ => 0.02,
    };
    let users = if declaration.is_private { users.min(1.0) } else { users };
    by_kind * (0.1 + users / (declared_in * declared_in) as f32).sqrt()
}

impl Snapshot {
    /// The declarations that other files mention most, in about `most_bytes`. `focus` names files, folders and symbols
    /// that come first, followed by what they use and what uses the symbols.
    pub fn map(&self, focus: &[&str], most_bytes: usize) -> Map {
        let focus = Focus::new(&self.entries, focus);
        let is_listed = |(at, entry): &(usize, &std::sync::Arc<Entry>)| {
            let is_code = matches!(entry.role, Role::Source | Role::Test | Role::Example);
            (is_code || focus.has_file[*at]) && !entry.outline.declarations.is_empty()
        };
        let listed: Vec<_> = self.entries.iter().enumerate().filter(is_listed).collect();
        let usage = self.usage(listed.iter().flat_map(|(_, it)| &it.outline.declarations).map(|it| exact(&it.name)));
        let mut ranked = Vec::new();
        for (at, entry) in &listed {
            let mut weights: Vec<_> = focus.weights(*at, entry, &usage).into_iter().enumerate().collect();
            weights.sort_by(|a, b| b.1.total_cmp(&a.1));
            // Each further row of a file is worth less, so that no file takes all the room.
            let rows = weights.into_iter().enumerate();
            ranked.extend(rows.map(|(rank, (index, weight))| (weight / (1.0 + rank as f32 / 4.0), *at, index)));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut chosen: HashMap<usize, Chosen> = HashMap::default();
        let mut room = most_bytes;
        for (weight, at, index) in ranked {
            let entry = &self.entries[at];
            let file = chosen.entry(at).or_insert_with(|| Chosen::new(entry, &self.text(entry)));
            let heading = if file.shown.is_empty() { entry.path.len() + 1 } else { 0 };
            let new: Vec<_> = with_outer(entry, index).filter(|index| !file.shown.contains(index)).collect();
            let size = heading + new.iter().map(|index| file.rows[*index].len() + 1).sum::<usize>();
            let Some(left) = room.checked_sub(size) else { break };
            room = left;
            file.shown.extend(new);
            file.weight += weight;
        }
        let mut chosen: Vec<_> = chosen.into_iter().filter(|(_, file)| !file.shown.is_empty()).collect();
        chosen.sort_by(|a, b| b.1.weight.total_cmp(&a.1.weight).then(a.0.cmp(&b.0)));
        let files_left_out = listed.len() - chosen.len();
        let files = chosen.into_iter().map(|(at, mut file)| {
            file.shown.sort_unstable();
            (self.entries[at].path.to_string(), file.shown.iter().map(|index| file.rows[*index].clone()).collect())
        });
        Map { files: files.collect(), files_left_out, unknown_focus: focus.unknown }
    }
}

/// A file that has come up for the map.
struct Chosen {
    /// One for each declaration.
    rows: Vec<String>,
    shown: Vec<usize>,
    weight: f32,
}

impl Chosen {
    fn new(entry: &Entry, text: &str) -> Self {
        let lines: Vec<_> = text.lines().collect();
        let row = |it: &Declaration| {
            format!("{}{}", "  ".repeat(usize::from(it.depth) + 1), Row::new(&lines, it.line, it.line))
        };
        Self { rows: entry.outline.declarations.iter().map(row).collect(), shown: Vec::new(), weight: 0.0 }
    }
}

/// A declaration's index, and those of the declarations that it lies in.
fn with_outer(entry: &Entry, index: usize) -> impl Iterator<Item = usize> {
    let all = &entry.outline.declarations;
    std::iter::successors(Some(index), move |inner| all[..*inner].iter().rposition(|it| it.depth < all[*inner].depth))
}
