//! Our places, which are paths and characters from 1, and the protocol's, which are URIs and UTF-16 units from 0.

use std::path::{Path, PathBuf};

use cxagent_plugin_sdk::Result;
use serde_json::{Value, json};
use url::Url;

use crate::{Arguments, folder};

const LARGEST_FILE: u64 = 16 << 20;

pub(crate) fn uri_of(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

pub(crate) fn path_of(uri: &Value) -> Option<PathBuf> {
    let url = Url::parse(uri.as_str()?).ok().filter(|url| url.scheme() == "file")?;
    Some(folder::real(&url.to_file_path().ok()?))
}

/// The text of a regular file, without a byte order mark.
pub(crate) fn read(path: &Path) -> Option<String> {
    Some(
        String::from_utf8_lossy(&cxagent_os::read_capped(path, LARGEST_FILE).ok()?)
            .trim_start_matches('\u{feff}')
            .to_owned(),
    )
}

/// The protocol's position for a call's `line` with `symbol` or `column`.
pub(crate) fn wanted(text: &str, arguments: &Arguments) -> Result<Value> {
    let lines: Vec<&str> = text.lines().collect();
    let symbol = arguments.symbol.as_deref().map(last_name).filter(|symbol| !symbol.is_empty());
    let position =
        |index: usize, byte: usize| json!({"line": index, "character": lines[index][..byte].encode_utf16().count()});
    let index = arguments.line.and_then(|line| line.checked_sub(1)).filter(|&index| index < lines.len());
    if let Some(symbol) = symbol {
        // Where a name occurs twice on the line, the column picks one.
        let distance = |line: &str, byte: usize| line[..byte].chars().count().abs_diff(arguments.column.unwrap_or(0));
        let nearest = |index: usize| occurrences(lines[index], symbol).min_by_key(|&at| distance(lines[index], at));
        if let Some((index, byte)) = index.and_then(|index| Some((index, nearest(index)?))) {
            return Ok(position(index, byte));
        }
        let mut found: Vec<usize> = (0..lines.len()).filter(|&index| nearest(index).is_some()).collect();
        found.sort_by_key(|other| other.abs_diff(index.unwrap_or(0)));
        let found: Vec<String> = found.iter().take(5).map(|index| (index + 1).to_string()).collect();
        return Err(match found.as_slice() {
            [] => format!("'{symbol}' is not in this file. Give a file and a line where it is written.").into(),
            _ => format!("'{symbol}' is not on that line. Call again with one of these: {}.", found.join(", ")).into(),
        });
    }
    let index = index.ok_or_else(|| format!("Give 'line', from 1 to {}.", lines.len()))?;
    let byte = arguments.column.and_then(|column| lines[index].char_indices().nth(column.checked_sub(1)?));
    let advice = || format!("Give 'symbol', a name on line {}: {}", index + 1, clipped(lines[index]));
    Ok(position(index, byte.ok_or_else(advice)?.0))
}

/// The column of the character that is `units` into `line`.
pub(crate) fn column(line: &str, units: usize) -> usize {
    let mut seen = 0;
    let before = line.chars().take_while(|character| {
        seen += character.len_utf16();
        seen <= units
    });
    before.count() + 1
}

pub(crate) fn clipped(line: &str) -> String {
    line.trim().chars().take(160).collect()
}

pub(crate) fn is_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

/// Models write `Cart::total()` for `total`.
fn last_name(symbol: &str) -> &str {
    let path = symbol.split('(').next().unwrap_or(symbol).trim();
    path.rsplit(['.', ':', ' ']).next().unwrap_or(path)
}

fn occurrences<'a>(line: &'a str, name: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_whole = |at: &usize| !line[..*at].ends_with(is_name) && !line[at + name.len()..].starts_with(is_name);
    line.match_indices(name).map(|(at, _)| at).filter(is_whole)
}
