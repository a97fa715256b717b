//! `${VAR}`, `${VAR:-default}`, `{env:VAR}` and `{file:PATH}` in a setting's text. `$${` is a plain `${`.

use std::path::Path;

use crate::folders::expand_path;

const LONGEST: usize = 2 << 20;

/// What is filled in is not searched again. A relative file starts at `base`.
pub(super) fn expand(text: &str, base: &Path) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = text;
    // Looking for an end that is not there, from each opening, would take quadratic time.
    let unclosed = text.rsplit('}').next().map_or(0, str::len);
    while let Some(start) = rest.find(['$', '{']) {
        expanded.push_str(&rest[..start]);
        rest = &rest[start..];
        let inside = |opening: &str| rest.strip_prefix(opening).filter(|rest| rest.len() > unclosed)?.split_once('}');
        let (value, after) = if let Some(after) = rest.strip_prefix("$${") {
            ("${".to_owned(), after)
        } else if let Some((name, after)) = inside("{env:").or(inside("${env:")).or(inside("${")) {
            (variable(name.trim())?, after)
        } else if let Some((path, after)) = inside("{file:") {
            (file(&expand_path(path.trim(), base))?, after)
        } else {
            (rest[..1].to_owned(), &rest[1..])
        };
        expanded.push_str(&value);
        if expanded.len() > LONGEST {
            return Err("With its placeholders filled in, this is longer than 2 MiB.".into());
        }
        rest = after;
    }
    Ok(expanded + rest)
}

fn variable(name: &str) -> Result<String, String> {
    let (name, default) = name.split_once(":-").map_or((name, None), |(name, default)| (name, Some(default)));
    match (std::env::var(name), default) {
        (Ok(value), Some(default)) if value.is_empty() => Ok(default.to_owned()),
        (Ok(value), _) => Ok(value),
        (Err(_), Some(default)) => Ok(default.to_owned()),
        (Err(_), None) => Err(format!("The variable {name} is not set. Set it, or write the value here.")),
    }
}

fn file(path: &Path) -> Result<String, String> {
    match super::document::read(path) {
        Ok(Some(text)) => Ok(text.trim().to_owned()),
        Ok(None) => Err(format!("The file {} does not exist.", path.display())),
        Err(error) => Err(error.0),
    }
}
