//! A plugin that crashes, hangs or floods fails its own call, and leaves nothing behind.

use std::time::Duration;

use cxagent_testkit::is_alive;
use serde_json::json;

use super::abi::Stage;
use super::{has, until};

async fn family(stage: &Stage) -> Vec<u32> {
    let pids: Vec<u32> = stage.content("spawn").await.split(' ').map(|pid| pid.parse().unwrap()).collect();
    assert!(pids.iter().all(|pid| is_alive(*pid)));
    pids
}

#[tokio::test]
async fn after_a_crash_or_a_flood_the_next_call_starts_it_again() {
    let stage = Stage::new(json!({}));
    for (order, wanted) in [
        ("crash", "(SIGABRT)). It last printed:\nlast words"),
        ("exit", "its process exited (exit status: 3)"),
        ("flood", "more than 16 MiB of reports"),
    ] {
        // Its child holds the pipes open, and ignores SIGTERM.
        let before = family(&stage).await;
        has(stage.failure(order).await, wanted);
        assert_ne!(stage.content("pid").await, before[0].to_string());
        assert!(!before.iter().any(|pid| is_alive(*pid)), "{order}");
    }
}

#[tokio::test]
async fn a_crash_fails_every_open_call() {
    let stage = Stage::new(json!({}));
    let crash = async {
        until("the first call", || stage.trace().ends_with("invoke")).await;
        stage.failure("crash").await
    };
    let (waiting, crashed) = tokio::join!(stage.failure("hang"), crash);
    assert_eq!(waiting, crashed);
}

#[tokio::test]
async fn a_silent_call_counts_as_hung() {
    let stage = Stage::with(json!({}), "-DCONTRACT=4", |setup| setup.patience = Some(Duration::from_secs(2)));
    let before = family(&stage).await;
    has(stage.failure("hang").await, "did not respond for 2.0s");
    assert_ne!(stage.content("pid").await, before[0].to_string());
}

#[tokio::test]
async fn an_oversized_result_fails_only_its_call() {
    let stage = Stage::new(json!({}));
    let pid = stage.content("pid").await;
    has(stage.failure("huge").await, "it returned 17 MiB, and the limit is 16 MiB");
    assert_eq!(stage.content("pid").await, pid);
}

#[tokio::test]
async fn printing_and_reading_do_not_touch_the_pipes() {
    let stage = Stage::new(json!({}));
    assert_eq!(stage.content("print").await, "printed");
    has(&stage.heard()[0], "forged");
}

#[tokio::test]
async fn logging_outside_calls_is_rationed() {
    let stage = Stage::new(json!({}));
    stage.content("chatter").await;
    let heard = stage.heard();
    assert_eq!((heard.len(), heard[50].as_str()), (51, "log [Info] It logs too much; lines are left out."));
}

#[tokio::test]
async fn stopping_reaps_what_it_spawned_even_if_stop_hangs() {
    let stage = Stage::with(json!({}), "-DCONTRACT=4", |setup| setup.settings = json!({"stop": "hang"}));
    let pids = family(&stage).await;
    has(stage.plugin.stop().await.unwrap_err(), "did not stop cleanly");
    assert!(!pids.into_iter().any(is_alive));
}

#[tokio::test]
async fn dropping_it_reaps_what_it_spawned() {
    let pids = family(&Stage::new(json!({}))).await;
    until("them to end", || !pids.iter().any(|pid| is_alive(*pid))).await;
}
