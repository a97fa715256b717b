//! The program at the other end of `--input-format stream-json`: its lines, and our requests to it.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufRead, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use agent_core::text::headline;
use agent_core::{Attachment, Command, Input, Mode, Sender, Session, async_trait, images, lock};
use cxagent_client::SessionState;
use cxagent_runtime::control::{Control, Controller, mcp_status};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::output::Output;

const LONGEST_LINE: u64 = 16 << 20;
const GONE: &str = "the program has closed cxagent's input";

/// A line from the program, other than the answer to a request of ours.
pub(crate) enum Line {
    Message(Input, Value),
    /// With its id.
    Request(Value, Value),
    Faulty(String),
}

type Waiting = HashMap<String, oneshot::Sender<Result<Value, String>>>;

pub(crate) struct Client {
    output: Output,
    /// `None` once no answer can come.
    waiting: Mutex<Option<Waiting>>,
    requests: AtomicU64,
}

impl Client {
    /// Reads standard input on a thread, so that answers arrive whatever the run is waiting for.
    pub(crate) fn listen(output: Output) -> io::Result<(Arc<Self>, mpsc::UnboundedReceiver<Line>)> {
        let client = Arc::new(Self { output, waiting: Mutex::new(Some(Waiting::new())), requests: AtomicU64::new(0) });
        let (lines, received) = mpsc::unbounded_channel();
        let shared = client.clone();
        std::thread::Builder::new().name("input".into()).spawn(move || {
            let mut stdin = io::stdin().lock();
            for number in 1.. {
                let mut bytes = Vec::new();
                let line = match stdin.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes) {
                    Ok(0) | Err(_) => break,
                    Ok(length) if length as u64 == LONGEST_LINE && !bytes.ends_with(b"\n") => {
                        let _ = stdin.skip_until(b'\n');
                        Err("It is over 16 MiB.".into())
                    }
                    Ok(_) => shared.read(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim()),
                };
                let line = line
                    .unwrap_or_else(|why| Some(Line::Faulty(format!("Line {number} of the input is not used. {why}"))));
                if line.is_some_and(|line| lines.send(line).is_err()) {
                    break;
                }
            }
            lock(&shared.waiting).take();
        })?;
        Ok((client, received))
    }

    fn read(&self, text: &str) -> Result<Option<Line>, String> {
        if text.is_empty() {
            return Ok(None);
        }
        let line: Value = serde_json::from_str(text).map_err(|error| format!("It is not JSON: {error}."))?;
        match line["type"].as_str().unwrap_or_default() {
            "user" => Ok(Some(Line::Message(input_of(&line["message"]["content"])?, line))),
            "control_request" => Ok(Some(Line::Request(line["request_id"].clone(), line["request"].clone()))),
            "control_response" => {
                let response = &line["response"];
                let failure = (response["subtype"] != "success")
                    .then(|| response["error"].as_str().unwrap_or("it gave no reason").to_owned());
                let waiting =
                    lock(&self.waiting).as_mut().and_then(|waiting| waiting.remove(response["request_id"].as_str()?));
                if let Some(waiting) = waiting {
                    let _ = waiting.send(failure.map_or_else(|| Ok(response["response"].clone()), Err));
                }
                Ok(None)
            }
            // We answer at once, so there is nothing to cancel.
            "keep_alive" | "control_cancel_request" => Ok(None),
            _ => Err(r#"Write a message as {"type": "user", "message": {"role": "user", "content": "…"}}."#.into()),
        }
    }

    pub(crate) fn respond(&self, id: &Value, outcome: Result<Value, String>) {
        let response = match outcome {
            Ok(response) => json!({"subtype": "success", "request_id": id, "response": response}),
            Err(error) => json!({"subtype": "error", "request_id": id, "error": error}),
        };
        self.output.print(json!({"type": "control_response", "response": response}).to_string());
    }

    /// Has the session take in what the program brings. `initialize` is its first request, or null.
    pub(crate) fn join(self: &Arc<Self>, options: &mut crate::Options, initialize: &Value) {
        let mut control = Control::new(self.clone());
        control.answers_permissions = options.asks_for_permission;
        control.hooks = initialize["hooks"].clone();
        let session = &mut options.session;
        session.control = Some(control);
        session.agents.extend(initialize.get("agents").filter(|agents| agents.is_object()).map(Value::to_string));
        // The TypeScript SDK sends these here, and the Python SDK as flags.
        for (text, key) in
            [(&mut session.system_prompt, "systemPrompt"), (&mut session.append_system_prompt, "appendSystemPrompt")]
        {
            *text = initialize[key].as_str().map(String::from).or(text.take());
        }
        const READ: [&str; 5] = ["subtype", "hooks", "agents", "systemPrompt", "appendSystemPrompt"];
        let fields = initialize.as_object().into_iter().flatten();
        let unused = fields.filter(|(key, value)| !READ.contains(&key.as_str()) && !value.is_null());
        options.warnings.extend(unused.map(|(key, _)| format!("The option {key} has no effect in cxagent.")));
    }

    /// Answers in the background, since that may need the program's answers in turn.
    pub(crate) fn obey(self: &Arc<Self>, id: Value, request: Value, session: &Session, commands: Sender) {
        let (client, session) = (self.clone(), session.clone());
        let subtype = request["subtype"].as_str().unwrap_or_default().to_owned();
        match subtype.as_str() {
            "interrupt" => {
                commands.send(Command::Stop);
                return client.respond(&id, Ok(json!({})));
            }
            "set_permission_mode" => {
                let mode = request["mode"].as_str().unwrap_or_default().parse::<Mode>();
                return client
                    .respond(&id, mode.map(|mode| session.set_mode(mode)).map(|()| json!({"mode": request["mode"]})));
            }
            _ => {}
        }
        tokio::spawn(async move {
            let outcome = match (subtype.as_str(), request["model"].as_str()) {
                ("set_model", Some(model)) => session
                    .run_slash(&format!("model {model}"))
                    .await
                    .map(|()| json!({}))
                    .map_err(|why| why.to_string()),
                ("set_model", None) => Err("Name the model to go on with.".into()),
                ("mcp_status", _) => Ok(json!({"mcpServers": mcp_status(&session).await})),
                ("initialize", _) => Err("initialize must be the first line, and come once.".into()),
                (other, _) => Err(format!("cxagent does not support the control request '{}'.", headline(other, 60))),
            };
            client.respond(&id, outcome);
        });
    }

    /// The answer to `initialize`.
    pub(crate) fn greeting(state: &SessionState) -> Value {
        let commands = state
            .commands
            .iter()
            .map(|it| json!({"name": it.name, "description": it.summary, "argumentHint": it.arguments}));
        json!({"commands": commands.collect::<Vec<_>>(), "hooks_applied": true, "hook_on_failure_supported": true})
    }
}

