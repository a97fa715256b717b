//! Rewrites the list of functions that the linker puts together in the `dist` build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{Model, Scratch, call, say, wait_for, wait_until};
use serde_json::json;

use crate::workspace::{output_text, root};

const SCRIPT: &str = "crates/cli/hot-code.ld";
const ANSWER: &str = "That is all.";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A dist build with symbols: cargo rustc --profile dist -p cxagent --bin cxagent -- -C strip=none
    #[arg(long, default_value = "target/dist/cxagent")]
    binary: PathBuf,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let binary = options.binary.canonicalize().with_context(|| format!("cannot use {}", options.binary.display()))?;
    let symbols = output_text(Command::new("nm").arg("--format=just-symbols").arg(&binary))?;
    let mut copies = BTreeMap::new();
    symbols.lines().for_each(|name| *copies.entry(without_hash(name)).or_insert(0) += 1);
    // A generic function has a copy for each type, and only the hash tells those that run from the rest.
    let pattern_for = |name: &str| match without_hash(name) {
        pattern if copies.get(&pattern) == Some(&1) => pattern,
        _ => format!("{}*", without_suffix(name)),
    };
    // A function goes with the first use that needs it.
    let mut patterns = BTreeMap::new();
    for (rank, scenario) in [idle_app, headless_turn, turn_in_the_app, web_server].into_iter().enumerate() {
        let scratch = Scratch::new(&binary);
        output_text(Command::new("git").args(["init", "--quiet"]).current_dir(&scratch.work))?;
        scratch.write("notes.txt", "one\n");
        let traces = scratch.root.join("traces");
        std::fs::create_dir(&traces)?;
        let output = format!("--callgrind-out-file={}/%p", traces.display());
        let skipped = "--trace-children-skip=*/git,*/sh,*/bash";
        let traced = ["--tool=callgrind", "--quiet", "--demangle=no", "--trace-children=yes", skipped, &output];
        scenario(&scratch, &[&traced[..], &[&*binary.to_string_lossy()]].concat())?;
        wait_until("the traced processes to end", || scratch.processes().is_empty());
        for trace in std::fs::read_dir(&traces)? {
            for name in functions_in(&std::fs::read_to_string(trace?.path())?, &binary) {
                patterns.entry(pattern_for(name)).or_insert(rank);
            }
        }
    }
    ensure!(patterns.contains_key("main*"), "valgrind found no symbols in {}; see --help", binary.display());
    let mut ranked: Vec<_> = patterns.into_iter().map(|(pattern, rank)| (rank, pattern)).collect();
    ranked.sort();
    let groups = ranked.chunk_by(|a, b| a.0 == b.0).map(|group| {
        let lines: String = group.iter().map(|(_, pattern)| format!(".text.{pattern}\n")).collect();
        format!("*(\n{lines})\n")
    });
    let heading = "/* Made by `cargo xtask hot-code`. A name that is out of date matches nothing, and does no harm. */";
    // The linker adds the other functions. Valgrind names only those of `.text`, so a section of its own would hide
    // the listed ones from the next run.
    let script =
        format!("{heading}\nSECTIONS {{ .text : {{\n{}}} }} INSERT BEFORE .fini;\n", groups.collect::<String>());
    std::fs::write(root().join(SCRIPT), script)?;
    println!("{SCRIPT} lists {} functions", ranked.len());
    Ok(())
}

/// Callgrind gives each object and function a number, and its name the first time.
fn functions_in<'a>(trace: &'a str, binary: &Path) -> Vec<&'a str> {
    let (mut names, mut is_ours, mut ours) = (BTreeMap::new(), false, Vec::new());
    for (key, value) in trace.lines().filter_map(|line| line.split_once('=')) {
        let (number, name) = value.split_once(' ').unwrap_or((value, ""));
        let name = *names.entry((key.trim_start_matches('c'), number)).or_insert(name);
        match key {
            "ob" => is_ours = Path::new(name) == binary,
            // A quote marks a recursion.
            "fn" if is_ours && !name.starts_with(['0', '(']) => ours.extend(name.split('\'').next()),
            _ => {}
        }
    }
    ours
}

