use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use cxagent_os::{Child, RunOptions, Spawner};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe::Receiver;

const PATIENCE: Duration = Duration::from_secs(60);
const AS_VICTIM: &str = "CXAGENT_TEST_VICTIM";
/// Prints the ids of a process that ignores SIGTERM, one in a group of its own, and the shell.
const STUBBORN_FAMILY: &str = r#"trap '' TERM; sleep 300 & a=$!; set -m; sleep 300 & echo "ids $a $! $$"; wait"#;

fn shell(script: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", script]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    command
}

async fn output(spawner: &Spawner, command: Command) -> String {
    String::from_utf8(spawner.run(command, RunOptions::new(PATIENCE)).await.unwrap().stdout).unwrap()
}

async fn printed_ids(pipe: impl AsyncRead + Unpin) -> Vec<i32> {
    let mut lines = BufReader::new(pipe).lines();
    loop {
        if let Some((_, ids)) = lines.next_line().await.unwrap().unwrap().split_once("ids ") {
            return ids.split(' ').map(|id| id.parse().unwrap()).collect();
        }
    }
}

async fn start(spawner: &Spawner, script: &str) -> (Child, Vec<i32>) {
    let mut child = spawner.spawn(shell(script)).unwrap();
    let ids = printed_ids(child.stdout.as_mut().unwrap()).await;
    (child, ids)
}

fn runs(id: &i32) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

async fn all_end(ids: &[i32]) {
    eventually(|| !ids.iter().any(runs)).await;
}

async fn eventually(condition: impl Fn() -> bool) {
    let ended = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, ended).await.unwrap();
}

#[tokio::test]
async fn a_child_leads_its_own_session_without_a_terminal() {
    let stat = output(&Spawner::default(), shell("cat /proc/self/stat")).await;
    let fields: Vec<_> = stat.split(' ').collect();
    assert_eq!([fields[4], fields[5], fields[6]], [fields[0], fields[0], "0"]);
}

