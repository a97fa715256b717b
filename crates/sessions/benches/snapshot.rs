//! The wait before a session's first command in a clean repository, against `git status`, and what it stores.
//!
//! The arguments are the numbers of files to try, 20000 and 200000 unless any are given.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use agent_core::{
    AllowAll, CallContext, Command, Effect, Event, Intent, Scripted, Session, Tool, ToolError, ToolOutput, ToolSpec,
    async_trait,
};
use cxagent_sessions::{Sessions, Undo, UndoLimits};
use serde_json::{Value, json};

const FILES_IN_A_FOLDER: usize = 25;
const RUNS: usize = 5;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A command that notes when it may start, and changes nothing.
#[derive(Default)]
struct Mark(OnceLock<Instant>);

#[async_trait]
impl Tool for Mark {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("mark", "Marks.", json!({"type": "object"}))
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> std::result::Result<Intent, ToolError> {
        Ok(Intent::new("Mark", "").effect(Effect::Run("make".into())))
    }

    async fn run(&self, _: Value, _: &CallContext) -> std::result::Result<ToolOutput, ToolError> {
        self.0.get_or_init(Instant::now);
        Ok(ToolOutput::new("ok"))
    }
}

fn git(folder: &Path, arguments: &str) -> Result<Duration> {
    let mut command = std::process::Command::new("git");
    for setting in ["user.name=T", "user.email=t@example.com", "commit.gpgsign=false", "maintenance.auto=false"] {
        command.args(["-c", setting]);
    }
    let started = Instant::now();
    let output = command.args(arguments.split(' ')).current_dir(folder).output()?;
    if output.status.success() { Ok(started.elapsed()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// Gives the bytes in its files.
fn make_repository(work: &Path, files: usize) -> Result<u64> {
    let mut bytes = 0;
    for number in 0..files {
        let folder = work.join(format!("package{}/module{}", number / 1000, number / FILES_IN_A_FOLDER));
        let text = format!("fn function_{number}() {{}}\n").repeat(80);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("file{number}.rs")), &text)?;
        bytes += text.len() as u64;
    }
    fs::write(work.join(".gitignore"), "/target\n*.log\n*.o\nbuild/\n.env*\n**/generated/*.rs\n")?;
    // The threshold puts the objects in a pack, as a clone has them.
    for step in ["init -q", "-c core.bigFileThreshold=1 add .", "commit -qm files", "status"] {
        git(work, step)?;
    }
    Ok(bytes)
}

async fn wait_before_command(work: &Path, data: &Path) -> Result<Duration> {
    let log = Sessions::new(data).create(work);
    let mark = Arc::new(Mark::default());
    let model = Scripted::new().call("mark", json!({})).say("Done.");
    let builder = Session::builder(Arc::new(model)).folder(work).store(log.clone()).gate(Arc::new(AllowAll));
    let (session, mut connection) = Undo::new(&log, UndoLimits::default()).equip(builder.tool(mark.clone())).start()?;
    let started = Instant::now();
    connection.send(Command::send("work"));
    loop {
        match connection.next().await.ok_or("the session ended")? {
            Event::Notice(notice) => return Err(notice.text.into()),
            Event::TurnEnded(_) => break,
            _ => {}
        }
    }
    session.close().await;
    Ok(*mark.0.get().ok_or("the command never ran")? - started)
}

fn bytes_in(path: &Path) -> Result<u64> {
    if !path.is_dir() {
        return Ok(path.metadata()?.len());
    }
    fs::read_dir(path)?.map(|entry| bytes_in(&entry?.path())).sum()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let given: Vec<usize> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    println!("| Files | `git status` | First snapshot | Ratio | Later snapshot | Stored | Of the tree |");
    println!("|---:|---:|---:|---:|---:|---:|---:|");
    for files in if given.is_empty() { vec![20_000, 200_000] } else { given } {
        let root = tempfile::tempdir()?;
        let work = root.path().join("work");
        let tree = make_repository(&work, files)?;
        let mut runs = Vec::new();
        let mut stored = 0;
        for run in 0..RUNS {
            let data = root.path().join(format!("data{run}"));
            let status = git(&work, "status")?;
            let first = wait_before_command(&work, &data).await?;
            stored = bytes_in(&data.join("undo"))?;
            runs.push([status, first, wait_before_command(&work, &data).await?]);
        }
        let [status, first, later] = [0, 1, 2].map(|column| {
            runs.sort_by_key(|run| run[column]);
            runs[RUNS / 2][column].as_secs_f64() * 1000.0
        });
        let ratio = first / status;
        let megabytes = stored as f64 / 1e6;
        let share = 100.0 * stored as f64 / tree as f64;
        println!(
            "| {files} | {status:.0} ms | {first:.0} ms | {ratio:.1} | {later:.0} ms | {megabytes:.1} MB | {share:.1}% |"
        );
    }
    Ok(())
}
