//! Changing one value in a config file. Comments, order and unknown keys stay, since the .NET cxagent shares the file.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::schema::same_key;
use super::{Config, ConfigError, Document, document, keys};

/// The reader takes no more.
const LARGEST_FILE: usize = 1 << 20;

/// Sets the value at each path of keys, or removes it for `None`, all at once. A change that the next start would
/// refuse is not saved.
pub(crate) fn save(path: &Path, changes: &[(&[&str], Option<Value>)]) -> Result<(), ConfigError> {
    let failed = |error: std::io::Error| ConfigError(format!("{} could not be saved: {error}", path.display()));
    let folder = path.parent().unwrap_or(Path::new("."));
    cxagent_os::create_private_dir(folder).map_err(failed)?;
    let _lock = cxagent_os::FileLock::acquire(path).map_err(failed)?;

    let after = changed(path, changes)?;
    Config::read(Document::parse(path, &after)?, folder)?;
    cxagent_os::write_private(path, after.as_bytes()).map_err(failed)
}

/// The file's text with these changes made.
pub(crate) fn changed(path: &Path, changes: &[(&[&str], Option<Value>)]) -> Result<String, ConfigError> {
    let before = document::read(path)?.unwrap_or_default();
    Document::parse(path, &before)?;
    let root = CstRootNode::parse(&before, &ParseOptions::default()).map_err(|error| ConfigError(error.to_string()))?;
    for (keys, value) in changes {
        change(&root.object_value_or_set(), keys, value.as_ref());
    }
    let after = root.to_string();
    if after.len() > LARGEST_FILE {
        return Err(ConfigError(format!(
            "{} would be larger than the limit of 1 MiB. Nothing was saved.",
            path.display()
        )));
    }
    Ok(after)
}

fn change(table: &CstObject, keys: &[&str], value: Option<&Value>) {
    let Some((key, deeper)) = keys.split_first() else { return };
    match (property_named(table, key), value) {
        (None, None) => {}
        (Some(property), _) if !deeper.is_empty() => change(&property.object_value_or_set(), deeper, value),
        (None, _) if !deeper.is_empty() => change(&table.object_value_or_set(key), deeper, value),
        (Some(property), Some(value)) => property.set_value(input(value)),
        (Some(property), None) => property.remove(),
        (None, Some(value)) => drop(table.append(key, input(value))),
    }
}

/// The one that the reader would take. A name that the user chose differs from its other spellings.
fn property_named(table: &CstObject, key: &str) -> Option<CstObjectProp> {
    let last = |fits: fn(&str, &str) -> bool| {
        table.properties().into_iter().rfind(|property| property.decoded_name().is_some_and(|name| fits(&name, key)))
    };
    let is_known = keys::all().iter().any(|(_, known)| known.name == key);
    if is_known { last(same_key) } else { last(str::eq).or_else(|| last(str::eq_ignore_ascii_case)) }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
    }
}
