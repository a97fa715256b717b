//! The lines of a log: a header, then one record each. Reading survives any damage.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use agent_core::text::count;
use agent_core::{Record, any_path};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const NAME: &str = "cxagent-session";
const VERSION: u64 = 1;
const READ_BUFFER: usize = 64 << 10;

/// What every version's header has.
#[derive(Serialize, Deserialize)]
pub(crate) struct Signature {
    pub(crate) format: String,
    pub(crate) version: u64,
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    stamp: Signature,
    id: String,
    #[serde(with = "any_path")]
    folder: PathBuf,
}

#[expect(clippy::large_enum_variant, reason = "nearly every line is a record, and none is kept in this form")]
pub(crate) enum Line {
    /// The session's folder. It comes again when the project has moved.
    Header(PathBuf),
    Newer(u64),
    Record(Record),
    Damaged,
}

/// A whole log.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) folder: Option<PathBuf>,
    pub(crate) records: Vec<Record>,
    pub(crate) warnings: Vec<String>,
    /// Its last line has no end.
    pub(crate) is_torn: bool,
}

pub(crate) fn write_header(id: &str, folder: &Path, out: &mut Vec<u8>) {
    let header =
        Header { stamp: Signature { format: NAME.into(), version: VERSION }, id: id.into(), folder: folder.into() };
    // Strings and numbers cannot fail to be written to memory.
    let _ = write_line(&header, out);
}

pub(crate) fn write_line(value: &impl Serialize, out: &mut Vec<u8>) -> io::Result<()> {
    let start = out.len();
    serde_json::to_writer(&mut *out, value).inspect_err(|_| out.truncate(start))?;
    out.push(b'\n');
    Ok(())
}

/// Splits on line feeds alone: U+2028 and the like may stand in a string.
pub(crate) fn split_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]).map(move |end| {
        let line = &bytes[start..end];
        start = end + 1;
        line
    })
}

/// Gives what one line holds. A power cut can leave a run of NULs in it, with a whole record on either side.
pub(crate) fn parse_line(line: &[u8], found: &mut impl FnMut(Line)) {
    if memchr::memchr(0, line).is_some() {
        found(Line::Damaged);
        return line.split(|byte| *byte == 0).for_each(|piece| parse_line(piece, found));
    }
    let Ok(text) = str::from_utf8(line) else { return found(Line::Damaged) };
    let text = text.trim_start_matches('\u{feff}').trim_ascii();
    if !text.is_empty() {
        found(serde_json::from_str(text).map_or_else(|_| parse_header(text), Line::Record));
    }
}

fn parse_header(text: &str) -> Line {
    match serde_json::from_str(text) {
        Ok(Signature { format, version }) if format == NAME && version > VERSION => Line::Newer(version),
        Ok(Signature { format, .. }) if format == NAME => {
            serde_json::from_str(text).map_or(Line::Damaged, |header: Header| Line::Header(header.folder))
        }
        _ => Line::Damaged,
    }
}

/// Reads a whole log.
pub(crate) fn parse(log: impl Read, path: &Path) -> Result<Contents> {
    let mut records = Vec::new();
    let contents = stream(log, path, &mut |record, _| records.push(record))?;
    Ok(Contents { records, ..contents })
}

/// Gives each record to `visit` with the length of its line, and keeps none of them.
pub(crate) fn stream(log: impl Read, path: &Path, visit: &mut dyn FnMut(Record, usize)) -> Result<Contents> {
    let mut log = BufReader::with_capacity(READ_BUFFER, log);
    let mut contents = Contents::default();
    let mut damaged = Vec::new();
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        if log.read_until(b'\n', &mut line).map_err(Error::at(path))? == 0 {
            break;
        }
        contents.is_torn = !line.ends_with(b"\n");
        let mut newer = None;
        parse_line(&line, &mut |found| match found {
            Line::Header(folder) => contents.folder = Some(folder),
            Line::Newer(version) => newer = Some(version),
            Line::Record(record) => visit(record, line.len()),
            Line::Damaged => damaged.push(number),
        });
        if let Some(version) = newer {
            return Err(Error::NewerFormat { path: path.to_owned(), version });
        }
    }
    damaged.dedup();
    contents.warnings.extend(damage_warning(&damaged, path));
    Ok(contents)
}

fn damage_warning(lines: &[usize], path: &Path) -> Option<String> {
    const NAMED: usize = 5;
    let numbers: Vec<_> = lines.iter().take(NAMED).map(usize::to_string).collect();
    let more = if lines.len() > NAMED { ", …" } else { "" };
    (!lines.is_empty()).then(|| {
        format!(
            "Skipped {} of {} (at {}{more}). The other lines were read, and the file is unchanged.",
            count(lines.len() as u64, "unreadable line"),
            path.display(),
            numbers.join(", "),
        )
    })
}
