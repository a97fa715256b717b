//! Reading a file by its declarations: its outline, or one symbol.

use agent_core::text::{count, headline, nearest};
use agent_core::{ToolError, ToolOutput};
use cxagent_index::Outline;

const MOST_NAMESAKES: usize = 5;
/// The outline at the start of a long file takes at most this share of the page.
const SHARE_OF_A_PAGE: usize = 4;
const LONGEST_LEAD: usize = 6000;

/// Where a symbol is in its file.
pub(super) struct Located {
    pub(super) first_line: u64,
    pub(super) lines: u64,
    /// Names the other declarations that the symbol could mean.
    pub(super) remark: Option<String>,
}

/// The rows, and a note if some are left out.
fn rows(outline: &Outline, text: &str, most_bytes: usize) -> (String, Option<String>) {
    let (rows, left_out) = outline.render(text, most_bytes);
    (rows, (left_out > 0).then(|| format!("{} left out.", count(left_out as u64, "declaration"))))
}

pub(super) fn show(name: &str, text: &str, most_bytes: usize) -> Result<ToolOutput, ToolError> {
    let outline = outline_of(name, text)?;
    let (rows, gap) = rows(&outline, text, most_bytes);
    let (shown, total) = (rows.lines().count(), text.lines().count() as u64);
    let gap = gap.map(|gap| format!(" {gap} find_code with this path finds those.")).unwrap_or_default();
    let text =
        format!("{rows}[The outline of {}. Read a part with symbol, or offset and limit.{gap}]", count(total, "line"));
    let mut output = ToolOutput::new(text).summary(count(shown as u64, "declaration"));
    output.facts.content_lines = Some(0..shown);
    output.facts.total_lines = Some(total);
    output.facts.partial = true;
    Ok(output)
}

/// What goes before the first page of a file that has more. `None` if it declares next to nothing.
pub(super) fn lead(name: &str, text: &str, page_bytes: usize) -> Option<String> {
    let outline = Outline::of(name, text);
    let (rows, gap) = rows(&outline, text, LONGEST_LEAD.min(page_bytes / SHARE_OF_A_PAGE));
    let gap = gap.map(|gap| format!(" {gap} outline=true shows more.")).unwrap_or_default();
    (rows.lines().count() > 1).then(|| {
        format!("[A long file, so first its outline. Read a part with symbol, or offset and limit.{gap}]\n{rows}[Its text:]\n")
    })
}

pub(super) fn locate(name: &str, text: &str, symbol: &str) -> Result<Located, ToolError> {
    let outline = outline_of(name, text)?;
    let found = outline.find(symbol);
    let Some((best_name, best)) = found.first() else {
        let names: Vec<_> = outline.with_full_names().flat_map(|(full, it)| [full, it.name.to_string()]).collect();
        let near = nearest(symbol, names.iter().map(String::as_str));
        let hint = near.map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
        let symbol = headline(symbol, 100);
        return Err(format!(
            "{name} declares no {symbol}.{hint} outline=true lists its symbols, and find_code searches all files."
        )
        .into());
    };
    // Overloads, or a struct and its `impl`, are one thing where nothing else lies between them.
    let (mut first, mut last) = (best.first_line, best.last_line);
    let is_free = |from: u32, to: u32| {
        !outline.declarations.iter().any(|it| it.name != best.name && (from + 1..to).contains(&it.line))
    };
    for (_, other) in found.iter().filter(|(name, _)| name == best_name) {
        if other.first_line > last && is_free(last, other.first_line) {
            last = other.last_line;
        } else if other.last_line < first && is_free(other.last_line, first) {
            first = other.first_line;
        }
    }
    let others = found.iter().filter(|(_, it)| !(first..=last).contains(&it.line));
    let others: Vec<_> =
        others.map(|(name, it)| format!("{name} at lines {}-{}", it.first_line, it.last_line)).collect();
    let more = if others.len() > MOST_NAMESAKES { ", and more" } else { "" };
    let listed = headline(&others[..others.len().min(MOST_NAMESAKES)].join(", "), 200);
    let remark = (!others.is_empty()).then(|| format!("[There is also {listed}{more}.]"));
    Ok(Located { first_line: first.into(), lines: u64::from(last - first) + 1, remark })
}

fn outline_of(name: &str, text: &str) -> Result<Outline, ToolError> {
    let outline = Some(Outline::of(name, text)).filter(|outline| !outline.declarations.is_empty());
    outline.ok_or_else(|| {
        format!("No declarations were found in {name}. Read it without outline and symbol, or use grep.").into()
    })
}
