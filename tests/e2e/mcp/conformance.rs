//! The client scenarios of the official conformance suite, whose servers are on loopback.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{Model, Running, Scratch, call, say, wait_for, wait_until};
use serde_json::{Value, json};
use url::Url;

/// The suite starts this as the client. It hands the scenario to the test, and waits until that is done.
const RELAY: &str = r#"mkdir -p "jobs/$MCP_CONFORMANCE_SCENARIO" && cd "jobs/$MCP_CONFORMANCE_SCENARIO" &&
printf %s "$MCP_CONFORMANCE_CONTEXT" > context && echo "$1" > new && mv new url &&
while [ -e url ]; do sleep 0.05; done"#;
const FORM: &str = "The MCP server 's' asks";
/// All but the four that `docs/mcp.md` names.
const SCENARIOS: &str = "initialize tools_call elicitation-sep1034-client-defaults sse-retry auth/metadata-default \
    auth/metadata-var1 auth/metadata-var2 auth/metadata-var3 auth/basic-cimd auth/scope-from-www-authenticate \
    auth/scope-from-scopes-supported auth/scope-omitted-when-undefined auth/scope-step-up auth/scope-retry-limit \
    auth/token-endpoint-auth-basic auth/token-endpoint-auth-post auth/token-endpoint-auth-none auth/resource-mismatch \
    auth/offline-access-scope auth/offline-access-not-supported \
    auth/pre-registration auth/2025-03-26-oauth-endpoint-fallback";

#[test]
#[ignore = "needs the MCP conformance suite, Node 22 and curl"]
fn the_client_scenarios_pass() {
    let variable = |name| std::env::var(name).expect("set by .ci/install");
    let suite = variable("CXAGENT_TEST_NPM") + "/node_modules/@modelcontextprotocol/conformance/dist/index.js";
    let model = Model::answering(|request| match request.tools().iter().find(|name| name.starts_with("mcp__")) {
        Some(tool) if request.results().is_empty() => call(tool, json!({"a": 1, "b": 2})),
        _ => say(format!("Finished {} {}", request.user_texts().len(), request.results().concat())),
    });
    let failures = |scenario: &str| {
        let scratch = crate::scratch();
        scratch.write("relay.sh", RELAY);
        let mut node = Command::new(variable("CXAGENT_TEST_NODE"));
        node.args([&suite, "client", "--command", "sh relay.sh", "--scenario", scenario, "--timeout", "120000"]);
        let node = Running::start(node.current_dir(&scratch.work).env_clear().envs(scratch.env.clone()));
        let job = Path::new("jobs").join(scenario);
        wait_until("the scenario's server", || scratch.exists(job.join("url")));
        let context = serde_json::from_str(&scratch.read(job.join("context"))).unwrap_or_default();
        scratch.configure(&model, json!({"mcp": {"s": server(scenario, &scratch.read(job.join("url")), &context)}}));
        act(scenario, &scratch);
        std::fs::remove_file(scratch.work.join(job).join("url")).unwrap();
        let report = node.finish();
        println!("{scenario}: exit {}", report.code);
        (report.code != 0).then(|| format!("{scenario}:\n{}{}", report.stdout, report.stderr))
    };
    let scenarios: Vec<_> = SCENARIOS.split(' ').collect();
    let failed: Vec<_> = std::thread::scope(|scope| {
        let run = |some: &'_ [&str]| some.iter().copied().filter_map(failures).collect::<Vec<_>>();
        let threads: Vec<_> = scenarios.chunks(8).map(|some| scope.spawn(move || run(some))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

fn server(scenario: &str, url: &str, context: &Value) -> Value {
    let mut server = json!({"url": url.trim()});
    if scenario == "auth/basic-cimd" {
        // The suite only compares this id. Nobody fetches it.
        server["oauth"] = json!({"clientId": "https://conformance-test.local/client-metadata.json"});
    } else if context["client_id"].is_string() {
        server["oauth"] = json!({"clientId": context["client_id"], "clientSecret": context["client_secret"]});
    }
    server
}

/// What a user would do: call the tool, signing in when cxagent says so.
fn act(scenario: &str, scratch: &Scratch) {
    if scenario.starts_with("elicitation") {
        let app = Terminal::start(scratch, &["--trust", crate::BYPASS]);
        // The app does not wait for a server, so an early turn may lack its tool.
        let is_asked = |end: &String| {
            app.shows("Ask anything").enter("go");
            app.wait("a form or an answer", |app| [FORM, end].iter().any(|text| app.text().contains(text)));
            app.text().contains(FORM)
        };
        let end = (1..20).map(|turn| format!("Finished {turn}")).find(is_asked).unwrap();
        return wait_until("each default to be accepted", || {
            std::thread::sleep(Duration::from_millis(600));
            app.press("\r").text().contains(&end)
        });
    }
    for _ in 0..3 {
        let run = scratch.run(&["-p", "go", crate::BYPASS]);
        if !(run.stdout + &run.stderr).contains("login") {
            return;
        }
        let login = scratch.start(&["mcp", "login", "s"]);
        let page = wait_for("the sign-in page, or a refusal", || {
            let is_over = !cxagent_testkit::is_alive(login.id());
            let page = login.stderr().lines().find_map(|line| Url::parse(line).ok().filter(Url::has_host));
            (page.is_some() || is_over).then_some(page)
        });
        let Some(page) = page else { return };
        assert!(matches!(page.host_str(), Some("localhost" | "127.0.0.1")), "{page}");
        Running::start(Command::new("curl").args(["-qsL", "--noproxy", "*", page.as_str()])).finish();
        login.finish();
    }
}
