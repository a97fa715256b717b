//! Three small requests to a model: one for its speed, and two for a tool call and its result.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use agent_core::text::{headline, thousands};
use agent_core::{
    Delta, Message, Part, Provider, Reasoning, Reply, Request, Role, StopReason, ToolResult, ToolSpec, lock,
};
use serde_json::json;

use super::{Finding, within};

const TOOL: &str = "locker_code";
const SPEED_TOKENS: u64 = 96;
/// A model may reason before it calls.
const CALL_TOKENS: u64 = 1024;
/// Less than this arrived in one piece, and tells nothing of how fast it was written.
const SHORTEST_STREAM: Duration = Duration::from_millis(20);
const TOOL_FIX: &str =
    "Start the server with tools on (llama.cpp: --jinja), choose a stronger model, or set `guided` to true.";

pub(super) struct Trial<'a> {
    pub(super) area: &'a str,
    pub(super) provider: &'a dyn Provider,
    pub(super) patience: Duration,
}

/// When a reply's pieces came, counted from its request.
#[derive(Clone, Copy, Default)]
struct Stream {
    first: Option<Duration>,
    pieces: u64,
    whole: Duration,
}

impl Trial<'_> {
    /// The error says why the model gave no reply at all.
    pub(super) async fn speed(&self) -> Result<Finding, String> {
        let messages = [Message::user(include_str!("prompts/speed.txt").trim())];
        let mut request = Request::new("", &messages);
        request.max_output = Some(SPEED_TOKENS);
        let (reply, Stream { first, pieces, whole }) = self.send(request).await?;

        let first = first.unwrap_or(whole);
        let counted = reply.usage.map(|usage| usage.output).filter(|tokens| *tokens > 0);
        let tokens = counted.unwrap_or(pieces.max(reply.text().len() as u64 / 4));
        // Reasoning that is counted and not streamed was written before the first piece.
        let is_streamed = whole - first >= SHORTEST_STREAM && (tokens <= reply.text().len() as u64 || thinks(&reply));
        let (tokens, time) = if is_streamed { (tokens.saturating_sub(1), whole - first) } else { (tokens, whole) };
        if tokens == 0 {
            let fix = "Check the server's log, and that it has this model's chat template.";
            return Ok(Finding::warning(self.area, "speed", "The reply was too short to time.", fix));
        }
        let rate = (tokens as f64 / time.as_secs_f64() * 10.0).round() / 10.0;
        let (about, first) = (if counted.is_some() { "" } else { "about " }, first.as_millis() as u64);
        let detail = format!("{about}{rate} tokens a second, the first after {} ms", thousands(first));
        Ok(Finding::ok(self.area, "speed", detail).figure("tokensPerSecond", rate).figure("firstTokenMs", first))
    }

    pub(super) async fn tool_call(&self) -> Finding {
        self.round_trip().await.unwrap_or_else(|problem| Finding::failed(self.area, "tools", &problem, TOOL_FIX))
    }

    /// A model that is still writing when the time is up is slow or rambles, and its server is fine. So that gives the
    /// reply so far, as if a cap had cut it.
    async fn send(&self, request: Request<'_>) -> Result<(Reply, Stream), String> {
        let (began, seen) = (Instant::now(), Mutex::new((Stream::default(), String::new(), String::new())));
        let watch = |delta| {
            let (stream, text, reasoning) = &mut *lock(&seen);
            match delta {
                Delta::Text(more) => *text += &more,
                Delta::Reasoning(more) => *reasoning += &more,
                _ => return,
            }
            stream.first.get_or_insert_with(|| began.elapsed());
            stream.pieces += 1;
        };
        let ended = within(self.patience, self.provider.complete(request, &watch)).await;
        let (stream, text, reasoning) = std::mem::take(&mut *lock(&seen));
        let reply = match ended {
            Ok(reply) => reply.map_err(|error| error.to_string())?,
            Err(late) if stream.pieces < 2 => return Err(late),
            Err(_) => {
                let mut reply = Reply::new(vec![Part::Reasoning(Reasoning::new(reasoning)), Part::Text(text)]);
                reply.stop = StopReason::OutputCap;
                reply
            }
        };
        Ok((reply, Stream { whole: began.elapsed(), ..stream }))
    }

    async fn round_trip(&self) -> Result<Finding, String> {
        let mut messages = vec![Message::user(include_str!("prompts/call.txt").trim())];
        let reply = self.ask(&messages).await?;
        let asked = Message::new(Role::Assistant, reply.parts.clone());
        let Some(call) = asked.calls().next() else {
            if reply.stop == StopReason::OutputCap && thinks(&reply) {
                let problem = "It was still reasoning when its tokens or its time ran out, so the result is unknown.";
                return Ok(Finding::warning(self.area, "tools", problem, "Lower `thinking`, or raise --timeout."));
            }
            return Err(format!("It made no call, and said {:?}", headline(&reply.text(), 80)));
        };
        if call.name != TOOL || call.fault.is_some() || !call.arguments.to_string().contains("12") {
            return Err(format!("Its call was wrong: {}", headline(&format!("{} {}", call.name, call.arguments), 120)));
        }
        let code = fastrand::u32(1000..10_000).to_string();
        let results = asked.calls().map(|call| Part::Result(ToolResult::new(&call.id, &code))).collect();
        messages.extend([asked.clone(), Message::new(Role::Tool, results)]);
        let answer =
            self.ask(&messages).await.map_err(|problem| format!("Sending the result back failed: {problem}"))?;
        if answer.text().replace([',', ' '], "").contains(&code) {
            return Ok(Finding::ok(self.area, "tools", "it made a call and used the result"));
        }
        let fix = "Choose a stronger model, or check that the server's chat template shows tool results.";
        Ok(Finding::warning(self.area, "tools", "It made the call, and did not use its result.", fix))
    }

    async fn ask(&self, messages: &[Message]) -> Result<Reply, String> {
        let parameters =
            json!({"type": "object", "required": ["locker"], "properties": {"locker": {"type": "string"}}});
        let tools = [ToolSpec::new(TOOL, "Look up the code of a locker.", parameters)];
        let find_tool = |name: &str| (name == TOOL).then(|| tools[0].clone());
        let mut request = Request::new("", messages);
        (request.tools, request.find_tool, request.max_output) = (&tools, &find_tool, Some(CALL_TOKENS));
        Ok(self.send(request).await?.0)
    }
}

fn thinks(reply: &Reply) -> bool {
    reply.parts.iter().any(|part| matches!(part, Part::Reasoning(reasoning) if !reasoning.text.is_empty()))
}
