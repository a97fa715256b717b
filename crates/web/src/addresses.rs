//! The addresses by which the server is reached, and which names a request may call it by.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use cxagent_runtime::web_server::Settings;
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use url::{Host, Url};

pub(crate) struct Addresses {
    pub(crate) port: u16,
    is_https: bool,
    bind: IpAddr,
    public: Option<Url>,
    /// Those that other machines can use, the likeliest first.
    outside: Vec<IpAddr>,
}

/// Whether other machines can reach it, directly or through a proxy.
pub(crate) fn is_exposed(settings: &Settings) -> bool {
    let is_outside = |url: &Url| url.host().is_some_and(|host| !is_loopback(&host));
    !settings.bind.to_canonical().is_loopback() || settings.public_url.as_ref().is_some_and(is_outside)
}

fn is_loopback(host: &Host<&str>) -> bool {
    match host {
        Host::Domain(name) => *name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    }
}

fn machine_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().to_lowercase()
}

impl Addresses {
    pub(crate) fn new(settings: &Settings, port: u16) -> Self {
        let bind = settings.bind.to_canonical();
        let mut outside = Vec::new();
        if bind.is_unspecified() {
            let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
            let usable = interfaces.filter(|it| it.is_oper_up() && !it.is_loopback() && !it.is_link_local());
            outside = usable.map(|it| it.ip()).filter(|ip| ip.is_ipv4() || bind.is_ipv6()).collect();
            // Container bridges usually have 172.16.0.0/12, which no phone can reach.
            outside.sort_by_key(|ip| (ip.is_ipv6(), matches!(ip, IpAddr::V4(ip) if ip.octets()[0] == 172)));
        } else if !bind.is_loopback() {
            outside.push(bind);
        }
        Self { port, is_https: settings.self_signed, bind, public: settings.public_url.clone(), outside }
    }

    /// With a slash at the end.
    pub(crate) fn url(&self) -> String {
        let own = if self.bind.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { self.bind };
        self.public.as_ref().map_or_else(|| self.url_at(self.outside.first().copied().unwrap_or(own)), Url::to_string)
    }

    fn url_at(&self, ip: IpAddr) -> String {
        format!("{}://{}/", if self.is_https { "https" } else { "http" }, SocketAddr::new(ip, self.port))
    }

    /// For a certificate.
    pub(crate) fn names(&self) -> Vec<String> {
        let mut names = vec!["localhost".into(), "127.0.0.1".into(), "::1".into()];
        names.extend(self.outside.iter().map(ToString::to_string));
        names.extend(self.public.as_ref().and_then(Url::domain).map(String::from));
        names.extend(Some(machine_name()).filter(|name| name.is_ascii() && !name.is_empty()));
        names
    }

    pub(crate) fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if self.bind.is_loopback() && self.public.is_none() {
            return remarks;
        }
        let others = self.outside.iter().map(|ip| self.url_at(*ip)).filter(|url| *url != self.url());
        remarks.extend(others.map(|url| format!("Also at {url}")));
        if !self.is_https && !self.bind.is_loopback() {
            remarks.push("Without --self-signed, anyone on the network's path can read your password.".into());
        }
        // Light on dark, as most terminals are. Phones read either.
        let draw = |code: QrCode| code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
        remarks.extend(QrCode::new(self.url()).ok().map(draw));
        remarks
    }

    /// Whether a `Host` header names this server. Any other name may be one that a stranger's site has pointed at it.
    /// The port is free, since a tunnel changes it.
    pub(crate) fn is_own_host(&self, header: &str) -> bool {
        let Some(url) = origin_of("http", header) else { return false };
        match url.host() {
            Some(host) if is_loopback(&host) || self.is_public_host(&url) => true,
            _ if self.bind.is_loopback() => false,
            Some(Host::Domain(name)) => {
                let own = machine_name();
                name == own || name.strip_suffix(".local").is_some_and(|name| own.split('.').next() == Some(name))
            }
            _ => true,
        }
    }

    fn is_public_host(&self, url: &Url) -> bool {
        self.public.as_ref().is_some_and(|public| public.host() == url.host())
    }

    /// Whether an `Origin` header names the page that this server gave for `host`.
    pub(crate) fn is_own_origin(&self, origin: &str, host: &str) -> bool {
        let own = origin_of(if self.is_https { "https" } else { "http" }, host);
        own.iter().chain(&self.public).any(|url| url.origin().ascii_serialization() == origin)
    }

    /// Whether the browser that sent this `Host` header uses HTTPS.
    pub(crate) fn is_secure(&self, host: &str) -> bool {
        let is_public = origin_of("http", host).is_some_and(|url| self.is_public_host(&url));
        self.is_https || (is_public && self.public.as_ref().is_some_and(|public| public.scheme() == "https"))
    }
}

fn origin_of(scheme: &str, host: &str) -> Option<Url> {
    Url::parse(&format!("{scheme}://{host}")).ok().filter(|_| !host.contains(['/', '\\', '@', '?', '#']))
}
