//! Source files that hold their own tests: one version's code with another version's tests.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::outline::Outline;

#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) text: &'a str,
    pub(super) outline: &'a Outline,
}

impl Source<'_> {
    fn part(&self, range: &Range<usize>) -> &str {
        self.text.get(range.clone()).unwrap_or_default()
    }

    /// Equal for two versions that have the same tests.
    pub(super) fn tests(&self) -> Vec<String> {
        let items = self.outline.test_items.iter().map(|item| self.part(&item.range).split_whitespace().collect());
        items.chain(self.outline.examples().into_iter().map(str::to_owned)).collect()
    }

    /// Equal for two versions that have the same code.
    pub(super) fn code(&self) -> Vec<String> {
        let items = self.outline.test_items.iter().map(|item| &item.range);
        let removed = items.chain(self.outline.docs.iter().map(|doc| &doc.range));
        let text = apply(self.text, removed.map(|range| (range.clone(), String::new())).collect());
        text.lines().filter(|line| !line.trim().is_empty()).map(Into::into).collect()
    }
}

/// `code` with the tests of `tests` in place of its own. Those of `modules` that only `tests` declares come along,
/// since they hold tests too.
pub(super) fn graft(code: Source, tests: Source, modules: &BTreeSet<String>) -> String {
    let end = code.text.len()..code.text.len();
    let mut edits: Vec<_> = code.outline.test_items.iter().map(|item| (item.range.clone(), String::new())).collect();
    for item in &tests.outline.test_items {
        if let Some((_, at)) = code.outline.scopes.iter().find(|(scope, _)| *scope == item.scope) {
            edits.push((*at..*at, format!("\n{}\n", tests.part(&item.range))));
        }
    }
    for (name, range) in tests.outline.modules.iter().filter(|(name, _)| modules.contains(name)) {
        if !code.outline.modules.iter().any(|(own, _)| own == name) {
            edits.push((end.clone(), format!("\n{}\n", tests.part(range))));
        }
    }

    let theirs: HashMap<_, _> = tests.outline.docs.iter().map(|doc| (&doc.item, doc)).collect();
    for own in &code.outline.docs {
        let other = theirs.get(&own.item);
        if own.examples != other.map_or("", |doc| &doc.examples) {
            let is_python = !own.gap.is_empty();
            let text = match other.map_or("", |doc| tests.part(&doc.range)) {
                // It may be the only statement of its block.
                "" if is_python => "''".into(),
                text if own.range.is_empty() => format!("{text}{}", own.gap),
                text => text.into(),
            };
            edits.push((own.range.clone(), text));
        }
    }
    // An example of an item that this code lacks must still run, and fail.
    let own: BTreeSet<_> = code.outline.docs.iter().map(|doc| &doc.item).collect();
    let homeless = tests.outline.docs.iter().filter(|doc| !doc.examples.is_empty() && !own.contains(&doc.item));
    for (index, doc) in homeless.enumerate() {
        let text = tests.part(&doc.range);
        let holder = if !doc.gap.is_empty() {
            format!("\n\ndef example_{index}():\n    {text}\n")
        } else {
            format!("\n{}\nmod example_{index} {{}}\n", text.replace("//!", "///"))
        };
        edits.push((end.clone(), holder));
    }
    apply(code.text, edits)
}

/// Edits at one place keep their order.
fn apply(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut done) = (String::new(), 0);
    for (range, replacement) in edits {
        result += text.get(done..range.start).unwrap_or_default();
        result += &replacement;
        done = done.max(range.end);
    }
    result + text.get(done..).unwrap_or_default()
}

#[cfg(test)]
#[cfg(feature = "grammars")]
mod tests {
    use super::super::outline::outline;
    use super::*;

    fn grafted(name: &str, code: &str, tests: &str) -> String {
        let [own, other] = [code, tests].map(|text| outline(name.as_ref(), text).unwrap());
        let (code, tests) = (Source { text: code, outline: &own }, Source { text: tests, outline: &other });
        graft(code, tests, &["added".into()].into()).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn rust_tests_move_to_the_same_module_of_the_other_code() {
        let old = "fn a() { \"#[cfg(test)] }\"; }\nmod b { fn c() {} #[test] fn old() {} }\n#[cfg(test)]\nmod t { fn x() {} }";
        let new = "mod added; mod other;\n#[cfg(test)] mod t { fn y() {} }\nmod b { #[tokio::test] async fn new() {} }";
        assert_eq!(
            grafted("a.rs", old, new),
            "fn a() { \"#[cfg(test)] }\"; } mod b { fn c() {} #[tokio::test] async fn new() {} } \
             #[cfg(test)] mod t { fn y() {} } mod added;"
        );
    }

    #[test]
    fn examples_in_documentation_are_tests() {
        let new = "/// ```\n/// a();\n/// ```\n#[inline]\nfn a() { new }\n/// ```\n/// b();\n/// ```\nfn b() {}\n";
        assert_eq!(
            grafted("a.rs", "#[inline]\nfn a() { old }\n", new),
            "/// ``` /// a(); /// ``` #[inline] fn a() { old } /// ``` /// b(); /// ``` mod example_0 {}"
        );
        assert_eq!(grafted("a.rs", new, "fn a() {}"), "#[inline] fn a() { new } fn b() {}");
        let new = "import a\ndef f():\n    '''>>> f()'''\n    return new\n";
        assert_eq!(
            grafted("a.py", "import a\ndef f():\n    return old\n", new),
            "import a def f(): '''>>> f()''' return old"
        );
    }
}
