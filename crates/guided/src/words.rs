//! The words by which a request and a line of a file are compared.

/// Words that say nothing of where to look.
const COMMON: &str = "a about add after all also am an and any are as at be been before but by can change code could \
    create delete did do does drop each edit else every everywhere explain false file files fix for from function \
    get give had has have here how if in instead into is it its just let make me method my need new no not now of on \
    one only or our out please put remove return returns set should show so some tell than that the their them then \
    there these they this those to true up update us use used uses want was we were what when where which while who \
    why will with would write you your";
const MOST_TERMS: usize = 12;

/// Whether `word` is one of the words of `list`.
pub(crate) fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known.eq_ignore_ascii_case(word))
}

/// Whether `text` has one of the words of `list`.
pub(crate) fn has_any(list: &str, text: &str) -> bool {
    names(text).any(|word| is_in(list, word))
}

pub(crate) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

pub(crate) fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The words, identifiers and numbers of `text`.
pub(crate) fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_name_character(c)).filter(|name| !name.is_empty())
}

/// The words of `snake_case` or `camelCase`.
pub(crate) fn pieces(name: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    for mut rest in name.split('_').filter(|part| !part.is_empty()) {
        let hump = |part: &str| {
            let mut pairs = part.chars().zip(part.char_indices().skip(1));
            pairs.find(|(before, (_, c))| before.is_lowercase() && c.is_uppercase()).map(|(_, (at, _))| at)
        };
        while let Some(at) = hump(rest) {
            pieces.push(&rest[..at]);
            rest = &rest[at..];
        }
        pieces.push(rest);
    }
    pieces
}

/// The start that the forms of an English word share, which also finds them in a search.
fn stem(word: &str) -> String {
    let word = word.to_lowercase();
    let endings = ["ing", "ies", "ied", "ed", "es", "s", "y", "e"].into_iter().filter(|_| !word.ends_with("ss"));
    endings.filter_map(|ending| word.strip_suffix(ending)).find(|stem| stem.len() >= 3).unwrap_or(&word).to_owned()
}

/// The words of `text` that say where to look, as they are written.
pub(crate) fn telling_words(text: &str) -> String {
    let telling = names(text).filter(|name| !is_in(COMMON, name) && !name.starts_with(char::is_numeric));
    distinct(telling.take(100)).into_iter().take(MOST_TERMS).collect::<Vec<_>>().join(" ")
}

/// What a request is about, each term with its weight.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms(pub(crate) Vec<(String, f64)>);

impl Terms {
    pub(crate) fn of(text: &str) -> Self {
        let mut terms: Vec<(String, f64)> = Vec::new();
        for name in names(text).filter(|name| !is_in(COMMON, name)) {
            let pieces = pieces(name);
            let whole = (pieces.len() > 1).then(|| (name.to_lowercase(), 2.0));
            let weight = if whole.is_some() || name.starts_with(char::is_numeric) { 0.5 } else { 1.0 };
            let telling = |piece: &&str| !is_in(COMMON, piece) && (piece.len() > 1 || piece.parse::<u8>().is_ok());
            for term in whole.into_iter().chain(pieces.into_iter().filter(telling).map(|piece| (stem(piece), weight))) {
                if terms.len() < MOST_TERMS && terms.iter().all(|(known, _)| *known != term.0) {
                    terms.push(term);
                }
            }
        }
        Self(terms)
    }

    /// Those that are worth a search by themselves.
    pub(crate) fn searchable(&self) -> Vec<&str> {
        let terms = self.0.iter().map(|(term, _)| term.as_str());
        terms.filter(|term| !term.starts_with(char::is_numeric)).collect()
    }

    /// Those that `text` has, as one bit each.
    pub(crate) fn found_in(&self, text: &str) -> u16 {
        let forms = names(text).flat_map(|name| pieces(name).into_iter().map(stem).chain([name.to_lowercase()]));
        let places = forms.filter_map(|form| self.0.iter().position(|(term, _)| *term == form));
        places.fold(0, |found, place| found | 1 << place)
    }

    pub(crate) fn weight_of(&self, found: u16) -> f64 {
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
        let terms = Terms::of("Change the cached entries of loadAll to 20");
        assert_eq!(terms.searchable(), ["cach", "entr", "loadall", "load"]);
        let scores = ["CACHE_ENTRY = 20", "fn loadAll()", "download central 200", "é_Ü"].map(|line| terms.score(line));
        assert_eq!(scores, [2.5, 2.5, 0.0, 0.0]);
    }
}
