//! `web_fetch`, `http_request` and `web_search`. Nothing is prepared before the first call.

mod address;
mod body;
mod charset;
mod client;
mod content;
mod elements;
mod engines;
mod fetch;
#[cfg(test)]
mod fuzz;
mod html;
mod markdown;
mod pages;
#[cfg_attr(not(feature = "pdf"), path = "no_pdf.rs")]
mod pdf;
mod request;
mod search;

use std::sync::Arc;

use agent_core::SessionBuilder;
use cxagent_os::Spawner;

pub(crate) use address::site_of;
pub use engines::SearchEngine;
pub(crate) use pdf::read_pdf;
pub use pdf::read_pdf_if_asked;

/// Adds the web tools. `spawner` starts the process that reads a PDF; see [`read_pdf_if_asked`]. Without an `engine`,
/// `web_search` says how to set one up.
pub fn equip_web(builder: SessionBuilder, spawner: Spawner, engine: Option<SearchEngine>) -> SessionBuilder {
    builder
        .tool(Arc::new(fetch::WebFetch(spawner.clone())))
        .tool(Arc::new(search::WebSearch(engine)))
        .tool(Arc::new(request::HttpRequest(spawner)))
}
