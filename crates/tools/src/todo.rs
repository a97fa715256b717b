//! `todowrite`: the checklist. It also takes the one-item calls of other agents' task tools.

use std::sync::Mutex;

use agent_core::text::headline;
use agent_core::{
    Agent, CallContext, Extension, Flow, Intent, Note, Todo, TodoStatus, Tool, ToolError, ToolKind, ToolOutput,
    ToolSpec, Topic, async_trait, lock,
};
use serde_json::{Value, json};

const MOST_ITEMS: usize = 100;
const LONGEST_ITEM: usize = 300;
const TEXT_NAMES: [&str; 5] = ["subject", "text", "content", "title", "description"];
const ID_NAMES: [&str; 3] = ["taskId", "task_id", "id"];

/// So many steps with no word on the checklist earn a reminder. Each further one waits twice as long.
const STEPS_UNTIL_STALE: u64 = 10;

/// The tool, and the extension that reminds the model of it.
pub(crate) struct TodoWrite;

/// One agent's checklist as it last changed, and how long ago that was.
#[derive(Default)]
struct Staleness {
    checklist: Vec<Todo>,
    steps: u64,
}

#[async_trait]
impl Extension for TodoWrite {
    async fn before_request(&self, agent: &Agent) -> Flow {
        let checklist = agent.checklist();
        let staleness = agent.local::<Mutex<Staleness>>();
        let mut staleness = lock(&staleness);
        if staleness.checklist != checklist {
            *staleness = Staleness { checklist, steps: 0 };
            return Flow::Proceed;
        }
        staleness.steps += 1;
        let is_due = staleness.steps.is_multiple_of(STEPS_UNTIL_STALE)
            && (staleness.steps / STEPS_UNTIL_STALE).is_power_of_two();
        let is_open = checklist.iter().any(|todo| todo.status != TodoStatus::Completed);
        if !is_due || !is_open || !agent.tool_filter().allows(&self.spec()) {
            return Flow::Proceed;
        }
        let reminder = format!(
            "Your checklist has not changed for {} steps. If it is out of date, correct it with todowrite.\n{}",
            staleness.steps,
            listing(&checklist).trim_end()
        );
        Flow::TellNote(Note::new(reminder).about(Topic::Guidance))
    }
}

#[async_trait]
impl Tool for TodoWrite {
    fn spec(&self) -> ToolSpec {
        let item = json!({"type": "object", "required": ["text"], "properties": {
            "text": {"type": "string"}, "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
        }});
        let schema = json!({"type": "object", "properties": {"todos": {"type": "array", "items": item}}});
        let one_item = TEXT_NAMES.iter().chain(&ID_NAMES).chain(&["status"]).map(|name| (*name, json!({}))).collect();
        let mut spec = ToolSpec::new("todowrite", include_str!("descriptions/todowrite.txt"), schema)
            .read_only()
            .kind(ToolKind::Plan)
            .hook_names(&["TodoWrite"])
            .also_takes(one_item);
        spec.concurrent = false;
        spec
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let todos = revised(call.agent().checklist(), arguments)?;
        let in_state = |status| todos.iter().find(|todo| todo.status == status);
        let subject = match (in_state(TodoStatus::InProgress), in_state(TodoStatus::Pending)) {
            (Some(todo), _) => format!("working on: {}", todo.text),
            (None, Some(todo)) => format!("next: {}", todo.text),
            (None, None) if todos.is_empty() => "empty".into(),
            (None, None) => "all done".into(),
        };
        Ok(Intent::new("Todo", subject))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let before = call.agent().checklist();
        let todos = revised(before.clone(), &arguments)?;
        let done = todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
        let output = ToolOutput::new(listing(&todos)).summary(format!("{done}/{} done", todos.len()));
        if todos != before {
            call.agent().set_checklist(todos);
        }
        Ok(output)
    }
}

fn revised(mut todos: Vec<Todo>, arguments: &Value) -> Result<Vec<Todo>, ToolError> {
    let id = ID_NAMES.iter().map(|name| &arguments[name]).find(|id| !id.is_null());
    if let Some(items) = arguments["todos"].as_array() {
        todos = items.iter().filter_map(|item| new_item(item).transpose()).collect::<Result<_, _>>()?;
    } else if let Some(id) = id {
        let number =
            id.as_u64().or_else(|| id.as_str()?.trim_start_matches(|c: char| !c.is_ascii_digit()).parse().ok());
        let index = number.and_then(|number| usize::try_from(number).ok()?.checked_sub(1));
        let Some(index) = index.filter(|index| *index < todos.len()) else {
            return Err(format!("There is no item {id}. Use a number from the list.\n{}", listing(&todos)).into());
        };
        // Here a description is a detail, and no new name.
        if let Some(text) = text_of(arguments, &TEXT_NAMES[..4]) {
            todos[index].text = text;
        }
        match arguments["status"].as_str().map(status_of).transpose()? {
            Some(Some(status)) => todos[index].status = status,
            Some(None) => drop(todos.remove(index)),
            None => {}
        }
    } else if let Some(item) = new_item(arguments)? {
        match todos.iter_mut().find(|todo| todo.text == item.text) {
            Some(same) => *same = item,
            None => todos.push(item),
        }
    } else if arguments.as_object().is_some_and(|fields| !fields.is_empty()) {
        return Err(r#"Send the whole list: {"todos": [{"text": "…", "status": "pending"}]}"#.into());
    }
    if todos.len() > MOST_ITEMS {
        return Err(format!("A checklist holds at most {MOST_ITEMS} items. Group them into larger steps.").into());
    }
    Ok(todos)
}

/// `None` for one that is blank or was dropped.
fn new_item(item: &Value) -> Result<Option<Todo>, ToolError> {
    let status = status_of(item["status"].as_str().unwrap_or_default())?;
    Ok(text_of(item, &TEXT_NAMES).zip(status).map(|(text, status)| Todo::new(text, status)))
}

fn text_of(item: &Value, names: &[&str]) -> Option<String> {
    let text = names.iter().filter_map(|name| item[name].as_str()).find(|text| !text.trim().is_empty())?;
    Some(headline(text, LONGEST_ITEM))
}

/// `None` takes the item off the list.
fn status_of(word: &str) -> Result<Option<TodoStatus>, ToolError> {
    let letters: String = word.chars().filter(char::is_ascii_alphabetic).collect();
    match letters.to_ascii_lowercase().as_str() {
        "" | "pending" | "todo" | "open" | "new" | "notstarted" | "planned" | "blocked" | "waiting" | "incomplete" => {
            Ok(Some(TodoStatus::Pending))
        }
        "inprogress" | "active" | "doing" | "started" | "running" | "current" | "working" | "wip" => {
            Ok(Some(TodoStatus::InProgress))
        }
        "completed" | "complete" | "done" | "finished" | "closed" | "resolved" => Ok(Some(TodoStatus::Completed)),
        "deleted" | "removed" | "cancelled" | "canceled" | "skipped" | "abandoned" => Ok(None),
        _ => Err(format!("'{}' is not a status. Use pending, in_progress or completed.", headline(word, 40)).into()),
    }
}

fn listing(todos: &[Todo]) -> String {
    if todos.is_empty() {
        return "The checklist is empty.".into();
    }
    todos.iter().zip(1..).map(|(todo, number)| format!("{number}. {todo}\n")).collect()
}
