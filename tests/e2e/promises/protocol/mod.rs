//! Every `Command` and `Event` in its wire form, one a line.
//!
//! The files of a release never change. What is added to the protocol gets a line in the `-next` files.

mod coverage;

use agent_core::{Command, Event};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::coverage::Coverage;

const COMMANDS: [&str; 2] = [include_str!("commands-0.1.0.jsonl"), include_str!("commands-next.jsonl")];
const EVENTS: [&str; 2] = [include_str!("events-0.1.0.jsonl"), include_str!("events-next.jsonl")];
/// Default variants, which are written by leaving their field out.
const NEVER_WRITTEN: [&str; 3] = ["StopReason::finished", "ToolKind::other", "Topic::other"];

fn lines(files: [&'static str; 2]) -> impl Iterator<Item = &'static str> {
    files.into_iter().flat_map(str::lines)
}

fn assert_round_trip<T: Serialize + DeserializeOwned>(line: &str) {
    let message: T = serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
    assert_eq!(serde_json::to_value(message).unwrap(), serde_json::from_str::<Value>(line).unwrap());
}

fn gaps<'a>(commands: impl Iterator<Item = &'a str>, events: impl Iterator<Item = &'a str>) -> Vec<String> {
    let coverage = Coverage::default();
    commands.for_each(|line| coverage.read::<Command>(line));
    events.for_each(|line| coverage.read::<Event>(line));
    coverage.gaps().into_iter().filter(|gap| !NEVER_WRITTEN.contains(&gap.as_str())).collect()
}

#[test]
fn each_line_is_read_and_written_back_the_same() {
    lines(COMMANDS).for_each(assert_round_trip::<Command>);
    lines(EVENTS).for_each(assert_round_trip::<Event>);
}

#[test]
fn every_variant_and_field_at_any_depth_has_a_line() {
    let gaps = gaps(lines(COMMANDS), lines(EVENTS));
    assert!(gaps.is_empty(), "Add lines to tests/e2e/promises/protocol/*-next.jsonl that have these: {gaps:#?}");
}

#[test]
fn a_variant_or_field_without_a_line_is_noticed() {
    let commands = lines(COMMANDS).filter(|line| !line.contains("reconnect") && !line.contains("suspended"));
    let events = lines(EVENTS).filter(|line| !line.contains("open_chat"));
    let gaps = gaps(commands, events);
    for gap in ["Command::reconnect", "Presence::suspended", "WorkerInfo::open_chat"] {
        assert!(gaps.iter().any(|found| found == gap), "{gap} is not in {gaps:?}");
    }
}