#[tokio::test]
async fn hidden_variables_stay_out_unless_the_command_sets_them() {
    let description = std::env::var("CARGO_PKG_DESCRIPTION").unwrap();
    let spawner = Spawner::new(vec!["CARGO_PKG_NAME".into(), "GIVEN".into()], vec![description[2..20].into()]);
    let mut command = shell(r#"echo "$CARGO_PKG_NAME|$CARGO_PKG_DESCRIPTION|$GIVEN|$CARGO_PKG_VERSION""#);
    command.env("GIVEN", "on purpose");
    assert_eq!(output(&spawner, command).await, format!("||on purpose|{}\n", env!("CARGO_PKG_VERSION")));
}

#[tokio::test]
async fn ending_escalates_and_reaches_other_groups() {
    let (mut child, ids) = start(&Spawner::default(), STUBBORN_FAMILY).await;
    assert_eq!(child.end().await.unwrap().signal(), Some(9));
    all_end(&ids).await;
}

#[tokio::test]
async fn ending_lets_a_child_clean_up() {
    let script = r#"trap 'exit 7' TERM; echo "ids $$"; while :; do :; done"#;
    let (mut child, _) = start(&Spawner::default(), script).await;
    assert_eq!(child.end().await.unwrap().code(), Some(7));
}

#[tokio::test]
async fn dropping_and_shutdown_end_everything() {
    let spawner = Spawner::default();
    let (dropped, ids) = start(&spawner, STUBBORN_FAMILY).await;
    drop(dropped);
    all_end(&ids).await;
    let (_held, ids) = start(&spawner, STUBBORN_FAMILY).await;
    spawner.shutdown().await;
    all_end(&ids).await;
    assert_eq!(output(&spawner, shell("echo again")).await, "again\n");
}

#[tokio::test]
async fn a_daemon_is_left_alone() {
    let spawner = Spawner::default();
    let (mut child, ids) = start(&spawner, r#"setsid sh -c 'echo "ids $$"; exec sleep 300' & wait"#).await;
    child.end().await;
    spawner.shutdown().await;
    let survived = runs(&ids[0]);
    kill_process(Pid::from_raw(ids[0]).unwrap(), Signal::KILL).unwrap();
    assert!(survived);
}

/// The test starts itself again, as the program that gets killed.
#[tokio::test]
async fn nothing_outlives_a_sigkill() {
    if std::env::var_os(AS_VICTIM).is_some() {
        let spawner = Spawner::default();
        output(&spawner, shell("true")).await;
        let mut command = shell(STUBBORN_FAMILY);
        command.stdout(Stdio::inherit());
        spawner.spawn(command).unwrap().wait().await.unwrap();
        return;
    }
    let mut victim = tokio::process::Command::new(std::env::current_exe().unwrap());
    victim.args(["--exact", "processes::nothing_outlives_a_sigkill"]).env(AS_VICTIM, "1").stdout(Stdio::piped());
    let mut victim = victim.spawn().unwrap();
    let ids = printed_ids(victim.stdout.as_mut().unwrap()).await;
    assert!(ids.iter().all(runs));
    victim.kill().await.unwrap();
    all_end(&ids).await;
}

/// The live reaper shells that the process `parent` started.
fn reapers_of(parent: u32) -> Vec<i32> {
    let read = |id: i32, file: &str| std::fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default();
    let ids = std::fs::read_dir("/proc").unwrap().flatten().filter_map(|it| it.file_name().to_str()?.parse().ok());
    ids.filter(|id| read(*id, "status").contains(&format!("\nPPid:\t{parent}\n")))
        .filter(|id| read(*id, "cmdline").contains("cxagent-reaper") && runs(id))
        .collect()
}

fn signal(id: i32, signal: Signal) {
    kill_process(Pid::from_raw(id).unwrap(), signal).unwrap();
}

/// This test program again, as one that starts a stubborn family, and then a few hundred commands when it is told to.
async fn start_victim() -> (tokio::process::Child, Vec<i32>) {
    let mut victim = tokio::process::Command::new(std::env::current_exe().unwrap());
    victim.args(["--exact", "processes::children_end_whatever_became_of_the_reapers"]).env(AS_VICTIM, "1");
    let mut victim = victim.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let ids = printed_ids(victim.stdout.as_mut().unwrap()).await;
    (victim, ids)
}

#[tokio::test]
async fn children_end_whatever_became_of_the_reapers() {
    if std::env::var_os(AS_VICTIM).is_some() {
        let spawner = Spawner::default();
        let family = || {
            let mut command = shell(STUBBORN_FAMILY);
            command.stdout(Stdio::inherit());
            spawner.spawn(command).unwrap()
        };
        let _first = family();
        tokio::io::stdin().read_u8().await.unwrap();
        // More reports than a socket holds.
        for _ in 0..400 {
            spawner.spawn(Command::new("/bin/true")).unwrap().wait().await.unwrap();
        }
        family().wait().await.unwrap();
        return;
    }
    for which in 0..2 {
        let (mut victim, ids) = start_victim().await;
        let id = victim.id().unwrap();
        // Stopped, it has no chance to replace the reaper.
        signal(id.cast_signed(), Signal::STOP);
        signal(reapers_of(id)[which], Signal::KILL);
        victim.kill().await.unwrap();
        all_end(&ids).await;
    }
    for harm in [Signal::KILL, Signal::STOP] {
        let (mut victim, mut ids) = start_victim().await;
        let id = victim.id().unwrap();
        let first = reapers_of(id);
        assert_eq!(first.len(), 2);
        first.iter().for_each(|reaper| signal(*reaper, harm));
        if harm == Signal::STOP {
            victim.stdin.as_mut().unwrap().write_u8(0).await.unwrap();
            ids.extend(printed_ids(victim.stdout.as_mut().unwrap()).await);
        }
        eventually(|| reapers_of(id).iter().filter(|reaper| !first.contains(reaper)).count() == 2).await;
        assert!(ids.iter().all(runs));
        victim.kill().await.unwrap();
        all_end(&ids).await;
        all_end(&first).await;
    }
}

#[tokio::test]
async fn run_feeds_input_and_caps_both_streams() {
    let options = RunOptions::new(PATIENCE).stdin(vec![b'x'; 1 << 20]).output_limit(10);
    let finished = Spawner::default().run(shell("cat; echo oops >&2; exit 3"), options).await.unwrap();
    assert_eq!((finished.code(), &*finished.stdout, &*finished.stderr), (Some(3), &b"xxxxxxxxxx"[..], &b"oops\n"[..]));
    assert_eq!(finished.dropped, (1 << 20) - 10);
}

#[tokio::test]
async fn run_returns_at_the_timeout_and_when_a_leftover_holds_the_pipe() {
    let spawner = Spawner::default();
    assert!(spawner.run(shell("yes"), RunOptions::new(Duration::from_millis(50))).await.unwrap().timed_out());
    all_end(&[output(&spawner, shell("sleep 300 & echo $!")).await.trim().parse().unwrap()]).await;
}

#[tokio::test]
async fn a_missing_program_is_an_error() {
    assert_eq!(Spawner::default().spawn(Command::new("/no/such/program")).unwrap_err().kind(), ErrorKind::NotFound);
}

fn plain(spawner: &Spawner, program: &str, script: &str, folder: &str) -> std::io::Result<(Child, Receiver)> {
    let (reader, writer) = std::io::pipe()?;
    let variables = [("GIVEN".as_ref(), "given".as_ref())];
    let child = spawner.spawn_plain(program.as_ref(), &["-c", script], &variables, folder.as_ref(), writer.into())?;
    Ok((child, Receiver::from_owned_fd(reader.into())?))
}

/// An absolute program takes the quick way, and a bare name the ordinary one.
#[tokio::test]
async fn a_plain_child_gets_the_same_terms_either_way() {
    let spawner = Spawner::new(vec!["CARGO_PKG_NAME".into()], Vec::new());
    let script = r#"cat; echo "$GIVEN|$CARGO_PKG_NAME|$(pwd)"; yes | head -1 >&2; grep SigBlk /proc/self/status
        read -r id _ _ _ group session terminal _ </proc/$$/stat; echo $((id - group)) $((id - session)) $terminal; exit 4"#;
    for program in ["/bin/sh", "sh"] {
        let (mut child, mut pipe) = plain(&spawner, program, script, "/").unwrap();
        let mut text = String::new();
        pipe.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "given||/\ny\nSigBlk:\t0000000000000000\n0 0 0\n");
        assert_eq!(child.wait().await.unwrap().code(), Some(4));
        assert_eq!(plain(&spawner, program, "", "/no/such/folder").unwrap_err().kind(), ErrorKind::NotFound);
        assert_eq!(plain(&spawner, program, "a\0b", "/").unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    assert_eq!(plain(&spawner, "/no/such/program", "", "/").unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_dropped_plain_child_is_ended_and_reaped() {
    let (child, pipe) = plain(&Spawner::default(), "/bin/bash", STUBBORN_FAMILY, "/").unwrap();
    let (ids, entry) = (printed_ids(pipe).await, format!("/proc/{}", child.id()));
    drop(child);
    all_end(&ids).await;
    eventually(|| !std::fs::exists(&entry).unwrap()).await;
}

#[tokio::test]
async fn what_may_linger_lasts_until_the_shutdown() {
    let (spawner, mut options) = (Spawner::default(), RunOptions::new(PATIENCE));
    options.linger = true;
    let finished = spawner.run(shell("sleep 300 & echo $!"), options).await.unwrap();
    let id = String::from_utf8(finished.stdout).unwrap().trim().parse().unwrap();
    output(&spawner, shell("true")).await;
    assert!(runs(&id));
    spawner.shutdown().await;
    assert!(!runs(&id));
}
