//! What an address says about the way to it. Nothing here touches the network.

use hyper_util::client::proxy::matcher::Matcher;
use url::{Host, Url};

/// Whether `url` leads to this machine, in any spelling.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.to_canonical().is_unspecified(),
        None => false,
    }
}

/// Whether nobody on the network can answer in the name of `url`: it is https, or http on this machine by a name that
/// no resolver can change.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https"
        || (url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
}

/// Whether what came from `from` may send us on to `to`. A server elsewhere must not make us send requests to services
/// on this machine.
pub fn may_lead_to(from: &Url, to: &Url) -> bool {
    is_secure(to) && (is_loopback(from) || !is_loopback(to))
}

/// The proxy that a request to `url` goes through, with its `Proxy-Authorization`; `None` if it goes directly.
pub fn proxy_for(url: &Url) -> Option<(Url, Option<String>)> {
    let origin = url.origin().ascii_serialization().parse().ok().filter(|_| !is_loopback(url))?;
    let proxy = Matcher::from_env().intercept(&origin)?;
    let authorization = proxy.basic_auth().and_then(|value| value.to_str().ok()).map(String::from);
    Some((proxy.uri().to_string().parse().ok()?, authorization))
}

/// The scheme of the proxy that a request to `url` goes through, such as `http` or `socks5`; `None` if it goes directly.
pub fn proxy_scheme(url: &Url) -> Option<String> {
    proxy_for(url).map(|(proxy, _)| proxy.scheme().to_owned())
}
