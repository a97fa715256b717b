//! What kind of worker an agent's name stands for.

use std::path::PathBuf;

use agent_core::text::nearest;
use agent_core::{Mode, ToolFilter, ToolSpec, built_in_tool_names, canonical_tool_name};

use super::ConfiguredAgent;
use crate::front_matter::Page;
use crate::user_files::Owner;

pub(super) const DEFAULT_AGENT: &str = "general";
const DEFAULT_MAX_STEPS: u64 = 100;
const EFFORTS: [&str; 9] = ["none", "off", "on", "minimal", "low", "medium", "high", "xhigh", "max"];
const LONGEST_NAME: usize = 64;
const KEYS: [&str; 14] = [
    "description",
    "tools",
    "allowedTools",
    "disallowedTools",
    "model",
    "reasoningEffort",
    "effort",
    "maxTurns",
    "permissionMode",
    "background",
    "showOutput",
    "skills",
    "hooks",
    "isolation",
];

/// An earlier scope shadows a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    BuiltIn,
    Personal,
    Project,
    Plugin,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Source {
    Program,
    Config(PathBuf),
    /// With the file's whole text.
    File(PathBuf, String),
    Flag,
}

#[derive(Clone, Debug)]
pub(super) struct Definition {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) prompt: String,
    pub(super) scope: Scope,
    pub(super) source: Source,
    /// Terms for `ToolFilter::parse`.
    pub(super) tools: Vec<String>,
    pub(super) disallowed: Vec<String>,
    pub(super) model: Option<String>,
    pub(super) effort: Option<String>,
    pub(super) max_steps: u64,
    pub(super) mode: Option<Mode>,
    pub(super) background: bool,
    pub(super) show_output: bool,
    pub(super) owner: Owner,
    /// Their text is in its prompt from the start.
    pub(super) skills: Vec<String>,
    pub(super) hooks: Option<serde_json::Value>,
    /// It works in a private copy.
    pub(super) is_isolated: bool,
    pub(super) unused_keys: Vec<String>,
}

impl Definition {
    fn new(name: &str, scope: Scope, source: Source) -> Self {
        Self {
            name: identifier(name),
            description: String::new(),
            prompt: String::new(),
            scope,
            source,
            tools: vec!["inherited".into()],
            disallowed: Vec::new(),
            model: None,
            effort: None,
            max_steps: DEFAULT_MAX_STEPS,
            mode: None,
            background: false,
            show_output: false,
            owner: Owner::User,
            skills: Vec::new(),
            hooks: None,
            is_isolated: false,
            unused_keys: Vec::new(),
        }
    }

    pub(super) fn built_ins() -> Vec<Self> {
        let built_in = |name, description: &str, prompt: &str, tools: &[&str]| Self {
            description: description.into(),
            prompt: prompt.trim().into(),
            tools: tools.iter().map(|tool| (*tool).to_owned()).collect(),
            ..Self::new(name, Scope::BuiltIn, Source::Program)
        };
        vec![
            built_in(DEFAULT_AGENT, "the default; has all tools", include_str!("prompts/general.txt"), &["inherited"]),
            built_in(
                "explore",
                "searches and reads",
                include_str!("prompts/explore.txt"),
                &["read_file", "glob", "grep", "run_shell"],
            ),
            built_in("plan", "weighs approaches", include_str!("prompts/plan.txt"), &["read_file"]),
        ]
    }

