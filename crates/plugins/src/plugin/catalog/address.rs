//! Where catalogs and zips are, and fetching them.

use std::error::Error;
use std::fmt;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use cxagent_net::{ClientBuilder, Redirects, cause, is_secure, may_lead_to};
use url::Url;

use crate::plugin::claude::git::Repository;
use crate::plugin::files::blocking;
use crate::plugin::inventory::with_home;

const READ_PATIENCE: Duration = Duration::from_secs(60);

/// A place that nobody on the network can answer for in another's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    Web(Url),
    File(PathBuf),
    /// Only a store can be at one.
    Git(Repository),
}

/// Told the bytes so far, and the total if it is known.
pub(crate) type Progress<'a> = &'a (dyn Fn(u64, Option<u64>) + Send + Sync);

impl Address {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if !text.contains("://") {
            return Ok(Self::File(with_home(Path::new(text))));
        }
        Self::of_url(Url::parse(text).map_err(|error| format!("'{text}' is not a URL: {error}"))?)
    }

    pub(crate) fn of_store(text: &str) -> Result<Self, String> {
        if Repository::is_meant(text.trim()) { Repository::parse(text).map(Self::Git) } else { Self::parse(text) }
    }

    pub(crate) fn is_on_this_machine(&self) -> bool {
        match self {
            Self::Web(url) => cxagent_net::is_loopback(url),
            Self::File(_) => true,
            Self::Git(repository) => repository.is_on_this_machine(),
        }
    }
    fn of_url(url: Url) -> Result<Self, String> {
        match url.scheme() {
            "file" => url.to_file_path().map(Self::File).map_err(|()| format!("{url} is not a file on this machine")),
            _ if is_secure(&url) => Ok(Self::Web(url)),
            _ => Err(format!("{} must be https, http on localhost or 127.0.0.1, or a local file", Self::Web(url))),
        }
    }

    /// A relative file is taken from `folder`.
    pub(crate) fn within(self, folder: &Path) -> Self {
        match self {
            Self::File(path) => Self::File(folder.join(path)),
            web => web,
        }
    }

    /// What a catalog at this address means by `reference`, which may be relative.
    pub(crate) fn resolve(&self, reference: &str) -> Result<Self, String> {
        let base = match self {
            Self::File(path) => return Ok(Self::parse(reference)?.within(path.parent().unwrap_or(path))),
            Self::Web(base) => base,
            Self::Git(repository) => return Err(format!("{repository} is a repository, not a catalog")),
        };
        match Self::of_url(base.join(reference).map_err(|error| format!("'{reference}' is not a URL: {error}"))?)? {
            Self::Web(url) if may_lead_to(base, &url) => Ok(Self::Web(url)),
            other => Err(format!("a catalog on the web may not name {other}, which is on this machine")),
        }
    }

    pub(crate) fn is_https(&self) -> bool {
        matches!(self, Self::Web(url) if url.scheme() == "https")
    }

    pub(crate) fn has_same_host(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Web(own), Self::Web(other)) => own.origin() == other.origin(),
            (own, other) => matches!((own, other), (Self::File(_), Self::File(_))),
        }
    }

    pub(crate) fn file_name(&self) -> String {
        match self {
            Self::Web(url) => url.path().rsplit('/').next().unwrap_or_default().to_owned(),
            Self::File(path) => crate::plugin::package::name_of(path),
            Self::Git(repository) => repository.name().into(),
        }
    }

    /// A text of at most `limit` bytes, in any encoding.
    pub(crate) async fn fetch_text(&self, limit: u64) -> Result<String, String> {
        let bytes = self.fetch(Vec::new(), limit, &|_, _| {}).await?;
        let text = cxagent_os::Text::decode(&bytes).ok_or_else(|| format!("{self} is not text"))?;
        Ok(cxagent_os::Text::readable(&text.content).into_owned())
    }

    /// Writes what is there to `sink`, and refuses more than `limit` bytes.
    pub(crate) async fn fetch<W>(&self, mut sink: W, limit: u64, progress: Progress<'_>) -> Result<W, String>
    where
        W: Write + Send + 'static,
    {
        let failed = |error: &(dyn Error + 'static)| format!("{self} cannot be fetched: {}", cause(error));
        let too_large = || format!("{self} is larger than the limit of {} MiB", limit >> 20);
        let url = match self.clone() {
            Self::Web(url) => url,
            Self::Git(repository) => return Err(format!("{repository} is a repository, not a file")),
            Self::File(path) => {
                let copied = blocking(move || {
                    let size = std::io::copy(&mut cxagent_os::open_regular(&path)?.take(limit + 1), &mut sink)?;
                    Ok::<_, std::io::Error>((size <= limit).then_some(sink))
                });
                return copied.await.map_err(|error| failed(&error))?.ok_or_else(too_large);
            }
        };
        let client = ClientBuilder::new(&url).redirects(Redirects::Secure).read_timeout(READ_PATIENCE).build();
        let request = client.map_err(|error| failed(&error))?.get(url);
        let mut response = request.send().await.map_err(|error| failed(&error.without_url()))?;
        if !response.status().is_success() {
            return Err(format!("{self} cannot be fetched: the server answered {}", response.status()));
        }
        let (total, mut size) = (response.content_length(), 0);
        while total.unwrap_or(size) <= limit
            && let Some(chunk) = response.chunk().await.map_err(|error| failed(&error.without_url()))?
        {
            sink.write_all(&chunk).map_err(|error| failed(&error))?;
            size += chunk.len() as u64;
            progress(size, total);
        }
        if total.unwrap_or(size) > limit { Err(too_large()) } else { Ok(sink) }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Web(url) => {
                let mut shown = url.clone();
                let _ = (shown.set_password(None), shown.set_username(""));
                shown.fmt(f)
            }
            Self::File(path) => path.display().fmt(f),
            Self::Git(repository) => repository.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_stays_on_addresses_that_can_be_trusted() {
        let resolved = |base: &str, reference| Address::parse(base)?.resolve(reference).map(|found| found.to_string());
        assert_eq!(resolved("https://a.example/x/catalog.json", "p.zip").unwrap(), "https://a.example/x/p.zip");
        assert_eq!(resolved("https://me:secret@a.example/c.json", "p.zip").unwrap(), "https://a.example/p.zip");
        assert_eq!(resolved("/store/catalog.json", "zips/p.zip").unwrap(), "/store/zips/p.zip");
        assert_eq!(
            resolved("http://localhost:1/c.json", "https://a.example/p.zip").unwrap(),
            "https://a.example/p.zip"
        );
        for reference in ["http://a.example/p.zip", "file:///etc/hostname", "http://127.0.0.1:1/p.zip", "ftp://a/p"] {
            assert!(resolved("https://a.example/catalog.json", reference).is_err(), "{reference}");
        }
        for url in ["https://127.0.0.2/", "https://0.0.0.0/", "https://a.localhost./", "https://[::ffff:127.0.0.1]/"] {
            assert!(resolved("https://a.example/catalog.json", url).is_err(), "{url}");
        }
        assert!(Address::parse("http://localhost.a.example/c.json").is_err());
    }
}
