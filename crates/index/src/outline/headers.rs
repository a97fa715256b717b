//! What the start of a statement declares, in a language with braces.

use std::ops::Range;

use super::Kind;
use crate::code::is_name_byte;
use crate::language::Language::{self, *};
use crate::role::is_in;

/// No declaration has more before its name.
const MOST_TOKENS: usize = 64;
const NO_DECLARATION: &str = "if else for foreach while do switch try catch finally return throw new import package \
    use using include require require_once echo case default goto friend static_assert declare delete init";

pub(super) enum Header {
    /// The name is empty if it follows the body.
    Declares {
        name: String,
        kind: Kind,
        name_at: usize,
        start: usize,
    },
    /// Its body may hold declarations, as that of `extern "C"` does.
    Groups,
    Other,
}

/// A name with its qualifiers, a bracket with all that it holds, or one other sign.
struct Token<'a> {
    text: &'a str,
    at: usize,
    is_name: bool,
}

/// The offset of the bracket that closes the one at `open`, or else the end.
pub(super) fn closer(code: &[u8], open: usize) -> usize {
    let closing = match code[open] {
        b'(' => b')',
        opening => opening + 2,
    };
    let mut depth = 0_usize;
    let mut brackets = memchr::memchr2_iter(code[open], closing, &code[open..]).map(|at| open + at);
    let found = brackets.find(|at| {
        depth = if code[*at] == closing { depth - 1 } else { depth + 1 };
        depth == 0
    });
    found.unwrap_or(code.len())
}

/// Without annotations, type parameters and labels. With them comes the offset at which the declaration begins.
fn tokens(language: Language, code: &[u8], bytes: Range<usize>) -> (Vec<Token<'_>>, usize) {
    let code = &code[..bytes.end];
    let mut tokens: Vec<Token<'_>> = Vec::new();
    let mut start = bytes.start;
    let mut at = bytes.start;
    while at < code.len() && tokens.len() < MOST_TOKENS {
        let begin = at;
        let follows_operator = tokens.last().is_some_and(|it| it.text.ends_with("operator"));
        at = match code[at] {
            b'<' if follows_operator => at + 1,
            b'(' | b'[' => (closer(code, at) + 1).min(code.len()),
            b'<' if closer(code, at) < code.len() => closer(code, at) + 1,
            b'@' | b'$' | b'~' => name_end(code, at + 1),
            byte if is_name_byte(byte) => name_end(code, at),
            _ => at + 1,
        };
        let text = str::from_utf8(&code[begin..at]).unwrap_or_default();
        let next = code[at..].trim_ascii_start();
        let is_label =
            matches!(language, Cpp) && is_in("public private protected signals slots", text) && next.starts_with(b":");
        let is_lone_macro = matches!(language, C | Cpp) && tokens.is_empty() && is_macro_line(&code[begin..]);
        if is_label || is_lone_macro || (language == Php && code[begin..].starts_with(b"<?php")) {
            at = if is_label { code.len() - next.len() + 1 } else { crate::code::line_end(code, begin) };
            start = code.len() - code[at..].trim_ascii_start().len();
            tokens.clear();
        } else if (text.starts_with('@') && text != "@interface")
            || is_in("__attribute__ __declspec alignas decltype", text)
        {
            if code.get(at) == Some(&b'(') {
                at = (closer(code, at) + 1).min(code.len());
            }
        } else if text == "<" || !(text.trim().is_empty() || text.starts_with(['[', '#', '<'])) {
            let is_name = text.trim_start_matches(['$', '~', '@']).starts_with(|c: char| c.is_alphabetic() || c == '_');
            tokens.push(Token { text, at: begin, is_name });
        }
    }
    (tokens, start)
}

fn name_end(code: &[u8], mut at: usize) -> usize {
    loop {
        at += code[at..].iter().take_while(|byte| is_name_byte(**byte)).count();
        at += match &code[at..] {
            [b':', b':', b'~', ..] => 3,
            [b':', b':', next, ..] if is_name_byte(*next) => 2,
            [b'.' | b'\\', next, ..] if is_name_byte(*next) => 1,
            _ => return at,
        };
    }
}

/// As `Q_OBJECT` is, on a line of its own with more to come.
fn is_macro_line(code: &[u8]) -> bool {
    let length =
        code.iter().take_while(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || **byte == b'_').count();
    let rest = &code[length..];
    length > 3 && (rest.starts_with(b"\n") || rest.starts_with(b"\r\n")) && !rest.trim_ascii().is_empty()
}

