//! Which parser a file gets.

use std::path::Path;

use cxagent_index::Grammar;

use super::{Fault, data};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Json,
    /// With comments and trailing commas.
    Jsonc,
    Json5,
    JsonLines,
    Toml,
    Yaml,
    Code(Grammar),
}

/// JSON files whose readers take comments: by the start of their name, and by their folder.
const COMMENTED_NAMES: [&str; 7] =
    ["tsconfig", "jsconfig", ".eslintrc", "devcontainer", ".devcontainer", "deno", "tslint"];
const COMMENTED_FOLDERS: [&str; 4] = [".vscode", ".zed", ".cxagent", "cxagent"];

impl Language {
    /// Whether the file is worth reading. One with no extension may be a script.
    pub(super) fn may_fit(path: &Path) -> bool {
        path.extension().is_none() || Self::by_name(path).is_some()
    }

    pub(super) fn of(path: &Path, before: Option<&str>, after: &str) -> Option<Self> {
        let had_comments = |before: &str| data::json(before).is_some() && data::jsonc(before).is_none();
        match (Self::by_name(path), interpreter(after)) {
            (Some(Self::Json), _) if takes_comments(path) || before.is_some_and(had_comments) => Some(Self::Jsonc),
            // What the first line says goes before a .sh, as it does when the file is run.
            (Some(Self::Code(Grammar::Shell)) | None, Some(program)) => Self::by_interpreter(program),
            (language, _) => language,
        }
    }

    fn by_name(path: &Path) -> Option<Self> {
        if matches!(path.file_name()?.to_str()?, "Cargo.lock" | "Pipfile" | "poetry.lock" | "uv.lock") {
            return Some(Self::Toml);
        }
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" | "geojson" | "ipynb" | "webmanifest" => Self::Json,
            "jsonc" | "code-workspace" => Self::Jsonc,
            "json5" => Self::Json5,
            "jsonl" | "ndjson" => Self::JsonLines,
            "toml" => Self::Toml,
            "yaml" | "yml" => Self::Yaml,
            "sh" | "bash" => Self::Code(Grammar::Shell),
            "rs" => Self::Code(Grammar::Rust),
            "py" | "pyi" | "pyw" => Self::Code(Grammar::Python),
            "js" | "mjs" | "cjs" | "jsx" => Self::Code(Grammar::JavaScript),
            "ts" | "mts" | "cts" => Self::Code(Grammar::TypeScript),
            "tsx" => Self::Code(Grammar::Tsx),
            "go" => Self::Code(Grammar::Go),
            "c" | "h" => Self::Code(Grammar::C),
            _ => return None,
        })
    }

    fn by_interpreter(program: &str) -> Option<Self> {
        Some(Self::Code(match program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sh" | "bash" | "dash" => Grammar::Shell,
            "python" => Grammar::Python,
            "node" => Grammar::JavaScript,
            _ => return None,
        }))
    }

    /// Whether a new file that does not parse may be something else under the same name: a template, a C++ header,
    /// C that only the preprocessor makes whole, JavaScript with Flow's types, or Qt's translations.
    pub(super) fn may_be_another(self, path: &Path, text: &str) -> bool {
        let has = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
        match self {
            Self::Yaml | Self::Toml => text.replace("${{", "").contains("{{") || has(&["{%", "<%"]),
            Self::Code(Grammar::C) => {
                let is_header = path.extension().is_some_and(|it| it == "h");
                text.lines().any(needs_preprocessor)
                    || (is_header && has(&["::", "class ", "template", "namespace ", "@interface"]))
            }
            Self::Code(Grammar::JavaScript) => has(&["@flow"]),
            Self::Code(Grammar::TypeScript) => text.starts_with("<?xml"),
            _ => false,
        }
    }

    /// In the order of the text. `None` if the parser ran out of time, or was left out of this build.
    pub(super) fn faults(self, text: &str) -> Option<Vec<Fault>> {
        Some(match self {
            Self::Json => Vec::from_iter(data::json(text)),
            Self::Jsonc => Vec::from_iter(data::jsonc(text)),
            Self::Json5 => Vec::from_iter(data::json5(text)),
            Self::JsonLines => data::json_lines(text),
            Self::Toml => Vec::from_iter(data::toml(text)),
            Self::Yaml => Vec::from_iter(data::yaml(text)),
            #[cfg(feature = "grammars")]
            Self::Code(grammar) => super::grammars::faults(grammar, text)?,
            #[cfg(not(feature = "grammars"))]
            Self::Code(_) => return None,
        })
    }
}

/// A conditional other than an include guard, or a macro where a declaration begins or ends.
fn needs_preprocessor(line: &str) -> bool {
    let begins_with_macro = |text: &str| {
        let word = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        word.starts_with("__")
            || (word.contains('_')
                && word.starts_with(|c: char| c.is_ascii_uppercase())
                && !word.contains(char::is_lowercase))
    };
    match line.trim_start().strip_prefix('#').map(str::trim_start) {
        Some(directive) => ["if ", "ifdef", "else", "undef"].iter().any(|start| directive.starts_with(start)),
        None => begins_with_macro(line.trim_start_matches("} ")) || line.split(") ").skip(1).any(begins_with_macro),
    }
}

fn takes_comments(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
    COMMENTED_NAMES.iter().any(|start| name.starts_with(start)) || COMMENTED_FOLDERS.iter().any(|it| folder == *it)
}

fn interpreter(text: &str) -> Option<&str> {
    let words = text.strip_prefix("#!")?.lines().next()?.split_whitespace();
    words.filter_map(|word| word.rsplit('/').next()).find(|word| *word != "env" && !word.starts_with('-'))
}
