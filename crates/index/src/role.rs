//! What a file is for, as its path and its first lines tell.

use serde::{Deserialize, Serialize};

use crate::language::Language;
use crate::terms::{pieces, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Source,
    Test,
    /// Also a benchmark, or the code of a manual.
    Example,
    Documentation,
    /// Settings, templates and other text.
    Data,
    /// Written by a program, or copied from another project.
    Generated,
}

const TEST_FOLDERS: &str = "test tests __tests__ spec specs testdata fixtures __fixtures__ __mocks__ __snapshots__ e2e";
const EXAMPLE_FOLDERS: &str = "example examples sample samples demo demos bench benches benchmark benchmarks";
const DOCUMENTATION_FOLDERS: &str = "doc docs documentation";
const GENERATED_FOLDERS: &str = "vendor vendored third_party thirdparty node_modules dist deps generated";
const GENERATED_ENDINGS: &str = ".lock -lock.json -lock.yaml .sum .min.js .min.css .map .svg .snap .pb.go _pb2.py .po";
const DOCUMENTATION_ENDINGS: &str = ".md .markdown .mdx .rst .adoc .rdoc";
const DOCUMENTATION_NAMES: &str = "readme changelog changes history news license authors contributing";
/// No person writes lines that are this long on average.
const MINIFIED_LINE: usize = 500;

pub(crate) fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

pub(crate) fn is_minified(text: &str) -> bool {
    text.len() > MINIFIED_LINE * (10 + memchr::memchr_iter(b'\n', text.as_bytes()).count())
}

/// The words of a file's name, without its last extension.
pub(crate) fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name)
}

pub(crate) fn is_test_word(word: &str) -> bool {
    is_in("test tests spec specs", word)
}

impl Role {
    pub(crate) fn of(path: &str, language: Language, text: &str) -> Self {
        let lies_in = |list: &str| path.split('/').rev().skip(1).any(|folder| is_in(list, folder));
        let ends_in = |list: &str| list.split(' ').any(|ending| path.ends_with(ending));
        let name: Vec<_> = words(stem(path)).flat_map(|(_, word)| pieces(word)).collect();
        let is_named_as_test = match name[..] {
            [only] => only.eq_ignore_ascii_case("tests") || only == "conftest",
            [first, .., last] => first == "test" || is_test_word(last),
            [] => false,
        };
        if lies_in(TEST_FOLDERS) || (is_named_as_test && language.is_code()) {
            Self::Test
        } else if lies_in(GENERATED_FOLDERS) || ends_in(GENERATED_ENDINGS) || is_generated(text) {
            Self::Generated
        } else if language.is_code() {
            if lies_in(EXAMPLE_FOLDERS) || lies_in(DOCUMENTATION_FOLDERS) { Self::Example } else { Self::Source }
        } else if ends_in(DOCUMENTATION_ENDINGS)
            || lies_in(DOCUMENTATION_FOLDERS)
            || is_in(DOCUMENTATION_NAMES, stem(path))
        {
            Self::Documentation
        } else {
            Self::Data
        }
    }
}

fn is_generated(text: &str) -> bool {
    let start = text[..text.floor_char_boundary(400)].to_ascii_lowercase();
    start.contains("@generated") || (start.contains("generated") && start.contains("do not edit")) || is_minified(text)
}