/// LLVM numbers functions of the same name, differently in each build.
fn without_suffix(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('.').unwrap_or(name)
}

/// The hash changes with the compiler and the dependencies.
fn without_hash(name: &str) -> String {
    const HASH: usize = "17h0123456789abcdefE".len();
    let name = without_suffix(name);
    match name.split_at_checked(name.len().saturating_sub(HASH)) {
        Some((path, hash)) if hash.starts_with("17h") => format!("{path}17h*"),
        _ => format!("{name}*"),
    }
}

fn working_model(scratch: &Scratch) -> Model {
    let edit = json!({"path": "notes.txt", "old_string": "one", "new_string": "two"});
    let model = Model::new([
        call("run_shell", json!({"command": "seq 200"})),
        call("read_file", json!({"path": "notes.txt"})),
        call("replace_in_file", edit),
        say(ANSWER),
    ]);
    scratch.configure(&model, json!({}));
    model
}

fn valgrind(scratch: &Scratch, traced: &[&str]) -> Command {
    let mut command = Command::new("valgrind");
    command.args(traced).current_dir(&scratch.work).env_clear().envs(scratch.env.clone()).stdin(Stdio::null());
    command
}

fn idle_app(scratch: &Scratch, traced: &[&str]) -> Result<()> {
    let _model = working_model(scratch);
    let mut app = Terminal::run(scratch, "valgrind", &[traced, &["--trust"]].concat(), (140, 40));
    app.shows("scripted").press(keys::CTRL_Q);
    app.finish();
    Ok(())
}

fn headless_turn(scratch: &Scratch, traced: &[&str]) -> Result<()> {
    let _model = working_model(scratch);
    output_text(valgrind(scratch, traced).args(["--dangerously-skip-permissions", "-p", "Go."])).map(drop)
}

fn turn_in_the_app(scratch: &Scratch, traced: &[&str]) -> Result<()> {
    let _model = working_model(scratch);
    let mut app = Terminal::run(scratch, "valgrind", &[traced, &["--trust"]].concat(), (140, 40));
    app.shows("scripted").enter("Go.").shows(ANSWER).shows("1 file changed").press(keys::CTRL_Q);
    app.finish();
    Ok(())
}

fn web_server(scratch: &Scratch, traced: &[&str]) -> Result<()> {
    let _model = working_model(scratch);
    let printed = scratch.root.join("printed");
    let mut server =
        valgrind(scratch, traced).args(["web", "--port", "0"]).stdout(std::fs::File::create(&printed)?).spawn()?;
    let link = wait_for("the server's address", || {
        Some(std::fs::read_to_string(&printed).ok()?.split_once('\n')?.0.to_owned())
    });
    let (address, token) = link.split_once("/?token=").context("the server printed no link")?;
    let header = format!("Authorization: Bearer {token}");
    let fetched = ["/", "/api/sessions"].into_iter().try_for_each(|route| {
        output_text(
            Command::new("curl").args(["--silent", "--fail", "--header", &header]).arg(format!("{address}{route}")),
        )
        .map(drop)
    });
    output_text(Command::new("kill").arg(server.id().to_string()))?;
    server.wait()?;
    fetched
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_programs_own_functions_are_listed_and_without_their_hashes() {
        let trace = "ob=(1) /bin/x\nfn=(1) _ZN1a17h0123456789abcdefE.12'2\ncob=(2) /lib/c.so\ncfn=(2) free\n\
                     cfn=(3) sqlite3_step\nfn=(3)\nob=(2)\nfn=(2)\n";
        let names = functions_in(trace, Path::new("/bin/x"));
        assert_eq!(Vec::from_iter(names.into_iter().map(without_hash)), ["_ZN1a17h*", "sqlite3_step*"]);
    }
}
