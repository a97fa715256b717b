//! The words by which a request and a line of a file are compared.

use itertools::Itertools;

const MOST_TERMS: usize = 64;
/// The forms of a word mostly agree in this many letters, in English and in other languages.
const STEM: usize = 5;

/// Whether `text` has one of the words of `list`.
pub(crate) fn has_any(list: &[&str], text: &str) -> bool {
    names(text).any(|word| list.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

pub(crate) fn is_in_names(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The words, identifiers and numbers of `text`.
pub(crate) fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_names(c)).filter(|name| !name.is_empty())
}

/// The words of `snake_case` or `camelCase`.
pub(crate) fn pieces(name: &str) -> impl Iterator<Item = &str> {
    let humps = name.as_bytes().chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()));
    humps.flat_map(str::from_utf8).flat_map(|hump| hump.split('_')).filter(|piece| !piece.is_empty())
}

pub(crate) fn is_code_like(name: &str) -> bool {
    pieces(name).count() > 1
}

/// The whole of a name that has several words, and the stem of each.
fn forms(name: &str) -> impl Iterator<Item = String> {
    let stem = |word: &str| word.to_lowercase().trim_end_matches('s').chars().take(STEM).collect::<String>();
    is_code_like(name).then(|| name.to_lowercase()).into_iter().chain(pieces(name).map(stem))
}

/// What a request is about, each term with its weight.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms(pub(crate) Vec<(String, f64)>);

impl Terms {
    /// In any language, the short words are those that say least.
    pub(crate) fn of(text: &str) -> Self {
        let weighed = |term: String| match term.chars().count() {
            _ if term.starts_with(char::is_numeric) => Some((term, 0.5)),
            0..3 => None,
            3 => Some((term, 0.5)),
            4..=STEM => Some((term, 1.0)),
            _ => Some((term, 2.0)),
        };
        Self(names(text).flat_map(forms).filter_map(weighed).unique_by(|it| it.0.clone()).take(MOST_TERMS).collect())
    }

    /// The same terms, where one that many of `lines` have counts for less.
    pub(crate) fn within(&self, lines: &[&str]) -> Self {
        let found: Vec<_> = lines.iter().map(|line| self.found_in(line)).collect();
        let count = |place: usize| found.iter().filter(|found| *found & 1 << place != 0).count().max(1) as f64;
        Self(self.0.iter().zip(0..).map(|((term, weight), at)| (term.clone(), weight / count(at).sqrt())).collect())
    }

    /// Those that `text` has, as one bit each.
    pub(crate) fn found_in(&self, text: &str) -> u64 {
        let places = names(text).flat_map(forms).filter_map(|form| self.0.iter().position(|(term, _)| *term == form));
        places.fold(0, |found, place| found | 1 << place)
    }

    pub(crate) fn weight_of(&self, found: u64) -> f64 {
        self.0.iter().enumerate().filter(|(place, _)| found & 1 << place != 0).map(|(_, (_, weight))| weight).sum()
    }

    pub(crate) fn score(&self, text: &str) -> f64 {
        self.weight_of(self.found_in(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_match_across_spellings_but_not_inside_other_words() {
        let terms = Terms::of("Set cached rows of loadAll to 20");
        let scores = ["CACHE_ROW = 20", "fn loadAll()", "download arrows 200", "é_Ü"].map(|line| terms.score(line));
        assert_eq!(scores, [2.0, 3.5, 0.0, 0.0]);
        assert_eq!(terms.within(&["load"; 4]).score("load"), 0.5);
    }
}
