//! The words by which a query and a file are compared. Only their hashes are kept.

use serde::{Deserialize, Serialize};

use crate::HashMap;

/// The hash of a word. Hashes are stored, so a change to them needs a new version of the cache.
pub(crate) type Term = u32;

/// Where a word was found. The same word is another term in each field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    /// Anywhere in the file.
    Text,
    /// In the name of a declaration.
    Declared,
    /// The whole name of a declaration, as it is spelt.
    Name,
    /// A whole name in the code, outside comments and strings, as it is spelt.
    Mention,
    FileName,
    Folder,
    /// The file's name after its folder's, as in `printing.latex`.
    Module,
    /// Three words in a row, in a short string.
    Message,
}

impl Field {
    pub(crate) fn term(self, hash: Term) -> Term {
        join(self as u32, hash)
    }
}

const FNV_START: u32 = 0x811c_9dc5;
const FNV_PRIME: u32 = 0x0100_0193;
const LONGEST_WORD: usize = 80;

fn hash(bytes: impl Iterator<Item = u8>) -> Term {
    bytes.fold(FNV_START, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME))
}

/// The term for two in a row.
pub(crate) fn join(first: Term, second: Term) -> Term {
    let mixed = (u64::from(first) << 32 | u64::from(second)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
}

pub(crate) fn exact(word: &str) -> Term {
    hash(word.bytes())
}

/// The names and words of `text` with their offsets. Numbers are left out.
pub(crate) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let bytes = text.as_bytes();
    let step = move |at: usize| match *bytes.get(at)? {
        byte if byte.is_ascii() => Some((byte.is_ascii_alphanumeric() || byte == b'_', 1)),
        _ => text[at..].chars().next().map(|c| (c.is_alphanumeric(), c.len_utf8())),
    };
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            while let (false, length) = step(at)? {
                at += length;
            }
            let start = at;
            while let Some((true, length)) = step(at) {
                at += length;
            }
            if !bytes[start].is_ascii_digit() && (at - start <= LONGEST_WORD || !bytes[start].is_ascii()) {
                return Some((start, &text[start..at]));
            }
        }
    })
}

/// The parts of `snake_case`, `camelCase`, `HTTPServer` or `utf8`. Scripts without spaces are taken sign by sign.
pub(crate) fn pieces(word: &str) -> impl Iterator<Item = &str> {
    let mut rest = word;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let mut chars = rest.char_indices().peekable();
        let (_, mut before) = chars.next()?;
        let mut end = rest.len();
        while let Some((at, c)) = chars.next() {
            let begins_word = || chars.clone().take(2).filter(|(_, next)| next.is_lowercase()).count() == 2;
            let is_hump = c.is_uppercase() && (!before.is_uppercase() || begins_word());
            if !c.is_alphanumeric() || is_hump || c.is_numeric() != before.is_numeric() || c.max(before) >= '\u{2e80}' {
                end = at;
                break;
            }
            before = c;
        }
        let piece;
        (piece, rest) = rest.split_at(end);
        Some(piece)
    })
}

/// What the forms of an English word share: `parses`, `Parser` and `parsing` are one term.
pub(crate) fn stemmed(piece: &str) -> Term {
    const ENDINGS: [(&str, usize); 14] = [
        ("ation", 4),
        ("ating", 4),
        ("ator", 4),
        ("ated", 4),
        ("ate", 4),
        ("ing", 3),
        ("ion", 4),
        ("ied", 3),
        ("ie", 3),
        ("ed", 3),
        ("er", 4),
        ("or", 4),
        ("e", 3),
        ("y", 3),
    ];
    if !piece.is_ascii() {
        return exact(&piece.to_lowercase());
    }
    fn without<'a>(word: &'a [u8], ending: &str, shortest: usize) -> Option<&'a [u8]> {
        let (stem, end) = word.split_at(word.len().checked_sub(ending.len()).filter(|left| *left >= shortest)?);
        end.eq_ignore_ascii_case(ending.as_bytes()).then_some(stem)
    }
    let word = piece.as_bytes();
    let word = without(word, "s", 3).unwrap_or(word);
    let stem = match ENDINGS.iter().find_map(|(ending, shortest)| without(word, ending, *shortest)).unwrap_or(word) {
        stem @ [_, _, .., a, b] if a.eq_ignore_ascii_case(b) => &stem[..stem.len() - 1],
        stem => stem,
    };
    hash(stem.iter().map(u8::to_ascii_lowercase))
}

