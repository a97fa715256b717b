//! `/workers`: one list of all workers and of the other agents that commands started.

use agent_core::text::{clip, duration};
use agent_core::{Block, Item, Level, Picker};
use cxagent_client::{Worker, words};

use super::App;
use crate::layers::{Owner, PickerLayer};

const LONGEST_TEXT: usize = 4000;

fn item(run: &Worker) -> Item {
    let took = run.end.as_ref().map(|end| duration(end.millis)).unwrap_or_default();
    let mut item = Item::new(&run.info.id, run.name(), took);
    item.section = if run.is_ours() { "Workers" } else { "Other agents" }.into();
    item.badge = match run.end.as_ref().map(|end| words::outcome(end.outcome)) {
        None => "running",
        Some("") => "done",
        Some(outcome) => outcome,
    }
    .into();
    let text = |text: &str| clip(text, LONGEST_TEXT).into_owned();
    item.details = vec![Block::Text(run.figures()), Block::Heading("Task".into()), Block::Text(text(&run.info.brief))];
    item.details
        .extend(run.end.iter().flat_map(|end| [Block::Heading("Report".into()), Block::Markdown(text(&end.reply))]));
    item
}

impl App {
    pub(super) fn list_workers(&mut self, _: &str) -> Result<(), String> {
        let mut runs: Vec<_> = self.transcript.workers().iter().rev().collect();
        runs.sort_by_key(|run| (!run.is_ours(), run.end.is_some()));
        let items: Vec<_> = runs.into_iter().map(item).collect();
        if items.is_empty() {
            self.notice(Level::Info, "No worker or other agent has run in this session.");
        } else {
            self.open_layer(Owner::Workers, |_| PickerLayer::new(Picker::new("Workers", items)));
        }
        Ok(())
    }
}
