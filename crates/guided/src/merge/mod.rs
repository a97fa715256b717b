//! Takes from a model's rewrite what the request accounts for, and keeps the rest of the original.
//!
//! A small model often writes only the part that it changed, stops early, or leaves a comment where code was. So old
//! and new are matched block by block, and an old block with no counterpart stays unless there is a reason for it to go.

mod block;
#[cfg(test)]
mod tests;

pub(super) use block::block_at;
use block::{Block, parse};
use itertools::{Itertools, iproduct};
use similar::TextDiff;

use super::goal::Kind;
use super::lines::{is_a_comment, is_a_definition, starts_a_function};
use super::page::{indent, is_blank};
use super::words::{Terms, has_any, names};

/// The share of their characters that two versions of a line have in common at the least.
const ALIKE: f32 = 0.72;

/// `old` with the changes of `new` that a request of this kind and with these terms can have meant. `None` if `new`
/// has a marker in the place of code, since what that stands for cannot be told.
pub(super) fn merge(old: &str, new: &str, kind: Kind, terms: &Terms) -> Option<String> {
    if new.lines().any(|line| stands_for_code(line) && !old.lines().map(str::trim).contains(&line.trim())) {
        return None;
    }
    // Models move an indented excerpt to the margin.
    let lost = if margin(new).is_empty() { margin(old) } else { "" };
    let new = new.lines().map(|line| if is_blank(line) { String::new() } else { format!("{lost}{line}") }).join("\n");
    let [old, new] = [old, &new].map(|text| text.lines().collect_vec());
    let merged = |kind| Merger { kind, terms, original: &old }.level(&old, &new, false);
    let mut lines = merged(kind);
    // A rewrite that lacks other code too does not single out what is to go.
    let has_put_back = lines.iter().filter(|it| !is_blank(it)).count() > new.iter().filter(|it| !is_blank(it)).count();
    if kind == Kind::Remove && (has_put_back || new.is_empty()) {
        lines = merged(Kind::Change);
    }
    Some(lines.iter().flat_map(|line| [line, "\n"]).collect())
}

/// As `...` or `// the rest is unchanged`, but not a spread such as `...rest,`. Models write these in English.
fn stands_for_code(line: &str) -> bool {
    let line = line.trim().replace('…', "...");
    let comment = is_a_comment(&line).then_some(0).or([" # ", " //", "<!--"].iter().find_map(|it| line.find(it)));
    let comment = comment.map_or("", |at| &line[at..]);
    let has_dots = comment.contains("...") || (line.contains("...") && names(&line).next().is_none());
    let begins_with_dots = line.trim_start_matches(['[', '(']).starts_with("... ");
    has_dots || begins_with_dots || has_any(&["unchanged", "omitted", "rest", "remaining", "existing"], comment)
}

fn margin(text: &str) -> &str {
    let margins = text.lines().filter(|line| !is_blank(line)).map(|line| &line[..indent(line)]);
    margins.min_by_key(|margin| margin.len()).unwrap_or_default()
}

struct Merger<'a> {
    kind: Kind,
    terms: &'a Terms,
    original: &'a [&'a str],
}

