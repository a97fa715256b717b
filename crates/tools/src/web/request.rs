//! `http_request`.

use agent_core::text::{clip, headline};
use agent_core::{
    CallContext, Detail, Effect, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, ToolUse, async_trait,
};
use cxagent_os::Spawner;
use reqwest::Method;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::address::{self, shown};
use super::client::Request;
use super::content::{self, Html};
use super::pages::{Pages, page_number};
use crate::secrets::fill_request;
use crate::support::text;

const LONGEST_PREVIEW: usize = 4000;
const LONGEST_HEADER: usize = 2000;
const NOT_KEPT: &str = "That response is not kept: it had one page, or is too old. Without `page` it is sent again.";
/// These belong to the connection. A wrong `Host` would also lead to a site that the gate has not seen.
const OWN_HEADERS: [HeaderName; 4] =
    [header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::CONNECTION, header::HOST];

pub(super) struct HttpRequest(pub(super) Spawner);

#[async_trait]
impl Tool for HttpRequest {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["url"], "properties": {
            "url": {"type": "string"}, "method": {"type": "string", "description": "GET, or POST if there is a body"},
            "headers": {"type": "object"}, "body": {"type": "string"},
            "page": {"type": "integer"},
        }});
        ToolSpec::new("http_request", include_str!("prompts/http_request.txt"), schema)
            .on_demand()
            .kind(ToolKind::Fetch)
    }

    async fn intent(&self, arguments: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        let request = read(arguments)?;
        let mut intent = request.intent("HTTP");
        intent.subject = format!("{} {}", request.method, intent.subject);
        if page_number(arguments) > 1 {
            return Ok(Intent::new(intent.label, intent.subject));
        }
        if !request.method.is_safe() {
            // It needs no second question, and plan mode must refuse it.
            let mut usage = ToolUse::default();
            (usage.description, usage.approved) = (format!("send a {} request", request.method), true);
            intent.effects.push(Effect::Use(usage));
        }
        let preview = header_lines(&request.headers) + "\n" + request.body.as_deref().unwrap_or_default();
        let preview = Some(preview.trim()).filter(|preview| !preview.is_empty());
        intent.preview = preview.map(|preview| Detail::Text(clip(preview, LONGEST_PREVIEW).into()));
        Ok(intent)
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let arguments = fill_request(arguments, call)?;
        let (request, page) = (read(&arguments)?, page_number(&arguments));
        let key = format!("{} {}", request.method, request.url);
        if page > 1 {
            return Pages::kept(call.agent(), &key).ok_or(NOT_KEPT)?.output(page);
        }
        let answer = request.send(call).await?;
        let (source, status, headers) = (shown(&answer.url), answer.status, header_lines(&answer.headers));
        let mut content = content::read(answer, Html::AsItIs, &self.0).await?;
        content.text = format!("{headers}\n{}", content.text);
        if status.is_redirection() && status.as_u16() != 304 {
            content.remark = Some("A request that changes something is not repeated at another site.".into());
        }
        Pages::keep(call.agent(), &key, &source, status, content).output(page)
    }
}

fn read(arguments: &Value) -> Result<Request, ToolError> {
    let mut request = Request::get(address::parse(text(arguments, "url"))?);
    for (name, value) in arguments["headers"].as_object().into_iter().flatten() {
        let bad = |what| format!("The header '{}' has {what} that HTTP does not allow.", headline(name, 60));
        let name = HeaderName::try_from(name.trim()).map_err(|_| bad("a name"))?;
        if name == header::HOST {
            return Err("The Host header cannot be set. Put the site in `url`.".into());
        }
        let value = value.as_str().map_or_else(|| value.to_string(), |value| value.trim().to_owned());
        if !OWN_HEADERS.contains(&name) {
            request.headers.append(name, HeaderValue::try_from(value).map_err(|_| bad("a value"))?);
        }
    }
    request.body = Some(text(arguments, "body").to_owned()).filter(|body| !body.is_empty());
    if request.body.as_ref().is_some_and(|body| serde_json::from_str::<serde::de::IgnoredAny>(body).is_ok()) {
        request.headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    }
    request.method = match text(arguments, "method").trim().to_uppercase().as_str() {
        "" if request.body.is_some() => Method::POST,
        "" => Method::GET,
        name => (Method::from_bytes(name.as_bytes()).ok().filter(|method| method != Method::CONNECT))
            .ok_or("`method` must be one such as GET, HEAD, POST, PUT, PATCH or DELETE.")?,
    };
    Ok(request)
}

fn header_lines(headers: &HeaderMap) -> String {
    let line = |(name, value): (&HeaderName, &HeaderValue)| {
        format!("{name}: {}\n", headline(&String::from_utf8_lossy(value.as_bytes()), LONGEST_HEADER))
    };
    headers.iter().map(line).collect()
}
