//! What the index keeps of one log, and how more lines add to it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use agent_core::{CallState, Entry, Ground, Input, Outcome, Record, ReplyRecord, Spend};
use rusqlite::{Connection, params};

use super::{signed, unsigned};
use crate::format::{Line, parse_line};
use crate::platform::{path_bytes, path_from};
use crate::sessions::LogFile;
use crate::{GateCounts, Progress, ToolStats};

const SLOT_MILLIS: u64 = 15 * 60 * 1000;
/// How much of a message or an answer can be searched.
const SEARCHED_BYTES: usize = 2000;

#[derive(Default)]
pub(super) struct Digest {
    read_to: u64,
    folder: PathBuf,
    title: Option<String>,
    time: u64,
    tokens: u64,
    unfinished: bool,
    /// The tool of each call that has no result yet.
    open_calls: BTreeMap<String, String>,
    progress: Progress,
    /// The rest is what this reading adds, by slot.
    texts: Vec<String>,
    spend: BTreeMap<(u64, String, bool), (u64, Spend)>,
    tools: BTreeMap<(u64, String), ToolStats>,
    activity: BTreeMap<u64, (u64, GateCounts)>,
}

impl Digest {
    pub(super) fn load(index: &Connection, id: &str) -> rusqlite::Result<Self> {
        let sql =
            "SELECT read_to, folder, title, time, tokens, unfinished, open_calls, progress FROM sessions WHERE id = ?";
        index.prepare_cached(sql)?.query_row([id], |row| {
            Ok(Self {
                read_to: unsigned(row, 0)?,
                folder: path_from(row.get(1)?),
                title: row.get(2)?,
                time: unsigned(row, 3)?,
                tokens: unsigned(row, 4)?,
                unfinished: row.get(5)?,
                open_calls: serde_json::from_str(&row.get::<_, String>(6)?).unwrap_or_default(),
                progress: serde_json::from_str(&row.get::<_, String>(7)?).unwrap_or_default(),
                ..Self::default()
            })
        })
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.read_to == 0
    }

    /// Whether a line still ends where the last reading did. If not, somebody has edited the log.
    pub(super) fn fits(&self, path: &Path) -> bool {
        let last_byte = || {
            let (mut file, mut byte) = (File::open(path)?, [0]);
            file.seek(SeekFrom::Start(self.read_to - 1))?;
            file.read_exact(&mut byte).map(|()| byte)
        };
        self.is_fresh() || last_byte().is_ok_and(|byte| byte == *b"\n")
    }

