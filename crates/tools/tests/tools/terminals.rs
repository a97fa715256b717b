//! Jobs on a terminal, with real programs.

use agent_core::{Answer, Command, Event, Prompt, TerminalAction, TerminalRequest, TerminalScreen, TerminalSize};
use serde_json::{Value, json};

use crate::rig::{Rig, has};
use crate::shell::shell;

const ASKS_TWICE: &str = r#"read -p 'name? ' name; echo "hello $name"; read -p 'more? ' more; echo "got $more""#;

async fn start(rig: &mut Rig, command: &str, prompt: &str) -> String {
    let text = rig.ok("run_shell", json!({"command": command, "tty": true, "wait_for": prompt})).await;
    assert!(!text.contains("No output has matched"), "{text}");
    text
}

async fn enter(rig: &mut Rig, text: &str, wait_for: &str) -> String {
    rig.ok("task_input", json!({"text": text, "wait_for": wait_for})).await
}

/// Waits for the end of the only job.
async fn last_input(rig: &mut Rig, mut arguments: Value) -> String {
    arguments["wait_for"] = "never printed".into();
    rig.ok("task_input", arguments).await
}

async fn screen(rig: &mut Rig, is_wanted: impl Fn(&TerminalScreen) -> bool) -> TerminalScreen {
    rig.until(|event| if let Event::Terminal(screen) = event { Some(*screen).filter(&is_wanted) } else { None }).await
}

#[tokio::test]
async fn what_is_typed_comes_back_with_what_follows() {
    let mut rig = Rig::new();
    let first = start(&mut rig, &format!("stty size </dev/tty; {ASKS_TWICE}"), r"name\?").await;
    has(&first, "40 120\nname?\n[Started background job job-1. To type into it, call task_input");
    assert_eq!(enter(&mut rig, "Zoë", r"more\?").await, "name? Zoë\nhello Zoë\nmore?\n[job-1 is still running.]");
    has(&last_input(&mut rig, json!({"keys": ["Ctrl+C"]})).await, "more? ^C\n[job-1 was killed by signal 2.]");
    has(&rig.error("task_input", json!({"text": "late"})).await, "Nothing was typed: job-1 was killed");
}

#[tokio::test]
async fn a_job_without_a_terminal_takes_no_input() {
    let mut rig = Rig::new();
    rig.ok("run_shell", json!({"command": "sleep 300", "background": true})).await;
    has(&rig.error("write_stdin", json!({"session_id": 1, "chars": "a\n"})).await, "tty set to true");
}

#[tokio::test]
async fn queries_are_answered_and_a_flood_keeps_its_ends() {
    let mut rig = Rig::new();
    let command =
        r#"stty -echo; printf 'ab\033[6n'; read -d R place; echo " at ${place#*[}"; read; seq 50000; read -p 'done> '"#;
    has(&start(&mut rig, command, "at .*\n").await, "ab at 1;3\n");
    let text = enter(&mut rig, "\n", "done>").await;
    assert!(
        text.starts_with("1\n2\n") && text.contains("All the output is in") && text.contains("50000\ndone>"),
        "{text}"
    );
}

#[tokio::test]
async fn git_stages_the_hunks_that_are_chosen() {
    let mut rig = Rig::new();
    let lines: String = (1..=30).map(|number| format!("line {number}\n")).collect();
    rig.write("a.txt", &lines);
    rig.ok("run_shell", shell("git init -q && git add a.txt")).await;
    rig.write("a.txt", lines.replace("line 2\n", "first\n").replace("line 29\n", "second\n"));
    has(&start(&mut rig, "git add -p", r"\(1/2\) Stage").await, "-line 2\n+first\n");
    has(&enter(&mut rig, "n", r"\(2/2\) Stage").await, "-line 29\n+second\n");
    has(&last_input(&mut rig, json!({"text": "y"})).await, "ended with exit code 0");
    assert_eq!(rig.ok("run_shell", shell("git show :a.txt")).await, lines.replace("line 29\n", "second\n"));
}

