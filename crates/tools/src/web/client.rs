//! Sending a request. Redirects are followed by hand, so that each new site and each private address is judged, and
//! a connection goes only to an address that was.

use std::net::SocketAddr;
use std::time::Duration;

use agent_core::{CallContext, Effect, Intent, ToolError, ToolUse};
use cxagent_net::ClientBuilder;
use reqwest::header::{self, HeaderMap};
use reqwest::{Method, Response, StatusCode};
use url::Url;

use super::address::{self, is_same_recipient, known_addresses, privacy, shown, site};
use super::body;

const MOST_REDIRECTS: usize = 10;
const MOST_PRIVATE_ADDRESSES: usize = 4;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(90);
/// The headers that say nothing about the sender, and so may follow a redirect anywhere.
const HARMLESS_HEADERS: [header::HeaderName; 3] = [header::ACCEPT, header::ACCEPT_LANGUAGE, header::USER_AGENT];

pub(super) struct Request {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Option<String>,
}

pub(super) struct Answer {
    /// Where the redirects led.
    pub(super) url: Url,
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: body::Body,
}

/// How a request gets to its site.
struct Route {
    /// Empty if a proxy looks the name up.
    addresses: Vec<SocketAddr>,
    /// The proxy's scheme, if there is one.
    proxy: Option<String>,
}

impl Request {
    pub(super) fn get(url: Url) -> Self {
        Self { method: Method::GET, url, headers: HeaderMap::new(), body: None }
    }

    pub(super) fn intent(&self, label: &str) -> Intent {
        Intent::new(label, shown(&self.url)).effect(Effect::Reach(site(&self.url).into()))
    }

    /// For a question in the middle of a call. It names only the origin, since the URL may hold a secret by then.
    pub(super) fn late_intent(&self, label: &str) -> Intent {
        let mut intent = self.intent(label);
        intent.subject = self.url.origin().ascii_serialization();
        intent
    }

    /// Sends it for a call whose first site the gate has passed.
    pub(super) async fn send(mut self, call: &CallContext) -> Result<Answer, ToolError> {
        let (first, mut sites, mut scopes) = (shown(&self.url), vec![site(&self.url).to_owned()], Vec::new());
        for _ in 0..=MOST_REDIRECTS {
            let mut route = Route::to(&self.url).await?;
            route.clear(&self.url, &mut scopes, call).await?;
            let response = self.send_by(&route).await?;
            let Some(next) = self.redirect(&response)? else { return self.answer(response).await };
            if !self.follow(response.status(), next) {
                return self.answer(response).await;
            }
            if !sites.iter().any(|passed| passed == site(&self.url)) {
                let refused = |why| format!("{first} redirects to {}.\n{why}", shown(&self.url));
                call.permit(&self.late_intent("Redirect")).await.map_err(refused)?;
                sites.push(site(&self.url).into());
            }
        }
        Err(format!("{first} redirects more than {MOST_REDIRECTS} times. It may need cookies or a sign-in.").into())
    }

    /// Sends it to a server that the user configured, wherever that is. No redirect is followed.
    pub(super) async fn send_to_configured(self) -> Result<Answer, ToolError> {
        let response = self.send_by(&Route::to(&self.url).await?).await?;
        self.answer(response).await
    }

    async fn send_by(&self, route: &Route) -> Result<Response, ToolError> {
        let mut builder = ClientBuilder::new(&self.url).timeout(TIMEOUT).resolve_to(&route.addresses);
        if route.proxy.is_none() {
            builder = builder.direct();
        }
        let failed = |error| failure(&self.url, error, route.proxy.is_some());
        let mut headers = self.headers.clone();
        headers.insert(header::ACCEPT_ENCODING, header::HeaderValue::from_static("gzip"));
        let mut request = builder.build().map_err(failed)?.request(self.method.clone(), self.url.clone());
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        }
        request.headers(headers).send().await.map_err(failed)
    }

    async fn answer(self, response: Response) -> Result<Answer, ToolError> {
        let (status, headers) = (response.status(), response.headers().clone());
        let body = body::read(response).await.map_err(|why| format!("Cannot read {}: {why}.", shown(&self.url)))?;
        Ok(Answer { url: self.url, status, headers, body })
    }

    fn redirect(&self, response: &Response) -> Result<Option<Url>, ToolError> {
        let redirects = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
        let Some(location) = response.headers().get(header::LOCATION).filter(|_| redirects) else { return Ok(None) };
        let next = self.url.join(&String::from_utf8_lossy(location.as_bytes())).ok().filter(address::is_web);
        let unusable = || format!("{} redirects to something that is not an http or https URL.", shown(&self.url));
        Ok(Some(next.ok_or_else(unusable)?))
    }

    /// Becomes the request that a redirect asks for, unless that would repeat a change at another recipient.
    fn follow(&mut self, status: StatusCode, mut next: Url) -> bool {
        let becomes_get = match status.as_u16() {
            301 | 302 => self.method == Method::POST,
            303 => self.method != Method::HEAD,
            _ => false,
        };
        if !is_same_recipient(&self.url, &next) {
            if !becomes_get && (self.body.is_some() || !self.method.is_safe()) {
                return false;
            }
            let kept = HARMLESS_HEADERS.into_iter().filter_map(|name| Some((name.clone(), self.headers.remove(name)?)));
            self.headers = kept.collect();
        }
        if becomes_get {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(header::CONTENT_TYPE);
        }
        next.set_fragment(None);
        self.url = next;
        true
    }
}

