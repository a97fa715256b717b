//! The two ways to make an agent file: a form for the user, and a guide for the model.

use std::io::Write;
use std::path::PathBuf;

use agent_core::text::headline;
use agent_core::{
    Block, CallContext, Field, FieldKind, Form, Intent, Session, SlashError, Tool, ToolError, ToolOutput, ToolSpec,
    View, async_trait,
};
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::definition::identifier;
use super::files::OWN_FOLDER;

pub(super) const GUIDE_TOOL: &str = "agent_file_guide";
const NO_MORE: &str = "No more";
const CATEGORIES: [(&str, &str); 6] = [
    ("All tools", "*"),
    ("Read and search", "read_file, glob, grep"),
    ("Edit", "write_file, replace_in_file"),
    ("Run commands", "run_shell, task_list, task_output, task_stop"),
    ("The web", "web_fetch, web_search"),
    ("MCP servers", "mcp__*"),
];

pub(super) struct Guide;

#[async_trait]
impl Tool for Guide {
    fn spec(&self) -> ToolSpec {
        let description = "Get the format of an agent file, to create a sub-agent for the user.";
        let mut spec = ToolSpec::new(GUIDE_TOOL, description, json!({"type": "object", "properties": {}}));
        spec.main_agent_only = true;
        spec.read_only().on_demand()
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Guide", "agent files"))
    }

    async fn run(&self, _: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let names: Vec<_> = grantable(call.session()).map(|spec| spec.name.clone()).take(100).collect();
        Ok(ToolOutput::new(format!("{}\nTools: {}", include_str!("prompts/guide.txt"), names.join(", "))))
    }
}

/// Whether an agent was made. After a fault the form comes back with all that was typed.
pub(super) async fn run(catalog: &Catalog, session: &Session) -> Result<bool, SlashError> {
    let mut form = form(catalog, session);
    loop {
        let Some(answers) = session.form(form.clone()).await else { return Ok(false) };
        match write(catalog, session, &answers) {
            Ok(path) => {
                session.show(View::text(format!("Created {}. It can be used from the next turn.", path.display())));
                return Ok(true);
            }
            Err(problem) => form.intro = vec![Block::Text(problem)],
        }
        form.fields.iter_mut().zip(answers).for_each(|(field, answer)| field.initial = answer);
    }
}

fn grantable(session: &Session) -> impl Iterator<Item = std::sync::Arc<ToolSpec>> {
    session.tools().into_iter().filter(|spec| !spec.main_agent_only)
}

fn form(catalog: &Catalog, session: &Session) -> Form {
    let location = Field::new(FieldKind::Single, "Location", "Where is it kept?")
        .option("Project", format!("{OWN_FOLDER}, for everyone who works here"))
        .option("Personal", format!("~/{OWN_FOLDER}, for all your projects"));
    let categories =
        Field::new(FieldKind::Multiple, "Tools", "Which kinds of tool does it get?").initial(CATEGORIES[1].0);
    let singles = Field::new(FieldKind::Multiple, "More tools", "Any single tools besides?").option(NO_MORE, "");
    let model = Field::new(FieldKind::Single, "Model", "Which model does it use?").option("inherit", "the session's");
    let mut name = Field::new(FieldKind::Text, "Identifier", "Its name, in letters, digits, _ and -").required();
    name.expects.taken = catalog.agents().into_iter().map(|agent| agent.name).collect();
    let fields = vec![
        location,
        name,
        Field::new(FieldKind::Text, "Prompt", "Its system prompt: its job, and what it should report").required(),
        Field::new(FieldKind::Text, "Description", "When should work be handed to it?"),
        CATEGORIES.iter().fold(categories, |field, (label, tools)| field.option(*label, *tools)),
        grantable(session).fold(singles, |field, spec| field.option(&spec.name, headline(&spec.description, 60))),
        catalog.options.config.model_names().into_iter().fold(model, |field, name| field.option(name, "")),
    ];
    let mut form = Form::new("New agent", fields);
    form.review = true;
    form
}

fn write(catalog: &Catalog, session: &Session, answers: &[Vec<String>]) -> Result<PathBuf, String> {
    let [location, name, prompt, description, categories, singles, model] = answers else {
        return Err("The form came back incomplete.".into());
    };
    let (name, prompt) = (identifier(&name.concat()), prompt.concat());
    if name.is_empty() || prompt.trim().is_empty() {
        return Err("An agent needs an identifier and a prompt.".into());
    }
    if catalog.agents().iter().any(|agent| agent.is_named(&name)) {
        return Err(format!("There is an agent named {name} already. Choose another identifier."));
    }
    let tools = chosen_tools(categories, singles);
    // A JSON string is a YAML string too.
    let [name_text, description, tools, model] =
        [name.clone(), description.concat(), tools.join(", "), model.concat()].map(|text| json!(text.trim()));
    let text = format!(
        "---\nname: {name_text}\ndescription: {description}\ntools: {tools}\nmodel: {model}\n---\n\n{}\n",
        prompt.trim()
    );

    let base = match location.concat().as_str() {
        "Personal" => catalog.options.home.as_deref().ok_or("There is no home folder. Keep it in the project.")?,
        _ => session.folder(),
    };
    let (folder, file) = (base.join(OWN_FOLDER), format!("{name}.md"));
    let path = folder.join(file);
    // Half a file would load as an agent without its limits.
    let fill =
        |mut file: std::fs::File| file.write_all(text.as_bytes()).inspect_err(|_| drop(std::fs::remove_file(&path)));
    std::fs::create_dir_all(&folder)
        .and_then(|()| fill(std::fs::File::create_new(&path)?))
        .map_err(|error| format!("{} could not be created: {error}.", path.display()))?;
    Ok(path)
}

/// Each tool once, and none beside a pattern that covers it.
fn chosen_tools<'a>(categories: &[String], singles: &'a [String]) -> Vec<&'a str> {
    let chosen = CATEGORIES.iter().filter(|(label, _)| categories.iter().any(|category| category == label));
    let singles = singles.iter().map(String::as_str).filter(|name| *name != NO_MORE);
    let mut tools: Vec<&str> = Vec::new();
    for name in chosen.flat_map(|(_, tools)| tools.split(", ")).chain(singles) {
        let covers = |known: &&str| known.strip_suffix('*').map_or(*known == name, |start| name.starts_with(start));
        if !tools.iter().any(covers) {
            tools.push(name);
        }
    }
    tools
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_that_was_chosen_twice_is_written_once() {
        let written = |categories: [&str; 2], singles: [&str; 3]| {
            chosen_tools(&categories.map(String::from), &singles.map(String::from)).join(" ")
        };
        let singles = ["write_file", "mcp__db__query", "grep"];
        assert_eq!(written(["Edit", "MCP servers"], singles), "write_file replace_in_file mcp__* grep");
        assert_eq!(written(["Edit", "All tools"], singles), "*");
    }
}
