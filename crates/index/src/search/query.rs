//! What a query says: its words, the names and messages that it quotes, and the places that it points to.

use crate::role::{Role, is_in, is_test_word};
use crate::terms::{Counts, Field, Phrases, Term, TermSet, exact, join, pieces, split, stemmed, whole, words};

const LONGEST: usize = 64 << 10;
const LONGEST_TITLE: usize = 300;
const MOST_PLACES: usize = 2000;
/// A word that is not written like code may still be a name.
const PLAIN_WORD: f32 = 0.25;
const COMMON: &str = "a about after also am an and any are as at be because been being but by can could did do does \
    doesn don for from had has have here how i if in into is isn it its just like me my no not of on or our s should \
    so some such t than that the their them then there these they this those to too us very was we were what when \
    where which while who why will with would you your";

/// A term that is looked for.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub(super) field: Field,
    /// How much the whole query, and its first line, ask for it.
    pub(super) weight: f32,
    pub(super) title_weight: f32,
}

/// A path in the query.
pub(super) struct Place<'a> {
    /// Innermost first.
    pub(super) parts: Vec<&'a str>,
    pub(super) line: Option<u32>,
}

pub(super) struct Query<'a> {
    pub(super) terms: TermSet,
    /// By their numbers in `terms`.
    pub(super) probes: Vec<Probe>,
    /// The frames of a stack trace are in order from the innermost.
    pub(super) places: Vec<Place<'a>>,
    /// It is a name or a question, and not a report.
    pub(super) is_short: bool,
    /// All of it, if it is one name such as `Cart.total`.
    pub(super) name: Option<&'a str>,
    /// The sorts of file that a short query asks for by a word such as `test`.
    pub(super) wanted_roles: Vec<Role>,
    title: &'a str,
}

impl<'a> Query<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let text = text[..text.floor_char_boundary(LONGEST)].trim();
        let first_line = text.lines().next().unwrap_or_default();
        let title = &first_line[..first_line.floor_char_boundary(LONGEST_TITLE)];
        let name = title.trim_matches(['`', '\'', '"']).trim_end_matches("()");
        let is_short = title.len() == text.len();
        let is_name = is_short && name.chars().all(|c| c.is_alphanumeric() || "_.:#$".contains(c));
        let mut query = Self {
            terms: TermSet::default(),
            probes: Vec::new(),
            places: places(text),
            is_short,
            name: is_name.then_some(name),
            wanted_roles: words(title)
                .flat_map(|(_, word)| pieces(word))
                .filter(|_| is_short)
                .filter_map(role_named)
                .collect(),
            title,
        };
        let has_telling_word = words(text).any(|(_, word)| !is_common(word));
        query.read(title, true, has_telling_word);
        // The comments of an issue's template are the same in every report.
        for (index, part) in text[title.len()..].split("<!--").enumerate() {
            let comment = part.split_once("-->").filter(|_| index > 0);
            query.read(comment.map_or(part, |(_, rest)| rest), false, true);
        }
        for probe in &mut query.probes {
            probe.weight = probe.weight.min(1.0 + probe.weight.max(1.0).ln());
        }
        query
    }

    fn read(&mut self, text: &str, is_title: bool, skips_common: bool) {
        let mut phrases = Phrases::default();
        let mut previous: Option<(usize, &str)> = None;
        for (at, word) in words(text) {
            let mut add = |field: Field, term: Term, weight: f32| {
                let number = self.terms.add(field.term(term));
                if number == self.probes.len() {
                    self.probes.push(Probe { field, weight: 0.0, title_weight: 0.0 });
                }
                let probe = &mut self.probes[number];
                probe.weight += weight;
                probe.title_weight = probe.title_weight.max(if is_title { weight } else { 0.0 });
            };
            phrases.push(word).into_iter().for_each(|phrase| add(Field::Message, phrase, 1.0));
            let (before, after) = (&text[..at], &text[at + word.len()..]);
            let is_code = is_written_as_code(before, word, after);
            if skips_common && is_common(word) && !is_code {
                previous = None;
                continue;
            }
            let fields = [Field::Text, Field::Declared, Field::FileName, Field::Folder];
            split(word, |term| fields.into_iter().for_each(|it| add(it, term, 1.0)));
            add(Field::Name, exact(word), if is_code { 1.0 } else { PLAIN_WORD });
            match previous.replace((at + word.len(), word)).map(|(end, earlier)| (&text[end..at], earlier)) {
                // `pool size` may be written `poolSize` in the code.
                Some((" " | "-", earlier)) => {
                    let joined = whole(&format!("{earlier} {word}"));
                    fields.into_iter().for_each(|field| add(field, joined, 1.0));
                }
                Some(("." | "/" | "::" | "\\", earlier)) => add(Field::Module, join(whole(earlier), whole(word)), 1.0),
                _ => {}
            }
        }
    }

    /// The share of the first line's words that a file with these terms has in its text or its path.
    pub(super) fn coverage(&self, terms: &Counts) -> f32 {
        let asked = words(self.title).flat_map(|(_, word)| pieces(word)).filter(|it| it.len() > 1 && !is_common(it));
        let is_found =
            |word| [Field::Text, Field::FileName, Field::Folder].iter().any(|it| terms.has(it.term(stemmed(word))));
        let found: Vec<_> = asked.map(is_found).collect();
        found.iter().filter(|found| **found).count() as f32 / found.len().max(1) as f32
    }
}

