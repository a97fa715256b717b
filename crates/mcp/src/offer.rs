//! Putting a server's tools and prompts into the session. What the first request offered never changes, so that
//! requests only grow at their end; whatever comes later is on demand, and a note tells of it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use agent_core::schema::has_odd_names;
use agent_core::text::{clip, count, headline};
use agent_core::{Agent, Exposure, Note, Origin, Session, ToolSpec, lock};

use crate::catalog::{Catalog, ToolInfo};
use crate::prompts::PromptCommand;
use crate::server::{Server, State};
use crate::tool::McpTool;

/// With more, a server would crowd out the smaller ones, since tools are offered all together or not at all.
const MOST_OFFERED_TOOLS: usize = 40;
const LARGEST_OFFERED_SCHEMA: usize = 8 << 10;
const NAMES_ROOM: usize = 160;
/// Longer instructions wait for the server's first call.
pub(crate) const INSTRUCTIONS_ROOM: usize = 450;

#[derive(Default)]
pub(crate) struct Offer {
    /// The tools that may be in the prompt.
    fixed: Vec<String>,
    /// Its line in the system prompt, and the tools of which an agent must have one to get that line.
    line: Option<(String, Vec<ToolSpec>)>,
    heard: bool,
}

impl Server {
    pub(crate) fn origin(&self) -> Origin {
        Origin::Mcp(self.config.name.clone())
    }

    pub(crate) fn publish(self: &Arc<Self>, catalog: Catalog) {
        let catalog = Arc::new(catalog);
        let before = std::mem::replace(&mut *lock(&self.catalog), catalog.clone());
        let Some(session) = self.host.session() else { return };
        self.add_tools(&session);
        if before.prompts != catalog.prompts {
            before.prompts.iter().for_each(|(name, _)| session.remove_command(name));
            for (name, prompt) in &catalog.prompts {
                session.add_command(Arc::new(PromptCommand::new(self.clone(), name, prompt)));
            }
        }
        let heard = std::mem::replace(&mut lock(&self.offer).heard, true);
        if self.has_begun() && self.samples(&catalog).iter().any(|spec| session.agent().tool_filter().allows(spec)) {
            let news = if heard { self.changes(&before, &catalog) } else { Some(self.arrival(&catalog)) };
            news.into_iter().for_each(|text| session.agent().note(Note::new(text)));
        }
    }

    /// Takes all that is its out of the session, at the user's wish.
    pub(crate) fn withdraw(&self, session: &Session) {
        let catalog = std::mem::take(&mut *lock(&self.catalog));
        catalog.prompts.iter().for_each(|(name, _)| session.remove_command(name));
        session.remove_tools(|spec| spec.origin == self.origin());
        (*lock(&self.offer), *lock(&self.resources)) = Default::default();
    }

    /// Fixes its part of the prompt. Adding its tools again puts them in the config's order, whoever started first.
    pub(crate) fn fix_offer(self: &Arc<Self>, session: &Session) {
        self.add_tools(session);
        let (catalog, name) = (self.catalog(), &self.config.name);
        let line = match self.state() {
            State::Starting => Some(format!("- {name}: still starting; find_tools waits for it")),
            _ if catalog.tools.is_empty() => None,
            _ => Some(format!("- {name}: {}", summary(&catalog))),
        };
        let offered = catalog.tools.iter().filter(|tool| exposure(tool, &catalog) == Exposure::IfRoom);
        let mut offer = lock(&self.offer);
        offer.fixed = offered.map(|tool| tool.name.clone()).collect();
        offer.line = line.map(|line| (line, self.samples(&catalog)));
    }

    pub(crate) fn prompt_line(&self, agent: &Agent) -> Option<String> {
        let offer = lock(&self.offer);
        let (line, samples) = offer.line.as_ref()?;
        samples.iter().any(|spec| agent.tool_filter().allows(spec)).then(|| line.clone())
    }

    fn has_begun(&self) -> bool {
        self.host.begun.load(Ordering::SeqCst)
    }

