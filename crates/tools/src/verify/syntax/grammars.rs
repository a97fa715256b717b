//! Programming languages, by their tree-sitter grammars.

use agent_core::text::headline;
use cxagent_index::Grammar;
use tree_sitter::{Node, Point};

use super::Fault;

const LARGEST_SOURCE: usize = 1 << 20;
const MOST_FAULTS: usize = 1000;

/// `None` if the text is too much for it.
pub(super) fn faults(grammar: Grammar, text: &str) -> Option<Vec<Fault>> {
    if text.len() > LARGEST_SOURCE {
        return None;
    }
    // Each of the two shell parsers refuses some valid scripts, so one's word is enough.
    if grammar == Grammar::Shell && cxagent_permissions::shell::parse(text).is_ok() {
        return Some(Vec::new());
    }
    // Some grammars want the last line ended.
    let text = format!("{text}\n");
    let tree = cxagent_index::parse(grammar, text.as_bytes())?;
    let (mut faults, mut pending) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop().filter(|_| faults.len() < MOST_FAULTS) {
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        if node.is_missing() {
            faults.push(missing(node, &text));
        } else if node.is_error() && !children.iter().any(Node::has_error) {
            faults.push(unexpected(node, &children, &text));
        } else {
            if grammar == Grammar::Python && !node.has_error() {
                faults.extend(misindented(node, &children, &text));
            }
            pending.extend(children.into_iter().rev().filter(|child| grammar == Grammar::Python || child.has_error()));
        }
    }
    if faults.is_empty() && tree.root_node().has_error() {
        faults.push(hidden(tree.root_node()));
    }
    faults.sort_by_key(|fault| fault.line);
    Some(faults)
}

fn fault(at: Point, message: impl Into<String>) -> Fault {
    Fault { line: at.row + 1, column: at.column, message: message.into() }
}

/// What is missing at the very end is best looked for where it was opened.
fn missing(node: Node<'_>, text: &str) -> Fault {
    match node.parent().filter(|_| text.get(node.start_byte()..).is_none_or(|rest| rest.trim().is_empty())) {
        Some(open) => fault(open.start_position(), format!("`{}` is missing after what begins here", node.kind())),
        None => fault(node.start_position(), format!("`{}` is missing", node.kind())),
    }
}

/// An error may take in the sound statements before it. It then begins at its first loose token.
fn unexpected(error: Node<'_>, children: &[Node<'_>], text: &str) -> Fault {
    let is_long = error.end_position().row > error.start_position().row;
    let start = children.iter().find(|child| is_long && !child.is_named()).unwrap_or(&error);
    let words = headline(text.get(start.start_byte()..error.end_byte()).unwrap_or_default(), 40);
    let hint = if is_long { "; something from here on may not be closed" } else { "" };
    fault(start.start_position(), format!("cannot parse `{words}`{hint}"))
}

/// A missing token that the grammar does not name, such as the end of a statement, has no node of its own.
fn hidden(mut node: Node<'_>) -> Fault {
    while let Some(child) = node.children(&mut node.walk()).find(Node::has_error) {
        node = child;
    }
    fault(node.start_position(), "something is missing in what begins here")
}

/// Python's grammar lets an empty block and uneven indentation pass.
fn misindented(node: Node<'_>, children: &[Node<'_>], text: &str) -> Option<Fault> {
    if !matches!(node.kind(), "block" | "module") {
        return None;
    }
    let statements: Vec<_> = children.iter().filter(|child| child.is_named() && !child.is_extra()).collect();
    if statements.is_empty() && node.kind() == "block" {
        return Some(fault(node.parent()?.start_position(), "an indented block must follow"));
    }
    let begins_line = |statement: &&Node<'_>| {
        let (start, column) = (statement.start_byte(), statement.start_position().column);
        text.get(start - column..start).is_some_and(|lead| lead.bytes().all(|byte| matches!(byte, b' ' | b'\t')))
    };
    let mut starts = statements.into_iter().filter(begins_line).map(Node::start_position).peekable();
    let column = if node.kind() == "module" { 0 } else { starts.peek()?.column };
    starts.find(|start| start.column != column).map(|start| fault(start, "the indentation fits no block"))
}
