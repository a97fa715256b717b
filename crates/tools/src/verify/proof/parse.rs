//! Finds the tests in a syntax tree.

use std::path::Path;

use tree_sitter::Node;

use super::outline::{Doc, Outline, Test, TestItem};
use crate::verify::syntax::{self, Grammar};

const DEEPEST: usize = 40;
#[rustfmt::skip]
const SKIP_MARKS: &[&str] = &[
    "skip", "skipif", "skipIf", "skipUnless", "xfail", "expectedFailure", "ignore", "should_panic", "todo", "failing",
    "fails", "xit", "xtest", "xdescribe",
];
/// In a test's body these skip it by themselves, and the others after one of [`SKIPPERS`].
const SKIP_STATEMENTS: &[&str] = &["SkipTest", "skipTest", "TEST_IGNORE", "TEST_IGNORE_MESSAGE"];
const SKIP_METHODS: &[&str] = &["skip", "xfail", "importorskip", "todo", "Skip", "Skipf", "SkipNow"];
const SKIPPERS: &[&str] = &["pytest", "t", "this", "ctx", "context"];
const JS_TESTS: &[&str] = &["it", "test", "specify", "xit", "xtest", "fit"];
const JS_GROUPS: &[&str] = &["describe", "suite", "context", "xdescribe", "fdescribe"];

/// `None` for a language with no grammar, and for a text that is too large.
pub(super) fn outline(path: &Path, text: &str) -> Option<Outline> {
    let (grammar, tree) = syntax::parse(path, text).filter(|(grammar, _)| *grammar != Grammar::Shell)?;
    let mut reader = Reader { text, grammar, outline: Outline::default(), tests: Vec::new() };
    let root = tree.root_node();
    reader.outline.scopes.push((String::new(), text.len()));
    reader.read(root, &Group::default());
    let Reader { mut outline, tests, .. } = reader;
    let ids = tests.iter().map(Node::id).collect::<std::collections::HashSet<_>>();
    outline.rest = statements(root, text, |node| ids.contains(&node.id())).concat();
    if grammar == Grammar::C {
        mark_uncalled(&mut outline);
    }
    Some(outline)
}

/// What a test inherits from the classes, modules or groups around it.
#[derive(Clone, Default)]
struct Group {
    path: String,
    skip_marks: usize,
    depth: usize,
    is_test_item: bool,
}

impl Group {
    fn name(&self, own: &str) -> String {
        if self.path.is_empty() { own.into() } else { format!("{}::{own}", self.path) }
    }

    fn inner(&self, name: &str, skip_marks: usize) -> Self {
        let path = if name.is_empty() { self.path.clone() } else { self.name(name) };
        Self { path, skip_marks: self.skip_marks + skip_marks, depth: self.depth + 1, ..*self }
    }
}