/// One term for a whole name, however it is spelt: `pool_size`, `PoolSize` and `pool sizes` have the same.
pub(crate) fn whole(name: &str) -> Term {
    pieces(name).map(stemmed).reduce(join).unwrap_or_default()
}

/// Gives `take` the term of each piece of `name`, and if there are several, of the whole.
pub(crate) fn split(name: &str, mut take: impl FnMut(Term)) {
    let mut all = None;
    let mut count = 0;
    for piece in pieces(name) {
        let term = stemmed(piece);
        if piece.len() > 1 && !piece.starts_with(|c: char| c.is_ascii_digit()) {
            take(term);
        }
        all = Some(all.map_or(term, |before| join(before, term)));
        count += 1;
    }
    all.filter(|_| count > 1).into_iter().for_each(take);
}

/// Follows a run of words, and gives a term for each three in a row.
#[derive(Default)]
pub(crate) struct Phrases(Option<Term>, Option<Term>);

impl Phrases {
    pub(crate) fn push(&mut self, word: &str) -> Option<Term> {
        let term = hash(word.bytes().map(|byte| byte.to_ascii_lowercase()));
        let Self(first, second) = std::mem::replace(self, Self(self.1, Some(term)));
        Some(join(join(first?, second?), term))
    }
}

/// A file's terms in order, each with how often it occurs.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    terms: Box<[Term]>,
    counts: Box<[u8]>,
}

impl Counts {
    pub(crate) fn new(mut found: Vec<(Term, u32)>) -> Self {
        found.sort_unstable_by_key(|(term, _)| *term);
        let total = |same: &[(Term, u32)]| same.iter().map(|(_, count)| count).sum::<u32>().min(255) as u8;
        let (terms, counts): (Vec<_>, Vec<_>) =
            found.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, total(same))).unzip();
        Self { terms: terms.into(), counts: counts.into() }
    }

    pub(crate) fn has(&self, term: Term) -> bool {
        self.terms.binary_search(&term).is_ok()
    }

    /// Those that are in `wanted`: each one's number there, and its count here.
    pub(crate) fn among<'a>(&'a self, wanted: &'a TermSet) -> impl Iterator<Item = (usize, u8)> + 'a {
        self.terms.iter().zip(&self.counts).filter_map(|(term, count)| Some((wanted.number_of(*term)?, *count)))
    }
}

/// Terms that are looked for, numbered in the order in which they were added.
pub(crate) struct TermSet {
    /// Rules out nearly every other term with one load.
    filter: Vec<u64>,
    numbers: HashMap<Term, usize>,
}

const FILTER_WORDS: usize = 4096;

impl Default for TermSet {
    fn default() -> Self {
        Self { filter: vec![0; FILTER_WORDS], numbers: HashMap::default() }
    }
}

impl TermSet {
    pub(crate) fn add(&mut self, term: Term) -> usize {
        self.filter[(term as usize >> 6) % FILTER_WORDS] |= 1 << (term % 64);
        let next = self.numbers.len();
        *self.numbers.entry(term).or_insert(next)
    }

    #[inline]
    pub(crate) fn number_of(&self, term: Term) -> Option<usize> {
        if self.filter[(term as usize >> 6) % FILTER_WORDS] & 1 << (term % 64) == 0 {
            return None;
        }
        self.numbers.get(&term).copied()
    }

    pub(crate) fn len(&self) -> usize {
        self.numbers.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_into_their_words() {
        for (name, expected) in [
            ("__read_file__", "read file"),
            ("parseHTTPHeader", "parse HTTP Header"),
            ("URLs", "URLs"),
            ("utf8Größe", "utf 8 Größe"),
            ("读取file", "读 取 file"),
        ] {
            assert_eq!(pieces(name).collect::<Vec<_>>().join(" "), expected);
        }
    }

    #[test]
    fn the_forms_of_a_word_are_one_term() {
        for forms in
            ["parse Parser parses parsing", "entry entries", "run running", "class classes", "validate validation"]
        {
            let terms: Vec<_> = forms.split(' ').map(stemmed).collect();
            assert!(terms.iter().all(|term| *term == terms[0]), "{forms}");
        }
        assert_eq!(whole("pool_size"), whole("PoolSizes"));
        assert_ne!(whole("pool_size"), whole("size_pool"));
    }
}
