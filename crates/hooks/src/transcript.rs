//! The file that `transcript_path` names: the session's log, and after each message a line in Claude Code's shape.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use agent_core::{Entry, Part, Record, lock};
use serde_json::{Value, json};

pub(crate) struct Transcript {
    pub(crate) path: PathBuf,
    log: PathBuf,
    /// How many bytes of the log it has.
    copied: Mutex<u64>,
}

impl Transcript {
    pub(crate) fn new(path: PathBuf, log: PathBuf) -> Self {
        Self { path, log, copied: Mutex::default() }
    }

    /// Adds what the log has gained. It blocks.
    pub(crate) fn catch_up(&self, session: &str) -> io::Result<()> {
        let mut copied = lock(&self.copied);
        let mut log = match File::open(&self.log) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            log => BufReader::new(log?),
        };
        // After a failure it starts again from nothing.
        let mut position = std::mem::take(&mut *copied);
        if position == 0 {
            cxagent_os::write_private(&self.path, b"")?;
        }
        log.seek(SeekFrom::Start(position))?;
        let mut out = BufWriter::new(File::options().append(true).open(&self.path)?);
        let mut line = Vec::new();
        while log.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            out.write_all(&line)?;
            if let Some(message) = serde_json::from_slice(&line).ok().and_then(|record| in_their_shape(record, session))
            {
                writeln!(out, "{message}")?;
            }
            position += line.len() as u64;
            line.clear();
        }
        out.flush()?;
        *copied = position;
        Ok(())
    }
}

fn in_their_shape(record: Record, session: &str) -> Option<Value> {
    let block = |part: Part| match part {
        Part::Text(text) => Some(json!({"type": "text", "text": text})),
        Part::Call(call) => {
            Some(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}))
        }
        _ => None,
    };
    let message = match record.entry {
        _ if record.worker.is_some() => return None,
        Entry::Input(input) => json!({"role": "user", "content": input.text}),
        Entry::Reply(reply) => {
            let content: Vec<_> = reply.parts.into_iter().filter_map(block).collect();
            let usage = json!({"input_tokens": reply.spend.usage.uncached(), "output_tokens": reply.spend.usage.output, "cache_read_input_tokens": reply.spend.usage.cached});
            json!({"role": "assistant", "model": reply.model, "content": content, "usage": usage})
        }
        Entry::Result(end) => {
            let result = end.result;
            let block = json!({"type": "tool_result", "tool_use_id": result.call_id, "content": result.text, "is_error": result.is_error});
            json!({"role": "user", "content": [block]})
        }
        _ => return None,
    };
    Some(json!({"type": message["role"], "message": message, "sessionId": session, "isSidechain": false}))
}