pub(super) fn is_only_annotations(language: Language, code: &[u8], bytes: Range<usize>) -> bool {
    code[bytes.start] == b'@' && bytes.len() < 4000 && tokens(language, code, bytes).0.is_empty()
}

fn keyword(language: Language, word: &str) -> Option<Kind> {
    Some(match (word, language) {
        ("class" | "enum", _) | ("struct", C | Cpp | CSharp | Swift | Rust) | ("union", C | Cpp | Rust) => Kind::Type,
        ("interface" | "@interface", Java | CSharp | Kotlin | Php | TypeScript | Tsx) => Kind::Type,
        ("trait", Php | Scala | Rust) | ("record", Java | CSharp) | ("object", Kotlin | Scala) => Kind::Type,
        ("protocol" | "actor", Swift) | ("typealias", Swift | Kotlin) => Kind::Type,
        ("type", Scala | Rust | Go | TypeScript | Tsx) => Kind::Type,
        ("namespace", Cpp | CSharp | Php | TypeScript | Tsx) | ("mod", Rust) => Kind::Module,
        ("extension", Swift) | ("impl", Rust) => Kind::Extension,
        ("fun", Kotlin) | ("func", Swift | Go) | ("def", Scala) | ("fn" | "macro_rules", Rust) => Kind::Function,
        ("function", Php | Shell | JavaScript | TypeScript | Tsx) => Kind::Function,
        ("val" | "var", Kotlin | Scala) | ("let" | "var", Swift | JavaScript | TypeScript | Tsx) => Kind::Variable,
        ("const", Php | Rust | Go | JavaScript | TypeScript | Tsx) | ("static", Rust) | ("var", Go) => Kind::Variable,
        _ => return None,
    })
}

pub(super) fn read(language: Language, code: &[u8], bytes: Range<usize>, has_body: bool, depth: usize) -> Header {
    let (tokens, start) = tokens(language, code, bytes);
    let declares = |token: &Token<'_>, kind| {
        let name = token.text.trim_start_matches('$').replace('\\', ".");
        Header::Declares { name, kind, name_at: token.at, start }
    };
    let Some(first) = tokens.first() else { return Header::Other };
    let is_operator = |at: usize| tokens[..at].iter().rev().take(3).any(|it| it.text.ends_with("operator"));
    let value = (0..tokens.len()).find(|at| tokens[*at].text == "=" && !is_operator(*at));
    let head = &tokens[..value.unwrap_or(tokens.len())];
    let bracket = head.iter().position(|token| token.text.starts_with('('));
    match (first.text, language) {
        ("if", Php) => return Header::Groups,
        ("using", Cpp) if value == Some(2) => return declares(&tokens[1], Kind::Type),
        _ => {}
    }
    let constructor = head.iter().take_while(|it| it.is_name).find(|token| {
        matches!((token.text, language), ("init" | "deinit" | "subscript", Swift) | ("constructor", Kotlin))
    });
    let has_keyword = |before: usize| head.iter().any(|it| it.at < before && keyword(language, it.text).is_some());
    if let Some(constructor) = constructor.filter(|it| !has_keyword(it.at)) {
        return declares(constructor, Kind::Function);
    }
    if NO_DECLARATION.split_whitespace().any(|word| word == first.text)
        && !matches!((first.text, language), ("default", Java) | ("case", Scala))
    {
        return Header::Other;
    }
    // In C, `struct point *origin(void)` is a function.
    let is_c_function = matches!(language, C | Cpp)
        && bracket.is_some_and(|at| head[..at].iter().all(|it| it.text != ":") && (at > 2 || first.text != "class"));
    let found = head.iter().enumerate().find_map(|(at, token)| Some((at, keyword(language, token.text)?)));
    if let Some((at, kind)) =
        found.filter(|_| !is_c_function && !(matches!(language, C | Cpp) && (!has_body || value.is_some())))
    {
        // Of `enum class`, `class func` or `const fn`, the last word says what it is.
        let more = head[at + 1..].iter().map_while(|token| keyword(language, token.text)).take(1);
        let (at, kind) = more
            .last()
            .filter(|_| head.get(at + 2).is_some_and(|it| it.is_name))
            .map_or((at, kind), |kind| (at + 1, kind));
        let mut rest = &head[at + 1..];
        if let Some(target) = rest.iter().position(|token| token.text == "for").filter(|_| language == Rust) {
            rest = &rest[target + 1..];
        }
        let mut names = rest.iter().take_while(|it| it.text != ":").filter(|it| it.is_name && it.text != "mut");
        let name = match language {
            // Macros may come before the name.
            C | Cpp => names.filter(|it| it.text != "final").last(),
            // A receiver may come before it.
            Kotlin if kind == Kind::Function => bracket.and_then(|at| head[..at].last()).filter(|it| it.at > first.at),
            Scala | Swift if kind == Kind::Function => rest.first(),
            _ => names.next(),
        };
        return match name {
            Some(name) if kind == Kind::Function && !has_body && value.is_none() => declares(name, Kind::Prototype),
            Some(name) if kind != Kind::Module || has_body => declares(name, kind),
            None if first.text == "typedef" => Header::Declares { name: String::new(), kind, name_at: first.at, start },
            None if matches!(kind, Kind::Module | Kind::Type) => Header::Groups,
            _ => Header::Other,
        };
    }
    if matches!(language, Kotlin | Scala | Swift | Rust | Go) || (language == Php && depth == 0) {
        return if language == Rust && head.last().is_some_and(|it| it.text == "!") {
            Header::Groups
        } else {
            Header::Other
        };
    }
    if first.text == "extern" && has_body && bracket.is_none() && value.is_none() {
        return Header::Groups;
    }
    without_keyword(language, head, bracket, has_body || tokens.get(head.len() + 1).is_some_and(|it| it.text == ">"))
        .map_or(Header::Other, |(token, name, kind)| Header::Declares { name, kind, name_at: token.at, start })
}

