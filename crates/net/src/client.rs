//! Building a client.

use std::net::SocketAddr;
use std::time::Duration;

use reqwest::Client;
use url::Url;

use crate::{Redirects, is_loopback, proxy_scheme};

const USER_AGENT: &str = concat!("cxagent/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// The settings of a client for one address. It is not `Debug`, since the address may hold a password.
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    url: Url,
    redirects: Redirects,
    timeout: Option<Duration>,
    read_timeout: Option<Duration>,
    addresses: Vec<SocketAddr>,
    is_direct: bool,
    visits_other_sites: bool,
}

impl ClientBuilder {
    /// For requests to the origin of `url`. Only connecting has a timeout, of 20 seconds.
    pub fn new(url: &Url) -> Self {
        Self {
            url: url.clone(),
            redirects: Redirects::Never,
            timeout: None,
            read_timeout: None,
            addresses: Vec::new(),
            is_direct: is_loopback(url),
            visits_other_sites: false,
        }
    }

    /// Says which redirects it follows.
    pub fn redirects(self, redirects: Redirects) -> Self {
        Self { redirects, ..self }
    }

    /// Limits a whole request, to the end of its response.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Limits the silence within a response.
    pub fn read_timeout(self, timeout: Duration) -> Self {
        Self { read_timeout: Some(timeout), ..self }
    }

    /// Uses these addresses for the host, in place of a lookup whose answer could differ from the one that was judged.
    pub fn resolve_to(self, addresses: &[SocketAddr]) -> Self {
        Self { addresses: addresses.into(), ..self }
    }

    /// Uses no proxy, as for a name that was found to lead to this machine.
    pub fn direct(self) -> Self {
        Self { is_direct: true, ..self }
    }

    /// Says that it will be sent to other sites too, which may need TLS.
    pub fn also_other_sites(self) -> Self {
        Self { visits_other_sites: true, ..self }
    }

    /// Builds the client. This blocks for some milliseconds if it reads the system's certificates.
    ///
    /// # Errors
    /// If the address or its proxy needs TLS, and that cannot be set up.
    pub fn build(&self) -> reqwest::Result<Client> {
        let proxy = if self.is_direct { None } else { proxy_scheme(&self.url) };
        if self.url.scheme() == "https" || proxy.as_deref() == Some("https") {
            return self.with_roots();
        }
        let without_roots = || self.without_tls_settings().tls_certs_only([]).build();
        if self.visits_other_sites || self.redirects == Redirects::Secure {
            // A machine with no root certificates can still use plain http.
            return self.with_roots().or_else(|_| without_roots());
        }
        without_roots()
    }

    fn with_roots(&self) -> reqwest::Result<Client> {
        match crate::own_certificate::tls_settings() {
            Some(settings) => self.without_tls_settings().tls_backend_preconfigured(settings).build(),
            None => self.without_tls_settings().build(),
        }
    }

    fn without_tls_settings(&self) -> reqwest::ClientBuilder {
        let mut builder = Client::builder().user_agent(USER_AGENT).connect_timeout(CONNECT_TIMEOUT).tcp_nodelay(true);
        builder = builder.redirect(self.redirects.policy(self.url.clone()));
        if self.is_direct {
            builder = builder.no_proxy();
        }
        if let Some(timeout) = self.timeout {
            builder = builder.timeout(timeout);
        }
        if let Some(timeout) = self.read_timeout {
            builder = builder.read_timeout(timeout);
        }
        if let Some(name) = self.url.domain().filter(|_| !self.addresses.is_empty()) {
            builder = builder.resolve_to_addrs(name, &self.addresses);
        }
        builder
    }
}
