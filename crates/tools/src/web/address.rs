//! URLs as models write them, and what kind of place an address is. Nothing here touches the network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use agent_core::ToolError;
use agent_core::text::headline;
pub(super) use cxagent_permissions::address_privacy as privacy;
use url::{Host, Url};

const LONGEST_URL: usize = 16 * 1024;
pub(super) const LOCALHOST: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// Without a scheme, a site gets `https` and this machine `http`.
pub(super) fn parse(written: &str) -> Result<Url, ToolError> {
    let text = written.trim().trim_start_matches('<').trim_end_matches('>');
    let bad = |why: &str| {
        let example = "Give an http or https URL, such as https://example.com/page.";
        ToolError::new(format!("'{}' cannot be fetched: {why}. {example}", headline(text, 200)))
    };
    if text.len() > LONGEST_URL {
        return Err(bad("it is too long"));
    }
    if text.starts_with(['/', '.', '~']) || text.starts_with("file:") {
        return Err(bad("it is a path, and read_file reads those"));
    }
    let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?']));
    let mut url = Url::parse(&if has_scheme { text.to_owned() } else { format!("https://{text}") })
        .map_err(|error| bad(&error.to_string()))?;
    if !has_scheme && known_addresses(&url).is_some_and(|all| all.iter().all(IpAddr::is_loopback)) {
        url = Url::parse(&format!("http://{text}")).unwrap_or(url);
    }
    if !is_web(&url) {
        return Err(bad(&format!("its scheme is {}", url.scheme())));
    }
    url.set_fragment(None);
    Ok(url)
}

pub(super) fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub(super) fn site(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

/// The site that a request for `written` would go to.
pub(crate) fn site_of(written: &str) -> Option<String> {
    parse(written).ok().map(|url| site(&url).to_owned())
}

/// Without a user and a password, which are secret and can be made to look like another site.
pub(super) fn shown(url: &Url) -> String {
    let mut url = url.clone();
    let _ = (url.set_username(""), url.set_password(None));
    url.into()
}

/// Whether what was meant for `from` may go to `to`: the same origin, or the same site with TLS added.
pub(super) fn is_same_recipient(from: &Url, to: &Url) -> bool {
    let upgrades = site(from) == site(to) && to.scheme() == "https" && from.port().is_none() && to.port().is_none();
    upgrades || from.origin() == to.origin()
}

/// The addresses of a host that needs no lookup. No name server has a say about `localhost` (RFC 6761).
pub(super) fn known_addresses(url: &Url) -> Option<Vec<IpAddr>> {
    match url.host()? {
        Host::Ipv4(address) => Some(vec![address.into()]),
        Host::Ipv6(address) => Some(vec![IpAddr::V6(address).to_canonical()]),
        Host::Domain(_) => (site(url).rsplit('.').next() == Some("localhost")).then(|| LOCALHOST.into()),
    }
}

/// How a rule names the address.
pub(super) fn scope(address: SocketAddr) -> String {
    match address.ip().to_canonical() {
        ip if LOCALHOST.contains(&ip) => format!("localhost:{}", address.port()),
        ip => SocketAddr::new(ip, address.port()).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_address_that_is_not_public_is_known() {
        const LOOPBACK: &str = "on this machine";
        const PRIVATE: &str = "in a private network";
        const LINK_LOCAL: &str = "a link-local address, where cloud machines keep their credentials";
        const RESERVED: &str = "a reserved address";
        for (kind, hosts) in [
            (Some(LOOPBACK), "127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 0 [::1] [::] [::ffff:127.0.0.1] LocalHost."),
            (Some(LOOPBACK), "app.localhost [2002:7f00:1::]"),
            (Some(PRIVATE), "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.100.100.200 [fd00:ec2::254]"),
            (Some(LINK_LOCAL), "169.254.169.254 2852039166 [fe80::1] [::ffff:a9fe:a9fe] [64:ff9b::a9fe:a9fe]"),
            (Some(RESERVED), "224.0.0.1 255.255.255.255 198.18.0.1 192.0.0.192 [ff02::1] [::10.0.0.1] [2001::1]"),
            (None, "1.1.1.1 172.32.0.1 100.128.0.1 [2606:4700::1111] [::ffff:1.1.1.1] [64:ff9b::101:101]"),
        ] {
            for host in hosts.split(' ') {
                let addresses = known_addresses(&parse(&format!("http://{host}/")).unwrap()).unwrap();
                assert!(addresses.iter().all(|address| privacy(*address) == kind), "{host}");
            }
        }
        assert_eq!(known_addresses(&parse("localhost.example.com").unwrap()), None);
    }

    #[test]
    fn urls_are_read_as_models_write_them() {
        for (written, meant) in [
            (" <Example.com/a b#top> ", "https://example.com/a%20b"),
            ("localhost:3000/x", "http://localhost:3000/x"),
            ("example.com/?to=http://other", "https://example.com/?to=http://other"),
            ("https://trusted.example@other.example/", "https://other.example/"),
        ] {
            assert_eq!(shown(&parse(written).unwrap()), meant);
        }
        for (written, why) in [("", "empty host"), ("file:///etc/hosts", "read_file"), ("ftp://a/", "scheme is ftp")] {
            assert!(parse(written).unwrap_err().to_string().contains(why), "{written}");
        }
    }

    #[test]
    fn credentials_follow_only_to_the_same_origin_or_its_upgrade() {
        let same = |from, to| is_same_recipient(&parse(from).unwrap(), &parse(to).unwrap());
        assert!(same("https://a.example/x", "https://a.example/y") && same("http://a.example", "https://a.example"));
        for other in ["http://a.example", "https://a.example:8443", "https://www.a.example"] {
            assert!(!same("https://a.example", other), "{other}");
        }
    }
}
