//! What a server offers, under names and schemas that every model server accepts.

use std::collections::HashSet;
use std::sync::Arc;

use agent_core::schema;
use agent_core::text::{clip, headline};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::failure::Failure;
use crate::link::Link;

/// The limit of the strictest model API.
const LONGEST_NAME: usize = 64;
const LONGEST_SERVER_NAME: usize = 32;
const LONGEST_DESCRIPTION: usize = 2000;
const LONGEST_INSTRUCTIONS: usize = 4000;
const MOST_PROMPT_ARGUMENTS: usize = 100;
const READER: &str = "read_resource";

#[derive(Default)]
pub(crate) struct Catalog {
    /// Its own name and version.
    pub(crate) identity: String,
    pub(crate) instructions: String,
    pub(crate) tools: Vec<Arc<ToolInfo>>,
    /// Each prompt as the server describes it, with the name of its slash command.
    pub(crate) prompts: Vec<(String, Value)>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct ToolInfo {
    /// What the model calls it.
    pub(crate) name: String,
    /// What the server calls it.
    pub(crate) own_name: String,
    pub(crate) description: String,
    pub(crate) parameters: Value,
    pub(crate) read_only: bool,
    /// It is not the server's, but the one through which the model reads the server's resources.
    pub(crate) reads_resources: bool,
}

impl Catalog {
    pub(crate) async fn load(link: &Link, prefix: &str) -> Result<Self, Failure> {
        let tools = async {
            match link.list("tools/list", "tools", "name").await {
                // Some servers have tools and do not say so.
                Err(_) if !link.offers("tools") => Ok(Vec::new()),
                tools => tools,
            }
        };
        let prompts = async {
            let listed = if link.offers("prompts") {
                link.list("prompts/list", "prompts", "name").await
            } else {
                Ok(Vec::new())
            };
            listed.inspect_err(|failure| link.inbox.log.line(&format!("cxagent: no prompts. {}", failure.text)))
        };
        let (tools, prompts) = tokio::join!(tools, prompts);

        let tool = |(name, tool): (String, Value)| ToolInfo {
            name,
            own_name: text(&tool["name"]).into(),
            description: clip(text(tool.get("description").unwrap_or(&tool["title"])), LONGEST_DESCRIPTION).into(),
            parameters: schema::portable(&tool["inputSchema"]),
            read_only: tool["annotations"]["readOnlyHint"] == true,
            reads_resources: false,
        };
        let mut tools: Vec<_> = named(prefix, tools?).into_iter().map(tool).collect();
        let reader = format!("{prefix}{READER}");
        if link.offers("resources") && !tools.iter().any(|tool| tool.name == reader) {
            tools.push(ToolInfo {
                name: reader,
                own_name: READER.into(),
                description: "Read one of this server's resources by its URI. Without a URI, list them.".into(),
                parameters: json!({"type": "object", "properties": {"uri": {"type": "string"}}}),
                read_only: true,
                reads_resources: true,
            });
        }
        let mut prompts = prompts.unwrap_or_default();
        let has_too_many =
            |prompt: &mut Value| prompt["arguments"].as_array().is_some_and(|it| it.len() > MOST_PROMPT_ARGUMENTS);
        for prompt in prompts.extract_if(.., has_too_many) {
            let name = headline(text(&prompt["name"]), 80);
            link.inbox.log.line(&format!("cxagent: the prompt {name} has over 100 arguments, and is left out."));
        }
        let own = &link.greeting["serverInfo"];
        Ok(Self {
            identity: headline(&format!("{} {}", text(&own["name"]), text(&own["version"])), 200),
            instructions: clip(text(&link.greeting["instructions"]).trim(), LONGEST_INSTRUCTIONS).into(),
            tools: tools.into_iter().map(Arc::new).collect(),
            prompts: named(prefix, prompts),
        })
    }

    /// The tools that are the server's own.
    pub(crate) fn own_tools(&self) -> impl Iterator<Item = &Arc<ToolInfo>> {
        self.tools.iter().filter(|tool| !tool.reads_resources)
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `mcp__<server>__`. The server's part has no `__`, so that a rule for one server never covers another.
pub(crate) fn prefix(server: &str, taken: impl Fn(&str) -> bool) -> String {
    let word = legal(server).split('_').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_");
    let plain = format!("mcp__{word}__");
    if (1..=LONGEST_SERVER_NAME).contains(&word.len()) && !taken(&plain) {
        return plain;
    }
    format!("mcp__{}__", marked(&word, server, LONGEST_SERVER_NAME))
}

/// A legal name is kept. One that had to change, and would then be too long or another's, gets a mark of its own.
fn named(prefix: &str, items: Vec<Value>) -> Vec<(String, Value)> {
    let room = LONGEST_NAME - prefix.len();
    let mut taken: HashSet<String> = items.iter().map(|item| text(&item["name"]).to_owned()).collect();
    let name = |item: Value| {
        let (own, word) = (text(&item["name"]), legal(text(&item["name"])));
        let is_free = word == own || taken.insert(word.clone());
        let word = if is_free && (1..=room).contains(&word.len()) { word } else { marked(&word, own, room) };
        (format!("{prefix}{word}"), item)
    };
    items.into_iter().map(name).collect()
}

fn legal(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}

fn marked(word: &str, original: &str, room: usize) -> String {
    let mark: String = Sha256::digest(original).iter().take(3).map(|byte| format!("{byte:02x}")).collect();
    format!("{}-{mark}", &word[..word.len().min(room - mark.len() - 1)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_legal_short_and_distinct() {
        let long = "x".repeat(80);
        let own = ["a.b", "a_b", "a/b", "get-sum", "日本", "中国", "", &long, &format!("{long}y")];
        let names: Vec<_> =
            named("mcp__s__", own.map(|name| json!({"name": name})).into()).into_iter().map(|it| it.0).collect();
        assert_eq!([&names[1], &names[3]], ["mcp__s__a_b", "mcp__s__get-sum"]);
        assert_eq!(names.iter().collect::<HashSet<_>>().len(), own.len(), "{names:?}");
        assert!(names.iter().all(|name| name.len() <= 64 && legal(name) == *name), "{names:?}");
    }

    #[test]
    fn no_prefix_begins_another() {
        assert_eq!(prefix("my server.io", |_| false), "mcp__my_server_io__");
        assert_eq!(prefix("db__admin_", |_| false), "mcp__db_admin__");
        assert_ne!(prefix("a.b", |taken| taken == "mcp__a_b__"), "mcp__a_b__");
        assert!(prefix(&"x".repeat(99), |_| false).len() <= 39);
    }

    #[test]
    fn any_names_become_legal_and_distinct_and_tell_their_server() {
        let samples = ["my.server a.b a_b a/b", "_db__admin_ _x 日本 get-sum"];
        cxagent_testkit::fuzz::Fuzz::new(samples).tokens(&["_", "__", "-", ".", " "]).text(|input| {
            let (server, tools) = input.split_once(' ').unwrap_or((input, ""));
            let (prefix, own) = (prefix(server, |_| false), tools.split(' ').collect::<HashSet<_>>());
            let named = named(&prefix, own.iter().map(|name| json!({"name": name})).collect());
            let names: HashSet<_> = named.iter().map(|(name, _)| name).collect();
            assert_eq!(names.len(), own.len());
            for name in names {
                assert!(name.len() <= LONGEST_NAME && legal(name) == *name, "{name}");
                assert_eq!(format!("mcp__{}__", name.split("__").nth(1).unwrap()), prefix);
            }
        });
    }
}
