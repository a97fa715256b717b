//! The page in Chromium, on a desk and on a phone. Each test gives the model's script, and runs the scenario of its
//! name in `tests/browser`. With `CXAGENT_TEST_SCREENSHOTS` set to a folder, each screen is saved there.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{Reply, Scratch, call, say, together};
use serde_json::json;

use super::Web;
use crate::walk_away::{CHECK, edit, fix, repository, sh, shell, tries};
use crate::{BYPASS, scripted};

/// Runs a scenario. `serve` does what it asks for beside the browser.
fn drive(scenario: &str, size: &str, scratch: &Scratch, link: &str, mut serve: impl FnMut(&str)) {
    let mut node = Command::new("node");
    node.args([concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/browser/run.mjs"), scenario, size, link]);
    node.current_dir(&scratch.work).env_clear().envs(scratch.env.clone());
    node.envs(std::env::vars().filter(|(name, _)| name == "PATH" || name.starts_with("CXAGENT_TEST_")));
    let mut node = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answers = node.stdin.take().unwrap();
    let mut said = String::new();
    for line in BufReader::new(node.stdout.take().unwrap()).lines().map(Result::unwrap) {
        match line.strip_prefix("please ") {
            Some(wish) => {
                serve(wish);
                writeln!(answers).unwrap();
            }
            None => said += &format!("{line}\n"),
        }
    }
    assert!(node.wait().unwrap().success() && said == "passed\n", "{said}");
}

macro_rules! at_both_sizes {
    ($($scenario:ident),*) => {$(
        mod $scenario {
            #[test]
            #[ignore = "needs chromium and playwright-core"]
            fn on_a_desk() {
                super::$scenario("desk");
            }

            #[test]
            #[ignore = "needs chromium and playwright-core"]
            fn on_a_phone() {
                super::$scenario("phone");
            }
        }
    )*};
}

at_both_sizes!(conversation, questions, workers, review, attempts, files, sharing, overview);

fn until(file: &str) -> Reply {
    shell(&format!("echo \"waiting for {file}\"; until [ -e ../{file} ]; do sleep 0.05; done"))
}

fn todos(statuses: [&str; 2]) -> Reply {
    let todos = json!([{"text": "Find the cause", "status": statuses[0]}, {"text": "Fix it", "status": statuses[1]}]);
    call("todowrite", json!({"todos": todos}))
}

fn conversation(size: &str) {
    let answer = "`sum` **subtracted** its arguments. It adds them now:\n\n```sh\n# Adds two numbers.\nsum() { echo $(($1 + $2)); }\n```\n\n| Input | Before | After |\n|---|--:|--:|\n| 2 2 | 0 | 4 |";
    let script = [
        Reply {
            reasoning: "The test calls sum.".into(),
            ..together([todos(["in_progress", "pending"]), call("read_file", json!({"path": "sum.sh"}))])
        },
        shell("sh -x test.sh"),
        until("go"),
        together([fix(), todos(["completed", "completed"])]),
        Reply { piece: 9, ..say(answer) },
        say("This reply never").stalled(),
    ];
    let (scratch, model) = scripted(script, json!({}));
    let mut priced = model.provider();
    priced["price"] = json!({"input": 10});
    let mut other = model.provider();
    other["model"] = "second-model".into();
    scratch.configure(&model, json!({"verify": CHECK, "providers": {"m": priced, "other": other}}));
    repository(&scratch);
    let web = Web::start(&scratch, &[]);
    drive("conversation", size, &scratch, &web.link, |_| {});
    assert!(model.request(3).text().contains("Keep the comments."));
}

fn questions(size: &str) {
    let options = json!([{"label": "Red", "description": "Like a warning"}, {"label": "Green"}, {"label": "Blue"}]);
    let asked = json!([
        {"header": "Colour", "question": "Which colour?", "options": options},
        {"header": "Extras", "question": "Which others?", "options": options, "multiple": true},
        {"header": "Order", "question": "In which order?", "options": options, "order": true},
    ]);
    let script = [
        call("ask_user", json!({"questions": asked})),
        call("ask_secret", json!({"name": "db password", "reason": "To reach the database"})),
        shell("touch refused"),
        call("write_file", json!({"path": "notes.py", "content": "def note():\n    return 1\n"})),
        shell("touch first"),
        shell("touch second"),
        say("Answered."),
        call("submit_plan", json!({"summary": "Make `sum` add.", "steps": ["Read it", "Delete it", "Test it"]})),
        say("Planned."),
    ];
    let (scratch, model) = scripted(script, json!({"verify": ""}));
    let web = Web::start(&scratch, &["--trust", "--permission-mode", "always-ask"]);
    drive("questions", size, &scratch, &web.link, |_| {});

    let last = model.requests().pop().unwrap();
    let results = last.results();
    let in_order =
        |text: &str, parts: &[&str]| parts.iter().try_fold(text, |rest, part| Some(rest.split_once(part)?.1)).is_some();
    assert!(in_order(&results[0], &["Teal", "Red", "Blue", "Green", "Red", "Blue"]), "{}", results[0]);
    assert!(results[1].contains("SECRET_DB_PASSWORD") && !last.text().contains("hunter2-hunter2"), "{}", results[1]);
    assert!(results[2].contains("Use a note.") && !scratch.exists("refused") && scratch.exists("second"));
    assert!(
        in_order(&results[6], &["Test it", "Read it twice", "Tell me"]) && !results[6].contains("Delete it"),
        "{}",
        results[6]
    );
    assert!(results[6].contains("Be careful."), "{}", results[6]);
}

fn workers(size: &str) {
    let script = [
        call("agent", json!({"type": "explore", "description": "Find the sum", "prompt": "Where is sum defined?"})),
        call("read_file", json!({"path": "sum.sh"})),
        say("It is in sum.sh.\nLine two.\nLine three.\nLine four."),
        shell("codex exec -m gpt-5 'Review the parser'"),
        say("Both are back."),
    ];
    let (mut scratch, _model) = scripted(script, json!({}));
    repository(&scratch);
    let program = scratch.root.join("bin/codex");
    scratch.write(&program, "#!/bin/sh\nprintf 'reading files\\ntokens used\\n1,234\\nThe parser is sound.\\n'\n");
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    scratch.set_env("PATH", &format!("{}/bin:/usr/bin:/bin", scratch.root.display()));
    let web = Web::start(&scratch, &[BYPASS]);
    drive("workers", size, &scratch, &web.link, |_| {});
}

fn review(size: &str) {
    let write = |path: &str| call("write_file", json!({"path": path, "content": "new\n"}));
    let script = [
        together([
            fix(),
            edit("long.py", "a1 = 1\n", "a1 = 'one'\n"),
            edit("long.py", "a30 = 30", "a30 = 0"),
            write("a.txt"),
            write("b.txt"),
        ]),
        say("Changed."),
        say("Noted."),
        fix(),
        say("Fixed in the copy."),
        write("unwanted.txt"),
        say("Written in the copy."),
    ];
    let (scratch, model) = scripted(script, json!({"verify": CHECK}));
    scratch.write("long.py", (1..=30).map(|line| format!("a{line} = {line}\n")).collect::<String>());
    repository(&scratch);
    let web = Web::start(&scratch, &["--trust"]);
    drive("review", size, &scratch, &web.link, |_| {});
    assert!(model.request(2).text().contains(r"long.py:1\n> a1 = 'one'\nKeep it a number."));
    assert_eq!(sh(&scratch, "sh test.sh; git status --porcelain; git branch"), " M sum.sh\n* main\n");
}

fn attempts(size: &str) {
    let model =
        tries::attempts(vec![vec![edit("sum.sh", "$1 - $2", "$1 / $2")], vec![edit("sum.sh", "$1 - $2", "$1 % $2")]]);
    let scratch = tries::set_up(&model, 1, json!({"verify": CHECK}));
    let web = Web::start(&scratch, &["--trust"]);
    drive("attempts", size, &scratch, &web.link, |_| {});
    assert!(scratch.read("sum.sh").contains("$1 % $2"));
}

fn files(size: &str) {
    const HOSTILE: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";
    let show = |path: &str| call("show_file", json!({"path": path}));
    let reply = |url: &str| {
        format!(
            "{HOSTILE} [press](javascript:alert(3)) ![tracker]({url}/pixel.png) a\u{202e}b\n\n```\"><b>\n{HOSTILE}\n```"
        )
    };
    let elsewhere = cxagent_testkit::http::Server::start(|request| panic!("the page asked for {}", request.path));
    let script = [
        say("I have them."),
        together([
            show("chart.png"),
            show("chart.svg"),
            show("report.html"),
            call("read_file", json!({"path": "report.html"})),
        ]),
        say(reply(&elsewhere.url())),
    ];
    let (scratch, model) = scripted(script, json!({}));
    scratch.write("chart.png", include_bytes!("../../../crates/web/assets/icon-192.png"));
    scratch.write("chart.svg", "<svg xmlns='http://www.w3.org/2000/svg' width='90' height='40'><script>alert(4)</script><rect width='90' height='40' fill='teal'/></svg>");
    scratch.write("report.html", HOSTILE);
    let web = Web::start(&scratch, &["--trust"]);
    drive("files", size, &scratch, &web.link, |_| {});
    let sent = model.request(0).text();
    for part in ["Picked text", "Dropped tëxt", "data:image/png;base64,"] {
        assert!(sent.contains(part), "{part}: {sent}");
    }
    assert!(!sent.contains("Removed text"));
}

fn sharing(size: &str) {
    let script = [
        say("Begun in the terminal."),
        shell("touch asked"),
        until("go"),
        say("Finished while the server was down."),
        say("Got the offline one."),
        say("Got the unconfirmed one."),
        say("Got the one before the crash."),
        say("The last reply."),
    ];
    let (scratch, model) =
        scripted(script, json!({"verify": "", "permissions": {"allow": ["run_shell(echo *)", "run_shell(sleep *)"]}}));
    let app = Terminal::start(&scratch, &["--trust"]);
    app.shows("accept-edits").enter("From the terminal.").shows("Begun in the terminal.");
    let mut web = Some(Web::start(&scratch, &[]));
    let client = web.as_ref().unwrap().client.clone();
    drive("sharing", size, &scratch, &client.link, |wish| match wish.split_once(": ") {
        Some(("see", text)) => {
            app.shows(text);
        }
        Some(("stop", _)) => drop(web.take().unwrap().process.kill()),
        Some(("start", _)) => web = Some(Web::start(&scratch, &["--port", &client.port.to_string()])),
        _ => panic!("{wish}"),
    });
    let texts = model.requests().pop().unwrap().user_texts();
    let typed: Vec<_> = texts.iter().filter_map(|text| text.lines().find(|line| line.starts_with("From "))).collect();
    let expected = ["the terminal", "the browser", "a tunnel", "a bad line", "a crash", "a draft"];
    assert_eq!(typed, expected.map(|place| format!("From {place}.")));
}

fn overview(size: &str) {
    let script = [
        fix(),
        say("It adds now, you zebra."),
        say("It exports a table."),
        until("never"),
        shell("touch asked"),
        say("Resumed."),
        say("Resumed by a message."),
    ];
    let config = json!({"verify": CHECK, "web": {"roots": ["~/projects"], "users": {"me": "a plain password"}}});
    let (mut scratch, _model) = scripted(script, config);
    let start = scratch.work.clone();
    let mut apps = Vec::new();
    for (folder, goal) in [
        ("calculator", "Make sum add"),
        ("reports", "What does the export do?"),
        ("server", "Run the slow tests"),
        ("site", "Add a page"),
    ] {
        scratch.work = scratch.home.join("projects").join(folder);
        repository(&scratch);
        match folder {
            "server" => apps.push(Terminal::start(&scratch, &[BYPASS, goal])),
            "site" => apps.push(Terminal::start(&scratch, &["--trust", goal])),
            _ => drop(scratch.run(&["-p", BYPASS, goal]).exits(0)),
        }
        if let Some(app) = apps.last() {
            app.shows(if folder == "server" { "until [" } else { "Allow" });
        }
    }
    scratch.work = start;
    let web = Web::start(&scratch, &["--bind", "0.0.0.0", "--self-signed"]);
    assert!(web.link.starts_with("https://") && web.process.stderr().contains("SHA-256"));
    web.bare("GET /", &[], "").is(400).says("https://");
    drive("overview", size, &scratch, &format!("https://127.0.0.1:{}/", web.port), |_| {});
}
