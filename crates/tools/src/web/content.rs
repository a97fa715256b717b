//! From a response's bytes to what the model can read.

use agent_core::text::{count, headline};
use agent_core::{Image, ToolError};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cxagent_os::Spawner;
use reqwest::header::CONTENT_TYPE;

use super::client::Answer;
use super::{charset, html, read_pdf};
use crate::files::read::image_type;
use crate::support::blocking;

/// In base64 it must stay under the 5 MB that servers take.
const LARGEST_IMAGE: usize = 3_750_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Html {
    AsMarkdown,
    AsItIs,
}

#[derive(Default)]
pub(super) struct Content {
    pub(super) text: String,
    pub(super) image: Option<Image>,
    /// What is missing from it, in cxagent's own words.
    pub(super) remark: Option<String>,
}

impl Content {
    pub(super) fn missing(why: impl Into<String>) -> Self {
        Self { remark: Some(why.into()), ..Self::default() }
    }
}

pub(super) async fn read(answer: Answer, html: Html, spawner: &Spawner) -> Result<Content, ToolError> {
    let Answer { url, headers, body, .. } = answer;
    let content_type = headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
    let content_type = content_type.unwrap_or_default();
    let media_type = content_type.split(';').next().unwrap_or_default().trim().to_owned();
    let start = String::from_utf8_lossy(&body.bytes[..body.bytes.len().min(1024)]).to_lowercase();
    let start = start.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');

    if start.starts_with("%pdf-") || (media_type == "application/pdf" && start.contains("%pdf-")) {
        return Ok(match body.cut {
            Some(why) => Content::missing(format!("This PDF cannot be read: {why}.")),
            None => {
                let (text, remark) = read_pdf(body.bytes, spawner).await;
                Content { text, remark, image: None }
            }
        });
    }
    if let Some(kind) = image_type(&body.bytes).filter(|_| body.bytes.len() <= LARGEST_IMAGE && body.cut.is_none()) {
        return Ok(Content {
            image: Some(Image::new(kind, BASE64_STANDARD.encode(&body.bytes))),
            ..Content::default()
        });
    }
    let is_html = match media_type.as_str() {
        "text/html" | "application/xhtml+xml" => true,
        "" | "application/octet-stream" => start.starts_with("<!doctype html") || start.starts_with("<html"),
        _ => false,
    };
    blocking(move |abandoned| {
        let Some(text) = charset::decode(&body.bytes, &content_type, is_html || media_type.ends_with("xml")) else {
            let size = count(body.bytes.len() as u64, "byte") + if body.cut.is_some() { " or more" } else { "" };
            let kind = if media_type.is_empty() { "of no stated type".into() } else { headline(&media_type, 60) };
            return Ok(Content::missing(format!("This is not text ({kind}, {size}). A command can download it.")));
        };
        let mut content = match html {
            Html::AsMarkdown if is_html => html::convert(&text, &url, abandoned),
            _ => Content { text, ..Content::default() },
        };
        content.remark = body.cut.map(|why| format!("Its end is missing: {why}.")).or(content.remark);
        Ok(content)
    })
    .await
}