    fn add_tools(self: &Arc<Self>, session: &Session) {
        let (catalog, fixed, origin) = (self.catalog(), lock(&self.offer).fixed.clone(), self.origin());
        session.remove_tools(|spec| spec.origin == origin && !fixed.contains(&spec.name));
        for tool in catalog.tools.iter().filter(|tool| !fixed.contains(&tool.name)) {
            let exposure = if self.has_begun() { Exposure::OnDemand } else { exposure(tool, &catalog) };
            session.add_tool(Arc::new(McpTool { server: self.clone(), info: tool.clone(), exposure }));
        }
    }

    /// Enough of each tool for a filter to judge it; for a server with none yet, a stand-in.
    fn samples(&self, catalog: &Catalog) -> Vec<ToolSpec> {
        let tools = catalog.tools.iter().map(|tool| (tool.name.as_str(), tool.read_only));
        let sample = |(name, read_only)| {
            let mut spec = ToolSpec::new(name, "", ().into());
            (spec.origin, spec.read_only) = (self.origin(), read_only);
            spec
        };
        tools.chain([(self.prefix.as_str(), false)]).map(sample).collect()
    }

    fn arrival(&self, catalog: &Catalog) -> String {
        let (name, prefix) = (&self.config.name, &self.prefix);
        format!(
            "The MCP server '{name}' is ready; find_tools finds its tools, named {prefix}TOOL. {}",
            summary(catalog)
        )
    }

    fn changes(&self, before: &Catalog, after: &Catalog) -> Option<String> {
        let [old, new] = [before, after]
            .map(|catalog| catalog.tools.iter().map(|tool| (tool.name.as_str(), &**tool)).collect::<HashMap<_, _>>());
        let missing = |from: &HashMap<&str, &ToolInfo>, all: &Catalog| {
            names(all.tools.iter().map(|tool| tool.name.as_str()).filter(|name| !from.contains_key(name)))
        };
        let mut news = String::new();
        for (what, names) in [("New, through find_tools", missing(&old, after)), ("Gone", missing(&new, before))] {
            if !names.is_empty() {
                news += &format!(" {what}: {names}.");
            }
        }
        for name in &lock(&self.offer).fixed {
            if let Some((old, new)) = old.get(name.as_str()).zip(new.get(name.as_str()))
                && old.parameters != new.parameters
            {
                news += &format!(" {name} now takes {}.", clip(&new.parameters.to_string(), LARGEST_OFFERED_SCHEMA));
            }
        }
        (!news.is_empty()).then(|| format!("The tools of the MCP server '{}' have changed.{news}", self.config.name))
    }
}

/// A schema that is on demand is only ever sent as text, where it cannot fail a request.
fn exposure(tool: &ToolInfo, catalog: &Catalog) -> Exposure {
    let apart = tool.reads_resources
        || catalog.tools.len() > MOST_OFFERED_TOOLS
        || has_odd_names(&tool.parameters)
        || tool.parameters.to_string().len() > LARGEST_OFFERED_SCHEMA;
    if apart { Exposure::OnDemand } else { Exposure::IfRoom }
}

fn summary(catalog: &Catalog) -> String {
    let names = names(catalog.tools.iter().map(|tool| tool.own_name.as_str()));
    let instructions = match catalog.instructions.len() {
        ..=INSTRUCTIONS_ROOM => catalog.instructions.clone(),
        _ => headline(&catalog.instructions, INSTRUCTIONS_ROOM / 3),
    };
    format!("{} ({names}). {instructions}", count(catalog.tools.len() as u64, "tool")).trim_end().into()
}

fn names<'a>(all: impl Iterator<Item = &'a str>) -> String {
    let mut shown = String::new();
    for name in all {
        if !shown.is_empty() {
            shown += ", ";
        }
        if shown.len() + name.len() > NAMES_ROOM {
            return shown + "…";
        }
        shown += name;
    }
    shown
}
