//! Whether two lines are versions of one.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::block::Block;
use crate::lines::defined_in;
use crate::words::names;

/// The shares of their words, or else of their characters, that two versions have in common at the least.
const WORDS_ALIKE: f64 = 0.6;
const CHARACTERS_ALIKE: f64 = 0.8;
const LONGEST_COMPARED: usize = 200;

fn shared<T: Eq + std::hash::Hash + Ord>(old: &[T], new: &[T]) -> f64 {
    let ops = capture_diff_slices(Algorithm::Myers, old, new);
    let equal: usize = ops.iter().filter(|op| op.tag() == DiffTag::Equal).map(|op| op.old_range().len()).sum();
    2.0 * equal as f64 / (old.len() + new.len()).max(1) as f64
}

/// Up to one; zero for lines that are not alike.
pub(super) fn likeness(old: &str, new: &str) -> f64 {
    let [before, after] = [old, new].map(|line| names(line).take(LONGEST_COMPARED).collect::<Vec<_>>());
    let words = shared(&before, &after);
    if words >= WORDS_ALIKE {
        return words;
    }
    let [before, after] = [old, new].map(|line| line.trim().chars().take(LONGEST_COMPARED).collect::<Vec<_>>());
    if shared(&before, &after) >= CHARACTERS_ALIKE { WORDS_ALIKE } else { 0.0 }
}

/// Whether `new` has all words of `old`, in their order.
pub(super) fn only_gains(old: &str, new: &str) -> bool {
    let mut after = names(new);
    names(old).all(|name| after.any(|other| other == name))
}

/// What `line` assigns to, defines or calls.
pub(super) fn key(line: &str) -> Option<&str> {
    line.split_once(['=', ':', '(', '{']).map(|(key, _)| key.trim()).filter(|key| !key.is_empty())
}

/// Whether `old` defines a name that `new` does not have.
pub(super) fn is_another_thing(old: &Block<'_>, new: &Block<'_>) -> bool {
    let name = defined_in(old.head).or(key(old.head)).and_then(|defined| names(defined).last());
    name.is_some_and(|name| names(new.head).all(|other| other != name))
}
