//! Starting, finding and stopping the server.

use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{Scratch, say, wait_until};
use serde_json::json;

use super::{Client, Web};
use crate::scripted;

/// A server in the background outlives whoever started it, also a test that fails.
struct StopsTheServer<'a>(&'a Scratch);

impl Drop for StopsTheServer<'_> {
    fn drop(&mut self) {
        self.0.run(&["web", "stop"]);
    }
}

#[test]
fn there_is_one_server_which_runs_in_the_background_until_it_is_stopped() {
    let (scratch, _model) = scripted([], json!({"web": {"port": 0, "prot": 1, "roots": [".", "gone"]}}));
    let _stops = StopsTheServer(&scratch);
    scratch.run(&["web", "status"]).exits(1).says("not running");
    let started = scratch.run(&["web", "--daemon"]).exits(0).says("Did you mean \"port\"?").says("gone in web.roots");
    assert!(Client::of(&started.stdout).sessions().is_empty());
    assert_eq!(scratch.run(&["web", "status"]).exits(0).stdout, started.stdout);
    assert_eq!(scratch.run(&["web", "--daemon"]).exits(0).says("running already").stdout, started.stdout);
    scratch.run(&["web"]).exits(2).says("cxagent web stop");
    scratch.run(&["web", "stop"]).exits(0).says("Stopped");
    wait_until("its process to end", || scratch.processes().is_empty());
    scratch.run(&["web", "status"]).exits(1);
}

#[test]
fn a_start_that_fails_says_why_also_in_the_background() {
    let (scratch, model) = scripted([say("A goal.")], json!({}));
    let taken = model.url().rsplit(':').next().unwrap().to_owned();
    scratch.run(&["web", "--daemon", "--port", &taken]).exits(2).says("Cannot listen on").says("--port");
    scratch.run(&["web", "--bind", "localhost"]).exits(2).says("IP address");
    assert_eq!(scratch.run(&["-p", "web", "status"]).exits(0).stdout, "A goal.\n");
    scratch.configure(&model, json!({"web": {"bind": "localhost"}}));
    scratch.run(&["web"]).exits(2).says("web.bind: This must be an IP address");
    scratch.configure(&model, json!({}));
    scratch.write(scratch.data_folder().join("web/keys.json"), r#"{"version": 1, "token": "", "secret": ""}"#);
    scratch.run(&["web", "--port", "0"]).exits(1).says("keys.json is damaged");
}

#[test]
fn keys_of_version_1_keep_their_token() {
    let (scratch, _model) = scripted([], json!({}));
    let [token, secret] = ["t", "s"].map(|letter| letter.repeat(43));
    let stored = json!({"version": 1, "token": token, "secret": secret, "certificate": null});
    scratch.write(scratch.data_folder().join("web/keys.json"), stored.to_string());
    assert_eq!(Web::start(&scratch, &[]).token, token);
}

#[test]
fn the_app_starts_and_stops_it() {
    let (scratch, _model) = scripted([], json!({"web": {"port": 0}}));
    let _stops = StopsTheServer(&scratch);
    let app = Terminal::start(&scratch, &["--trust", "--web"]);
    app.shows("/?token=").enter("/web stop").shows("has stopped");
    scratch.run(&["web", "status"]).exits(1);
    app.enter("/web");
    wait_until("the server", || scratch.run(&["web", "status"]).code == 0);
    let client = Client::of(&scratch.run(&["web", "status"]).stdout);
    app.shows(&format!("127.0.0.1:{}", client.port));
    drop(app);
    wait_until("the session to end", || scratch.hosts().is_empty());
    assert!(client.sessions().is_empty());
}
