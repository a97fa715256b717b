//! Which language a file is in.

/// A language that has a tree-sitter grammar, in a build with the feature `grammars`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is its language's name")]
pub enum Grammar {
    Shell,
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    C,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    C,
    Shell,
    Cpp,
    CSharp,
    /// Also Groovy and Dart, which declare things alike.
    Java,
    Kotlin,
    Scala,
    Swift,
    Php,
    Ruby,
    Lua,
    Markdown,
    /// Lines of `key = value` or `key: value`.
    Settings,
    /// Code that is searched, but has no outline.
    OtherCode,
    Text,
}

impl Language {
    pub(crate) fn of(path: &str, text: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path);
        let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
        match extension.as_deref().unwrap_or_default() {
            "rs" => Self::Rust,
            "py" | "pyi" | "pyw" => Self::Python,
            "js" | "mjs" | "cjs" | "jsx" => Self::JavaScript,
            "ts" | "mts" | "cts" if !text.starts_with("<?xml") => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "h" if ["\nclass ", "\nnamespace ", "\ntemplate", "std::"].iter().any(|it| text.contains(it)) => Self::Cpp,
            "c" | "h" => Self::C,
            "sh" | "bash" | "zsh" => Self::Shell,
            "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "ipp" | "inl" | "cu" | "cuh" | "ino" => Self::Cpp,
            "cs" => Self::CSharp,
            "java" | "groovy" | "dart" => Self::Java,
            "kt" | "kts" => Self::Kotlin,
            "scala" | "sc" => Self::Scala,
            "swift" => Self::Swift,
            "php" => Self::Php,
            "rb" | "rake" | "gemspec" => Self::Ruby,
            "lua" => Self::Lua,
            "md" | "markdown" | "mdx" => Self::Markdown,
            "toml" | "yaml" | "yml" | "ini" | "cfg" | "conf" | "properties" | "json" | "jsonc" | "txt" => {
                Self::Settings
            }
            "vue" | "svelte" | "astro" | "css" | "scss" | "less" | "sql" | "proto" | "graphql" | "tf" | "zig"
            | "nim" | "ex" | "exs" | "erl" | "hs" | "ml" | "mli" | "fs" | "clj" | "el" | "lisp" | "scm" | "jl"
            | "r" | "pl" | "pm" | "m" | "mm" | "pyx" | "pxd" | "f90" | "vb" | "ps1" | "tcl" | "y" | "l" | "s"
            | "sol" | "nix" => Self::OtherCode,
            "" if name == "Rakefile" => Self::Ruby,
            "" => Self::of_script(text),
            _ => Self::Text,
        }
    }

    fn of_script(text: &str) -> Self {
        let Some(line) = text.strip_prefix("#!").and_then(|rest| rest.lines().next()) else { return Self::Text };
        let programs = [
            ("python", Self::Python),
            ("node", Self::JavaScript),
            ("ruby", Self::Ruby),
            ("php", Self::Php),
            ("lua", Self::Lua),
            ("sh", Self::Shell),
        ];
        programs.into_iter().find(|(program, _)| line.contains(program)).map_or(Self::OtherCode, |(_, it)| it)
    }

    pub(crate) fn is_code(self) -> bool {
        !matches!(self, Self::Markdown | Self::Settings | Self::Text)
    }

    pub(crate) fn is_like_javascript(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript | Self::Tsx)
    }
}