impl Route {
    async fn to(url: &Url) -> Result<Self, ToolError> {
        let port = url.port_or_known_default().unwrap_or_default();
        let proxy = cxagent_net::proxy_scheme(url);
        let addresses = match (known_addresses(url), proxy.as_deref()) {
            (Some(known), _) => known.into_iter().map(|address| SocketAddr::new(address, port)).collect(),
            // These two kinds of proxy are given an address, and the others a name.
            (None, None | Some("socks4" | "socks5")) => look_up(url, port).await?,
            (None, Some(_)) => Vec::new(),
        };
        let is_local = addresses.iter().any(|address| address.ip().is_loopback());
        Ok(Self { proxy: proxy.filter(|_| !is_local), addresses })
    }

    /// Keeps only the public addresses, or else asks about the others. `passed` is what this call has asked about.
    async fn clear(&mut self, url: &Url, passed: &mut Vec<String>, call: &CallContext) -> Result<(), ToolError> {
        self.prefer_public();
        let mut intent = Intent::new("Private address", url.origin().ascii_serialization());
        for address in &self.addresses {
            let scope = address::scope(*address);
            let Some(kind) = privacy(address.ip()).filter(|_| !passed.contains(&scope)) else { continue };
            let mut usage = ToolUse::default();
            usage.description = format!("connect to {scope}, which is {kind}");
            (usage.scope, usage.read_only) = (Some(scope.clone()), true);
            intent.effects.push(Effect::Use(usage));
            passed.push(scope);
        }
        if intent.effects.is_empty() { Ok(()) } else { call.permit(&intent).await }
    }

    fn prefer_public(&mut self) {
        let is_public = |address: &SocketAddr| privacy(address.ip()).is_none();
        if self.addresses.iter().any(is_public) {
            self.addresses.retain(is_public);
        } else {
            self.addresses.truncate(MOST_PRIVATE_ADDRESSES);
        }
    }
}

/// Never empty, since the client would then look the name up again by itself.
async fn look_up(url: &Url, port: u16) -> Result<Vec<SocketAddr>, ToolError> {
    let lookup = tokio::net::lookup_host((url.host_str().unwrap_or_default(), port));
    let found = tokio::time::timeout(LOOKUP_TIMEOUT, lookup).await.ok().and_then(Result::ok);
    let unknown = || format!("The name {} was not found. Check the URL; the machine may also be offline.", site(url));
    Ok(found.map(Vec::from_iter).filter(|addresses| !addresses.is_empty()).ok_or_else(unknown)?)
}

fn failure(url: &Url, error: reqwest::Error, proxied: bool) -> ToolError {
    let way = if proxied { " through the proxy" } else { "" };
    format!("Cannot reach {}{way}: {}.", shown(url), cause(error)).into()
}

/// The innermost cause, which is the one that says something.
pub(super) fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "it did not answer in time".into();
    }
    cxagent_net::cause(&error.without_url())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_public_and_private_addresses_keeps_only_the_public_ones() {
        let addresses = ["10.0.0.1:80", "1.1.1.1:80", "[::1]:80"].map(|text| text.parse().unwrap());
        let mut route = Route { addresses: addresses.into(), proxy: None };
        route.prefer_public();
        assert_eq!(route.addresses, [addresses[1]]);
    }
}
