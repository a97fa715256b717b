//! The lists of agents and of skills in the prompt. They share a budget, and `find_tools` finds what does not fit.

use std::sync::atomic::{AtomicUsize, Ordering};

use agent_core::Agent;
use agent_core::text::{headline, nearest};

const PERCENT_OF_WINDOW: u64 = 3;
/// Descriptions are cut to one of these lengths. The last is the shortest that still tells what a thing is for.
const LENGTHS: [usize; 5] = [1024, 500, 250, 120, 70];

#[derive(Clone, Copy)]
pub(crate) enum List {
    Agents,
    Skills,
}

/// How many bytes each [`List`] would take in full.
#[derive(Default)]
pub(crate) struct Budget([AtomicUsize; 2]);

impl Budget {
    pub(crate) fn want(&self, list: List, entries: &[(String, String)]) {
        self.0[list as usize].store(lines(entries, LENGTHS[0]).map(|line| line.len()).sum(), Ordering::Relaxed);
    }

    /// Each list gets half, and what the other does not need.
    pub(crate) fn listing(&self, list: List, entries: &[(String, String)], agent: &Agent) -> String {
        let total = agent.window_share(PERCENT_OF_WINDOW);
        let for_other = self.0[1 - list as usize].load(Ordering::Relaxed).min(total / 2);
        fit(entries, total - for_other)
    }
}

fn lines(entries: &[(String, String)], length: usize) -> impl Iterator<Item = String> {
    entries.iter().map(move |(name, description)| format!("\n{name}: {}", headline(description, length)))
}

/// A line for each name and description, in about `room` bytes.
pub(crate) fn fit(entries: &[(String, String)], room: usize) -> String {
    let mut whole = LENGTHS.into_iter().map(|length| lines(entries, length).collect::<String>());
    if let Some(listing) = whole.find(|listing| listing.len() <= room) {
        return listing;
    }
    let rest = |shown: usize| format!("\n{} more: search them with find_tools", entries.len() - shown);
    let mut left = room.saturating_sub(rest(0).len());
    let fits = |line: &String| left.checked_sub(line.len()).inspect(|rest| left = *rest).is_some();
    let shown: Vec<_> = lines(entries, LENGTHS[LENGTHS.len() - 1]).take_while(fits).collect();
    shown.concat() + &rest(shown.len())
}

/// The error for a name that is not among `names`. `what` is `skill` or `agent`.
pub(crate) fn not_found(what: &str, name: &str, names: &[&str]) -> String {
    const MOST_NAMED: usize = 30;
    let hint = nearest(name, names.iter().copied()).map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
    let known = match names.len() {
        0 => "There are: none".into(),
        1..=MOST_NAMED => format!("There are: {}", names.join(", ")),
        many => format!("There are {many}, and find_tools searches them"),
    };
    format!("There is no {what} '{}'.{hint} {known}.", headline(name, 64))
}

/// The name without the plugin's or folder's before it: `ponder` for `kit:ponder`.
pub(crate) fn short_name(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_keeps_to_its_room_and_counts_what_it_leaves_out() {
        let entries: Vec<_> = (0..200).map(|n| (format!("s{n}"), "word ".repeat(100))).collect();
        for room in [100, 737, 6000, 18_000, 200_000] {
            let listing = fit(&entries, room);
            let shown = listing.matches(": word").count();
            assert!(listing.len() <= room, "{room}");
            assert_eq!(shown < 200, listing.ends_with(&format!("\n{} more: search them with find_tools", 200 - shown)));
        }
    }
}
