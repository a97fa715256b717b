//! Whole turns with real test runners, from the tables in `turns/`.
//!
//! In a table, `=== project NAME` begins a project, whose parts are `--- file PATH`. `=== turn TITLE` begins a turn on
//! the project above it, whose parts are more files and the model's replies: `--- write PATH`, `--- edit PATH` (the
//! old text, `>>>`, the new one), `--- run COMMAND`, `--- wait JOB` and `--- say TEXT`. After those the model
//! says "Done."
//!
//! Lines of `KEY: VALUE` come before the parts, and a turn has those of its project too.
//!
//! | Key | Value |
//! |---|---|
//! | `expect` | `verification` and `proof` |
//! | `check`, `flags`, `config`, `env` | `--verify`, flags in place of bypass mode, more config, `NAME=VALUE` |
//! | `before`, `after` | Commands that must succeed in the project |
//! | `exit`, `requests`, `failedBefore` | The exit code, the number of requests, and that field of the result |
//! | `told`, `shown` | A part of the model's last request, and of what the user sees |

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{Model, Reply, Scratch, call, say, together, wait_until};
use serde_json::json;

use super::{shell, write};
use crate::{BYPASS, scratch, scripted};

#[derive(Clone, Default)]
struct Entry {
    title: String,
    settings: Vec<(String, String)>,
    /// The kind, the rest of its line, and the text below.
    parts: Vec<(String, String, String)>,
}

impl Entry {
    fn read(text: &str) -> Self {
        let mut blocks = text.split("\n--- ");
        let mut head = blocks.next().unwrap().lines();
        let title = head.next().unwrap().into();
        let settings = head.filter(|line| !line.is_empty()).map(|line| line.split_once(": ").expect(line));
        let part = |block: &str| {
            let (line, body) = block.split_once('\n').unwrap_or((block, ""));
            let (kind, rest) = line.split_once(' ').unwrap();
            (kind.into(), rest.into(), body.trim_end().into())
        };
        Self {
            title,
            settings: settings.map(|(key, value)| (key.into(), value.into())).collect(),
            parts: blocks.map(part).collect(),
        }
    }

    fn all(&self, key: &'static str) -> impl Iterator<Item = &str> {
        self.settings.iter().filter(move |(other, _)| other == key).map(|(_, value)| &**value)
    }

    fn get(&self, key: &'static str) -> Option<&str> {
        self.all(key).last().filter(|value| *value != "none")
    }

    fn replies(&self) -> Vec<Reply> {
        let reply = |(kind, rest, body): &(String, String, String)| match &**kind {
            "file" => None,
            "write" => Some(overwrite(rest, &format!("{body}\n"))),
            "edit" => {
                let (old, new) = body.split_once("\n>>>").unwrap();
                let new = new.strip_prefix('\n').unwrap_or(new);
                Some(call("replace_in_file", json!({"path": rest, "old_string": old, "new_string": new})))
            }
            "run" => Some(shell(rest)),
            "wait" => Some(call("task_output", json!({"task_id": rest, "timeout_seconds": 60}))),
            "say" => Some(say(rest)),
            other => panic!("{other} is no kind of part"),
        };
        self.parts.iter().filter_map(reply).collect()
    }
}

/// A file that exists must be read first.
fn overwrite(path: &str, content: &str) -> Reply {
    together([call("read_file", json!({"path": path})), write(path, content)])
}

fn succeeds(scratch: &Scratch, line: &str) -> Result<(), String> {
    let mut command = Command::new("/bin/sh");
    let output =
        command.args(["-c", line]).current_dir(&scratch.work).env_clear().envs(scratch.env.clone()).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(format!("`{line}` failed: {output:?}")) }
}

