//! A command's or a skill's file, from its front matter to the message that the model gets.

use std::path::{Path, PathBuf};

use agent_core::text::headline;
use agent_core::{Agent, Attachment, Authority, Input, Level, Session, SlashSpec};
use cxagent_permissions::{Rule, Rules};
use serde_json::{Value, json};

use super::template::{Piece, Values, fill};
use crate::UserFiles;
use crate::front_matter::Page;
use crate::mentions::Mentions;
use crate::user_files::{Owner, project_folders};

const LONGEST_NAME: usize = 64;
const LONGEST_SHOWN_ARGUMENTS: usize = 300;
const MOST_ARGUMENT_NAMES: usize = 100;
const MOST_SHELL_LINES: usize = 20;
const KEYS: [&str; 6] = ["description", "arguments", "argument-hint", "allowed-tools", "disallowed-tools", "hooks"];

pub(crate) struct PromptFile {
    pub(crate) name: String,
    /// A second name, if that is free.
    pub(crate) alias: Option<String>,
    pub(crate) owner: Owner,
    pub(crate) unused_keys: Vec<String>,
    pub(crate) path: PathBuf,
    pub(crate) description: String,
    pub(crate) body: String,
    hint: String,
    argument_names: Vec<String>,
    /// They hold for the turn that uses it.
    rules: Rules,
    hooks: Option<Value>,
}

