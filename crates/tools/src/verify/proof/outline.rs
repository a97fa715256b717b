//! The tests in a source file, as far as its text shows them.

use std::collections::BTreeSet;
use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub(super) struct Outline {
    pub(super) tests: Vec<Test>,
    /// The tokens that are in no test, such as those of imports and helpers.
    pub(super) rest: Vec<String>,
    /// The items of a Rust file that are compiled only for tests.
    pub(super) test_items: Vec<TestItem>,
    /// The modules and `impl` blocks of a Rust file by their paths, each with the place where its items end.
    pub(super) scopes: Vec<(String, usize)>,
    /// The `mod NAME;` lines at the top level of a Rust file.
    pub(super) modules: Vec<(String, Range<usize>)>,
    /// The documentation of each item, where it can hold examples that run as tests.
    pub(super) docs: Vec<Doc>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Test {
    /// With its classes, modules or groups.
    pub(super) name: String,
    /// Without them.
    pub(super) own_name: String,
    /// The tokens of each statement, without its name, comments, quotes and layout.
    pub(super) statements: Vec<Vec<String>>,
    /// How many marks keep it from running or from failing.
    pub(super) skip_marks: usize,
}

#[derive(Clone, Debug)]
pub(super) struct TestItem {
    pub(super) scope: String,
    pub(super) range: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Doc {
    pub(super) item: String,
    /// Where it is, or would be.
    pub(super) range: Range<usize>,
    /// What must follow it, when it is put where there was none.
    pub(super) gap: String,
    pub(super) examples: String,
}

const ASSERTING: &[&str] = &["assert", "expect", "should", "require", "verify", "check", "raises", "fail", "fatal"];
/// An assertion with no other words holds whatever the code does.
const IDLE_WORDS: &[&str] =
    &["true", "1", "self", "t", "ok", "tobe", "equal", "strictequal", "print", "console", "log"];

fn is_asserting(token: &str) -> bool {
    let token = token.to_lowercase();
    ASSERTING.iter().any(|word| token.contains(word)) || token == "errorf"
}

fn is_word(token: &str) -> bool {
    token.contains(char::is_alphanumeric)
}

impl Outline {
    pub(super) fn examples(&self) -> BTreeSet<&str> {
        self.docs.iter().map(|doc| &*doc.examples).filter(|examples| !examples.is_empty()).collect()
    }
}

impl Test {
    pub(super) fn assertions(&self) -> impl Iterator<Item = &Vec<String>> {
        let is_telling = |it: &String| is_word(it) && !is_asserting(it) && !IDLE_WORDS.contains(&&*it.to_lowercase());
        // The first statement is the signature.
        self.statements.iter().skip(1).filter(move |tokens| {
            let is_call = |pair: &[String]| is_asserting(&pair[0]) && matches!(&*pair[1], "(" | "!" | ".");
            (tokens.first().is_some_and(|it| it == "assert") || tokens.windows(2).any(is_call))
                && tokens.iter().any(is_telling)
        })
    }

    /// The functions that it calls, and its loops: what lost assertions may have moved into.
    pub(super) fn calls(&self) -> BTreeSet<&str> {
        let pairs = self.statements.iter().flat_map(|tokens| tokens.windows(2));
        let called = pairs.filter(|pair| matches!(&*pair[1], "(" | "!") || pair[0] == "for").map(|pair| &*pair[0]);
        let is_builtin =
            |name: &str| ["assert", "expect", "toBe"].iter().any(|it| name.starts_with(it)) && !name.contains('_');
        called.filter(|name| is_word(name) && !is_builtin(name) && !IDLE_WORDS.contains(name)).collect()
    }
}

/// `None` for a language with no grammar, and for a text that is too large.
#[cfg(not(feature = "grammars"))]
pub(super) fn outline(_: &std::path::Path, _: &str) -> Option<Outline> {
    None
}

#[cfg(feature = "grammars")]
pub(super) use super::parse::outline;
