//! Which variables can be set, or shown, without harm.

/// They change how output looks, and never what is run or read.
const COSMETIC: &[&str] = &[
    "CI",
    "TZ",
    "LANG",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "COLUMNS",
    "NO_COLOR",
    "FORCE_COLOR",
    "CARGO_TERM_COLOR",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "NODE_ENV",
    "PYTHONUNBUFFERED",
    "PYTHONDONTWRITEBYTECODE",
];
/// Names that scripts use for their own ends, and that mean nothing to the shell or to programs.
const SCRATCH: &[&str] = &["DIR", "FILE", "FILES", "SRC", "OUT", "NAME", "PATTERN", "COUNT", "LINE", "START", "END"];
const PUBLIC: &[&str] = &["?", "$", "#", "PATH", "USER", "SHELL", "TERM", "TMPDIR", "OSTYPE", "VIRTUAL_ENV"];

/// Whether a program may get this variable, and still be taken for what it is.
pub(super) fn is_cosmetic(name: &str, value: Option<&str>) -> bool {
    // A locale or a time zone with a path in it is loaded from there.
    let is_plain = |value: &str| value.chars().all(|c| c.is_ascii_alphanumeric() || "_-.,=:".contains(c));
    let is_plain_locale =
        |value: &str| matches!(value, "C" | "POSIX") || value.to_lowercase().replace('-', "").ends_with(".utf8");
    value.is_some_and(|value| match name {
        "PAGER" | "GIT_PAGER" => matches!(value, "" | "cat"),
        // In some older encodings the shell would split the same bytes into other words.
        "LANG" | "LC_ALL" | "LC_CTYPE" => is_plain(value) && is_plain_locale(value),
        _ => COSMETIC.contains(&name) && is_plain(value),
    })
}

/// The same for a word `NAME=value`.
pub(super) fn is_cosmetic_setting(setting: &str) -> bool {
    setting.split_once('=').is_some_and(|(name, value)| is_cosmetic(name, Some(value)))
}

/// Whether the shell may hold this variable. Setting one that is already exported would reach every later program.
pub(super) fn is_scratch(name: &str) -> bool {
    let is_own =
        name.contains(|c: char| c.is_ascii_lowercase()) || (name.len() == 1 && name != "_") || SCRATCH.contains(&name);
    is_own && !matches!(name, "auto_resume" | "histchars") && std::env::var_os(name).is_none()
}

/// Whether the shell may be given this variable with no `export`. A name like `BASE_SHA` is the script's own.
pub(super) fn may_be_set(name: &str) -> bool {
    const THE_SHELLS: &[&str] = &["COMP_", "PROMPT_", "READLINE_", "CHILD_", "INSIDE_", "_"];
    let is_own = name.contains('_') && !THE_SHELLS.iter().any(|start| name.starts_with(start));
    is_scratch(name) || (is_own && !may_steer_programs(name) && std::env::var_os(name).is_none())
}

/// Whether its value is sure to be no secret.
pub(super) fn is_public(name: &str) -> bool {
    PUBLIC.contains(&name) || COSMETIC.contains(&name)
}

/// Whether setting it may make later programs run, load or read something else, as far as its name tells.
pub(super) fn may_steer_programs(name: &str) -> bool {
    const PARTS: &[&str] = &[
        "PATH", "HOME", "DIR", "FILE", "CONFIG", "OPT", "FLAGS", "CMD", "COMMAND", "PAGER", "EDITOR", "SHELL", "PROXY",
        "ASKPASS", "WRAPPER", "STARTUP", "LIB", "RUNNER",
    ];
    const STARTS: &[&str] =
        &["LD_", "DYLD_", "GIT", "BASH", "PYTHON", "PERL", "RUBY", "NODE", "NPM", "CARGO", "RUST", "GO", "LESS", "LC_"];
    const WHOLE: &[&str] =
        &["ENV", "IFS", "PS4", "CC", "CXX", "LD", "LANG", "VISUAL", "BROWSER", "GLOBIGNORE", "POSIXLY_CORRECT"];
    let name = name.to_uppercase();
    PARTS.iter().any(|part| name.contains(part))
        || STARTS.iter().any(|start| name.starts_with(start))
        || WHOLE.contains(&&*name)
}
