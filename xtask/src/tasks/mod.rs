//! Scores the binary and a real model on small coding tasks.

mod plain;
mod sets;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use cxagent_testkit::{Model, Scratch, call, say};
use serde_json::{Value, json};
use sets::{Set, Task};

use crate::workspace::Binary;

/// Commands run without a question, but write only in the scratch folder and reach no network.
const CONFINED: [&str; 4] = ["--trust", "--sandbox", "--permission-mode", "accept-edits"];

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    binary: Binary,
    /// The base URL of the model's server
    #[arg(long, required_unless_present = "self_test")]
    url: Option<String>,
    /// The model's id, if the server has several
    #[arg(long)]
    model: Option<String>,
    /// Which of our own sets to run
    #[arg(long, default_value = "everyday")]
    set: Set,
    /// Run every fifth task of this copy of HumanEvalFix's Python humanevalpack.jsonl instead
    #[arg(long, value_name = "FILE", conflicts_with = "set")]
    humanevalfix: Option<PathBuf>,
    /// The first task of that sample: 1 to develop on, 3 to report
    #[arg(long, default_value = "1", requires = "humanevalfix")]
    from: usize,
    /// Send one plain request for each HumanEvalFix task, with no agent
    #[arg(long, requires = "humanevalfix", conflicts_with_all = ["guided", "tries"])]
    plain: bool,
    /// Whether to guide the model; by default its size decides
    #[arg(long)]
    guided: Option<bool>,
    /// Pass --tries to cxagent
    #[arg(long)]
    tries: Option<u32>,
    /// The most steps that one try may take
    #[arg(long, default_value = "12")]
    max_turns: u32,
    /// How many tasks to run at once; give the server as many slots
    #[arg(long, default_value = "1")]
    jobs: std::num::NonZeroUsize,
    /// Run only these tasks
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// Show, without a model, that each check fails at first and passes after the task's solution
    #[arg(long)]
    self_test: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let binary = options.binary.path()?;
    let mut tasks = match &options.humanevalfix {
        Some(file) => sets::humanevalfix(file, options.from)?,
        None => options.set.tasks()?,
    };
    if let Some(name) = options.only.iter().find(|name| tasks.iter().all(|task| task.name != **name)) {
        return Err(anyhow!("this set has no task {name}"));
    }
    tasks.retain(|task| options.only.is_empty() || options.only.contains(&task.name));
    let waiting = Mutex::new(tasks.iter());
    let work = |job: usize| {
        let mut solved = 0;
        while let Some(task) = waiting.lock().ok().and_then(|mut waiting| waiting.next()) {
            let scratch = prepare(&binary, job, task);
            solved +=
                usize::from(if options.self_test { test(&scratch, task)? } else { score(&scratch, task, options)? });
        }
        Ok(solved)
    };
    let solved: Result<usize> = std::thread::scope(|scope| {
        let jobs: Vec<_> = (0..options.jobs.get()).map(|job| scope.spawn(move || work(job))).collect();
        jobs.into_iter().map(|job| job.join().map_err(|_| anyhow!("a job panicked"))?).sum()
    });
    println!("{} of {} solved", solved?, tasks.len());
    Ok(())
}

fn prepare(binary: &Path, job: usize, task: &Task) -> Scratch {
    // The system prompt names the folder. With one path for all of a job's tasks, the server reads that prompt once.
    let mut scratch = Scratch::named(binary, &format!("cxagent-tasks-{}-{job}", std::process::id()));
    // Python takes a file of the same size and second for the one that it has compiled.
    scratch.set_env("PYTHONDONTWRITEBYTECODE", "1");
    task.files.iter().for_each(|(path, content)| scratch.write(path, content));
    scratch
}

fn test(scratch: &Scratch, task: &Task) -> Result<bool> {
    ensure!(!is_solved(scratch, task, &task.goal)?, "{} passes untouched", task.name);
    let answer = confined_shell(scratch, &task.solution)?;
    ensure!(is_solved(scratch, task, &answer)?, "{} fails when it is solved", task.name);
    println!("{}: the check is sound", task.name);
    Ok(true)
}

fn score(scratch: &Scratch, task: &Task, options: &Options) -> Result<bool> {
    let started = Instant::now();
    let answer = if options.plain {
        plain::fix(scratch, options.url.as_deref().unwrap_or_default(), options.model.as_deref())?
    } else {
        let mut provider = json!({ "baseUrl": options.url, "model": options.model, "guided": options.guided });
        provider.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
        let mut flags = vec![format!("--max-turns={}", options.max_turns)];
        if let Some(tries) = options.tries {
            flags.push(format!("--tries={tries}"));
            flags.extend(task.verify.iter().map(|command| format!("--verify={command}")));
        }
        ask(scratch, provider, &flags, &task.goal)?
    };
    let seconds = started.elapsed().as_secs();
    let passed = is_solved(scratch, task, &answer)?;
    let quoted: String = answer.lines().map(|line| format!("\n    {}", line.escape_debug())).collect();
    println!("{}: {}, {seconds} s{quoted}", task.name, if passed { "ok" } else { "FAILS" });
    Ok(passed)
}

/// What the binary prints as its answer. A task that it fails at is no error, but a wrong set-up is.
fn ask(scratch: &Scratch, provider: Value, flags: &[String], goal: &str) -> Result<String> {
    let config = json!({ "providers": { "m": provider }, "defaultProvider": "m", "sandbox": { "network": false } });
    scratch.write(scratch.config_folder().join("config.json"), config.to_string());
    let output = scratch.command(&CONFINED).args(flags).args(["-p", "--", goal]).output()?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(!matches!(output.status.code(), Some(2) | None), "cxagent ended with {}\n{stderr}", output.status);
    if output.status.code() == Some(1) {
        eprintln!("cxagent failed: {}", stderr.trim().escape_debug());
    }
    Ok(stdout.into())
}

/// A check runs code that the model wrote, so it needs the sandbox too. A scripted model has the binary run it there.
fn confined_shell(scratch: &Scratch, script: &str) -> Result<String> {
    let file = scratch.root.join("tmp/script.sh");
    scratch.write(&file, script);
    let run = call("run_shell", json!({ "command": format!("bash {}", file.display()) }));
    // The script may change files, after which cxagent reminds the model to check them.
    let model = Model::new([run, say("Done."), say("Done.")]);
    ask(scratch, model.provider(), &[], "Run it.")?;
    Ok(model.requests().get(1).context("the binary did not run the script")?.last_result())
}

fn is_solved(scratch: &Scratch, task: &Task, answer: &str) -> Result<bool> {
    const PASSED: &str = "The check passed.";
    let is_kept =
        |path, content: &str| std::fs::read_to_string(scratch.work.join(path)).is_ok_and(|now| now == content);
    let others_are_kept =
        task.files.iter().all(|(path, content)| task.may_change.contains(path) || is_kept(path, content));
    let answer = answer.replace('\'', r"'\''");
    let script = format!("ANSWER='{answer}'\n({}) >/dev/null 2>&1 && echo {PASSED}", task.check);
    Ok(others_are_kept && confined_shell(scratch, &script)?.starts_with(PASSED))
}
