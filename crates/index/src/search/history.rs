//! What git's recent commits say of the files.

use super::query::Query;
use crate::HashMap;
use crate::terms::{Field, Term, split, words};

/// A commit that touches more is a reformatting or a move, and says nothing of any one file.
const MOST_FILES: usize = 30;
/// A commit counts half once this many have followed it.
const HALF_LIFE: f32 = 300.0;

/// The recent commits of a repository. The default has none.
#[derive(Debug, Default)]
pub struct History {
    /// Newest first.
    commits: Vec<Commit>,
}

#[derive(Debug)]
struct Commit {
    subject: Vec<Term>,
    files: Vec<Box<str>>,
}

/// What the commits say of one file.
#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    /// How often it was changed lately.
    pub(super) churn: f32,
    /// How much the subjects of its commits are like the query.
    pub(super) likeness: f32,
}

impl History {
    /// The arguments of the git command whose output [`parse`](Self::parse) reads. Run it in the index's root.
    pub const GIT_ARGUMENTS: [&str; 10] = [
        "log",
        "--max-count=2000",
        "--no-merges",
        "--no-renames",
        // A repository can name any program to check signatures with.
        "--no-show-signature",
        "--no-color",
        "--relative",
        "--name-only",
        "--format=%x00%s",
        "--",
    ];

    /// Reads what git printed.
    pub fn parse(log: &str) -> Self {
        let commit = |text: &str| {
            let mut lines = text.lines();
            let mut subject = Vec::new();
            for (_, word) in words(lines.next()?) {
                split(word, |term| subject.push(Field::Text.term(term)));
            }
            subject.sort_unstable();
            subject.dedup();
            let files: Vec<_> = lines.filter(|line| !line.is_empty()).take(MOST_FILES + 1).map(Box::from).collect();
            (1..=MOST_FILES).contains(&files.len()).then_some(Commit { subject, files })
        };
        Self { commits: log.split('\0').filter_map(commit).collect() }
    }

    pub(super) fn records(&self, query: &Query<'_>) -> HashMap<&str, Record> {
        let shared = |commit: &Commit| commit.subject.iter().filter_map(|term| query.terms.number_of(*term)).collect();
        let shared: Vec<Vec<usize>> = self.commits.iter().map(shared).collect();
        let mut commits_with = vec![0; query.probes.len()];
        shared.iter().flatten().for_each(|number| commits_with[*number] += 1);
        let mut records: HashMap<&str, Record> = HashMap::default();
        for (age, (commit, shared)) in self.commits.iter().zip(shared).enumerate() {
            let weight = |number: usize| {
                let probe = query.probes[number];
                (probe.weight + 2.0 * probe.title_weight) * super::rarity(commits_with[number], self.commits.len())
            };
            let likeness = shared.into_iter().map(weight).sum::<f32>() / (commit.subject.len() as f32 + 5.0).sqrt();
            let share = 1.0 / (commit.files.len() as f32).sqrt();
            for file in &commit.files {
                let record = records.entry(file).or_default();
                record.churn += share / (1.0 + age as f32 / HALF_LIFE);
                record.likeness += share * likeness.powi(4);
            }
        }
        records
    }
}
