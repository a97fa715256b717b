//! What every request of a turn begins with: the system prompt and the offered tools.

use std::sync::Arc;

use super::Agent;
use crate::prompt::{Rendered, date_at};
use crate::state::conversation::{bytes_for, tokens_in};
use crate::tools::on_demand::{FIND_TOOLS, FindTools, USE_TOOL, use_tool_spec};
use crate::tools::{Registered, same_word};
use crate::{Exposure, Message, Origin, Request, Tool, ToolSpec, canonical_tool_name, lock};

/// Assumed where a size must be shared out and the server has not told its window.
const ASSUMED_WINDOW: u64 = 128_000;
/// From this window on, the tools' extra parameters are in the prompt.
const WINDOW_FOR_EXTRA_PARAMETERS: u64 = 16_000;
const LONGEST_INSTRUCTION_FILE: usize = 64 * 1024;

#[derive(Default, PartialEq)]
pub(crate) struct Offer {
    pub(crate) system: String,
    pub(crate) tools: Vec<ToolSpec>,
    /// These two are for a guided model.
    instructions: String,
    test_command: Option<String>,
    /// About instructions that the prompt lacks.
    warnings: Vec<String>,
}

impl Offer {
    pub(super) fn request<'a>(&'a self, messages: &'a [Message]) -> Request<'a> {
        Request {
            tools: &self.tools,
            instructions: self.instructions.trim(),
            test_command: self.test_command.as_deref(),
            ..Request::new(&self.system, messages)
        }
    }
}

impl Agent {
    /// Learns the window, and fixes the system prompt and the tool list for the turn to come.
    pub(crate) async fn get_ready(&self) {
        self.provider().prepare().await;
        let offer = self.build_offer();
        self.warn_once(&offer.warnings);
        let bytes = offer.system.len() + offer.tools.iter().map(ToolSpec::size).sum::<usize>();
        self.state(|state| state.fixed_tokens = tokens_in(bytes));
        self.live().offer = Arc::new(offer);
        self.announce_status();
    }

    pub(crate) fn build_offer(&self) -> Offer {
        let model = self.model();
        let window = model.window.unwrap_or(ASSUMED_WINDOW);
        let started_at = self.session.journal().state.started_at.unwrap_or_default();
        let Rendered { text: mut system, mut instructions, warnings } = self.core.prompt.render(
            &self.folder_in_prompt(),
            &date_at(started_at),
            model.conversation_window(),
            self.instruction_file_limit(),
        );
        for text in self.extensions().iter().filter_map(|extension| extension.instructions(self)) {
            system = format!("{system}\n\n{}", text.trim());
        }
        self.session.redact(&mut system);
        self.session.redact(&mut instructions);
        let asked = self.extensions().iter().filter(|_| model.guided);
        let test_command = asked.filter_map(|extension| extension.test_command(self)).next();
        Offer { system, tools: self.offered_tools(bytes_for(window / 20)), instructions, test_command, warnings }
    }

    /// How many bytes the model gets of one instruction file.
    pub fn instruction_file_limit(&self) -> usize {
        bytes_for(self.model().window.unwrap_or(ASSUMED_WINDOW) / 4).min(LONGEST_INSTRUCTION_FILE)
    }

    /// About how many bytes make up this many hundredths of its model's window.
    pub fn window_share(&self, percent: u64) -> usize {
        bytes_for(self.model().window.unwrap_or(ASSUMED_WINDOW).saturating_mul(percent) / 100)
    }

    pub(crate) fn findables(&self) -> Vec<crate::Findable> {
        self.extensions().iter().flat_map(|extension| extension.findables(self)).collect()
    }
    /// `room` is how many bytes the tools that are offered only if they fit may take together.
    fn offered_tools(&self, room: usize) -> Vec<ToolSpec> {
        let granted: Vec<_> = self.granted_tools().into_iter().map(|tool| tool.spec).collect();
        let optional = granted.iter().filter(|spec| spec.exposure == Exposure::IfRoom);
        let all_fit = optional.map(|spec| spec.size()).sum::<usize>() <= room;
        let familiar = self.model().familiar_tools;
        let (offered, on_demand): (Vec<_>, Vec<_>) = granted.into_iter().partition(|spec| {
            self.core.filter.picks(&spec.name)
                || spec.exposure == Exposure::Offered
                || (familiar.contains(&spec.name) && !self.core.filter.only_implies(spec))
                || (spec.exposure == Exposure::IfRoom && all_fit)
        });
        let mut tools: Vec<_> = offered.into_iter().map(Arc::unwrap_or_clone).collect();
        if self.model().window.unwrap_or(ASSUMED_WINDOW) >= WINDOW_FOR_EXTRA_PARAMETERS {
            tools = tools.into_iter().map(ToolSpec::in_full).collect();
        }
        if on_demand.iter().any(|spec| !self.core.filter.only_implies(spec)) {
            // Other tools come and go, and would change the prompt if they were named here.
            let built_in = on_demand.iter().filter(|spec| spec.origin == Origin::BuiltIn);
            let names = built_in.map(|spec| spec.name.as_str()).collect::<Vec<_>>().join(", ");
            let mut find = FindTools.spec();
            if !names.is_empty() {
                find.description = format!("{} Among them: {names}.", find.description);
            }
            tools.extend([find, use_tool_spec()].into_iter().filter(|spec| !self.core.filter.removes(&spec.name)));
        }
        tools
    }

    pub(crate) fn on_demand_tools(&self) -> Vec<Arc<ToolSpec>> {
        let offer = self.live().offer.clone();
        let granted = self.granted_tools().into_iter().map(|tool| tool.spec);
        granted.filter(|spec| !offer.tools.iter().any(|offered| offered.name == spec.name)).collect()
    }

    pub(super) fn granted_tools(&self) -> Vec<Registered> {
        lock(&self.session.0.tools).iter().filter(|tool| self.is_granted(&tool.spec)).cloned().collect()
    }

    /// The tool that the model means by `name`, if this agent gets it. A tool's own name beats an alias.
    pub(super) fn find_tool(&self, name: &str) -> Option<Registered> {
        let alias = canonical_tool_name(name);
        let tools = lock(&self.session.0.tools);
        let tool = (tools.iter().find(|tool| tool.spec.name == name))
            .or_else(|| tools.iter().find(|tool| same_word(&tool.spec.name, name.trim_start_matches("functions."))))
            .or_else(|| tools.iter().find(|tool| Some(tool.spec.name.as_str()) == alias))
            .or_else(|| tools.iter().find(|tool| tool.spec.is_called(name)).filter(|_| alias.is_none()));
        match tool {
            Some(tool) => self.is_granted(&tool.spec).then(|| tool.clone()),
            None if alias == Some(FIND_TOOLS) && !self.core.filter.removes(FIND_TOOLS) => {
                Some(Registered::new(Arc::new(FindTools)))
            }
            None => None,
        }
    }

    pub(super) fn find_spec(&self, name: &str) -> Option<ToolSpec> {
        let tool = self.find_tool(name).map(|tool| Arc::unwrap_or_clone(tool.spec));
        tool.or_else(|| (canonical_tool_name(name) == Some(USE_TOOL)).then(use_tool_spec))
    }

    fn is_granted(&self, spec: &ToolSpec) -> bool {
        self.core.filter.allows(spec) && !(spec.main_agent_only && self.worker().is_some())
    }
}