#[tokio::test]
async fn the_user_watches_takes_over_and_hands_back() {
    let mut rig = Rig::new();
    let request = |rig: &Rig, action| rig.connection.send(Command::Terminal(TerminalRequest::new("", action)));
    request(&rig, TerminalAction::Watch);
    has(&screen(&mut rig, |_| true).await.ended.unwrap(), "no such job");

    start(&mut rig, ASKS_TWICE, r"name\?").await;
    request(&rig, TerminalAction::Resize(TerminalSize::new(60, 10)));
    request(&rig, TerminalAction::Type("user\r".into()));
    let seen = screen(&mut rig, |screen| screen.contents.contains("more?")).await;
    assert_eq!((&*seen.job, seen.size, seen.taken_over), ("job-1", TerminalSize::new(60, 10), true));
    has(&rig.error("task_input", json!({"text": "model"})).await, "the user has taken over job-1");

    request(&rig, TerminalAction::HandBack);
    screen(&mut rig, |screen| !screen.taken_over).await;
    has(&rig.say("Well?").await.text(), "handed it back. It now shows:\nname? user\nhello user\nmore?");

    rig.slash("tasks");
    let question = rig.question().await;
    let Prompt::Picker(picker) = &question.prompt else { panic!("{question:?}") };
    rig.answer(&question, Answer::Picked { item: "job-1".into(), action: picker.items[0].actions.last().cloned() });
    let question = rig.question().await;
    rig.answer(&question, Answer::Form(vec![vec!["this".into()]]));
    has(&screen(&mut rig, |screen| screen.ended.is_some()).await.contents, "got this");
}

#[tokio::test]
#[ignore = "needs gdb"]
async fn gdb_stops_at_a_breakpoint() {
    let mut rig = Rig::new();
    rig.write("a.c", "int twice(int n) { return n + 2; }\nint main(void) { return twice(21) != 42; }\n");
    start(&mut rig, "cc -g a.c -o a && gdb -nx -q ./a", r"\(gdb\) $").await;
    enter(&mut rig, "break twice", r"\(gdb\) $").await;
    has(&enter(&mut rig, "run", r"\(gdb\) $").await, "twice (n=21) at a.c:1");
    assert_eq!(
        enter(&mut rig, "print n * 2", r"\(gdb\) $").await,
        "(gdb) print n * 2\n$1 = 42\n(gdb)\n[job-1 is still running.]"
    );
}

#[tokio::test]
#[ignore = "needs python3"]
async fn pdb_and_the_python_prompt_answer() {
    let mut rig = Rig::new();
    rig.write("a.py", "total = 40\nbreakpoint()\nprint('total', total)\n");
    start(&mut rig, "python3 -i a.py", r"\(Pdb\) $").await;
    enter(&mut rig, "total += 2", r"\(Pdb\) $").await;
    has(&enter(&mut rig, "c", ">>> $").await, "total 42\n>>>");
    has(&enter(&mut rig, "for i in (1, 2):\n  print(i * 111)\n\n", "222").await, "111\n222");
    has(&last_input(&mut rig, json!({"text": "exit(3)"})).await, "exit code 3");
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_node_prompt_answers() {
    let mut rig = Rig::new();
    start(&mut rig, "NODE_REPL_HISTORY= node", "> $").await;
    has(&enter(&mut rig, "[1, 2].map(n => n * 21)", r"42 \]\n").await, "> [1, 2].map(n => n * 21)\n[ 21, 42 ]\n");
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_curses_program_comes_as_its_screen() {
    let mut rig = Rig::new();
    rig.write(
        "menu.py",
        "import curses\n\
         def menu(screen: 'curses.window') -> int:\n chosen = 0\n while True:\n  \
         for row, name in enumerate(['apple', 'pear']):\n   screen.addstr(row + 1, 2, ('> ' if row == chosen else '  ') + name)\n  \
         screen.addstr(4, 0, 'first' if chosen == 0 else 'LAST!')\n  \
         if screen.getch() != curses.KEY_DOWN:\n   return chosen\n  chosen += 1\n\
         print('chose', curses.wrapper(menu))\n",
    );
    has(&start(&mut rig, "python3 menu.py", "first").await, "\n  > apple\n    pear\n\nfirst\n[That is the screen.");
    has(&rig.ok("task_input", json!({"keys": ["Down"], "wait_for": "LAST"})).await, "\n    apple\n  > pear\n");
    has(&last_input(&mut rig, json!({"text": "q"})).await, "chose 1\n[job-1 ended with exit code 0.]");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_terminal_works_in_the_sandbox() {
    let (mut rig, _policy) = crate::shell::in_the_real_sandbox();
    has(&start(&mut rig, &format!("stty size </dev/tty; {ASKS_TWICE}"), r"name\?").await, "40 120\nname?");
    has(&enter(&mut rig, "inside", r"more\?").await, "hello inside\n");
}

/// Without `wait_for`, the call has to notice by itself that the program has answered.
#[tokio::test]
async fn a_prompt_ends_the_wait() {
    let mut rig = Rig::new();
    start(&mut rig, ASKS_TWICE, r"name\?").await;
    has(&rig.ok("task_input", json!({"text": "you\n"})).await, "hello you\nmore?\n");
}

#[tokio::test]
async fn output_that_leaves_the_terminal_looking_the_same_is_still_new() {
    let mut rig = Rig::new();
    start(&mut rig, "stty -echo; while :; do yes | head -4000; read -p 'again> '; echo; done", "again>").await;
    has(&enter(&mut rig, "\n", "again>").await, "y\ny\nagain>");
}
