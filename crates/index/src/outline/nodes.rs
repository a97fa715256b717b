//! Declarations from a syntax tree.

use tree_sitter::Node;

use super::parse::parse;
use super::{Found, Kind, braces, indented};
use crate::language::{Grammar, Language};

/// A tree takes some fifty times the memory of its text, so a larger file goes to a light scanner.
const LARGEST_PARSED: usize = 512 << 10;

/// `None` if the language has no grammar, or the text is too much for it.
pub(super) fn declarations(language: Language, text: &str, code: &[u8]) -> Option<Vec<Found>> {
    let grammar = match language {
        _ if text.len() > LARGEST_PARSED => return None,
        Language::Rust => Grammar::Rust,
        Language::Python => Grammar::Python,
        Language::JavaScript => Grammar::JavaScript,
        Language::TypeScript => Grammar::TypeScript,
        Language::Tsx => Grammar::Tsx,
        Language::Go => Grammar::Go,
        Language::C => Grammar::C,
        Language::Shell => Grammar::Shell,
        _ => return None,
    };
    let tree = match grammar {
        Grammar::Python => parse(grammar, &indented::python_without_bodies(text, code))?,
        _ => parse(grammar, text.as_bytes())?,
    };
    // Macros can make C unreadable to its grammar, and the scanner is not misled by them.
    if grammar == Grammar::C && tree.root_node().has_error() {
        return None;
    }
    let mut reader = Reader { text, code, found: Vec::new() };
    let mut cursor = tree.walk();
    let mut pending = vec![(tree.root_node(), false)];
    while let Some((node, is_local)) = pending.pop() {
        let inside = match grammar {
            Grammar::Rust => reader.rust(node),
            Grammar::Python => reader.python(node),
            Grammar::Go => reader.go(node),
            Grammar::C => reader.c(node),
            Grammar::Shell => reader.shell(node),
            Grammar::JavaScript | Grammar::TypeScript | Grammar::Tsx => reader.javascript(node, is_local),
        };
        if inside != Inside::Skip {
            pending.extend(node.named_children(&mut cursor).map(|child| (child, is_local || inside == Inside::Local)));
        }
    }
    Some(reader.found)
}

/// What to do with a node's children.
#[derive(Clone, Copy, PartialEq)]
enum Inside {
    Skip,
    Read,
    /// Read them, but their variables are of no interest.
    Local,
}

struct Reader<'a> {
    text: &'a str,
    code: &'a [u8],
    found: Vec<Found>,
}

