//! Reading what a client asks of the proxy: a tunnel, or one plain HTTP request.

use agent_core::HostConnection;
use url::{Host, Position, Url};

const MOST_HEADERS: usize = 128;
/// They are about the client's connection to the proxy, or are written anew.
const DROPPED_HEADERS: [&str; 5] = ["host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"];

#[derive(Debug, PartialEq)]
pub(super) struct ProxyRequest {
    /// A tunnel's has the scheme `https`.
    pub(super) url: Url,
    /// `None` for a tunnel.
    pub(super) plain: Option<PlainRequest>,
}

#[derive(Debug, PartialEq)]
pub(super) struct PlainRequest {
    method: String,
    headers: Vec<u8>,
    /// `None` if the body comes in chunks.
    pub(super) body_length: Option<u64>,
}

impl ProxyRequest {
    /// The request with the length of its head, or `None` if `bytes` end before that does.
    pub(super) fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>, &'static str> {
        const NOT_A_PROXY_REQUEST: &str = "This proxy takes CONNECT HOST:PORT, and requests for a whole http:// URL.";
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = head.parse(bytes).map_err(|_| NOT_A_PROXY_REQUEST)? else {
            return Ok(None);
        };
        let (method, target) = head.method.zip(head.path).ok_or(NOT_A_PROXY_REQUEST)?;
        let is_tunnel = method == "CONNECT";
        let url = Url::parse(&if is_tunnel { format!("https://{target}") } else { target.into() }).ok();
        // A name becomes part of a question and of a rule.
        let is_name =
            |name: &str| name.len() <= 253 && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._".contains(&it));
        let url = url.filter(|url| (is_tunnel || url.scheme() == "http") && url.domain().is_none_or(is_name));
        let url = url.ok_or(NOT_A_PROXY_REQUEST)?;
        if is_tunnel {
            return Ok(Some((Self { url, plain: None }, length)));
        }
        let values = |name: &'static str| head.headers.iter().filter(move |it| it.name.eq_ignore_ascii_case(name));
        let lengths: Vec<_> = values("content-length").map(|it| str::from_utf8(it.value).ok()?.parse().ok()).collect();
        let body_length = match lengths[..] {
            _ if values("transfer-encoding").next().is_some() => None,
            [] => Some(0),
            [Some(length)] => Some(length),
            _ => return Err("The request's Content-Length is not one number."),
        };
        let kept =
            head.headers.iter().filter(|it| !DROPPED_HEADERS.iter().any(|name| it.name.eq_ignore_ascii_case(name)));
        let headers = kept.flat_map(|it| [it.name.as_bytes(), b": ", it.value, b"\r\n"].concat()).collect();
        Ok(Some((Self { url, plain: Some(PlainRequest { method: method.into(), headers, body_length }) }, length)))
    }

    pub(super) fn connection(&self) -> HostConnection {
        let host = self.url.host_str().unwrap_or_default().trim_end_matches('.');
        let mut connection = HostConnection::new(host, self.url.port_or_known_default().unwrap_or_default());
        connection.private_address = self.address().filter(|address| crate::address_privacy(*address).is_some());
        connection
    }

    /// If the host is written as an address.
    pub(super) fn address(&self) -> Option<std::net::IpAddr> {
        match self.url.host()? {
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(std::net::IpAddr::V6(address).to_canonical()),
            Host::Domain(_) => None,
        }
    }

    /// The head to send on: to the host itself, or to another proxy with these further header lines. It asks to close
    /// the connection, since the client's next request may be for a host that was not judged.
    pub(super) fn head(&self, for_proxy: Option<&str>) -> Vec<u8> {
        let authority = &self.url[Position::BeforeHost..Position::AfterPort];
        let Some(PlainRequest { method, headers, .. }) = &self.plain else {
            let HostConnection { host, port, .. } = self.connection();
            let tunnel = |lines| format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{lines}\r\n");
            return for_proxy.map(tunnel).unwrap_or_default().into();
        };
        let origin = if for_proxy.is_some() { format!("http://{authority}") } else { String::new() };
        let path = &self.url[Position::BeforePath..Position::AfterQuery];
        let lines = for_proxy.unwrap_or_default();
        let start = format!("{method} {origin}{path} HTTP/1.1\r\nHost: {authority}\r\nConnection: close\r\n{lines}");
        [start.as_bytes(), headers, b"\r\n"].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<ProxyRequest, &'static str> {
        ProxyRequest::parse(text.as_bytes()).map(|parsed| parsed.unwrap().0)
    }

    #[test]
    fn a_plain_request_goes_on_for_the_host_that_was_judged() {
        let text = "POST http://u:p@Example.com:81/a?b HTTP/1.1\r\nHost: other\r\nProxy-Connection: keep-alive\r\nContent-Length: 2\r\n\r\n";
        let request = parse(text).unwrap();
        assert_eq!(request.connection().to_string(), "example.com:81");
        assert_eq!(
            String::from_utf8(request.head(None)).unwrap(),
            "POST /a?b HTTP/1.1\r\nHost: example.com:81\r\nConnection: close\r\nContent-Length: 2\r\n\r\n"
        );
    }

    #[test]
    fn every_spelling_of_a_private_address_is_judged_as_that_address() {
        for host in ["127.0.0.1", "127.1", "2130706433", "[::ffff:127.0.0.1]"] {
            let request = parse(&format!("CONNECT {host}:22 HTTP/1.1\r\n\r\n")).unwrap();
            assert_eq!(request.connection().to_string(), "127.0.0.1:22");
        }
    }

    #[test]
    fn what_is_no_proxy_request_is_refused() {
        for head in [
            "GET / HTTP/1.1",
            "CONNECT *.a:443 HTTP/1.1",
            "CONNECT a)b:1 HTTP/1.1",
            "GET file:///a HTTP/1.1",
            "\x16\x03",
        ] {
            assert!(parse(&format!("{head}\r\n\r\n")).is_err(), "{head}");
        }
        let samples =
            ["CONNECT a.example:443 HTTP/1.1\r\nHost: a\r\n\r\n", "GET http://a.example/b HTTP/1.1\r\nA: b\r\n\r\n"];
        let mut parsed = 0;
        cxagent_testkit::fuzz::Fuzz::new(samples).tokens(&["@", "[", ":", "%2a", "\r\n"]).rounds(3_000).text(|text| {
            if let Ok(Some((request, _))) = ProxyRequest::parse(text.as_bytes()) {
                assert!(
                    !request.connection().host.contains(['*', '(', ')', ' ']) && !request.head(Some("")).is_empty()
                );
                parsed += 1;
            }
        });
        assert!(parsed > 50, "{parsed}");
    }
}