impl Merger<'_> {
    fn level(&self, old_lines: &[&str], new_lines: &[&str], in_function: bool) -> Vec<String> {
        let [old, new] = [old_lines, new_lines].map(parse);
        let pairs = self.pair(&old, &new, in_function);
        let added = (0..new.len()).filter(|at| pairs.iter().all(|(_, j)| j != at)).map(|at| &new[at]).collect_vec();
        let changed = pairs.iter().map(|(i, j)| (&old[*i], &new[*j])).filter(|(old, new)| old.differs_from(new));
        let touched = changed.map(|(old, _)| old).chain(added.iter().copied().filter(|_| self.kind.adds()));
        let main = touched.max_by(|a, b| self.weight(a).total_cmp(&self.weight(b))).filter(|_| !in_function);
        let mut blocks: Vec<(Option<&[&str]>, Vec<String>)> = Vec::new();
        let mut from = (0, 0);
        for (i, j) in pairs.iter().copied().chain([(old.len(), new.len())]) {
            let (missing, fresh) = (&old[from.0..i], &new[from.1..j]);
            let stay = self.stay(&old, missing, fresh, &added, in_function);
            // The model took the comma off what it made the last item.
            let had_comma = from.0 > 0 && old[from.0 - 1].lines.concat().ends_with(',') && stay.contains(&true);
            let last_line = blocks.last_mut().and_then(|(_, lines)| lines.last_mut());
            last_line.filter(|line| had_comma && !line.ends_with(',')).into_iter().for_each(|line| line.push(','));
            let unpaired = missing.iter().zip(stay).filter_map(|(block, stays)| stays.then_some(block)).chain(fresh);
            blocks.extend(unpaired.map(|block| (block.gap, block.lines.iter().copied().map_into().collect())));
            if let Some((old, new)) = old.get(i).zip(new.get(j)) {
                let gap = if fresh.is_empty() { old.gap } else { new.gap };
                let is_stray = old.differs_from(new) && main.is_some_and(|main| self.is_stray(old, main));
                blocks.push((gap, self.both(old, if is_stray { old } else { new }, in_function)));
            }
            from = (i + 1, j + 1);
        }
        let mut lines: Vec<String> = old_lines.iter().copied().take_while(|it| is_blank(it)).map_into().collect();
        let end = old_lines.iter().rposition(|line| !is_blank(line)).map_or(old_lines.len(), |at| at + 1);
        for (at, (gap, block)) in blocks.into_iter().enumerate() {
            // A block that was the first and is no longer gets the usual gap.
            let usual = old.last().and_then(|last| last.gap).unwrap_or(if block.len() > 1 { &[""] } else { &[] });
            lines.extend(gap.unwrap_or(usual).iter().copied().filter(|_| at > 0).map_into().chain(block));
        }
        lines.into_iter().chain(old_lines[end..].iter().copied().map_into()).collect()
    }

    fn both(&self, old: &Block<'_>, new: &Block<'_>, in_function: bool) -> Vec<String> {
        let is_same = old.head.trim_end() == new.head.trim_end();
        let is_a_function = starts_a_function(old.head) || (old.head.contains('(') && !is_a_definition(old.head));
        let mut lines = vec![if is_same { old.head } else { new.head }.to_owned()];
        lines.extend(self.level(old.body, new.body, in_function || is_a_function));
        lines.extend(new.tail.or(old.tail.filter(|_| is_same || !new.body.is_empty())).map(str::to_owned));
        lines
    }

    fn weight(&self, block: &Block<'_>) -> f64 {
        self.terms.score(&block.lines.join("\n"))
    }

    /// Whether the request is plainly about `main`, and neither about `block` nor in need of a change there.
    fn is_stray(&self, block: &Block<'_>, main: &Block<'_>) -> bool {
        let [text, main_text] = [block, main].map(|block| block.lines.join("\n"));
        let serves_it = has_any(&["import", "require", "use", "exports", main.name().unwrap_or_default()], &text);
        let has_no_other_terms = self.terms.found_in(&text) & !self.terms.found_in(&main_text) == 0;
        self.kind != Kind::Fix && !serves_it && has_no_other_terms && self.weight(block) + 1.0 <= self.weight(main)
    }

    /// How sure it is that `new` is a version of `old`; zero if it is none.
    fn affinity(&self, old: &Block<'_>, new: &Block<'_>, in_function: bool) -> f32 {
        if old.head.trim() == new.head.trim() {
            return if old.body == new.body { 4.0 } else { 3.0 };
        }
        let mut after = names(new.head);
        let loses_words = self.kind.adds() && !names(old.head).all(|name| after.any(|other| other == name));
        // A definition or a setting that only looks like another is not its new version.
        let is_renamed = self.terms.found_in(old.head) != 0 && old.body == new.body;
        let is_another = old.name().is_some_and(|name| !names(new.head).contains(&name)) && !is_renamed;
        let [before, after] = [old, new].map(|block| block.head.trim().chars().take(200).collect::<String>());
        match TextDiff::from_chars(&before, &after).ratio() {
            _ if !in_function && (loses_words || is_another) => 0.0,
            likeness if old.name().is_some() && old.name() == new.name() => 1.0 + likeness,
            likeness => likeness * f32::from(likeness >= ALIKE),
        }
    }

    /// The best pairing that keeps both orders.
    fn pair(&self, old: &[Block<'_>], new: &[Block<'_>], in_function: bool) -> Vec<(usize, usize)> {
        let mut best = vec![vec![(0.0, Vec::new()); new.len() + 1]; old.len() + 1];
        for (i, j) in iproduct!(0..old.len(), 0..new.len()) {
            let affinity = self.affinity(&old[i], &new[j], in_function);
            let paired = (affinity > 0.0).then(|| (best[i][j].0 + affinity, [&best[i][j].1[..], &[(i, j)]].concat()));
            let ways = paired.into_iter().chain([best[i + 1][j].clone(), best[i][j + 1].clone()]);
            best[i + 1][j + 1] = ways.max_by(|a, b| f32::total_cmp(&a.0, &b.0)).unwrap_or_default();
        }
        best[old.len()][new.len()].1.clone()
    }

    /// Whether each `missing` block stays. `fresh` stands in their place, and `added` is all that is new at this level.
    fn stay(
        &self,
        old: &[Block<'_>],
        missing: &[Block<'_>],
        fresh: &[Block<'_>],
        added: &[&Block<'_>],
        in_function: bool,
    ) -> Vec<bool> {
        let is_new = |line: &&&str| !is_blank(line) && !self.original.contains(line);
        let gained = fresh.iter().flat_map(|block| block.lines).filter(is_new).count();
        let lost = missing.iter().flat_map(|block| block.lines).filter(|line| !is_blank(line)).count();
        let is_replaced = gained > 0 && !self.kind.adds();
        let is_rewritten = is_replaced && in_function && lost <= 2 * gained + 4;
        let is_line_for_line = is_replaced && lost == missing.len() && lost == gained;
        let is_added = |line: &&str| added.iter().flat_map(|block| block.lines).any(|it| it.trim() == line.trim());
        let (mut stay, mut next_goes) = (Vec::new(), false);
        for block in missing.iter().rev() {
            // `get_user` has a word of "remove delete_user", but another name has that word and more.
            let found = self.terms.found_in(block.head);
            let fits_better = |other: u64| other != found && other & found == found;
            let is_outdone =
                is_a_definition(block.head) && old.iter().any(|it| fits_better(self.terms.found_in(it.head)));
            let is_named = found != 0 && !is_outdone;
            let is_preamble = is_a_comment(block.head) || block.head.trim_start().starts_with('@');
            let goes = block.lines.iter().all(|line| is_blank(line) || is_added(line))
                || (self.kind == Kind::Remove && is_named)
                || (is_rewritten && !is_preamble && !is_a_definition(block.head))
                || (is_line_for_line && (is_named || block.name().is_none()))
                || (is_preamble && next_goes && gained == 0);
            next_goes = goes && block.gap.is_none_or(<[_]>::is_empty);
            stay.insert(0, !goes);
        }
        stay
    }
}
