//! What a frame costs with a long transcript, and what it costs to resume one.

use std::time::{Duration, Instant};

use agent_core::Event;
use cxagent_tui::{Offscreen, Options};
use serde_json::{Value, json};

const SIZE: (u16, u16) = (140, 40);
/// Each has 25 rows, so there are 10,000.
const TURNS: usize = 400;
const FRAMES: usize = 300;

fn event(json: Value) -> Event {
    serde_json::from_value(json).expect("a valid event")
}

fn history() -> Vec<Event> {
    let mut events = vec![event(json!({"opened": {"id": "BENCH", "folder": "/project"}}))];
    for turn in 0..TURNS {
        events.push(event(json!({"input": {"text": format!("question {turn}")}})));
        for call in 0..5 {
            let id = format!("{turn}-{call}");
            events.push(event(json!({"call_started": {"id": id, "label": "Shell", "subject": "cargo test"}})));
            events.push(event(json!({"call_ended": {"result": {"call_id": id, "text": "test ok\n".repeat(200)}}})));
        }
        let (list, code) = (
            "- a point with `code` and **bold** words\n".repeat(6),
            format!("let x = f({turn}, \"text\");\n").repeat(6),
        );
        events.push(event(json!({"reply": {"text": format!("## Answer {turn}\n\n{list}\n```rust\n{code}```")}})));
    }
    events.push(Event::CaughtUp);
    events
}

fn measure(name: &str, app: &mut Offscreen, mut change: impl FnMut(&mut Offscreen, usize) -> u16) {
    let frame = |index: usize| {
        let start = Instant::now();
        let columns = change(app, index);
        app.frame(columns, SIZE.1);
        start.elapsed()
    };
    let mut times: Vec<Duration> = (0..FRAMES).map(frame).collect();
    times.sort();
    println!("{name:<28} median {:>9.2?}   99th percentile {:>9.2?}", times[FRAMES / 2], times[FRAMES * 99 / 100]);
}

/// The resident memory, where the system tells it.
fn resident() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or("unknown").trim().into()
}

/// It runs first, while the process is small.
fn long_session(options: Options) {
    let mut app = Offscreen::new(options, &[], 0);
    app.event(event(json!({"opened": {"id": "BENCH", "folder": "/project"}})));
    for step in 0..=6000 {
        let result = json!({"call_id": "1", "text": format!("line of step {step}\n").repeat(300)});
        app.event(event(json!({"reply": {"text": "Reading on."}})));
        app.event(event(json!({"call_started": {"id": "1", "label": "Read", "subject": "a.rs"}})));
        app.event(event(json!({"call_ended": {"result": result}})));
        app.frame(SIZE.0, SIZE.1);
        if step % 3000 == 0 {
            println!("{:<28} {}", format!("memory after {step} steps"), resident());
        }
    }
    let start = Instant::now();
    app.event(event(json!({"reply": {"text": "[link](http://a.b/c) ".repeat(50_000)}})));
    app.frame(SIZE.0, SIZE.1);
    println!("{:<28} {:.2?}", "1 MB of links on a line", start.elapsed());
}

fn main() -> std::io::Result<()> {
    let data = tempfile::tempdir()?;
    long_session(Options::new(data.path().into()));
    let history = history();
    let start = Instant::now();
    let mut app = Offscreen::new(Options::new(data.path().into()), &[("COLORTERM", "truecolor")], 0);
    history.into_iter().for_each(|event| app.event(event));
    app.frame(SIZE.0, SIZE.1);
    println!("{:<28} {:.2?}", "history to first frame", start.elapsed());
    println!("{:<28} {} bytes, timer: {}", "idle frame", app.frame(SIZE.0, SIZE.1).len(), app.has_timer());

    let pressing = |keys: &'static [u8]| {
        move |app: &mut Offscreen, _| {
            app.input(keys);
            SIZE.0
        }
    };
    measure("a streamed piece", &mut app, |app, index| {
        app.event(Event::Text(if index % 10 == 9 { "and so on.\n\n" } else { "some more words of a reply " }.into()));
        SIZE.0
    });
    measure("a key", &mut app, pressing(b"a"));
    measure("a page up", &mut app, pressing(b"\x1b[5~"));
    measure("a resize", &mut app, |_, index| SIZE.0 - 1 - index as u16 % 30);
    measure("opening or closing all rows", &mut app, pressing(b"\x0f"));
    Ok(())
}