fn set_up(turn: &Entry, model: &Model) -> Scratch {
    let mut scratch = scratch();
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    scratch.set_env("PATH", &format!("{toolchain}:/usr/local/bin:/usr/bin:/bin"));
    scratch.set_env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
    scratch.set_env("npm_config_update_notifier", "false");
    turn.all("env").map(|it| it.split_once('=').unwrap()).for_each(|(name, value)| scratch.set_env(name, value));
    scratch.configure(model, serde_json::from_str(turn.get("config").unwrap_or("{}")).unwrap());
    for (_, path, text) in turn.parts.iter().filter(|(kind, ..)| kind == "file") {
        scratch.write(path, format!("{text}\n"));
        // Python would take its cache for current, after an edit of the same length in the same second.
        let file = std::fs::File::open(scratch.work.join(path)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    }
    scratch
}

/// The error lists what is not as the table says.
fn play(turn: &Entry) -> Result<(), String> {
    let replies = Mutex::new(turn.replies().into_iter());
    let model = Model::answering(move |_| replies.lock().unwrap().next().unwrap_or_else(|| say("Done.")));
    let scratch = set_up(turn, &model);
    turn.all("before").try_for_each(|line| succeeds(&scratch, line))?;
    let mut flags = vec!["-p", "Go.", "--output-format", "json", "--verbose"];
    flags.extend(turn.get("flags").unwrap_or(BYPASS).split(' '));
    flags.extend(turn.get("check").into_iter().flat_map(|check| ["--verify", check]));
    let finished = scratch.run(&flags);

    let (result, requests) = (finished.json(), model.requests());
    let field = |name: &str| result["cxagent"][name].to_string().replace('"', "");
    let mut faults = Vec::new();
    for (key, found, wanted) in [
        ("expect", format!("{} {}", field("verification"), field("proof")), Some(turn.get("expect").unwrap())),
        ("exit", finished.code.to_string(), turn.get("exit").or(Some("0"))),
        ("requests", requests.len().to_string(), turn.get("requests")),
        ("failedBefore", field("failedBefore"), turn.get("failedBefore")),
    ] {
        faults.extend(wanted.filter(|wanted| *wanted != found).map(|wanted| format!("{key}: {found}, not {wanted}")));
    }
    let last = requests.last().unwrap();
    let told = [vec![last.system()], last.user_texts(), last.results()].concat().join("\n");
    faults
        .extend(turn.all("told").filter(|part| !told.contains(part)).map(|part| format!("not told {part:?}: {told}")));
    faults.extend(
        turn.all("shown").filter(|part| !finished.stderr.contains(part)).map(|part| format!("not shown {part:?}")),
    );
    faults.extend(turn.all("after").filter_map(|line| succeeds(&scratch, line).err()));
    faults.extend(views_left(&scratch).then(|| "a scratch view is left".into()));
    if faults.is_empty() { Ok(()) } else { Err(format!("{}\n{}", faults.join("\n"), finished.stderr)) }
}

fn views_left(scratch: &Scratch) -> bool {
    scratch.data_folder().join("views").read_dir().is_ok_and(|mut views| views.next().is_some())
}

fn play_table(name: &str) {
    let folder = Path::new(file!()).with_file_name("turns");
    let table =
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder).join(name)).unwrap();
    let (mut project, mut played, mut faults) = (Entry::default(), 0, Vec::new());
    for entry in format!("\n{table}").split("\n=== ").skip(1).map(Entry::read) {
        if entry.title.starts_with("project ") {
            project = entry;
            continue;
        }
        let settings = [&project.settings[..], &entry.settings].concat();
        let turn = Entry { settings, parts: [&project.parts[..], &entry.parts].concat(), ..entry };
        faults.extend(play(&turn).err().map(|fault| format!("=== {}\n{fault}", turn.title)));
        played += 1;
    }
    assert!(played > 0 && faults.is_empty(), "{} of {played} turns differ:\n{}", faults.len(), faults.join("\n"));
}

#[test]
#[ignore = "needs pytest and overlay mounts"]
fn the_rules_of_a_verdict() {
    play_table("rules.txt");
}

#[test]
#[ignore = "needs pytest and overlay mounts"]
fn turns_in_python() {
    play_table("python.txt");
}

#[test]
#[ignore = "needs overlay mounts"]
fn turns_in_rust() {
    play_table("rust.txt");
}

#[test]
#[ignore = "needs npm and overlay mounts"]
fn turns_in_javascript() {
    play_table("javascript.txt");
}

#[test]
#[ignore = "needs cmake and overlay mounts"]
fn turns_in_c() {
    play_table("c.txt");
}

#[test]
fn a_proof_shows_its_progress_and_esc_stops_it() {
    let script = [overwrite("state.sh", "state=new"), say("Done.")];
    let (scratch, _model) = scripted(script, json!({"verify": "sh test.sh"}));
    scratch.write("state.sh", "state=old");
    scratch
        .write("test.sh", ". ./state.sh; echo \"on the $state code\"; test $state = new || { touch made; sleep 600; }");
    let app = Terminal::start(&scratch, &[BYPASS, "go"]);
    app.shows("Proof").shows("on the old code").press(keys::ESC).shows("Stopped");
    let sleeps = |id: &u32| std::fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|it| it.starts_with(b"sleep"));
    wait_until("the run and its view to go", || !scratch.processes().iter().any(sleeps) && !views_left(&scratch));
    assert_eq!((scratch.read("state.sh").as_str(), scratch.exists("made")), ("state=new", false));
}
