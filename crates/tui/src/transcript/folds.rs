//! A run of reads and searches stands as one row, until the user unfolds it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use agent_core::ToolKind;
use agent_core::text::{count, headline};
use cxagent_client::{Call, words};

use super::call::{Heading, heading};
use crate::draw::{Look, Row, dotted};

/// A longer run goes on in another row, so that no row costs more than this to lay out.
const MOST_ENTRIES: usize = 300;

/// By their first entry.
#[derive(Default)]
pub(super) struct Folds(BTreeMap<usize, Run>);

struct Run {
    last: usize,
    calls: usize,
    /// The calls that keep their own rows, such as those that failed.
    exceptions: BTreeSet<usize>,
    is_unfolded: bool,
}

/// It only looks at the project.
pub(super) fn is_a_look(call: &Call) -> bool {
    match call.info.kind {
        ToolKind::Read => call.info.place.is_some(),
        ToolKind::Search => call.info.tool != "web_search",
        _ => false,
    }
}

impl Folds {
    /// Adds a call to the run that ends at `previous`, or begins a run.
    pub(super) fn add(&mut self, index: usize, previous: Option<usize>, is_unfolded: bool) {
        match self.0.iter_mut().next_back() {
            Some((first, run)) if Some(run.last) == previous && index - first < MOST_ENTRIES => {
                run.last = index;
                run.calls += 1;
            }
            _ => drop(self.0.insert(index, Run { last: index, calls: 1, exceptions: BTreeSet::new(), is_unfolded })),
        }
    }

    /// A call that did not simply work is never hidden.
    pub(super) fn follow_end(&mut self, index: usize, call: &Call) {
        if let Some(run) = self.run_mut(index).filter(|_| !call.is_done() || call.file().is_some()) {
            run.exceptions.insert(index);
        }
    }

    /// The entries of the run that has this one, folded or not.
    pub(super) fn around(&self, index: usize) -> Option<RangeInclusive<usize>> {
        self.run(index).map(|(first, run)| first..=run.last)
    }

    /// The entries that the row at `index` stands for, if it stands for a run.
    pub(super) fn led_by(&self, index: usize) -> Option<RangeInclusive<usize>> {
        self.folded(index).filter(|(first, _)| *first == index).map(|(first, run)| first..=run.last)
    }

    pub(super) fn hides(&self, index: usize) -> bool {
        self.folded(index).is_some_and(|(first, run)| first != index && !run.exceptions.contains(&index))
    }

    pub(super) fn is_exception(&self, index: usize) -> bool {
        self.run(index).is_some_and(|(_, run)| run.exceptions.contains(&index))
    }

    pub(super) fn set_unfolded(&mut self, index: usize, is_unfolded: bool) {
        self.run_mut(index).into_iter().for_each(|run| run.is_unfolded = is_unfolded);
    }

    pub(super) fn set_all_unfolded(&mut self, is_unfolded: bool) {
        self.0.values_mut().for_each(|run| run.is_unfolded = is_unfolded);
    }

    fn folded(&self, index: usize) -> Option<(usize, &Run)> {
        self.run(index).filter(|(_, run)| !run.is_unfolded && run.calls > run.exceptions.len() + 1)
    }

    fn run(&self, index: usize) -> Option<(usize, &Run)> {
        self.0.range(..=index).next_back().filter(|(_, run)| index <= run.last).map(|(first, run)| (*first, run))
    }

    fn run_mut(&mut self, index: usize) -> Option<&mut Run> {
        self.0.range_mut(..=index).next_back().map(|(_, run)| run).filter(|run| index <= run.last)
    }
}

/// The one row of these calls.
pub(super) fn head(calls: &[&Call], width: usize, look: &Look) -> Row {
    let reads = calls.iter().filter(|call| call.info.kind == ToolKind::Read).count() as u64;
    let searches = match calls.len() as u64 - reads {
        0 => String::new(),
        1 => "1 search".into(),
        many => format!("{many} searches"),
    };
    let facts = dotted([if reads > 0 { count(reads, "read") } else { String::new() }, searches]);
    let mut subjects: Vec<_> = calls.iter().map(|call| headline(words::call_title(&call.info).1, 60)).collect();
    subjects.dedup();
    let is_running = calls.iter().any(|call| call.end.is_none());
    let (mark, style, label) = if is_running {
        (look.spinner(), look.theme.accent, "Exploring")
    } else {
        ("✓", look.theme.good, "Explored")
    };
    heading(Heading { mark, style, label, subject: &subjects.join(", "), facts: &facts }, width, look)
}
