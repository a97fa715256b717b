//! Takes from a model's rewrite what the request accounts for, and keeps the rest of the original.
//!
//! A small model often writes only the part that it changed, stops early, or leaves a comment where code was. So old
//! and new are matched block by block, and an old block with no counterpart stays unless there is a reason for it to go.

mod block;
mod likeness;
#[cfg(test)]
mod tests;

use super::intent::Kind;
use super::lines::{defined_in, is_a_comment, is_a_definition, starts_a_function};
use super::page::{indent, is_blank};
use super::words::{Terms, has_any, names};
pub(super) use block::block_at;
use block::{Block, parse};
use likeness::{is_another_thing, key, likeness, only_gains};

/// `old` with the changes of `new` that a request of this kind and with these terms can have meant. `None` if `new`
/// has a marker in the place of code, since what that stands for cannot be told.
pub(super) fn merge(old: &str, new: &str, kind: Kind, terms: &Terms) -> Option<String> {
    let old: Vec<_> = old.lines().collect();
    if new.lines().any(|line| stands_for_code(line) && old.iter().all(|known| known.trim() != line.trim())) {
        return None;
    }
    let new = reindented(new.lines().collect(), &old);
    let new: Vec<_> = new.iter().map(String::as_str).collect();
    let merged = |kind| {
        let mut merger =
            Merger { kind, terms, original: &old, lines: Vec::new(), removed: Vec::new(), has_put_back: false };
        merger.level(&old, &new, Place::default());
        merger
    };
    let mut merger = merged(kind);
    // A rewrite that lacks other code too, or different things, does not single out what is to go.
    let is_in_doubt = merger.has_put_back || merger.removed.windows(2).any(|pair| pair[0] != pair[1]) || new.is_empty();
    if kind == Kind::Remove && is_in_doubt {
        merger = merged(Kind::Change);
    }
    Some(merger.lines.iter().flat_map(|line| [line, "\n"]).collect())
}

/// As `...` or `// the rest is unchanged`, but not a spread such as `...rest,`. Models write these in English.
fn stands_for_code(line: &str) -> bool {
    let line = line.trim().replace('…', "...");
    let comment =
        if is_a_comment(&line) { Some(0) } else { [" # ", " //", "<!--"].iter().find_map(|it| line.find(it)) };
    let says_so = |comment: &str| {
        comment.contains("...") || has_any(&["unchanged", "omitted", "rest", "remaining", "existing"], comment)
    };
    comment.is_some_and(|at| says_so(&line[at..]))
        || ["... ", "[... ", "(... "].iter().any(|dots| line.starts_with(dots))
        || (line.contains("...") && names(&line).next().is_none())
}

/// Models move an indented excerpt to the margin.
fn reindented(new: Vec<&str>, old: &[&str]) -> Vec<String> {
    let margin = |lines: &[&str]| {
        let margins = lines.iter().filter(|line| !is_blank(line)).map(|line| line[..indent(line)].to_owned());
        margins.min_by_key(String::len).unwrap_or_default()
    };
    let lost = if margin(&new).is_empty() { margin(old) } else { String::new() };
    new.iter().map(|line| if is_blank(line) { String::new() } else { format!("{lost}{line}") }).collect()
}

#[derive(Clone, Copy, Default)]
struct Place {
    is_in_a_function: bool,
    /// The request names a block that this place is in.
    is_named: bool,
}

struct Merger<'a> {
    kind: Kind,
    terms: &'a Terms,
    original: &'a [&'a str],
    lines: Vec<String>,
    /// The terms of each block that went for having them.
    removed: Vec<u64>,
    has_put_back: bool,
}

