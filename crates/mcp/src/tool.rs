//! A server's tool as one of the session's.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use agent_core::text::{count, headline};
use agent_core::{
    CallContext, Detail, Effect, Exposure, Intent, Note, Tool, ToolError, ToolOutput, ToolSpec, ToolUse, async_trait,
    lock,
};
use serde_json::{Value, json};

use crate::catalog::ToolInfo;
use crate::content::Content;
use crate::failure::Kind;
use crate::offer::INSTRUCTIONS_ROOM;
use crate::resources;
use crate::server::Server;

const MOST_SAVED_BYTES: u64 = 256 << 20;

pub(crate) struct McpTool {
    pub(crate) server: Arc<Server>,
    pub(crate) info: Arc<ToolInfo>,
    pub(crate) exposure: Exposure,
}

/// The servers whose long instructions an agent has been given.
#[derive(Default)]
struct Briefed(Mutex<HashSet<String>>);

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        let mut spec = ToolSpec::new(&self.info.name, &self.info.description, self.info.parameters.clone());
        (spec.origin, spec.exposure) = (self.server.origin(), self.exposure);
        if self.info.read_only { spec.read_only() } else { spec }
    }

    /// "Read-only" is the server's own word, so it lets a call into plan mode but never spares the question.
    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let (server, tool) = (&self.server.config.name, headline(&self.info.own_name, 80));
        let mut usage = ToolUse::default();
        (usage.origin, usage.read_only) = (self.server.origin(), self.info.read_only);
        usage.description = format!("run '{tool}' on the MCP server '{server}'");
        let summary = Intent::opaque(call.spec(), arguments).subject;
        let mut intent = Intent::new(format!("{server} · {tool}"), summary).effect(Effect::Use(usage));
        intent.preview = Some(Detail::Text(format!("{arguments:#}")));
        Ok(intent)
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let (server, name) = (&self.server, &self.info.own_name);
        if self.info.reads_resources {
            let content = match arguments["uri"].as_str().filter(|uri| !uri.is_empty()) {
                Some(uri) => resources::read(server, call.agent(), uri).await?,
                None => resources::listing(server).await?,
            };
            return Ok(self.output(content, call).await);
        }
        let link = server.link().await?;
        let catalog = server.catalog();
        if !catalog.own_tools().any(|tool| tool.own_name == *name) {
            return Err(format!("The MCP server '{}' no longer has this tool.", server.config.name).into());
        }
        if catalog.instructions.len() > INSTRUCTIONS_ROOM
            && lock(&call.agent().local::<Briefed>().0).insert(server.prefix.clone())
        {
            let text =
                format!("The MCP server '{}' describes itself so:\n{}", server.config.name, catalog.instructions);
            call.agent().note(Note::new(text));
        }
        let result = link.request("tools/call", json!({"name": name, "arguments": arguments}), Some(call)).await;
        let result = result.map_err(|failure| match failure.kind {
            Kind::Lost => format!(
                "{}\nThis call may or may not have had its effect. The next call starts the server again.",
                server.blame(&failure)
            ),
            _ => server.blame(&failure),
        })?;
        let mut output = self.output(Content::of_result(&result), call).await;
        output.failed = result["isError"] == true;
        Ok(output)
    }
}

impl McpTool {
    async fn output(&self, content: Content, call: &CallContext) -> ToolOutput {
        let mut output = ToolOutput::new(content.text());
        if !content.images.is_empty() {
            output.summary = count(content.images.len() as u64, "image");
        }
        output.images = content.images;
        // The loop keeps the head and the tail, and so this line.
        if let Some(folder) =
            self.server.host.options.scratch.as_ref().filter(|_| output.text.len() > call.result_limit())
        {
            output.text += &match self.save(folder, &output.text).await {
                Ok(path) => format!("\n[The whole result is in {}]", path.display()),
                Err(why) => format!("\n[The whole result was not saved: {why}. Ask for less.]"),
            };
        }
        output
    }

    async fn save(&self, folder: &Path, text: &str) -> io::Result<PathBuf> {
        let bytes = text.len() as u64;
        let before = self.server.host.saved_bytes.fetch_add(bytes, Ordering::Relaxed);
        if before + bytes > MOST_SAVED_BYTES {
            return Err(io::Error::other("this session has saved 256 MiB of such results"));
        }
        let folder = folder.to_owned();
        let path = folder.join(format!("mcp-{}-{before}.txt", agent_core::now()));
        let text = text.to_owned();
        let write = move || {
            cxagent_os::create_private_dir(&folder)?;
            if cxagent_os::free_space(&folder)? < bytes + cxagent_os::DISK_RESERVE {
                return Err(io::Error::other("the disk is nearly full"));
            }
            cxagent_os::write_private(&path, text.as_bytes()).map(|()| path)
        };
        tokio::task::spawn_blocking(write).await?
    }
}