struct Reader<'a> {
    text: &'a str,
    grammar: Grammar,
    outline: Outline,
    /// The nodes of the tests that were found.
    tests: Vec<Node<'a>>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, parent: Node<'a>, group: &Group) {
        if group.depth > DEEPEST {
            return;
        }
        let children: Vec<_> = parent.named_children(&mut parent.walk()).collect();
        match self.grammar {
            Grammar::Rust => self.rust_items(&children, group),
            Grammar::Python => self.python_block(&children, group),
            Grammar::C | Grammar::Go => children.into_iter().for_each(|node| self.function(node, group)),
            _ => children.into_iter().for_each(|node| self.javascript(node, group)),
        }
    }

    fn source(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn field(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.source(child))
    }

    fn skip_marks(&self, nodes: &[Node]) -> usize {
        let tokens = nodes.iter().flat_map(|node| statements(*node, self.text, |_| false).concat());
        tokens.filter(|token| SKIP_MARKS.contains(&&**token)).count()
    }

    /// `nodes` are the test with its decorators or attributes.
    fn add_test(&mut self, own_name: &str, nodes: &[Node<'a>], body: Option<Node>, group: &Group) {
        let mut all: Vec<_> = nodes.iter().flat_map(|node| statements(*node, self.text, |_| false)).collect();
        all.iter_mut().for_each(|tokens| tokens.retain(|token| token != own_name));
        let skips = |tokens: &&Vec<String>| {
            let is_call =
                |it: &[String]| SKIPPERS.contains(&&*it[0]) && it[1] == "." && SKIP_METHODS.contains(&&*it[2]);
            tokens.iter().any(|token| SKIP_STATEMENTS.contains(&&**token)) || tokens.windows(3).any(is_call)
        };
        let skip_marks = group.skip_marks + all.iter().filter(skips).count() + usize::from(self.returns_early(body));
        let test = Test { name: group.name(own_name), own_name: own_name.into(), statements: all, skip_marks };
        self.outline.tests.push(test);
        self.tests.extend(nodes);
    }

    fn returns_early(&self, body: Option<Node>) -> bool {
        let Some(body) = body else { return false };
        let steps: Vec<_> = body.named_children(&mut body.walk()).filter(|it| !it.kind().contains("comment")).collect();
        let returns =
            |step: &Node| self.source(*step).split(|c: char| !c.is_alphanumeric() && c != '_').next() == Some("return");
        steps.split_last().is_some_and(|(_, before)| before.iter().any(returns))
    }

    fn rust_items(&mut self, children: &[Node<'a>], group: &Group) {
        let is_lead = |node: &Node| node.kind() == "attribute_item" || node.kind().ends_with("comment");
        let inner_docs: Vec<_> = children.iter().copied().filter(|it| self.source(*it).starts_with("//!")).collect();
        if let Some(first) = children.first().filter(|_| !group.is_test_item) {
            self.add_rust_doc(group.name("!"), &inner_docs, first.start_byte());
        }
        for nodes in children.split_inclusive(|node| !is_lead(node)) {
            let Some((&item, leads)) = nodes.split_last().filter(|(item, _)| !is_lead(item)) else { continue };
            let attributes: Vec<_> = leads.iter().copied().filter(|it| it.kind() == "attribute_item").collect();
            let texts: Vec<String> =
                attributes.iter().map(|it| self.source(*it).split_whitespace().collect()).collect();
            let is_test = texts.iter().any(|text| {
                let path = text.trim_start_matches("#[").split(['(', ']']).next().unwrap_or_default();
                matches!(path.rsplit("::").next(), Some("test" | "rstest" | "test_case"))
            });
            let conditions = || texts.iter().filter(|text| text.starts_with("#[cfg("));
            let is_for_tests = conditions().any(|it| it.contains("(test)") || it.contains("(all(test,"));
            let range = attributes.first().unwrap_or(&item).start_byte()..item.end_byte();
            let name = match item.kind() {
                "impl_item" => format!("{} for {}", self.field(item, "trait"), self.field(item, "type")),
                _ => self.field(item, "name").into(),
            };
            let marks = self.skip_marks(&attributes) + conditions().filter(|it| *it != "#[cfg(test)]").count();
            let inner =
                Group { is_test_item: group.is_test_item || is_test || is_for_tests, ..group.inner(&name, marks) };
            let body = item.child_by_field_name("body");

            if inner.is_test_item && !group.is_test_item {
                self.outline.test_items.push(TestItem { scope: group.path.clone(), range: range.clone() });
            } else if !inner.is_test_item && !name.is_empty() {
                let docs: Vec<_> = leads.iter().copied().filter(|it| self.source(*it).starts_with("///")).collect();
                self.add_rust_doc(format!("{} {}", item.kind(), inner.path), &docs, range.start);
            }
            match (item.kind(), body) {
                ("function_item", _) if is_test => {
                    self.add_test(&name, &[&attributes[..], &[item]].concat(), body, &group.inner("", marks));
                }
                ("mod_item" | "impl_item" | "trait_item", Some(body)) => {
                    if !inner.is_test_item {
                        self.outline.scopes.push((inner.path.clone(), body.end_byte().saturating_sub(1)));
                    }
                    self.read(body, &inner);
                }
                ("mod_item", None) if group.depth == 0 && !inner.is_test_item => {
                    self.outline.modules.push((name, range))
                }
                _ => {}
            }
        }
    }

    fn add_rust_doc(&mut self, item: String, lines: &[Node], otherwise: usize) {
        let span = lines.first().zip(lines.last()).map(|(first, last)| first.start_byte()..last.end_byte());
        let text: String = lines.iter().map(|line| self.source(*line)).collect();
        let examples = text.split("```").skip(1).step_by(2).flat_map(str::split_whitespace).collect();
        self.outline.docs.push(Doc { item, range: span.unwrap_or(otherwise..otherwise), gap: String::new(), examples });
    }

    fn python_block(&mut self, children: &[Node<'a>], group: &Group) {
        self.add_docstring(children, group);
        for &whole in children {
            let node = whole.child_by_field_name("definition").unwrap_or(whole);
            let decorators: Vec<_> = whole.children(&mut whole.walk()).filter(|it| it.kind() == "decorator").collect();
            let (name, body) = (self.field(node, "name"), node.child_by_field_name("body"));
            let marks = self.skip_marks(&decorators);
            match (node.kind(), body) {
                ("function_definition", _) if name.starts_with("test") => {
                    // A later definition takes the place of an earlier one.
                    self.outline.tests.retain(|earlier| earlier.own_name != name || earlier.name != group.name(name));
                    self.add_test(name, &[whole], body, &group.inner("", marks));
                }
                ("function_definition", Some(body)) => {
                    let steps: Vec<_> = body.named_children(&mut body.walk()).collect();
                    self.add_docstring(&steps, &group.inner(name, 0));
                }
                ("class_definition", Some(body)) => self.read(body, &group.inner(name, marks)),
                _ => {}
            }
        }
    }

    fn add_docstring(&mut self, steps: &[Node], group: &Group) {
        let Some(&first) = steps.iter().find(|step| step.kind() != "comment") else { return };
        let start = first.start_byte();
        let indent = self.text.get(start.saturating_sub(first.start_position().column)..start).unwrap_or_default();
        if !indent.trim().is_empty() {
            return;
        }
        let is_docstring =
            first.kind() == "expression_statement" && first.child(0).is_some_and(|it| it.kind() == "string");
        let range = if is_docstring { first.byte_range() } else { start..start };
        let text = self.text.get(range.clone()).unwrap_or_default();
        let examples = text.find(">>>").map_or_else(String::new, |at| text[at..].split_whitespace().collect());
        self.outline.docs.push(Doc { item: group.path.clone(), range, gap: format!("\n{indent}"), examples });
    }

    fn function(&mut self, node: Node<'a>, group: &Group) {
        let body = node.child_by_field_name("body");
        match node.kind() {
            "function_declaration" if self.field(node, "name").starts_with("Test") => {
                self.add_test(self.field(node, "name"), &[node], body, group);
            }
            "function_definition" => {
                let declarator: String = self.field(node, "declarator").split_whitespace().collect();
                let (name, parameters) = declarator.split_once('(').unwrap_or_default();
                let takes_nothing = matches!(parameters, ")" | "void)") && !["setUp", "tearDown"].contains(&name);
                let gives_nothing = self.field(node, "type") == "void" && !name.starts_with('*');
                if name == "main" || name.starts_with("test") || (takes_nothing && gives_nothing) {
                    self.add_test(name, &[node], body, group);
                }
            }
            kind if kind.starts_with("preproc_") => {
                self.read(node, &group.inner("", usize::from(self.field(node, "condition") == "0")));
            }
            _ => {}
        }
    }

    fn javascript(&mut self, node: Node<'a>, group: &Group) {
        let callee = node.child_by_field_name("function").filter(|_| node.kind() == "call_expression");
        let list = node.child_by_field_name("arguments");
        let arguments: Vec<_> =
            list.iter().flat_map(|it| it.named_children(&mut it.walk()).collect::<Vec<_>>()).collect();
        let title = arguments.first().filter(|it| it.kind().contains("string"));
        let (Some(callee), Some(title)) = (callee, title) else { return self.read(node, &group.inner("", 0)) };

        let mut words = self.source(callee).split(['.', '(', '`']).map(str::trim);
        let title = self.source(*title).trim_matches(['"', '\'', '`']);
        let options = arguments.iter().copied().filter(|argument| argument.kind() == "object");
        let marks = self.skip_marks(&options.chain([callee]).collect::<Vec<_>>());
        let body = arguments.iter().rev().find_map(|argument| argument.child_by_field_name("body"));
        if words.clone().take(2).any(|word| JS_GROUPS.contains(&word)) {
            body.into_iter().for_each(|body| self.read(body, &group.inner(title, marks)));
        } else if words.next().is_some_and(|word| JS_TESTS.contains(&word)) {
            self.add_test(title, &[node], body, &group.inner("", marks));
        }
    }
}

/// A test in C runs only if something names it.
fn mark_uncalled(outline: &mut Outline) {
    let in_tests = outline.tests.iter().flat_map(|test| test.statements.concat());
    let named: std::collections::HashSet<_> = in_tests.chain(outline.rest.iter().cloned()).collect();
    for test in outline.tests.iter_mut().filter(|test| test.own_name != "main" && !named.contains(&test.own_name)) {
        test.skip_marks += 1;
    }
}

/// The tokens below `top`, by statement, without what a formatter may change.
fn statements(top: Node, text: &str, is_left_out: impl Fn(Node) -> bool) -> Vec<Vec<String>> {
    let mut statements = vec![Vec::new()];
    let mut pending = vec![top];
    while let Some(node) = pending.pop() {
        let kind = node.kind();
        if kind.contains("comment") || matches!(kind, "string_start" | "string_end") || is_left_out(node) {
            continue;
        }
        let is_break = matches!(kind, ";" | "{" | "}" | "=>");
        if is_break || ["statement", "definition", "decorator"].iter().any(|end| kind.ends_with(end)) {
            statements.push(Vec::new());
        }
        if node.child_count() > 0 && kind != "string_content" {
            let start = pending.len();
            pending.extend(node.children(&mut node.walk()));
            pending[start..].reverse();
        } else if let Some((token, last)) = text.get(node.byte_range()).zip(statements.last_mut())
            && !is_break
            && !matches!(kind, "," | "\"" | "'")
            && !token.trim().is_empty()
        {
            last.push(token.to_owned());
        }
    }
    statements.retain(|tokens| !tokens.is_empty());
    statements
}
