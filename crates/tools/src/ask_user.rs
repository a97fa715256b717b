//! `ask_user`: a few questions for the person at the screen.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_core::text::headline;
use agent_core::{
    Agent, CallContext, Extension, Field, FieldKind, Form, Intent, Session, Tool, ToolError, ToolKind, ToolOutput,
    ToolSpec, async_trait,
};
use serde_json::{Value, json};

use crate::support::text;

const MOST_QUESTIONS: usize = 4;
const MOST_OPTIONS: usize = 20;
const LONGEST_HEADER: usize = 24;

/// The tool, and the extension that adds it where somebody can answer.
pub(crate) struct AskUser;

#[derive(Default)]
struct AskedThisTurn(AtomicBool);

#[async_trait]
impl Extension for AskUser {
    async fn opened(&self, session: &Session) {
        if session.is_attended() {
            session.add_tool(Arc::new(Self));
        }
    }

    fn instructions(&self, agent: &Agent) -> Option<String> {
        let has_it =
            agent.session().is_attended() && agent.worker().is_none() && agent.tool_filter().allows(&self.spec());
        has_it.then(|| include_str!("prompts/ask_user.txt").trim().to_owned())
    }

    async fn before_turn(&self, agent: &Agent) {
        agent.local::<AskedThisTurn>().0.store(false, Ordering::Relaxed);
    }
}

#[async_trait]
impl Tool for AskUser {
    fn spec(&self) -> ToolSpec {
        let (string, boolean) = (json!({"type": "string"}), json!({"type": "boolean"}));
        let option =
            json!({"type": "object", "required": ["label"], "properties": {"label": string, "description": string}});
        let question = json!({"type": "object", "required": ["question"], "properties": {
            "question": string, "header": string, "options": {"type": "array", "items": option},
            "multiple": boolean, "order": boolean,
        }});
        let schema = json!({"type": "object", "properties": {"questions": {"type": "array", "items": question}}});
        let mut spec = ToolSpec::new("ask_user", include_str!("descriptions/ask_user.txt"), schema)
            .read_only()
            .kind(ToolKind::Ask)
            .hook_names(&["AskUserQuestion"])
            .also_takes(json!({"question": {}, "header": {}, "options": {}, "multiple": boolean, "order": boolean}));
        (spec.concurrent, spec.main_agent_only) = (false, true);
        spec
    }

    async fn intent(&self, arguments: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        let questions: Vec<_> = fields(arguments)?.into_iter().map(|field| field.question).collect();
        Ok(Intent::new("Ask", questions.join("\n")))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let fields = fields(&arguments)?;
        if call.agent().local::<AskedThisTurn>().0.swap(true, Ordering::Relaxed) {
            return Err(
                "You have asked once in this turn. Go on with your best judgement, and say what you assumed.".into()
            );
        }
        let mut form = Form::new(if fields.len() == 1 { "A question" } else { "Questions" }, fields.clone());
        form.review = true;
        let Some(answers) = call.session().form(form).await else {
            let text = "The user declined to answer. Go on with your best judgement and say what you assumed, or stop.";
            return Ok(ToolOutput::new(text).summary("declined"));
        };
        let lines = fields.iter().zip(answers).map(|(field, values)| {
            let answer = values.join(if field.kind == FieldKind::Order { " > " } else { "; " });
            format!("{}\nAnswer: {}\n", field.question, if answer.trim().is_empty() { "(none)" } else { &answer })
        });
        Ok(ToolOutput::new(lines.collect::<String>()).summary("answered"))
    }
}

fn fields(arguments: &Value) -> Result<Vec<Field>, ToolError> {
    // Other agents' tools take one question, without a list around it.
    let questions = arguments["questions"].as_array().map_or(std::slice::from_ref(arguments), Vec::as_slice);
    if questions.len() > MOST_QUESTIONS {
        return Err(format!("Ask at most {MOST_QUESTIONS} questions. Keep those that matter most.").into());
    }
    if questions.is_empty() || questions.iter().any(|question| text(question, "question").trim().is_empty()) {
        return Err(r#"Give a question: {"questions": [{"question": "…", "options": [{"label": "…"}]}]}"#.into());
    }
    questions.iter().zip(1..).map(|(question, number)| field(question, number)).collect()
}

fn field(question: &Value, number: usize) -> Result<Field, ToolError> {
    let header = match headline(text(question, "header"), LONGEST_HEADER) {
        header if header.is_empty() => format!("Question {number}"),
        header => header,
    };
    let mut field = Field::new(FieldKind::Text, header, text(question, "question").trim());
    for option in question["options"].as_array().into_iter().flatten() {
        let label = option.as_str().unwrap_or_else(|| text(option, "label")).trim();
        if !label.is_empty() && field.options.iter().all(|other| other.label != label) {
            field = field.option(label, text(option, "description"));
        }
        if field.options.len() > MOST_OPTIONS {
            return Err(format!("Question {number} has more than {MOST_OPTIONS} options. Offer fewer.").into());
        }
    }
    field.kind = match field.options.len() {
        0 => FieldKind::Text,
        2.. if question["order"] == true => FieldKind::Order,
        _ if question["multiple"] == true => FieldKind::Multiple,
        _ => FieldKind::Single,
    };
    field.free_text = true;
    Ok(field)
}
