//! `web_fetch`.

use agent_core::{CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use cxagent_os::Spawner;
use reqwest::header::{ACCEPT, HeaderValue};
use serde_json::{Value, json};

use super::address::{self, shown};
use super::client::Request;
use super::content::{self, Html};
use super::pages::{Pages, page_number};
use crate::secrets::fill_request;
use crate::support::text;

const LABEL: &str = "Fetch";
/// Many documentation sites have Markdown of their own.
const WANTED: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";

pub(super) struct WebFetch(pub(super) Spawner);

#[async_trait]
impl Tool for WebFetch {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["url"], "properties": {
            "url": {"type": "string"}, "page": {"type": "integer"},
        }});
        ToolSpec::new("web_fetch", include_str!("prompts/web_fetch.txt"), schema)
            .read_only()
            .kind(ToolKind::Fetch)
            .hook_names(&["WebFetch"])
    }

    /// A later page comes from what was kept. If that is gone, `run` asks before it fetches again.
    async fn intent(&self, arguments: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        let intent = Request::get(address::parse(text(arguments, "url"))?).intent(LABEL);
        Ok(if page_number(arguments) > 1 { Intent::new(LABEL, intent.subject) } else { intent })
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let arguments = fill_request(arguments, call)?;
        let (mut request, page) = (Request::get(address::parse(text(&arguments, "url"))?), page_number(&arguments));
        let key = request.url.to_string();
        if page > 1 {
            match Pages::kept(call.agent(), &key) {
                Some(pages) => return pages.output(page),
                None => call.permit(&request.late_intent(LABEL)).await?,
            }
        }
        request.headers.insert(ACCEPT, HeaderValue::from_static(WANTED));
        let answer = request.send(call).await?;
        let (source, status) = (shown(&answer.url), answer.status);
        let content = content::read(answer, Html::AsMarkdown, &self.0).await?;
        Pages::keep(call.agent(), &key, &source, status, content).output(page)
    }
}