impl<'a> Reader<'a> {
    fn text_of(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn add(&mut self, node: Node<'_>, name: Node<'_>, kind: Kind) {
        self.add_as(node, name, self.text_of(name).to_owned(), kind);
    }

    fn add_as(&mut self, node: Node<'_>, at: Node<'_>, name: String, kind: Kind) {
        self.found.push(Found { name, kind, name_at: at.start_byte(), bytes: node.byte_range() });
    }

    fn named(&mut self, node: Node<'_>, kind: Kind, inside: Inside) -> Inside {
        if let Some(name) = node.child_by_field_name("name") {
            self.add(node, name, kind);
        }
        inside
    }

    fn rust(&mut self, node: Node<'_>) -> Inside {
        match node.kind() {
            "function_item" | "macro_definition" => self.named(node, Kind::Function, Inside::Skip),
            "function_signature_item" => self.named(node, Kind::Prototype, Inside::Skip),
            "struct_item" | "enum_item" | "union_item" | "type_item" => self.named(node, Kind::Type, Inside::Skip),
            "trait_item" => self.named(node, Kind::Type, Inside::Read),
            "mod_item" => self.named(node, Kind::Module, Inside::Read),
            "const_item" | "static_item" => self.named(node, Kind::Variable, Inside::Skip),
            "impl_item" => {
                if let Some(name) = innermost(node, "type") {
                    self.add(node, name.child_by_field_name("name").unwrap_or(name), Kind::Extension);
                }
                Inside::Read
            }
            // To the grammar, the items in `some_macro! { … }` are only tokens.
            "token_tree" if self.text_of(node).starts_with('{') && node.byte_range().len() > 1 => {
                self.found.extend(braces::declarations(
                    Language::Rust,
                    self.code,
                    node.start_byte() + 1..node.end_byte() - 1,
                ));
                Inside::Skip
            }
            "source_file" | "declaration_list" | "foreign_mod_item" | "macro_invocation" | "ERROR" => Inside::Read,
            _ => Inside::Skip,
        }
    }

    fn python(&mut self, node: Node<'_>) -> Inside {
        match node.kind() {
            kind @ ("function_definition" | "class_definition") => {
                let is_class = kind == "class_definition";
                let whole = node.parent().filter(|parent| parent.kind() == "decorated_definition").unwrap_or(node);
                if let Some(name) = node.child_by_field_name("name") {
                    self.add(whole, name, if is_class { Kind::Type } else { Kind::Function });
                }
                if is_class { Inside::Read } else { Inside::Skip }
            }
            "assignment" | "type_alias_statement" => {
                if let Some(name) =
                    node.child_by_field_name("left").filter(|it| matches!(it.kind(), "identifier" | "type"))
                {
                    self.add(node, name, Kind::Variable);
                }
                Inside::Skip
            }
            "module"
            | "block"
            | "decorated_definition"
            | "expression_statement"
            | "if_statement"
            | "elif_clause"
            | "else_clause"
            | "try_statement"
            | "except_clause"
            | "with_statement"
            | "ERROR" => Inside::Read,
            _ => Inside::Skip,
        }
    }

    fn go(&mut self, node: Node<'_>) -> Inside {
        match node.kind() {
            "function_declaration" => self.named(node, Kind::Function, Inside::Skip),
            "method_declaration" => {
                let receiver = node.child_by_field_name("receiver").and_then(|list| list.named_child(0));
                let receiver = receiver.and_then(|it| it.child_by_field_name("type")).map_or("", |it| self.text_of(it));
                let owner = receiver.trim_start_matches('*').split('[').next().unwrap_or_default();
                if let Some(name) = node.child_by_field_name("name") {
                    self.add_as(node, name, format!("{owner}.{}", self.text_of(name)), Kind::Function);
                }
                Inside::Skip
            }
            "type_spec" | "type_alias" => self.named(node, Kind::Type, Inside::Read),
            "method_elem" => self.named(node, Kind::Prototype, Inside::Skip),
            "const_spec" | "var_spec" => self.named(node, Kind::Variable, Inside::Skip),
            "source_file" | "type_declaration" | "const_declaration" | "var_declaration" | "var_spec_list"
            | "interface_type" | "ERROR" => Inside::Read,
            _ => Inside::Skip,
        }
    }

    fn c(&mut self, node: Node<'_>) -> Inside {
        let kind = match node.kind() {
            "function_definition" => Kind::Function,
            "type_definition" => Kind::Type,
            "declaration" if is_c_prototype(node) => Kind::Prototype,
            "declaration" => Kind::Variable,
            "preproc_function_def" => return self.named(node, Kind::Function, Inside::Skip),
            "preproc_def" if node.child_by_field_name("value").is_some() => {
                return self.named(node, Kind::Variable, Inside::Skip);
            }
            "struct_specifier" | "enum_specifier" | "union_specifier" if node.child_by_field_name("body").is_some() => {
                return self.named(node, Kind::Type, Inside::Skip);
            }
            "translation_unit" | "linkage_specification" | "declaration_list" => return Inside::Read,
            other => return if other.starts_with("preproc_") { Inside::Read } else { Inside::Skip },
        };
        let mut name = innermost(node, "declarator");
        while let Some(inner) =
            name.filter(|it| it.kind() == "parenthesized_declarator").and_then(|it| it.named_child(0))
        {
            name = innermost(inner, "declarator").or(Some(inner));
        }
        if let Some(name) = name {
            self.add(node, name, kind);
        }
        Inside::Skip
    }

    fn shell(&mut self, node: Node<'_>) -> Inside {
        match node.kind() {
            "function_definition" => self.named(node, Kind::Function, Inside::Skip),
            "variable_assignment" => self.named(node, Kind::Variable, Inside::Skip),
            "program" | "declaration_command" | "ERROR" => Inside::Read,
            _ => Inside::Skip,
        }
    }

    /// Much of it lives in closures, so functions are read to any depth.
    fn javascript(&mut self, node: Node<'_>, is_local: bool) -> Inside {
        let field = |name: &str| node.child_by_field_name(name);
        let (name, value) = match node.kind() {
            "function_declaration" | "generator_function_declaration" | "method_definition" => {
                return self.named(node, Kind::Function, Inside::Local);
            }
            "function_signature" | "method_signature" | "abstract_method_signature" => {
                return self.named(node, Kind::Prototype, Inside::Skip);
            }
            "class_declaration" | "abstract_class_declaration" | "interface_declaration" => {
                return self.named(node, Kind::Type, Inside::Read);
            }
            "type_alias_declaration" | "enum_declaration" => return self.named(node, Kind::Type, Inside::Skip),
            "internal_module" | "module" => return self.named(node, Kind::Module, Inside::Read),
            "function_expression"
                if node.parent().is_some_and(|it| matches!(it.kind(), "arguments" | "return_statement")) =>
            {
                return self.named(node, Kind::Function, Inside::Local);
            }
            "function_expression" | "arrow_function" | "array" | "for_statement" => return Inside::Local,
            "call_expression" => {
                self.javascript_test(node);
                return Inside::Local;
            }
            "variable_declarator" | "public_field_definition" => (field("name"), field("value")),
            "field_definition" => (field("property"), field("value")),
            "pair" => (field("key"), field("value")),
            "assignment_expression" => (field("left"), field("right")),
            "import_statement" | "string" | "template_string" | "type_annotation" => return Inside::Skip,
            _ => return Inside::Read,
        };
        let kind = match value.map(|value| value.kind()) {
            Some("arrow_function" | "function_expression" | "generator_function") => Kind::Function,
            Some("class") => Kind::Type,
            _ if is_local || value.is_some_and(|value| self.text_of(value).starts_with("require(")) => {
                return Inside::Read;
            }
            _ => Kind::Variable,
        };
        let Some(mut name) = name else { return Inside::Read };
        if self.text_of(name) == "module.exports" {
            let Some(own) = value.and_then(|value| value.child_by_field_name("name")) else { return Inside::Read };
            name = own;
        }
        let written = self.text_of(name).trim_matches(['"', '\'']).replace(".prototype.", ".");
        if written.chars().all(|c| c.is_alphanumeric() || "_$.#-".contains(c)) {
            let own = ["module.exports.", "exports.", "this."].iter().find_map(|start| written.strip_prefix(start));
            self.add_as(node, name, own.unwrap_or(&written).to_owned(), kind);
        }
        Inside::Read
    }

    fn javascript_test(&mut self, call: Node<'_>) {
        let function = call.child_by_field_name("function").map_or("", |it| self.text_of(it));
        let title = call.child_by_field_name("arguments").and_then(|arguments| arguments.named_child(0));
        if let Some(title) = title.filter(|it| it.kind() == "string" && matches!(function, "describe" | "it" | "test"))
        {
            self.add_as(call, title, self.text_of(title).trim_matches(['"', '\'']).to_owned(), Kind::Section);
        }
    }
}

/// Follows `field` from node to node, as far as it leads.
fn innermost<'t>(node: Node<'t>, field: &str) -> Option<Node<'t>> {
    std::iter::successors(node.child_by_field_name(field), |node| node.child_by_field_name(field)).last()
}

fn is_c_prototype(declaration: Node<'_>) -> bool {
    let mut declarators = std::iter::successors(Some(declaration), |node| node.child_by_field_name("declarator"));
    declarators.any(|node| node.kind() == "function_declarator")
}
