//! Reaching a server over HTTP.

use std::collections::HashMap;
use std::sync::Arc;

use cxagent_net::{ClientBuilder, Redirects, cause};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::service::{ClientLifecycleMode, RoleClient, RunningService, serve_client_with_lifecycle};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpClientTransportConfig};
use rmcp::transport::{AuthClient, StreamableHttpClientTransport};
use url::Url;

use crate::client::HttpClient;
use crate::failure::{Failure, Kind};
use crate::inbox::{Handler, Inbox};
use crate::sse::EventStream;
use crate::tokens::Tokens;
use crate::{Remote, oauth, without_handshake};

/// How often a stream that was cut is resumed, before the call that waits on it fails.
const MOST_RESUMPTIONS: usize = 2;

pub(crate) type Running = RunningService<RoleClient, Handler>;
pub(crate) type Headers = HashMap<HeaderName, HeaderValue>;

pub(crate) async fn connect(remote: &Remote, tokens: &Tokens, inbox: &Arc<Inbox>) -> Result<Running, Failure> {
    // A redirect to another site is not followed, since the headers hold credentials.
    let builder = ClientBuilder::new(&remote.url).redirects(Redirects::SameOrigin);
    let client = HttpClient(build(builder).await.map_err(Failure::lost)?);
    match oauth::stored_sign_in(remote, tokens).await? {
        Some(manager) => negotiate(AuthClient::new(client, manager), remote, inbox).await,
        None => negotiate(client, remote, inbox).await,
    }
}

/// Off the main thread, since it reads the system's certificates.
pub(crate) async fn build(builder: ClientBuilder) -> Result<reqwest::Client, String> {
    let built = tokio::task::spawn_blocking(move || builder.build()).await.map_err(|error| error.to_string())?;
    built.map_err(|error| format!("HTTP cannot be set up: {}.", cause(&error)))
}

/// Tries the protocol's generations in the order of how common they are. The first refusal is the one to report.
async fn negotiate<C>(client: C, remote: &Remote, inbox: &Arc<Inbox>) -> Result<Running, Failure>
where
    C: StreamableHttpClient<Error = reqwest::Error> + Sync,
{
    let headers = headers(remote)?;
    let mut ways = [Some(ClientLifecycleMode::Initialize), Some(without_handshake()), None];
    ways.rotate_right(usize::from(remote.sse));
    let mut first_refusal = None;
    for way in ways {
        let (client, headers, handler) = (client.clone(), headers.clone(), Handler(inbox.clone()));
        let result = match way {
            Some(lifecycle) => {
                let transport = StreamableHttpClientTransport::with_client(client, streamable(&remote.url, headers));
                serve_client_with_lifecycle(handler, inbox.flood.guard(transport), lifecycle)
                    .await
                    .map_err(Failure::from)
            }
            None => match EventStream::open(client, &remote.url, headers).await {
                Ok(transport) => rmcp::serve_client(handler, inbox.flood.guard(transport)).await.map_err(Failure::from),
                Err(failure) => Err(failure),
            },
        };
        match result {
            Err(failure) if failure.kind == Kind::Refused => drop(first_refusal.get_or_insert(failure)),
            Err(failure) if failure.kind == Kind::Lost => return Err(first_refusal.unwrap_or(failure)),
            settled => return settled,
        }
    }
    Err(first_refusal.unwrap_or_else(Failure::closed))
}

fn streamable(url: &Url, headers: Headers) -> StreamableHttpClientTransportConfig {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
    let mut resumption = ExponentialBackoff::default();
    resumption.max_times = Some(MOST_RESUMPTIONS);
    config.retry_config = Arc::new(resumption);
    config
}

fn headers(remote: &Remote) -> Result<Headers, Failure> {
    let header = |(name, value): &(String, String)| {
        let unsendable = || Failure::lost(format!("Its header {name:?} has a character that HTTP does not allow."));
        let mut value = HeaderValue::from_str(value.trim()).map_err(|_| unsendable())?;
        value.set_sensitive(true);
        Ok((HeaderName::try_from(name.trim()).map_err(|_| unsendable())?, value))
    };
    // The transport sets these itself, and would refuse to start.
    let its_own = |name: &str| ["accept", "content-type"].iter().any(|own| name.eq_ignore_ascii_case(own));
    remote.headers.iter().filter(|(name, _)| !its_own(name)).map(header).collect()
}