/// `written` as something that can be typed after a slash.
pub(crate) fn command_name(written: &str) -> String {
    let words = written.split(|c: char| !c.is_alphanumeric() && !"_-.:".contains(c)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(LONGEST_NAME).collect()
}

impl PromptFile {
    /// The caller reads `other_keys`.
    pub(crate) fn from_page(page: &Page, name: &str, owner: &Owner, other_keys: &[&str]) -> Result<Self, String> {
        if name.is_empty() || name.ends_with(':') {
            return Err(page.at("name", "The name has no letter or digit. Rename it."));
        }
        if page.body.is_empty() {
            return Err(format!(
                "{}:1: The file has no instructions. Write them below any front matter.",
                page.path.display()
            ));
        }
        let first_line = || page.body.lines().next().unwrap_or_default().trim_start_matches('#').to_owned();
        let description = page.text("description")?.unwrap_or_else(first_line);
        let argument_names = page.list("arguments").ok().flatten().unwrap_or_default();
        if argument_names.len() > MOST_ARGUMENT_NAMES {
            return Err(page.at("arguments", &format!("It may name {MOST_ARGUMENT_NAMES} arguments at most.")));
        }
        let mut unused_keys = page.keys_beside(&[&KEYS[..], other_keys].concat());
        let rules = |key: &str| -> Result<Vec<Rule>, String> {
            let rule = |text: &String| text.parse().map_err(|error| page.at(key, &format!("{error}")));
            page.list(key)?.iter().flatten().map(rule).collect()
        };
        // A grant that cannot be read only means a question more. A restriction must not get lost.
        let allow =
            rules("allowed-tools").inspect_err(|_| unused_keys.push("allowed-tools".into())).unwrap_or_default();
        Ok(Self {
            name: owner.qualified(name),
            alias: None,
            owner: owner.clone(),
            unused_keys,
            rules: Rules { allow, ask: Vec::new(), deny: rules("disallowed-tools")? },
            hooks: page.value("hooks")?.cloned(),
            path: page.path.clone(),
            description: description.split_whitespace().collect::<Vec<_>>().join(" "),
            body: page.body.clone(),
            hint: page.text("argument-hint")?.unwrap_or_default(),
            argument_names,
        })
    }

    pub(crate) fn spec(&self) -> SlashSpec {
        let summary = format!("{} ({})", headline(&self.description, 80), self.owner.scope());
        SlashSpec::new(&self.name, headline(&self.hint, 60), summary)
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The body with its placeholders filled, and the output of its shell lines, which the gate judges as the model's.
    /// Without `arguments`, their placeholders stay as they are.
    pub(crate) async fn expand(
        &self,
        files: &UserFiles,
        agent: &Agent,
        arguments: Option<&str>,
    ) -> Result<String, String> {
        let project = project_folders(agent.session().folder()).pop().unwrap_or(agent.session().folder());
        let of_plugin = self.owner.variables();
        let mut variables = vec![
            ("CLAUDE_SKILL_DIR", self.folder().display().to_string()),
            ("CLAUDE_PROJECT_DIR", project.display().to_string()),
            ("CLAUDE_SESSION_ID", agent.session().id()),
            ("CLAUDE_EFFORT", agent.model().thinking.unwrap_or_else(|| "default".into())),
        ];
        variables.extend(of_plugin.iter().map(|(name, value)| (name.as_str(), value.clone())));
        let values = Values { arguments, names: &self.argument_names, variables: &variables };
        let pieces = fill(&self.body, &values).map_err(|problem| format!("{}: {problem}", self.path.display()))?;
        if pieces.iter().filter(|piece| matches!(piece, Piece::Shell(_))).count() > MOST_SHELL_LINES {
            return Err(format!("{}: It may run {MOST_SHELL_LINES} commands at most.", self.path.display()));
        }
        self.put_in_force(files, agent.session(), &variables).await?;
        let mut text = String::new();
        for piece in pieces {
            text += &match piece {
                Piece::Text(text) => text,
                Piece::Shell(command) => self.run(agent, &command).await?,
            };
        }
        Ok(text)
    }

    pub(crate) async fn set_hooks(&self, files: &UserFiles, session: &Session) -> Result<(), String> {
        let Some(hooks) = &self.hooks else { return Ok(()) };
        files.set_hooks(session, (&self.path, &self.owner), hooks, None).await
    }
    /// Its hooks and its rules. What would run or allow something needs consent.
    async fn put_in_force(
        &self,
        files: &UserFiles,
        session: &Session,
        variables: &[(&str, String)],
    ) -> Result<(), String> {
        self.set_hooks(files, session).await?;
        let Some(policy) = &files.0.policy else {
            let unguarded = format!("{}: This program cannot keep to its disallowed-tools.", self.path.display());
            return if self.rules.deny.is_empty() { Ok(()) } else { Err(unguarded) };
        };
        if let Owner::Plugin(plugin) = &self.owner {
            policy.allow_reading(&plugin.root);
        }
        let written: Vec<_> = self.rules.allow.iter().map(Rule::to_string).collect();
        let mut rules = Rules { deny: self.rules.deny.clone(), ..Rules::default() };
        if !written.is_empty()
            && files.consent(session, &self.path, &self.owner, &json!({"allowed-tools": written})).await
        {
            let filled = |rule: String| {
                variables.iter().fold(rule, |rule, (name, value)| rule.replace(&format!("${{{name}}}"), value))
            };
            rules.allow = written.into_iter().filter_map(|rule| filled(rule).parse().ok()).collect();
        }
        if rules != Rules::default() {
            policy.add_rules_for_turn(rules);
        }
        Ok(())
    }

    /// A prompt without the output that it was written around would mislead the model, so a refusal is an error.
    async fn run(&self, agent: &Agent, command: &str) -> Result<String, String> {
        let tools = agent.session().tools();
        if !tools.iter().any(|spec| spec.name == "run_shell" && agent.tool_filter().allows(spec)) {
            return Ok(format!("[`{command}` was not run: you have no shell.]"));
        }
        let arguments = json!({"command": command, "description": format!("Its output is part of /{}.", self.name)});
        let output = agent.run_tool("run_shell", arguments, Authority::Model).await;
        let text = output.text.trim_end();
        let (name, shown) = (&self.name, headline(command, 200));
        if output.facts.denied {
            let why = text.lines().next().unwrap_or_default();
            return Err(format!(
                "/{name} was not used, because its command `{shown}` was refused. {why} A rule or --allowedTools can allow it."
            ));
        }
        if output.failed {
            agent
                .notice(Level::Warning, format!("The command `{shown}` in /{name} failed. The model gets its output."));
            return Ok(format!("[`{command}` failed: {text}]"));
        }
        Ok(text.to_owned())
    }

    /// The prompt goes as an attachment, where nothing looks for mentions. The message itself only shows what was typed.
    pub(crate) async fn send(&self, session: &Session, arguments: &str, prompt: String) {
        let mut own_mentions = Input::new(&self.body);
        Mentions::attach_without_asking(&session.agent(), &mut own_mentions).await;
        let shown = headline(arguments, LONGEST_SHOWN_ARGUMENTS).replace('@', "＠");
        let mut input = Input::new(format!("/{} {shown}", self.name).trim_end());
        let mut prompt = Attachment::prompt(format!("what /{} asks for", self.name), prompt);
        prompt.typed = (shown != arguments).then(|| format!("/{} {arguments}", self.name));
        input.attachments.push(prompt);
        input.attachments.append(&mut own_mentions.attachments);
        session.send(input);
    }
}