    /// Takes in the whole lines that it has not seen. Records up to `cleared` are left out of the statistics.
    pub(super) fn read(&mut self, path: &Path, cleared: u64) -> io::Result<()> {
        let mut file = BufReader::with_capacity(64 * 1024, File::open(path)?);
        file.seek(SeekFrom::Start(self.read_to))?;
        let (mut line, mut newer) = (Vec::new(), false);
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            parse_line(&line, &mut |found| match found {
                Line::Header(folder) => self.folder = folder,
                Line::Record(record) => self.add(record, cleared),
                Line::Newer(_) => newer = true,
                Line::Damaged => {}
            });
            if newer {
                self.time = crate::since_epoch(file.get_ref().metadata()?.modified()?).as_millis() as u64;
                self.title = Some("(written by a newer cxagent)".into());
                break;
            }
            self.read_to += line.len() as u64;
            line.clear();
        }
        Ok(())
    }

    fn add(&mut self, record: Record, cleared: u64) {
        let Record { at, worker, entry, .. } = record;
        self.progress.follow(&entry, worker.is_some());
        if worker.is_none() {
            self.follow_conversation(&entry);
        }
        let slot = (at > cleared).then_some(at - at % SLOT_MILLIS);
        let call_key = |call: &str| format!("{} {call}", worker.as_deref().unwrap_or_default());
        match entry {
            Entry::Queued(_) | Entry::Input(_) => {}
            Entry::TurnStarted => {
                if let Some(slot) = slot.filter(|_| worker.is_none()) {
                    self.activity.entry(slot).or_default().0 += 1;
                }
            }
            Entry::Reply(ReplyRecord { model, spend, .. }) | Entry::Spent { model, spend } => {
                self.tokens = self.tokens.saturating_add(spend.usage.total());
                if let Some(slot) = slot.filter(|_| spend.usage.total() > 0) {
                    let (requests, sum) = self.spend.entry((slot, model, worker.is_some())).or_default();
                    *requests += 1;
                    *sum += spend;
                }
            }
            Entry::Call(call) => drop(self.open_calls.insert(call_key(&call.id), call.tool)),
            Entry::Decision { allowed, ground, .. } => {
                if let Some(slot) = slot {
                    let gate = &mut self.activity.entry(slot).or_default().1;
                    gate.decisions += 1;
                    gate.asked += u64::from(ground == Ground::Asked);
                    gate.by_rule += u64::from(allowed && ground == Ground::Rule);
                    gate.denied += u64::from(!allowed);
                }
            }
            Entry::Result(end) => {
                if let Some(key) = slot.zip(self.open_calls.remove(&call_key(&end.result.call_id))) {
                    let tool = self.tools.entry(key).or_default();
                    tool.calls += 1;
                    tool.failures += u64::from(end.state == CallState::Failed);
                    tool.characters += end.result.text.chars().count() as u64;
                }
            }
            // Merely opening a session writes some of the others, and must not make it the newest.
            _ => return,
        }
        self.time = self.time.max(at);
    }

    fn follow_conversation(&mut self, entry: &Entry) {
        match entry {
            Entry::Queued(input) => {
                self.title.get_or_insert_with(|| title_of(input));
                self.unfinished = true;
            }
            Entry::Input(input) => {
                self.title.get_or_insert_with(|| title_of(input));
                self.keep_text(&input.text);
            }
            Entry::TurnStarted => self.unfinished = true,
            Entry::TurnEnded(report) => {
                self.unfinished = report.outcome == Outcome::Interrupted;
                self.keep_text(&report.answer);
            }
            other => {
                if let Some(title) = crate::title::in_entry(other) {
                    self.keep_text(&title);
                    self.title = Some(title);
                }
            }
        }
    }

    fn keep_text(&mut self, text: &str) {
        self.texts.push(text[..text.floor_char_boundary(SEARCHED_BYTES)].to_lowercase());
    }

    pub(super) fn save(self, index: &Connection, file: &LogFile) -> rusqlite::Result<()> {
        let id = &file.id;
        index
            .prepare_cached(
                "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT DO UPDATE SET
                 bytes = ?2, modified = ?3, read_to = ?4, folder = ?5, title = ?6, time = ?7, tokens = ?8,
                 unfinished = ?9, open_calls = ?10, progress = ?11",
            )?
            .execute(params![
                id,
                signed(file.bytes),
                file.modified,
                signed(self.read_to),
                path_bytes(&self.folder),
                self.title,
                signed(self.time),
                signed(self.tokens),
                self.unfinished,
                serde_json::to_string(&self.open_calls).unwrap_or_default(),
                serde_json::to_string(&self.progress).unwrap_or_default(),
            ])?;
        if !self.texts.is_empty() {
            index.prepare_cached("INSERT INTO texts VALUES (?, ?)")?.execute([id, &self.texts.join("\n")])?;
        }
        for ((slot, model, by_worker), (requests, Spend { usage, cost, .. })) in self.spend {
            let [slot, requests, input, output, cached, written] =
                [slot, requests, usage.input, usage.output, usage.cached, usage.cache_written].map(signed);
            index
                .prepare_cached("INSERT INTO spend VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ifnull(?, 0))")?
                .execute(params![id, slot, model, by_worker, requests, input, output, cached, written, cost])?;
        }
        for ((slot, name), tool) in self.tools {
            let [slot, calls, failures, characters] = [slot, tool.calls, tool.failures, tool.characters].map(signed);
            index
                .prepare_cached("INSERT INTO tools VALUES (?, ?, ?, ?, ?, ?)")?
                .execute(params![id, slot, name, calls, failures, characters])?;
        }
        for (slot, (turns, gate)) in self.activity {
            let [slot, turns, decisions, asked, by_rule, denied] =
                [slot, turns, gate.decisions, gate.asked, gate.by_rule, gate.denied].map(signed);
            index
                .prepare_cached("INSERT INTO activity VALUES (?, ?, ?, ?, ?, ?, ?)")?
                .execute(params![id, slot, turns, decisions, asked, by_rule, denied])?;
        }
        Ok(())
    }
}

fn title_of(input: &Input) -> String {
    let attached = input.attachments.first().filter(|_| input.text.trim().is_empty());
    crate::title::tidy(attached.map_or(&input.text, |attachment| &attachment.name))
}
