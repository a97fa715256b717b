//! A file that a project keeps for another agent, such as `.mcp.json`. What it would run waits for the user's consent.

// Only MCP servers come in such a file.
#![cfg_attr(not(feature = "mcp"), allow(dead_code))]
use std::path::Path;

use agent_core::{Block, Level, Session};
use cxagent_permissions::{ConsentRequest, Policy};

use crate::config::{ConfigError, Document, Entry};
use crate::folders::find_project_file;

/// The part of a file that cxagent would use, if it has one.
pub(crate) type Part = for<'a> fn(&'a Document) -> Option<Entry<'a>>;

pub(crate) struct ProjectFile {
    pub(crate) document: Document,
    request: ConsentRequest,
}

impl ProjectFile {
    /// The nearest file with this name, unless its `part` is empty. Only that part is shown and agreed to.
    pub(crate) fn find(folder: &Path, name: &str, part: Part, what: &str) -> Result<Option<Self>, ConfigError> {
        let Some(path) = find_project_file(folder, name)? else {
            return Ok(None);
        };
        let document = Document::load(&path)?;
        let used = part(&document).map(|part| part.json()).filter(|used| *used != serde_json::json!({}));
        Ok(used.map(|used| {
            let (path, content) = (path.display().to_string(), format!("{used:#}"));
            let shown =
                vec![Block::Text(format!("{path} would make cxagent run these {what}:")), Block::Text(content.clone())];
            Self { document, request: ConsentRequest::new(path, format!("Use this project's {what}?"), content, shown) }
        }))
    }

    pub(crate) fn has_consent(&self, policy: &Policy) -> bool {
        policy.has_consent(&self.request)
    }

    pub(crate) async fn consent(&self, policy: &Policy, session: &Session) -> bool {
        policy.consent(session, self.request.clone()).await
    }
}

/// Shows what reading a file has raised.
pub(crate) fn show_warnings(document: &Document, session: &Session) {
    document.take_warnings().into_iter().for_each(|warning| session.passing_notice(Level::Warning, warning));
}

/// The folder that a project's file speaks of: its own, or the one above `.claude` or `.cxagent`.
pub(crate) fn root_of(document: &Document) -> &Path {
    let folder = document.path.parent().unwrap_or(&document.path);
    let hidden = folder.ends_with(".claude") || folder.ends_with(".cxagent");
    folder.parent().filter(|_| hidden).unwrap_or(folder)
}
