//! The ways in which a value may be written in a program's output.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

/// A line of a longer secret that is this long is masked on its own too, since a search shows single lines.
const SHORTEST_LINE: usize = 16;

/// A row of places, each with the texts that may stand there.
#[derive(Clone)]
pub(super) struct Spelling {
    pub(super) places: Vec<Vec<Vec<u8>>>,
    /// Bytes that may come between two places, as when an encoder wraps its lines.
    pub(super) gaps: &'static [u8],
}

pub(super) fn spellings(value: &str) -> Vec<Spelling> {
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
    let mut texts: Vec<_> = [value, value.trim()].into_iter().chain(lines).collect();
    texts.dedup();
    let mut all: Vec<_> =
        texts.into_iter().map(|text| Spelling { places: text.chars().map(escapes).collect(), gaps: b"" }).collect();
    all.extend(
        base64_forms(value.as_bytes())
            .iter()
            .map(|form| Spelling { places: form.chars().map(base64_digit).collect(), gaps: b"\r\n" }),
    );
    let hex = |byte: u8| distinct([format!("{byte:02x}"), format!("{byte:02X}")]);
    all.push(Spelling { places: value.bytes().map(hex).collect(), gaps: b" :\r\n" });
    all
}

/// A character as it is, and as URLs, JSON, HTML and shells escape it. Encoders differ in which characters they
/// escape, so each may or may not be.
fn escapes(character: char) -> Vec<Vec<u8>> {
    let plain = character.to_string();
    if character.is_ascii_alphanumeric() {
        return distinct([plain]);
    }
    let code = character as u32;
    let percent: String = plain.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let bytes: String = plain.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
    let unicode: String = character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    let named: &[&str] = match character {
        ' ' => &["+"],
        '\n' => &["\\n", "\r\n", "\\r\\n"],
        '\r' => &["\\r"],
        '\t' => &["\\t"],
        '&' => &["&amp;"],
        '<' => &["&lt;"],
        '>' => &["&gt;"],
        '"' => &["&quot;"],
        '\'' => &["&apos;", "&#039;", "'\\''", "'\"'\"'", "''"],
        _ => &[],
    };
    let general = [
        format!("\\{plain}"),
        plain,
        percent.to_lowercase(),
        percent,
        bytes,
        unicode.to_uppercase().replace('U', "u"),
        unicode,
        format!("&#{code};"),
        format!("&#x{code:x};"),
        format!("&#x{code:X};"),
    ];
    distinct(general.into_iter().chain(named.iter().map(|text| (*text).to_owned())))
}

/// The value encoded alone, and the digits that depend on it alone at each offset within a longer text.
fn base64_forms(value: &[u8]) -> Vec<String> {
    let within = |offset: usize| {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], value].concat());
        encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6].to_owned()
    };
    vec![STANDARD.encode(value), STANDARD_NO_PAD.encode(value), within(0), within(1), within(2)]
}

fn base64_digit(digit: char) -> Vec<Vec<u8>> {
    let mut texts = escapes(digit);
    match digit {
        '+' => texts.push(b"-".into()),
        '/' => texts.push(b"_".into()),
        _ => {}
    }
    texts
}

fn distinct(texts: impl IntoIterator<Item = String>) -> Vec<Vec<u8>> {
    let texts: std::collections::BTreeSet<_> = texts.into_iter().map(String::into_bytes).collect();
    texts.into_iter().collect()
}
