//! A base URL as people write it, and the URLs that follow from it.

use url::{Host, Url};

use crate::ConfigError;

/// People paste the full URL from a server's documentation.
const ROUTES: [&str; 6] = ["/chat/completions", "/responses", "/messages", "/models", "/api/chat", "/api/tags"];

#[derive(Clone)]
pub(crate) struct Address {
    url: Url,
    /// The path without a final `/v1`, where a server keeps its own routes.
    root: String,
    /// The path under which the OpenAI and Anthropic routes are.
    versioned: String,
    /// It stands for a hosted service, wherever it leads.
    pub(super) is_a_service: bool,
}

impl Address {
    pub(crate) fn parse(text: &str) -> Result<Self, ConfigError> {
        let text = text.trim();
        let bad = |why: &str| {
            let shown = without_credentials(text);
            ConfigError::new("baseUrl", format!("{shown:?} {why}. Write it like \"http://127.0.0.1:8080/v1\"."))
        };
        if !text.contains("://") {
            return Err(bad("does not start with http:// or https://"));
        }
        let url = Url::parse(text).map_err(|error| bad(&format!("is not a URL ({error})")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("does not start with http:// or https://"));
        }
        let path = url.path().trim_end_matches('/');
        let path = ROUTES.iter().find_map(|route| path.strip_suffix(route)).unwrap_or(path);
        let is_version = |part: &str| part.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
        let versioned = if path.split('/').any(is_version) {
            path.to_owned()
        } else if path.is_empty() && is_azure(&url) {
            // Azure's portal shows the endpoint with no path.
            "/openai/v1".into()
        } else {
            format!("{path}/v1")
        };
        Ok(Self { root: path.strip_suffix("/v1").unwrap_or(path).to_owned(), versioned, url, is_a_service: false })
    }

    /// `route` under the API's version, such as `/v1/models`.
    pub(crate) fn versioned(&self, route: &str) -> Url {
        self.at(&self.versioned, route)
    }

    /// One of the server's own routes, such as `/props` or `/api/chat`.
    pub(crate) fn unversioned(&self, route: &str) -> Url {
        let repeated = self.root.strip_suffix("/api").filter(|_| route.starts_with("api/"));
        self.at(repeated.unwrap_or(&self.root), route)
    }

    fn at(&self, path: &str, route: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{path}/{route}"));
        url
    }

    pub(crate) fn versioned_path(&self) -> &str {
        &self.versioned
    }

    pub(crate) fn is_azure(&self) -> bool {
        is_azure(&self.url)
    }

    pub(crate) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub(crate) fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub(crate) fn is_loopback(&self) -> bool {
        cxagent_net::is_loopback(&self.url)
    }

    /// Probably the user's own machine, where a slow model is normal and a server's own routes are worth asking.
    pub(crate) fn is_self_hosted(&self) -> bool {
        let looks_so = self.is_loopback() || !self.is_https() || !matches!(self.url.host(), Some(Host::Domain(_)));
        looks_so && !self.is_a_service
    }

    /// The same for every spelling of one endpoint, and free of credentials.
    pub(crate) fn identity(&self) -> String {
        let host = if self.host() == "localhost" { "127.0.0.1" } else { self.host() };
        format!("{host}:{}{}", self.url.port_or_known_default().unwrap_or_default(), self.root)
    }

    /// For messages.
    pub(crate) fn shown(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.root)
    }

    /// What the URL itself may carry of a secret.
    pub(crate) fn credentials(&self) -> impl Iterator<Item = String> {
        let in_query = self.url.query_pairs().filter(|(name, _)| agent_core::mask::is_secret_name(name));
        self.url.password().map(str::to_owned).into_iter().chain(in_query.map(|(_, value)| value.into_owned()))
    }
}

fn is_azure(url: &Url) -> bool {
    let domains = [".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"];
    url.host_str().is_some_and(|host| domains.iter().any(|domain| host.ends_with(domain)))
}

/// `url` without its user, password and query, even if it does not parse.
pub(crate) fn without_credentials(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let scheme = url.find("://").map_or(0, |at| at + 3);
    format!("{}{}", &url[..scheme], url[scheme..].rsplit('@').next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_base_url_leads_to_the_same_routes() {
        for path in ["", "/", "/v1", "/v1/", "/v1// ", "/v1/chat/completions", "/api/chat"] {
            let address = Address::parse(&format!(" HTTP://localhost:8080{path}")).unwrap();
            assert_eq!(address.versioned("models").as_str(), "http://localhost:8080/v1/models", "{path}");
            assert_eq!(address.unversioned("api/chat").as_str(), "http://localhost:8080/api/chat", "{path}");
            assert_eq!(address.identity(), "127.0.0.1:8080");
        }
    }

    #[test]
    fn a_version_of_the_servers_own_and_a_query_are_kept() {
        let route = |base| Address::parse(base).unwrap().versioned("responses").to_string();
        assert_eq!(route("https://a.test/v1beta/openai/"), "https://a.test/v1beta/openai/responses");
        assert_eq!(route("https://a.test/api?api-version=2"), "https://a.test/api/v1/responses?api-version=2");
        for bare in ["https://a.openai.azure.com", "https://a.openai.azure.com/", "https://a.openai.azure.com/openai"] {
            assert_eq!(route(bare), "https://a.openai.azure.com/openai/v1/responses");
        }
    }

    #[test]
    fn loopback_is_known_in_every_form() {
        let loopback = |host| Address::parse(&format!("http://{host}")).unwrap().is_loopback();
        assert!(
            ["localhost", "a.localhost", "127.8.0.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"].map(loopback)
                == [true; 6]
        );
        assert!(["localhost.test", "notlocalhost", "192.0.2.1"].map(loopback) == [false; 3]);
    }
}
