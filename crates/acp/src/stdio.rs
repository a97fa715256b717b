//! One message a line. A line that cannot be read is answered as malformed, and does not end the connection.

use std::io::{self, Write};

use agent_client_protocol::Lines;
use agent_core::text::printable;
use futures_util::{Sink, Stream, sink, stream};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdin, Stdout};

/// Room for a prompt with several images.
pub(super) const LONGEST_MIB: u64 = 32;
/// Stands in for the method of a request that was too long to read, so that its error goes out under its id.
pub(super) const TOO_LONG: &str = "_cxagent/too_long";

/// Writes a line to standard error, which editors keep as the agent's log.
pub(super) fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub(super) fn lines() -> Lines<impl Sink<String, Error = io::Error>, impl Stream<Item = io::Result<String>>> {
    let outgoing = sink::unfold(tokio::io::stdout(), |mut stdout: Stdout, line: String| async move {
        stdout.write_all((line + "\n").as_bytes()).await?;
        stdout.flush().await.map(|()| stdout)
    });
    let incoming = stream::unfold(BufReader::with_capacity(64 << 10, tokio::io::stdin()), |mut stdin| async {
        Some((next_line(&mut stdin).await.transpose()?, stdin))
    });
    Lines::new(outgoing, incoming)
}

async fn next_line(stdin: &mut BufReader<Stdin>) -> io::Result<Option<String>> {
    const LONGEST: u64 = LONGEST_MIB << 20;
    let (mut is_too_long, mut id) = (false, None);
    loop {
        let mut line = Vec::new();
        let length = (&mut *stdin).take(LONGEST).read_until(b'\n', &mut line).await? as u64;
        if length == 0 {
            return Ok(None);
        }
        if length == LONGEST && !line.ends_with(b"\n") {
            id = id.or_else(|| id_before_params(&line));
            is_too_long = true;
            continue;
        }
        if let Some(id) = id {
            return Ok(Some(json!({"jsonrpc": "2.0", "id": id, "method": TOO_LONG, "params": {}}).to_string()));
        }
        let fault = match std::str::from_utf8(&line).map(str::trim) {
            _ if is_too_long => format!("A message from the editor was longer than {LONGEST_MIB} MiB. Attach less."),
            Ok("") => continue,
            Ok(line) => return Ok(Some(line.into())),
            Err(_) => "A message from the editor was not UTF-8.".into(),
        };
        remark(&format!("cxagent: {fault}"));
        // It is not JSON, so the editor gets a parse error.
        return Ok(Some(fault));
    }
}

fn id_before_params(start: &[u8]) -> Option<Value> {
    let start = String::from_utf8_lossy(&start[..start.len().min(1024)]);
    let (head, _) = start.split_once("\"params\"")?;
    serde_json::from_str::<Value>(&format!("{head}\"params\": 0}}")).ok()?.get("id").cloned()
}