fn input_of(content: &Value) -> Result<Input, String> {
    let (mut texts, mut pictures) = (Vec::from_iter(content.as_str().map(String::from)), Attachment::new("images", ""));
    for block in content.as_array().into_iter().flatten() {
        let source = &block["source"];
        match (block["text"].as_str(), source["type"].as_str(), source["data"].as_str()) {
            (Some(text), ..) | (_, Some("text"), Some(text)) => texts.push(text.into()),
            (_, Some("base64"), Some(data)) => {
                texts.extend(images::attach(
                    &mut pictures.images,
                    source["media_type"].as_str().unwrap_or_default(),
                    data,
                ));
            }
            _ => {
                return Err(format!(
                    "It has a block of the type {}, and cxagent takes text and Base64 images.",
                    block["type"]
                ));
            }
        }
    }
    let mut input = Input::new(texts.join("\n\n"));
    input.attachments.extend((!pictures.images.is_empty()).then_some(pictures));
    if input.text.trim().is_empty() && input.attachments.is_empty() {
        Err("Its message has no content.".into())
    } else {
        Ok(input)
    }
}

/// Tells the program when nobody waits for its answer any more.
struct Withdrawal<'a>(&'a Client, String);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        if lock(&self.0.waiting).as_mut().and_then(|waiting| waiting.remove(&self.1)).is_some() {
            self.0.output.print(json!({"type": "control_cancel_request", "request_id": self.1}).to_string());
        }
    }
}

#[async_trait]
impl Controller for Client {
    async fn request(&self, request: Value) -> Result<Value, String> {
        let id = format!("cxagent_{}", self.requests.fetch_add(1, Ordering::Relaxed));
        let (answer, answered) = oneshot::channel();
        lock(&self.waiting).as_mut().ok_or(GONE)?.insert(id.clone(), answer);
        self.output.print(json!({"type": "control_request", "request_id": id, "request": request}).to_string());
        let _withdrawal = Withdrawal(self, id);
        answered.await.unwrap_or_else(|_| Err(GONE.into()))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
