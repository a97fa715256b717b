//! The rows above the composer: what the agent is doing, running jobs, workers and sessions, queued text and pending notes.

use agent_core::text::{count, headline};
use agent_core::{Activity, TodoStatus, ToolKind};
use cxagent_client::words::{self, Tone};

use super::App;
use crate::draw::Row;
use crate::keys::Action;
use crate::transcript::worker;

const MOST_OF_A_KIND: usize = 4;
/// A command that ends sooner is not worth a row.
const QUICK_COMMAND_MILLIS: u64 = 200;

/// A row, with the id of the note that it stands for.
type TrayRow = (Row, Option<u64>);

impl App {
    pub(super) fn tray(&self, width: usize, most: usize) -> Vec<TrayRow> {
        let (look, theme, session) = (&self.look, &self.look.theme, &self.session);
        let workers = self.transcript.running_workers().map(|worker| (worker::glance(worker, width, look), None));
        let queued = session.queue.iter().map(|text| {
            let row = Row::of("↳ Queued  ", theme.accent).with(headline(text, width), theme.text);
            (row.cut(width), None)
        });
        let notes = session.notes.iter().map(|note| {
            let row = Row::of("+ Note  ", theme.accent)
                .with(&note.title, theme.text)
                .with(" · goes with your next message", theme.muted);
            let key = if Some(note) == session.notes.last() { look.keys.name(Action::DropNote) } else { "✕".into() };
            (row.spread(look.hints(&[(key, "drop")], width), width), Some(note.id))
        });
        let overview = &session.status.overview;
        let jobs = overview.jobs.iter().map(|job| {
            let row = Row::of(format!("▶ {}  ", job.id), theme.accent).with(&job.command, theme.text);
            (row.spread(look.hints(&[look.hint(Action::Tasks, "jobs")], width), width), None)
        });
        let mut others: Vec<_> = overview.other_sessions.iter().collect();
        others.sort_by_key(|other| other.is_waiting);
        let others = others.into_iter().map(|other| {
            let (state, style) = if other.is_waiting {
                ("? Waiting for you  ", theme.warning)
            } else {
                ("● Working elsewhere  ", theme.muted)
            };
            let row = Row::of(state, style).with(&other.title, theme.text);
            (row.spread(Row::of(format!("/resume {}", other.id), theme.muted), width), None)
        });
        let mut rows: Vec<_> = self.doing(width).map(|row| (row, None)).into_iter().collect();
        for (mut kind, noun) in [
            (others.collect::<Vec<_>>(), "more session"),
            (jobs.collect(), "more job"),
            (workers.collect(), "more worker"),
            (queued.collect(), "more message"),
            (notes.collect(), "more note"),
        ] {
            if kind.len() > MOST_OF_A_KIND {
                let hidden = kind.drain(..kind.len() + 1 - MOST_OF_A_KIND).count();
                kind.insert(0, (Row::of(format!("  and {}", count(hidden as u64, noun)), theme.muted), None));
            }
            rows.extend(kind);
        }
        if rows.len() > most {
            rows.drain(1..=rows.len() - most);
        }
        rows
    }

    fn doing(&self, width: usize) -> Option<Row> {
        let (look, theme, session) = (&self.look, &self.look.theme, &self.session);
        let command = self.running.last().filter(|running| look.now >= running.since + QUICK_COMMAND_MILLIS);
        if self.layers.questions() > 0 || (session.turn.is_none() && session.activity.is_none() && command.is_none()) {
            return None;
        }
        let plain = |text: String| Row::of(text, theme.text);
        let what = match (&session.activity, command) {
            _ if self.is_stopping => plain("Stopping".into()),
            (Some(Activity::Working { label, percent: Some(percent) }), _) => plain(format!("{label} "))
                .then(look.bar(percent / 100.0, 12, theme.accent))
                .with(format!(" {percent:.0}%"), theme.muted),
            (Some(activity), _) => {
                let (what, remark) = words::activity(activity, look.now);
                let row = Row::of(what.text, if what.tone == Tone::Plain { theme.text } else { look.style(what.tone) });
                if remark.is_empty() { row } else { row.with(format!(" · {}", headline(&remark, width)), theme.muted) }
            }
            (_, Some(command)) => plain(format!(
                "Running {}",
                command.typed.as_deref().map_or(format!("/{}", command.name), |typed| headline(typed, width))
            )),
            _ => {
                let item = session.checklist.iter().find(|todo| todo.status == TodoStatus::InProgress);
                plain(item.map_or("Working".into(), |todo| headline(&todo.text, width)))
            }
        };
        let time =
            session.turn.or(command.map(|command| command.since)).map(|since| look.since(since)).unwrap_or_default();
        let in_shell = self.transcript.open_call().is_some_and(|call| call.kind == ToolKind::Run);
        let mut hints = vec![look.hint(Action::Stop, "stop")];
        hints.extend(in_shell.then(|| look.hint(Action::Background, "background")));
        let left = what.led_by(format!("{} ", look.spinner()), theme.accent);
        let hints =
            look.hints(&hints, width.saturating_sub(left.width() + time.len() + 5).max(if width > 60 { 8 } else { 0 }));
        Some(left.spread(Row::of(time + if hints.is_empty() { "" } else { "  " }, theme.muted).then(hints), width))
    }
}
