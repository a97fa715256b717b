//! Events as Markdown. Only the model's replies are Markdown of their own; all other text is quoted as it is.

use agent_core::text::{backticks, count, duration, printable};
use agent_core::{Detail, Event, Input, TodoStatus, TurnReport};
use cxagent_client::diff::patch_of_call;
use cxagent_client::words::{self, dotted};
use cxagent_client::{Call, Conversation, Item, Transcript, Worker, verdict};

use crate::summary::{minute, one_line};

pub(super) fn document(id: &str, folder: &str, started_at: u64, warnings: &[String], events: Vec<Event>) -> String {
    let mut page = Page::default();
    page.add(format!("# Session {id}"));
    // A damaged log may have lost either.
    let known = [(!folder.is_empty()).then(|| code(folder)), (started_at > 0).then(|| minute(started_at))];
    page.blocks.extend(known.into_iter().flatten().reduce(|folder, time| format!("{folder} · {time}")));
    warnings.iter().for_each(|warning| page.add(format!("*{}*", escaped(warning))));
    let mut transcript = Transcript::default();
    events.into_iter().for_each(|event| drop(transcript.apply(event)));
    page.conversation("##", transcript.main(), transcript.workers());
    transcript.workers().iter().for_each(|worker| page.worker(worker));
    printable(&(page.blocks.join("\n\n") + "\n")).into_owned()
}

#[derive(Default)]
struct Page {
    blocks: Vec<String>,
}

impl Page {
    fn add(&mut self, block: String) {
        self.blocks.push(block);
    }

    fn conversation(&mut self, level: &str, conversation: &Conversation, workers: &[Worker]) {
        let mut speaking = false;
        for item in conversation.items() {
            if matches!(item, Item::Reasoning { .. } | Item::Reply(_)) && !std::mem::replace(&mut speaking, true) {
                self.add(format!("{level} Agent"));
            }
            match item {
                Item::User(input) => {
                    speaking = false;
                    self.input(level, input);
                }
                Item::Reasoning { text, .. } if !text.trim().is_empty() => {
                    self.add(format!(
                        "<details><summary>Reasoning</summary>\n\n{}\n\n</details>",
                        fenced("text", text)
                    ));
                }
                Item::Reply(text) if !text.trim().is_empty() => self.add(closed(text)),
                Item::Call(call) => {
                    self.add(call_block(call));
                    self.blocks.extend(call.worker.and_then(|number| workers.get(number)).map(worker_began));
                }
                Item::Worker(number) => self.blocks.extend(workers.get(*number).map(worker_began)),
                Item::Checklist(todos) if !todos.is_empty() => {
                    let mark = |status| if status == TodoStatus::Completed { 'x' } else { ' ' };
                    let items = todos.iter().map(|todo| format!("- [{}] {}", mark(todo.status), escaped(&todo.text)));
                    self.add(items.collect::<Vec<_>>().join("\n"));
                }
                Item::Compacted(compaction) => self.add(format!("*{}*", words::compaction(compaction))),
                Item::Notice(notice) => self.add(format!("*{}*", escaped(&notice.text))),
                Item::TurnEnd(report) => self.footer(report),
                _ => {}
            }
        }
    }

    fn input(&mut self, level: &str, input: &Input) {
        self.add(format!("{level} User"));
        self.add(fenced("text", &input.text));
        for attachment in &input.attachments {
            self.add(format!("Attached: {}", code(&attachment.name)));
        }
    }

    fn worker(&mut self, worker: &Worker) {
        let info = &worker.info;
        self.add(format!("## Worker {}", escaped(&format!("{}: {} · {}", info.id, info.kind, info.title))));
        if worker.conversation.items().iter().any(|item| matches!(item, Item::User(_))) {
            return self.conversation("###", &worker.conversation, &[]);
        }
        // Another program ran it, so only its brief and its reply are known.
        self.input("###", &Input::new(&info.brief));
        if let Some(end) = &worker.end {
            self.add("### Agent".into());
            self.add(closed(&end.reply));
        }
    }

    fn footer(&mut self, report: &TurnReport) {
        let line = dotted([
            verdict::ending(report).map(|ending| ending.text).unwrap_or_default(),
            count(report.steps, "step"),
            count(report.calls, "call"),
            count(report.ledger.total().usage.total(), "token"),
            duration(report.millis),
            dotted(verdict::summary(report)),
        ]);
        self.add(format!("*{}*", escaped(&line)));
        let details = verdict::details(report, usize::MAX).into_iter().map(|line| format!("- {}", escaped(&line.text)));
        self.blocks.extend(details.reduce(|list, line| list + "\n" + &line));
    }
}

fn worker_began(worker: &Worker) -> String {
    format!("*Worker {} began; see below.*", escaped(&worker.info.id))
}

fn call_block(call: &Call) -> String {
    let subject = &call.info.subject;
    let has_lines = subject.trim().contains('\n');
    let mut title = format!("**{}**", escaped(&call.info.label));
    if !has_lines && !subject.trim().is_empty() {
        title += &format!(" {}", code(subject));
    }
    let state = call.end.as_ref().map_or("no result", |end| words::call_state(end.state));
    let mut parts = vec![dotted([&title, state, &escaped(&call.summary())])];
    parts.extend(has_lines.then(|| fenced("text", subject)));
    parts.extend(call.end.as_ref().map(|end| match &end.detail {
        Some(Detail::Diff { hunks, .. }) => fenced("diff", hunks),
        _ if let Some(patch) = patch_of_call(call) => fenced("diff", patch),
        _ => fenced("text", &end.result.text),
    }));
    parts.join("\n\n")
}

fn fenced(language: &str, text: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn code(text: &str) -> String {
    let (ticks, pad) = (backticks(text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{}{pad}{ticks}", one_line(text.trim()))
}

fn escaped(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<>&~#|".contains(c).then_some('\\').into_iter().chain([c]);
    one_line(text.trim()).chars().flat_map(escape).collect()
}

/// A reply that was cut off inside a code block would swallow the rest of the page.
fn closed(markdown: &str) -> String {
    let mut open: Option<&str> = None;
    for line in markdown.lines() {
        let mark = if line.starts_with('~') { '~' } else { '`' };
        let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
        open = match open {
            None if fence.len() >= 3 && !rest.contains('`') => Some(fence),
            Some(opening) if line.trim().starts_with(opening) && line.trim().chars().all(|c| opening.contains(c)) => {
                None
            }
            unchanged => unchanged,
        };
    }
    open.map_or_else(|| markdown.trim_end().into(), |fence| format!("{}\n{fence}", markdown.trim_end()))
}
