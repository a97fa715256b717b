//! A session as a document. It is made from the events that a front end would get, so the two agree.

mod markdown;

use std::path::Path;
use std::str::FromStr;

use agent_core::text::headline;
use agent_core::{Record, replay};
use serde_json::json;

use crate::summary::one_line;
use crate::{Result, Sessions};

const JSON_VERSION: u64 = 1;

/// The form of an export.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// For people.
    #[default]
    Markdown,
    /// For programs: one object with the session's events.
    Json,
}

impl Format {
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Markdown => "md",
            Self::Json => "json",
        }
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "markdown" | "md" => Ok(Self::Markdown),
            "json" => Ok(Self::Json),
            _ => Err(format!("'{}' is not an export format. Use markdown or json.", one_line(&headline(text, 40)))),
        }
    }
}

impl Sessions {
    /// The conversation of the session whose id begins with this, its workers' included. It may be running.
    ///
    /// # Errors
    /// If none or several match, or the log cannot be read.
    pub fn export(&self, id_prefix: &str, format: Format) -> Result<String> {
        let id = self.resolve(id_prefix)?;
        let log = self.read(&id)?;
        Ok(render(&id, &log.folder.unwrap_or_default(), log.records, &log.warnings, format))
    }
}

pub(crate) fn render(id: &str, folder: &Path, records: Vec<Record>, warnings: &[String], format: Format) -> String {
    let started_at = records.first().map_or(0, |record| record.at);
    let (folder, events) = (folder.to_string_lossy(), replay(records));
    match format {
        Format::Markdown => markdown::document(id, &folder, started_at, warnings, events),
        Format::Json => {
            let export = json!({
                "format": "cxagent-export",
                "version": JSON_VERSION,
                "id": id,
                "folder": folder,
                "started_at": started_at,
                "warnings": warnings,
                "events": events,
            });
            format!("{export:#}\n")
        }
    }
}
