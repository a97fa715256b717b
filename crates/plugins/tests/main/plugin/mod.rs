mod abi;
mod c_json;
mod faults;
mod identity;
mod install;
mod manager;
mod publish;
mod puppet;
mod rig;
mod session;
mod shelf;
mod sidecar;

use std::time::{Duration, Instant};

use cxagent_os::Spawner;
use cxagent_plugins::plugin::{Launcher, Problems};

fn launcher() -> Launcher {
    Launcher::new(Spawner::default()).helper(env!("CARGO_BIN_EXE_cxagent-plugin-helper"))
}

fn fields(problems: &Problems) -> Vec<&str> {
    problems.iter().map(|problem| problem.field.as_str()).collect()
}

/// Waits for a condition while the runtime's other tasks go on.
async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < cxagent_testkit::PATIENCE, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[track_caller]
fn has(text: impl ToString, wanted: &str) {
    let text = text.to_string();
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
