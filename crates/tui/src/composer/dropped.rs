//! A paste that is only the paths of images, as a terminal types it when files are dropped on it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

const ENDINGS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
const LONGEST_PASTE: usize = 16 << 10;

/// The mentions that attach them, if that is what the paste is.
pub(crate) fn as_mentions(pasted: &str, folder: &Path) -> Option<String> {
    let pasted = Some(pasted.trim()).filter(|text| !text.is_empty() && text.len() <= LONGEST_PASTE)?;
    let mention_of = |word: &str| mention(&image(word, folder)?, folder);
    let mentions = mention_of(pasted).or_else(|| words(pasted).iter().map(|word| mention_of(word)).collect());
    mentions.filter(|mentions| !mentions.is_empty())
}

/// With a space after it.
pub(crate) fn mention(path: &Path, folder: &Path) -> Option<String> {
    let name = path.strip_prefix(folder).unwrap_or(path).to_str().filter(|name| !name.contains(char::is_control))?;
    match name {
        _ if !name.contains(|c: char| c.is_whitespace() || "\"'\\".contains(c)) => Some(format!("@{name} ")),
        _ if !name.contains('"') => Some(format!("@\"{name}\" ")),
        _ => (!name.contains('\'')).then(|| format!("@'{name}' ")),
    }
}

fn image(word: &str, folder: &Path) -> Option<PathBuf> {
    let path = match (word.strip_prefix("file://"), word.strip_prefix("~/")) {
        (Some(url), _) => percent_decoded(url.strip_prefix("localhost").unwrap_or(url)),
        (_, Some(rest)) => std::env::home_dir()?.join(rest),
        // A bare name is more likely part of a sentence.
        _ if word.contains('/') => folder.join(word),
        _ => return None,
    };
    let is_image =
        path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)));
    (is_image && path.is_file()).then_some(path)
}

fn percent_decoded(text: &str) -> PathBuf {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    OsString::from_vec(bytes).into()
}

/// As a shell would split and unquote it.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', None) => word.extend(characters.next()),
            ('"' | '\'', None) => quote = Some(character),
            (' ' | '\n' | '\r', None) => words.push(std::mem::take(&mut word)),
            _ if quote == Some(character) => quote = None,
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_read_as_terminals_type_them() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().to_str().unwrap();
        ["a b.PNG", "c.jpg", "d.txt"].iter().for_each(|name| std::fs::write(folder.path().join(name), "").unwrap());
        let read = |pasted: &str| as_mentions(&pasted.replace("ROOT", root), folder.path());
        for pasted in ["ROOT/a b.PNG", "ROOT/a\\ b.PNG ", "'ROOT/a b.PNG'", "file://ROOT/a%20b.PNG\r\n"] {
            assert_eq!(read(pasted).as_deref(), Some("@\"a b.PNG\" "), "{pasted}");
        }
        assert_eq!(read("ROOT/c.jpg \"ROOT/a b.PNG\"").as_deref(), Some("@c.jpg @\"a b.PNG\" "));
        for pasted in ["c.jpg", "see ROOT/c.jpg", "ROOT/d.txt", "ROOT/none.png", " ", "\"\"", "'' ''"] {
            assert_eq!(read(pasted), None, "{pasted}");
        }
    }
}
