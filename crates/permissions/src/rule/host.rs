//! The pattern of a `connect` rule: a host, perhaps with a port.

use super::host_name;
use crate::wildcard::text_fits;

/// Stands for all of [`REGISTRIES`].
pub(crate) const ALL_REGISTRIES: &str = "package-registries";
const REGISTRIES: &str = include_str!("registries.txt");

#[derive(Clone, Debug)]
pub(crate) struct HostPattern {
    host: String,
    port: Option<u16>,
}

impl HostPattern {
    /// A URL is taken for its host and port.
    pub(crate) fn new(text: &str) -> Option<Self> {
        let text = text.split_once("://").map_or(text, |(_, rest)| rest).trim_end_matches('/');
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port.parse().ok()?)),
            _ => (text, None),
        };
        // The URL parser would take the rest for a path or a user.
        let host = Some(host).filter(|host| !host.contains(['/', '@', '?', '#', ',']))?;
        // It would also refuse `10.0.*.1`, and turn `10.*` into no address at all.
        let host = if host.contains('*') { host.to_ascii_lowercase() } else { host_name(host)? };
        Some(Self { host, port })
    }

    pub(crate) fn covers(&self, host: &str, port: u16) -> bool {
        let fits = if self.host == ALL_REGISTRIES { is_registry(host, port) } else { text_fits(&self.host, host) };
        fits && self.port.is_none_or(|own| own == port)
    }

    /// Whether it covers the host without a wildcard.
    pub(crate) fn names(&self, host: &str, port: u16) -> bool {
        self.host == host && self.covers(host, port)
    }
}

pub(crate) fn is_registry(host: &str, port: u16) -> bool {
    [80, 443].contains(&port) && REGISTRIES.lines().filter(|line| !line.starts_with('#')).any(|line| line == host)
}