/// A function, field or property that is known only by its shape: `int area(int side)`, `int SIDES = 4`.
fn without_keyword<'a>(
    language: Language,
    head: &'a [Token<'a>],
    first_bracket: Option<usize>,
    has_body: bool,
) -> Option<(&'a Token<'a>, String, Kind)> {
    let is_alias = head.first()?.text == "typedef";
    if let Some(at) = head.iter().position(|token| token.text.ends_with("operator")).filter(|_| first_bracket.is_some())
    {
        let parts = head[at + 1..].iter().take_while(|it| !it.text.starts_with('('));
        let sign: String = parts.flat_map(|it| [if it.is_name { " " } else { "" }, it.text]).collect();
        return Some((
            &head[at],
            format!("{}{sign}", head[at].text),
            if has_body { Kind::Function } else { Kind::Prototype },
        ));
    }
    if first_bracket.is_none() {
        let name =
            head.split(|token| token.text == ",").next()?.last().filter(|it| it.is_name && it.at > head[0].at)?;
        let is_forward = head.len() == 2 && keyword(language, head[0].text).is_some();
        let kind = if is_alias { Kind::Type } else { Kind::Variable };
        return (!is_forward).then(|| (name, name.text.trim_start_matches('$').to_owned(), kind));
    }
    // A macro may wrap the return type, as in `EXPORT(int) area(int side)`, and C# may return a tuple.
    let is_macro = |name: &str| {
        !name.contains(char::is_lowercase) || is_in("public private protected internal static async", name)
    };
    let is_call = |at: &usize| head[*at].text.starts_with('(') && head[at - 1].is_name;
    let calls = || (1..head.len()).filter(is_call);
    let at = calls().find(|at| !is_macro(head[at - 1].text)).or_else(|| calls().next())?;
    let name = &head[at - 1];
    let is_pointer = head[at].text.starts_with("(*");
    // With no type before it and no body, it is a call, a macro or an enum's constant.
    let is_bare = at == 1 && !has_body && (language != Cpp || is_macro(name.text));
    if is_pointer || is_bare || head[..at].iter().any(|token| token.text == ",") {
        return None;
    }
    let mut written = name.text.to_owned();
    // As in `Stack<T>::push`.
    if let [.., owner, a, b] = &head[..at - 1]
        && a.text == ":"
        && b.text == ":"
    {
        written = format!("{}::{written}", owner.text);
    }
    Some((
        name,
        written,
        if is_alias {
            Kind::Type
        } else if has_body {
            Kind::Function
        } else {
            Kind::Prototype
        },
    ))
}
