//! What the list of sessions shows of the highlighted one.

use std::fs::File;
use std::os::unix::fs::FileExt;

use agent_core::text::{clip, count};
use agent_core::{Block, Entry};

use crate::format::{Line, parse_line, split_lines};
use crate::summary::{minute, one_line};
use crate::{Sessions, Summary};

/// Only this much of the end of a log is read.
const TAIL_BYTES: u64 = 48 << 10;
const LONGEST_TEXT: usize = 900;

pub(super) fn facts(summary: &Summary) -> Block {
    let folder = one_line(&summary.folder.to_string_lossy());
    Block::Text(format!("{} · {} · {}\n{folder}", summary.id, minute(summary.time), count(summary.tokens, "token")))
}

/// The last message and the last answer.
pub(super) fn last_exchange(sessions: &Sessions, summary: &Summary) -> Vec<Block> {
    let mut tail = vec![0; summary.bytes.min(TAIL_BYTES) as usize];
    let start = summary.bytes - tail.len() as u64;
    if File::open(sessions.log_path(&summary.id)).and_then(|file| file.read_exact_at(&mut tail, start)).is_err() {
        return Vec::new();
    }
    let (mut message, mut answer) = (None, None);
    for line in split_lines(&tail).collect::<Vec<_>>().into_iter().rev() {
        parse_line(line, &mut |found| match found {
            Line::Record(record) if record.worker.is_none() => match record.entry {
                Entry::Input(input) => message = Some(input.text),
                Entry::TurnEnded(report) if answer.is_none() => answer = Some(report.answer),
                _ => {}
            },
            _ => {}
        });
        if message.is_some() {
            break;
        }
    }
    let part = |heading: &str, text: Option<String>, block: fn(String) -> Block| {
        let text = text.filter(|text| !text.trim().is_empty())?;
        Some([Block::Heading(heading.into()), block(clip(&text, LONGEST_TEXT).into())])
    };
    [part("Last message", message, Block::Text), part("Last answer", answer, Block::Markdown)]
        .into_iter()
        .flatten()
        .flatten()
        .collect()
}