    /// The other workers of the .NET cxagent. They are listed only once the config names them.
    pub(super) fn of_the_original(name: &str) -> Option<Self> {
        let reading = ["read_file", "glob", "grep", "run_shell"];
        let (description, prompt, tools): (_, _, &[&str]) = match name.trim().to_lowercase().as_str() {
            "planner" => ("weighs approaches", include_str!("prompts/plan.txt"), &reading[..3]),
            "builder" => ("carries out a plan", include_str!("prompts/general.txt"), &["inherited"]),
            "review" => ("reviews a change", include_str!("prompts/review.txt"), &reading),
            "test" => ("runs the tests", include_str!("prompts/test.txt"), &reading),
            _ => return None,
        };
        Some(Self {
            description: description.into(),
            prompt: prompt.trim().into(),
            tools: tools.iter().map(|tool| (*tool).to_owned()).collect(),
            ..Self::new(&name.to_lowercase(), Scope::BuiltIn, Source::Program)
        })
    }
    pub(super) fn from_config(entry: ConfiguredAgent) -> Result<Self, String> {
        let ConfiguredAgent { name, briefing, description, provider, max_steps, tools, file, from_project } = entry;
        let missing = || format!("{}: agents.{name} has no briefing, so it is ignored.", file.display());
        let prompt = briefing.ok_or_else(missing)?;
        let base = Self::new(&name, if from_project { Scope::Project } else { Scope::Personal }, Source::Config(file));
        Ok(Self {
            prompt,
            description: description.unwrap_or_default(),
            model: provider,
            max_steps: max_steps.unwrap_or(base.max_steps),
            tools: tools.unwrap_or(base.tools.clone()),
            ..base
        })
    }

