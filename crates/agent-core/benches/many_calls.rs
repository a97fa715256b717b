//! One reply with many calls, and a resume of its log. Both should take time in proportion to the number of calls.

use std::sync::Arc;
use std::time::Instant;

use agent_core::{AllowAll, CallContext, Command, Event, MemoryStore, Part, Reply, Scripted, Session, Tool, ToolCall};
use agent_core::{ToolError, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

struct Echo;

#[async_trait]
impl Tool for Echo {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("echo", "", json!({})).read_only()
    }

    async fn run(&self, arguments: Value, _: &CallContext) -> Result<ToolOutput, ToolError> {
        tokio::task::yield_now().await;
        let mut output = ToolOutput::new(arguments.to_string());
        output.changed.push(arguments.to_string().into());
        Ok(output)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    for calls in [4_000, 40_000] {
        let parts = (0..calls).map(|number| Part::Call(ToolCall::new("", "echo", json!({"number": number}))));
        let model = Arc::new(Scripted::new().then(Ok(Reply::new(parts.collect()))).say("done"));
        let store = Arc::new(MemoryStore::default());
        let start = || {
            Session::builder(model.clone()).gate(Arc::new(AllowAll)).tool(Arc::new(Echo)).store(store.clone()).start()
        };

        let (_session, mut connection) = start()?;
        let began = Instant::now();
        connection.send(Command::send("go"));
        while connection.next().await.is_some_and(|event| !matches!(event, Event::TurnEnded(_))) {}
        let turn = began.elapsed();
        let began = Instant::now();
        start()?;
        println!("{calls} calls: the turn takes {turn:.0?}, a resume {:.0?}", began.elapsed());
    }
    Ok(())
}
