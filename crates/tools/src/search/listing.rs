//! What `read_file` gives for a folder.

use std::io;
use std::path::Path;

use agent_core::text::count;
use agent_core::{Agent, ToolOutput};

use super::Lines;
use super::walk::MOST_ENTRIES;
use crate::files::read::Extent;

const MOST_LISTED: u64 = 500;

/// Every name in `folder`, ignored ones too. A folder's ends in a slash.
pub(crate) fn list(agent: &Agent, folder: &Path, extent: Extent) -> io::Result<ToolOutput> {
    let entries = folder.read_dir()?.flatten().take(MOST_ENTRIES);
    let (visible, withheld): (Vec<_>, Vec<_>) = entries.partition(|entry| agent.may_reveal(folder, &entry.path()));
    let name = |entry: &std::fs::DirEntry| {
        format!("{}{}", entry.file_name().to_string_lossy(), if entry.path().is_dir() { "/" } else { "" })
    };
    let mut names: Vec<_> = visible.iter().map(name).collect();
    names.sort_unstable();

    let (total, mut lines) = (names.len() as u64, Lines::new(extent.most_bytes));
    let first = extent.first(total);
    lines.take(names.iter().skip(first as usize - 1).take(extent.limit.unwrap_or(MOST_LISTED) as usize));
    let next = first + lines.taken as u64;
    if total == 0 && withheld.is_empty() {
        lines.note("The folder is empty.");
    } else if next <= total {
        lines.note(&format!("Names {first}-{} of {total}. Read on with offset={next}.", next - 1));
    } else if first > total.max(1) {
        lines.note(&format!("The folder has only {}. Use a smaller offset.", count(total, "name")));
    }
    lines.note_withheld(withheld.len());
    let is_partial = (lines.taken as u64) < total;
    Ok(lines.into_output(count(total, "item"), is_partial))
}
