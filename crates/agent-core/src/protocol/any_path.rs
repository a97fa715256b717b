//! For `#[serde(with = "any_path")]`. Serde refuses a path that is not UTF-8; this writes it as a list of bytes.

use std::path::{Path, PathBuf};

use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Writes a path.
pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    match path.to_str() {
        Some(text) => serializer.serialize_str(text),
        None => serializer.collect_seq(path.as_os_str().as_encoded_bytes()),
    }
}

/// Reads a path.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    deserializer.deserialize_any(TextOrBytes)
}

/// Unlike an untagged enum it buffers nothing, and an undo snapshot has a path for every file.
struct TextOrBytes;

impl<'de> Visitor<'de> for TextOrBytes {
    type Value = PathBuf;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a path")
    }

    fn visit_str<E>(self, text: &str) -> Result<PathBuf, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, bytes: A) -> Result<PathBuf, A::Error> {
        let bytes = Vec::<u8>::deserialize(SeqAccessDeserializer::new(bytes))?;
        #[cfg(unix)]
        let path = <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes);
        #[cfg(not(unix))]
        let path = String::from_utf8_lossy(&bytes).into_owned();
        Ok(path.into())
    }
}

/// A path: its text, or its bytes if it is not UTF-8.
#[cfg(feature = "json-schema")]
#[derive(schemars::JsonSchema)]
#[schemars(rename = "Path", untagged)]
#[expect(dead_code, reason = "only its schema is used")]
pub(crate) enum Schema {
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Serialize)]
#[serde(transparent)]
struct Written<'a>(#[serde(serialize_with = "self::serialize")] &'a Path);

#[derive(Deserialize)]
#[serde(transparent)]
struct Read(#[serde(deserialize_with = "self::deserialize")] PathBuf);

/// The same for a list of paths.
pub mod list {
    use super::{Deserialize, Deserializer, PathBuf, Read, Serializer, Written};

    /// Writes the paths.
    pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(|path| Written(path)))
    }

    /// Reads the paths.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<Read>::deserialize(deserializer)?.into_iter().map(|read| read.0).collect())
    }
}

/// The same for a path that may be absent.
pub mod optional {
    use super::{Deserialize, Deserializer, PathBuf, Read, Serialize, Serializer, Written};

    /// Writes the path, or null.
    pub fn serialize<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_deref().map(Written).serialize(serializer)
    }

    /// Reads the path, or null.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::<Read>::deserialize(deserializer)?.map(|read| read.0))
    }
}