    /// `has_tool` tells whether the session has a tool of some name. What is only odd goes to `warnings`.
    pub(super) fn from_page(
        page: &Page,
        owner: &Owner,
        has_tool: &dyn Fn(&str) -> bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self, String> {
        if page.source.trim().is_empty() {
            return Err(page.at("name", "The file is empty."));
        }
        let stem = page.path.file_stem().unwrap_or_default().to_string_lossy();
        let file = Source::File(page.path.clone(), page.source.clone());
        let (scope, source) = match owner {
            Owner::User => (Scope::Personal, file),
            Owner::Flag => (Scope::Personal, Source::Flag),
            Owner::Project(_) => (Scope::Project, file),
            Owner::Plugin(_) => (Scope::Plugin, file),
        };
        let mut agent = Self::new(&page.text("name")?.unwrap_or(stem.into()), scope, source);
        if agent.name.is_empty() {
            return Err(page.at("name", "An agent's name needs a letter or a digit."));
        }
        if let Some(line) = page.misplaced_front_matter() {
            let problem = "Front matter counts only at the top of the file, between lines of three dashes.";
            warnings.push(format!("{}:{line}: {problem}", page.path.display()));
        }
        agent.name = owner.qualified(&agent.name);
        agent.owner = owner.clone();
        agent.unused_keys = page.keys_beside(&KEYS);
        agent.description = page.text("description")?.unwrap_or_default();
        let fill = |prompt: String, (name, value): (String, String)| prompt.replace(&format!("${{{name}}}"), &value);
        agent.prompt = owner.variables().into_iter().fold(page.body.clone(), fill);
        agent.skills = page.list("skills")?.unwrap_or_default();
        agent.hooks = page.value("hooks")?.cloned();
        agent.is_isolated = match page.text("isolation")?.map(|text| text.to_lowercase()).as_deref() {
            None | Some("none") => false,
            Some("worktree") => true,
            Some(_) => return Err(page.at("isolation", "isolation must be worktree.")),
        };
        let mut tool_names =
            |key| Ok::<_, String>(page.list(key)?.map(|names| tool_terms(page, key, names, has_tool, warnings)));
        match tool_names("tools")?.or(tool_names("allowedTools")?) {
            Some(names) => agent.tools = names,
            // That is what a file written for Claude Code means.
            None if page.path.ancestors().any(|folder| folder.ends_with(".claude/agents")) => {}
            None if matches!(owner, Owner::Plugin(_) | Owner::Flag) => {}
            None => agent.tools.clear(),
        }
        let disallowed = tool_names("disallowedTools")?.unwrap_or_default();
        agent.disallowed = disallowed.iter().map(|term| term.trim_start_matches('-').to_owned()).collect();
        agent.model = page.text("model")?.filter(|model| !model.eq_ignore_ascii_case("inherit"));
        if let Some(effort) = page.text("reasoningEffort")?.or(page.text("effort")?) {
            let level = match effort.to_lowercase().as_str() {
                "true" | "yes" => "on".into(),
                "false" | "no" => "off".into(),
                level => level.to_owned(),
            };
            if EFFORTS.contains(&level.as_str()) {
                agent.effort = Some(level);
            } else {
                let problem =
                    format!("The effort \"{effort}\" is unknown, and is dropped. Use: {}.", EFFORTS.join(", "));
                warnings.push(page.at("reasoningEffort", &problem));
            }
        }
        if let Some(steps) = page.text("maxTurns")? {
            agent.max_steps = steps.parse().map_err(|_| page.at("maxTurns", "maxTurns must be a whole number."))?;
        }
        if let Some(mode) = page.text("permissionMode")? {
            agent.mode = Some(mode.parse().map_err(|problem: String| page.at("permissionMode", &problem))?);
        }
        // Approving a plugin does not let it skip the questions.
        if scope == Scope::Plugin && agent.mode.take_if(|mode| ![Mode::Plan, Mode::DontAsk].contains(mode)).is_some() {
            agent.unused_keys.push("permissionMode".into());
        }
        agent.background = page.flag("background")?.unwrap_or(false);
        agent.show_output = page.flag("showOutput")?.unwrap_or(false);
        Ok(agent)
    }

    /// Its tools under an agent that has `parent`'s. Only the config can hand back one that the user removed.
    pub(super) fn tool_filter(&self, parent: &ToolFilter) -> ToolFilter {
        let filter = ToolFilter::parse(&self.tools, parent);
        let filter = match self.source {
            Source::Config(_) => filter,
            Source::Program if self.only_reads() => filter.with_foreign_readers().without_those_removed_by(parent),
            _ => filter.without_those_removed_by(parent),
        };
        // A main agent that was given no shell must not get one by way of a worker.
        let has_no_shell = self.only_reads() && !parent.allows(&ToolSpec::new("run_shell", "", ().into()));
        let filter = filter.without(has_no_shell.then_some("run_shell"));
        filter.without(self.disallowed.iter().map(|term| if term == "inherited" { "*" } else { term }))
    }

    pub(super) fn only_reads(&self) -> bool {
        self.source == Source::Program && self.name == "explore"
    }

    pub(super) fn is_named(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }

    pub(super) fn place(&self) -> String {
        match &self.source {
            Source::Program => "the built-in agent".into(),
            Source::Flag => "--agents".into(),
            Source::Config(path) | Source::File(path, _) => path.display().to_string(),
        }
    }
}

/// `name` reduced to letters, digits, `_` and `-`.
pub(crate) fn identifier(name: &str) -> String {
    let joined = name.split_whitespace().collect::<Vec<_>>().join("-");
    let kept = joined.chars().filter(|c| c.is_alphanumeric() || "_-".contains(*c));
    kept.take(LONGEST_NAME).collect::<String>().trim_matches('-').to_owned()
}

fn tool_terms(
    page: &Page,
    key: &str,
    names: Vec<String>,
    has_tool: &dyn Fn(&str) -> bool,
    warnings: &mut Vec<String>,
) -> Vec<String> {
    let mut term = |written: String| {
        // `Bash(git *)` names a tool; what it may run is the gate's business.
        let name = written.split('(').next().unwrap_or_default().trim_start_matches(['+', '-']);
        let is_removal = written.starts_with('-');
        if ["*", "all", "inherited"].iter().any(|all| name.eq_ignore_ascii_case(all)) {
            return if is_removal { "-*" } else { "inherited" }.to_owned();
        }
        if canonical_tool_name(name).is_none() && !name.starts_with("mcp__") && !name.ends_with('*') && !has_tool(name)
        {
            let hint = nearest(name, built_in_tool_names()).map(|near| format!(" Did you mean {near}?"));
            warnings.push(page.at(key, &format!("There is no tool named \"{name}\".{}", hint.unwrap_or_default())));
        }
        if is_removal { format!("-{name}") } else { name.to_owned() }
    };
    names.into_iter().map(&mut term).collect()
}