impl Merger<'_> {
    fn level(&mut self, old: &[&str], new: &[&str], place: Place) {
        let ((old, last_gap), (new, _)) = (parse(old), parse(new));
        let pairs = self.pair(&old, &new, place);
        let strays = if place.is_in_a_function { Vec::new() } else { self.strays(&old, &new, &pairs) };
        let is_unpaired = |at: &usize| pairs.iter().all(|(_, paired)| paired != at);
        let added: Vec<_> = (0..new.len()).filter(is_unpaired).flat_map(|at| new[at].lines()).map(str::trim).collect();
        let usual_gap = old.last().filter(|_| old.len() > 1).map(|block| block.gap);
        let (start, mut from) = (self.lines.len(), (0, 0));
        // The first block takes the old first gap, and one that was first but is no longer gets the usual one.
        let open = |lines: &mut Vec<String>, gap: Option<&[&str]>, block: &Block<'_>| {
            let gap = match gap {
                _ if lines.len() == start => old.first().map_or(&[][..], |first| first.gap),
                None => usual_gap.unwrap_or(if block.body.is_empty() { &[] } else { &[""] }),
                Some(gap) => gap,
            };
            lines.extend(gap.iter().map(ToString::to_string));
        };
        for (old_at, new_at) in pairs.iter().copied().chain([(old.len(), new.len())]) {
            let (missing, fresh) = (&old[from.0..old_at], &new[from.1..new_at]);
            let is_framed = !pairs.is_empty() || old.len() == 1;
            let kept = self.kept(missing, fresh, &added, place, is_framed);
            for at in kept.iter().map(|at| from.0 + at) {
                // The model took the comma off what it made the last item.
                let had_comma = at > 0 && old[at - 1].lines().last().is_some_and(|line| line.ends_with(','));
                if let Some(last) = self.lines[start..].last_mut().filter(|last| had_comma && !last.ends_with(',')) {
                    last.push(',');
                }
                open(&mut self.lines, (at > 0).then_some(old[at].gap), &old[at]);
                self.lines.extend(old[at].lines().map(str::to_owned));
            }
            let is_kept = |line: &str| kept.iter().flat_map(|at| missing[*at].lines()).any(|it| it == line);
            for (block, at) in fresh.iter().zip(from.1..).filter(|(block, _)| !block.lines().all(is_kept)) {
                open(&mut self.lines, (at > 0).then_some(block.gap), block);
                self.lines.extend(block.lines().map(str::to_owned));
            }
            if let Some((block, partner)) = old.get(old_at).zip(new.get(new_at)) {
                let gap = if old_at == 0 || !fresh.is_empty() { partner.gap } else { block.gap };
                open(&mut self.lines, Some(gap), block);
                self.both(block, if strays.contains(&old_at) { block } else { partner }, place);
            }
            from = (old_at + 1, new_at + 1);
        }
        self.lines.extend(last_gap.iter().map(ToString::to_string));
    }

    /// The old blocks that the model has changed along with the one that the request is plainly about.
    fn strays(&self, old: &[Block<'_>], new: &[Block<'_>], pairs: &[(usize, usize)]) -> Vec<usize> {
        let found = |block: &Block<'_>| block.lines().fold(0, |found, line| found | self.terms.found_in(line));
        let changed = || {
            pairs
                .iter()
                .filter(|(i, j)| !old[*i].lines().flat_map(names).eq(new[*j].lines().flat_map(names)))
                .map(|(i, _)| *i)
        };
        let added = (0..new.len()).filter(|at| self.only_adds() && pairs.iter().all(|(_, j)| j != at));
        let touched = changed().map(|at| &old[at]).chain(added.map(|at| &new[at]));
        let weight = |block: &Block<'_>| self.terms.weight_of(found(block));
        let Some(main) = touched.max_by(|a, b| weight(a).total_cmp(&weight(b))) else { return Vec::new() };
        let name = defined_in(main.head).or(key(main.head)).and_then(|defined| names(defined).last());
        let serves_it = |line: &str| {
            has_any(&["import", "require", "use", "exports"], line) || name.is_some_and(|name| has_any(&[name], line))
        };
        let is_stray = |block: &Block<'_>| {
            found(block) & !found(main) == 0 && weight(block) + 1.0 <= weight(main) && !block.lines().any(serves_it)
        };
        changed().filter(|at| self.kind != Kind::Fix && is_stray(&old[*at])).collect()
    }

    fn both(&mut self, old: &Block<'_>, new: &Block<'_>, place: Place) {
        let is_same = old.head.trim_end() == new.head.trim_end();
        self.lines.push(if is_same { old.head } else { new.head }.into());
        let is_a_function = starts_a_function(old.head) || (old.head.contains('(') && !is_a_definition(old.head));
        let inside = Place {
            is_in_a_function: place.is_in_a_function || is_a_function,
            is_named: place.is_named || self.names(old.head),
        };
        self.level(old.body, new.body, inside);
        self.lines.extend(new.tail.or(old.tail.filter(|_| is_same || !new.body.is_empty())).map(str::to_owned));
    }

    fn names(&self, line: &str) -> bool {
        self.terms.found_in(line) != 0
    }

    fn only_adds(&self) -> bool {
        matches!(self.kind, Kind::Add | Kind::Create)
    }

    /// How sure it is that `new` is a version of `old`; zero if it is none.
    fn affinity(&self, old: &Block<'_>, new: &Block<'_>, place: Place) -> f64 {
        let likeness = likeness(old.head, new.head);
        if old.head.trim() == new.head.trim() {
            return if old.body == new.body { 4.0 } else { 3.0 };
        }
        if self.only_adds() && !(place.is_named && place.is_in_a_function) && !only_gains(old.head, new.head) {
            return 0.0;
        }
        if key(old.head).is_some() && key(old.head) == key(new.head) {
            return 1.0 + likeness;
        }
        // A definition or a setting that only looks like another is not its new version.
        let is_another =
            !place.is_in_a_function && is_another_thing(old, new) && !(self.names(old.head) && old.body == new.body);
        if is_another { 0.0 } else { likeness }
    }

    /// The best pairing that keeps both orders.
    fn pair(&self, old: &[Block<'_>], new: &[Block<'_>], place: Place) -> Vec<(usize, usize)> {
        let mut best = vec![vec![0.0_f64; new.len() + 1]; old.len() + 1];
        for (i, j) in (0..old.len()).rev().flat_map(|i| (0..new.len()).rev().map(move |j| (i, j))) {
            let paired = self.affinity(&old[i], &new[j], place) + best[i + 1][j + 1];
            best[i][j] = paired.max(best[i + 1][j]).max(best[i][j + 1]);
        }
        let (mut pairs, mut i, mut j) = (Vec::new(), 0, 0);
        while i < old.len() && j < new.len() {
            let affinity = self.affinity(&old[i], &new[j], place);
            if affinity > 0.0 && affinity + best[i + 1][j + 1] >= best[i][j] {
                pairs.push((i, j));
                (i, j) = (i + 1, j + 1);
            } else if best[i + 1][j] >= best[i][j + 1] {
                i += 1;
            } else {
                j += 1;
            }
        }
        pairs
    }

    /// Which of the `missing` blocks stay. `fresh` stands in their place, and `added` is all that is new at this
    /// level. `is_framed` says that the model has copied what is around them.
    fn kept(
        &mut self,
        missing: &[Block<'_>],
        fresh: &[Block<'_>],
        added: &[&str],
        place: Place,
        is_framed: bool,
    ) -> Vec<usize> {
        let is_new = |line: &&str| !is_blank(line) && !self.original.contains(line);
        let gained = fresh.iter().flat_map(Block::lines).filter(is_new).count();
        let lost: usize = missing.iter().map(Block::size).sum();
        let is_replaced = gained > 0 && !self.only_adds();
        let is_rewritten = is_replaced
            && place.is_in_a_function
            && lost <= if place.is_named || self.kind == Kind::Fix { 2 * gained + 4 } else { gained.min(2) };
        let is_line_for_line = is_replaced && lost == missing.len() && lost == gained;
        let (mut kept, mut next_goes) = (Vec::new(), false);
        for (at, block) in missing.iter().enumerate().rev() {
            let has_moved = block.lines().all(|line| is_blank(line) || added.contains(&line.trim()));
            let is_unwanted = !has_moved && self.kind == Kind::Remove && self.names(block.head);
            if is_unwanted && !(block.is_preamble() && next_goes) {
                self.removed.push(self.terms.found_in(block.head));
            }
            let goes = has_moved
                || is_unwanted
                || (is_rewritten && !block.is_preamble() && !is_a_definition(block.head))
                || (is_line_for_line && (self.names(block.head) || (is_framed && key(block.head).is_none())))
                || (block.is_preamble() && next_goes && gained == 0);
            next_goes = goes && block.gap.is_empty();
            if !goes {
                kept.insert(0, at);
            }
        }
        self.has_put_back |= !kept.is_empty();
        kept
    }
}