fn role_named(word: &str) -> Option<Role> {
    if is_test_word(word) {
        Some(Role::Test)
    } else if is_in("example examples demo benchmark benchmarks", word) {
        Some(Role::Example)
    } else {
        is_in("readme docs documentation documented manual changelog", word).then_some(Role::Documentation)
    }
}

fn is_common(word: &str) -> bool {
    word.len() <= 7 && COMMON.split_whitespace().any(|common| common.eq_ignore_ascii_case(word))
}

fn is_written_as_code(before: &str, word: &str, after: &str) -> bool {
    let is_member =
        before.strip_suffix(['.', ':', '#', '>']).is_some_and(|it| it.ends_with(|c: char| !c.is_whitespace()));
    let is_capital_in_sentence = word.len() > 1
        && word.starts_with(char::is_uppercase)
        && before.trim_end_matches(' ').ends_with(char::is_lowercase);
    pieces(word).nth(1).is_some()
        || word.contains('_')
        || is_member
        || is_capital_in_sentence
        || before.ends_with('`')
        || after.starts_with(['(', '`'])
        || after.starts_with("::")
}

/// Reads `a/b.rs:12`, `"a/b.py", line 12`, `B.java:12`, `b.cs:line 12`, `b.php(12)` and `a/b.go#L12`.
fn places(text: &str) -> Vec<Place<'_>> {
    let is_path_character = |c: char| c.is_alphanumeric() || "_-./\\+@".contains(c);
    let mut places = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(is_path_character) {
        let token;
        (token, rest) =
            rest[start..].split_at(rest[start..].find(|c| !is_path_character(c)).unwrap_or(rest.len() - start));
        let parts: Vec<_> = token.trim_end_matches('.').rsplit(['/', '\\']).collect();
        if parts[0].contains('.') {
            let leads = ["\", line ", ":line ", " on line ", "#L", ":", "("];
            let number = leads.iter().find_map(|lead| rest.strip_prefix(lead)).unwrap_or_default();
            let line = number.split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok());
            places.push(Place { parts, line });
        }
    }
    // Python prints the innermost frame last.
    if places.iter().any(|place| place.line.is_some() && place.parts[0].ends_with(".py")) {
        places.reverse();
    }
    places.sort_by_key(|place| place.line.is_none());
    places.truncate(MOST_PLACES);
    places
}
