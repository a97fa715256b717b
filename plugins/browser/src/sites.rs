//! Which sites the browser may reach. A site is a host, with its port unless that is the usual one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cxagent_plugin_sdk::{Gate, Result};
use url::Url;

use crate::folder;

/// The working folder's files are served under this name, which no real host can have. `file:` would open the disk.
pub(crate) const FILES: &str = "working-folder.invalid";
const LARGEST_FILE: u64 = 32 << 20;

#[derive(Default)]
pub(crate) struct Sites {
    pub(crate) allowed: BTreeSet<String>,
    pub(crate) loads_third_party: bool,
    /// The folder that [`FILES`] stands for.
    pub(crate) folder: PathBuf,
}

impl Sites {
    pub(crate) fn question(&self, verb: &str, url: &Url) -> Option<Gate> {
        let site = site_of(url).filter(|site| !self.allowed.contains(site))?;
        let shown = if site == FILES { "the working folder's files" } else { url.as_str() };
        Some(Gate::ask(format!("{verb} {} in the browser", crate::clipped(shown, 300))).scope(site))
    }

    pub(crate) fn permits(&self, url: &Url, is_document: bool) -> bool {
        match site_of(url) {
            Some(site) => self.allowed.contains(&site) || (self.loads_third_party && !is_document && site != FILES),
            None => matches!(url.scheme(), "about" | "blob" | "data"),
        }
    }

    /// The media type and bytes of the file that a [`FILES`] address names, unless it is outside, hidden or secret.
    pub(crate) fn file(&self, url: &Url) -> Option<(&'static str, Vec<u8>)> {
        let relative = Url::parse(&format!("file://{}", url.path())).ok()?.to_file_path().ok()?;
        let path = self.folder.join(relative.strip_prefix("/").ok()?);
        let path = folder::real(&if path.is_dir() { path.join("index.html") } else { path });
        let media_type = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "html" | "htm" => "text/html; charset=utf-8",
            "css" => "text/css; charset=utf-8",
            "js" | "mjs" => "text/javascript; charset=utf-8",
            "json" => "application/json",
            "svg" => "image/svg+xml",
            "wasm" => "application/wasm",
            "png" => "image/png",
            "jpg" | "jpeg" => "image/jpeg",
            "gif" => "image/gif",
            "webp" => "image/webp",
            _ => "text/plain; charset=utf-8",
        };
        Some((
            media_type,
            folder::is_open(&self.folder, &path).then(|| cxagent_os::read_capped(&path, LARGEST_FILE).ok())??,
        ))
    }
}

pub(crate) fn site_of(url: &Url) -> Option<String> {
    let host = url.host_str().filter(|_| matches!(url.scheme(), "http" | "https"))?;
    Some(url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}")))
}

/// What a model means by `example.com`, `localhost:3000` or `dist/index.html`.
///
/// It goes by the text alone, so the gate and the call agree whatever happens on disk between them.
pub(crate) fn address(text: &str, folder: &Path) -> Result<Url> {
    let text = text.trim();
    let wrong = || format!("'{text}' is not an address. Give one like https://example.com or ./index.html.");
    let first = text.split(['/', '?', '#']).next().unwrap_or_default();
    let is_file = !text.contains("://")
        && !first.contains(':')
        && (text.starts_with(['.', '/']) || is_page(first) || !(first.contains('.') || first == "localhost"));
    let url = if text.is_empty() {
        None
    } else if is_file {
        Url::from_directory_path(folder).ok().and_then(|base| base.join(text).ok())
    } else if text.contains("://") {
        Url::parse(text).ok()
    } else {
        let is_local = first.contains(':') || first == "localhost" || first.parse::<std::net::Ipv4Addr>().is_ok();
        Url::parse(&format!("{}://{text}", if is_local { "http" } else { "https" })).ok()
    };
    let mut url = url.ok_or_else(wrong)?;
    if url.scheme() == "file" {
        let base = Url::from_directory_path(folder).map_err(|()| wrong())?;
        let rest = url.as_str().strip_prefix(base.as_str()).ok_or("Only files in the working folder can be opened.")?;
        url = Url::parse(&format!("https://{FILES}/{rest}"))?;
    }
    site_of(&url).map(|_| url).ok_or_else(|| wrong().into())
}

fn is_page(name: &str) -> bool {
    [".html", ".htm", ".svg"].iter().any(|extension| name.to_lowercase().ends_with(extension))
}
