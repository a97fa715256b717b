//! What `read_file` gives for a folder.

use std::io;
use std::path::Path;

use agent_core::text::count;
use agent_core::{Agent, CancellationToken, ToolError, ToolOutput};
use serde_json::Value;

use super::Lines;
use super::scope::Filters;
use super::walk::{MOST_ENTRIES, Reach, walk};
use crate::files::read::Extent;
use crate::support::{number, relative};

const MOST_LISTED: u64 = 500;

/// How much of a folder is listed.
#[derive(Clone, Default)]
pub(crate) struct Listing {
    filters: Filters,
    /// `None` is every name in the folder itself, ignored ones too.
    tree: Option<Reach>,
}

impl Listing {
    pub(crate) fn read(arguments: &Value) -> Result<Self, ToolError> {
        let filters = Filters::read(arguments)?;
        let depth = number(arguments, "depth").or((arguments["recursive"] != true).then_some(1));
        let is_tree = depth != Some(1) || Filters::respects_ignore_files(arguments) == Some(true);
        Ok(Self { tree: is_tree.then_some(Reach { depth, ..filters.reach }), filters })
    }

    /// A folder's name ends in a slash.
    pub(crate) fn list(
        &self,
        agent: &Agent,
        folder: &Path,
        extent: Extent,
        abandoned: &CancellationToken,
    ) -> io::Result<ToolOutput> {
        let own_entries = folder.read_dir()?;
        let walked = self.tree.map(|reach| walk(folder, reach, abandoned, |_, _| true));
        let mut paths: Vec<_> = match &walked {
            Some(walked) => walked.entries.iter().map(|(path, _)| path.clone()).collect(),
            None => own_entries.take(MOST_ENTRIES).map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
        };
        let is_cut_short = paths.len() == MOST_ENTRIES;
        paths.retain(|path| !self.filters.excludes(path.strip_prefix(folder).unwrap_or(path)));
        let (visible, withheld): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| agent.may_reveal(folder, path));
        let mut names: Vec<_> =
            visible.iter().map(|path| relative(folder, path) + if path.is_dir() { "/" } else { "" }).collect();
        names.sort_unstable();

        let total = names.len() as u64;
        let first = extent.first(total);
        let mut lines = Lines::new(extent.most_bytes);
        lines.take(names.iter().skip(first as usize - 1).take(extent.limit.unwrap_or(MOST_LISTED) as usize));
        let next = first + lines.taken as u64;
        let (ignored, unreadable) = walked.map_or((0, 0), |walked| (walked.ignored.len(), walked.unreadable));
        if total == 0 && withheld.is_empty() && ignored == 0 {
            lines.note("The folder is empty.");
        } else if next <= total {
            lines.note(&format!("Names {first}-{} of {total}. Read on with offset={next}.", next - 1));
        } else if first > total.max(1) {
            lines.note(&format!("The folder has only {}. Use a smaller offset.", count(total, "name")));
        }
        if ignored > 0 {
            lines.note(&format!("{} left out.", count(ignored as u64, "ignored name")));
        }
        if is_cut_short || unreadable > 0 {
            lines.note("Not all of it could be read, so there may be more.");
        }
        lines.note_withheld(withheld.len());
        let is_partial = (lines.taken as u64) < total || is_cut_short || unreadable > 0;
        Ok(lines.into_output(count(total, "item"), is_partial))
    }
}
