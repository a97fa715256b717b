//! A command's or a skill's file, from its front matter to the message that the model gets.

use std::path::{Path, PathBuf};

use agent_core::text::headline;
use agent_core::{Agent, Attachment, Authority, Input, Session, SlashSpec};
use serde_json::json;

use super::template::{Piece, Values, fill};
use crate::front_matter::Page;
use crate::mentions::Mentions;

const LONGEST_NAME: usize = 64;
const LONGEST_SHOWN_ARGUMENTS: usize = 300;
const MOST_ARGUMENT_NAMES: usize = 100;
const MOST_SHELL_LINES: usize = 20;

pub(crate) struct PromptFile {
    pub(crate) name: String,
    /// `personal` or `project`.
    pub(crate) scope: &'static str,
    pub(crate) path: PathBuf,
    pub(crate) description: String,
    pub(crate) body: String,
    hint: String,
    argument_names: Vec<String>,
}

/// `written` as something that can be typed after a slash.
pub(crate) fn command_name(written: &str) -> String {
    let words = written.split(|c: char| !c.is_alphanumeric() && !"_-.:".contains(c)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(LONGEST_NAME).collect()
}

impl PromptFile {
    pub(crate) fn from_page(page: &Page, name: String, scope: &'static str) -> Result<Self, String> {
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
        Ok(Self {
            name,
            scope,
            path: page.path.clone(),
            description: description.split_whitespace().collect::<Vec<_>>().join(" "),
            body: page.body.clone(),
            hint: page.text("argument-hint")?.unwrap_or_default(),
            argument_names,
        })
    }

    pub(crate) fn spec(&self) -> SlashSpec {
        let summary = format!("{} ({})", headline(&self.description, 80), self.scope);
        SlashSpec::new(&self.name, headline(&self.hint, 60), summary)
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The body with its placeholders filled, and the output of its shell lines, which the gate judges as the model's.
    /// Without `arguments`, their placeholders stay as they are.
    pub(crate) async fn expand(&self, agent: &Agent, arguments: Option<&str>) -> Result<String, String> {
        let variables = [
            ("CLAUDE_SKILL_DIR", self.folder().display().to_string()),
            ("CLAUDE_PROJECT_DIR", agent.session().folder().display().to_string()),
            ("CLAUDE_SESSION_ID", agent.session().id()),
        ];
        let values = Values { arguments, names: &self.argument_names, variables: &variables };
        let pieces = fill(&self.body, &values).map_err(|problem| format!("{}: {problem}", self.path.display()))?;
        if pieces.iter().filter(|piece| matches!(piece, Piece::Shell(_))).count() > MOST_SHELL_LINES {
            return Err(format!("{}: It may run {MOST_SHELL_LINES} commands at most.", self.path.display()));
        }
        let mut text = String::new();
        for piece in pieces {
            text += &match piece {
                Piece::Text(text) => text,
                Piece::Shell(command) => self.run(agent, &command).await,
            };
        }
        Ok(text)
    }

    async fn run(&self, agent: &Agent, command: &str) -> String {
        let tools = agent.session().tools();
        if !tools.iter().any(|spec| spec.name == "run_shell" && agent.tool_filter().allows(spec)) {
            return format!("[`{command}` was not run: you have no shell.]");
        }
        let arguments = json!({"command": command, "description": format!("Its output is part of /{}.", self.name)});
        let output = agent.run_tool("run_shell", arguments, Authority::Model).await;
        let text = output.text.trim_end();
        if output.failed { format!("[`{command}` failed: {text}]") } else { text.to_owned() }
    }

    /// The prompt goes as an attachment, where nothing looks for mentions. The message itself only shows what was typed.
    pub(crate) async fn send(&self, session: &Session, arguments: &str, prompt: String) {
        let mut own_mentions = Input::new(&self.body);
        Mentions::attach_without_asking(&session.agent(), &mut own_mentions).await;
        let shown = headline(arguments, LONGEST_SHOWN_ARGUMENTS).replace('@', "＠");
        let mut input = Input::new(format!("/{} {shown}", self.name).trim_end());
        input.attachments.push(Attachment::prompt(format!("what /{} asks for", self.name), prompt));
        input.attachments.append(&mut own_mentions.attachments);
        session.send(input);
    }
}
