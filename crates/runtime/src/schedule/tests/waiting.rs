//! The clock jumps while the timers stand still, as on a machine that slept.

use std::sync::Arc;
use std::time::Duration;

use agent_core::{Connection, Event, Input, Outcome, Scripted, Session};
use serde_json::json;

use super::super::launch::Launcher;
use super::super::sleep::Sleep;
use super::super::watch::JobWatcher;
use super::{Rig, When, hourly, moment};
use crate::Folders;

async fn until<T>(connection: &mut Connection, pick: impl Fn(Event) -> Option<T>) -> T {
    let found = async {
        loop {
            if let Some(value) = pick(connection.next().await.unwrap()) {
                return value;
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(60), found).await.unwrap()
}

async fn notice(connection: &mut Connection) -> String {
    until(connection, |event| if let Event::Notice(notice) = event { Some(notice.text) } else { None }).await
}

#[tokio::test]
async fn an_open_session_tells_what_it_missed_and_goes_by_the_wall_clock() {
    let rig = Rig::at("2025-06-02T08:30Z");
    rig.reminder(When::Once(moment("2025-06-09T00:00Z")));
    let repeating = rig.reminder(hourly());
    for time in ["2025-06-02T09:00Z", "2025-06-02T10:00Z", "2025-06-02T11:00Z"] {
        rig.set_clock(time);
        rig.timetable.round().unwrap();
    }
    rig.timetable.remove(&repeating).unwrap();

    let launcher = Launcher::new("unused".into(), &Folders::locate(Some(rig.folder.path())).unwrap(), true);
    let watch = JobWatcher { timetable: rig.timetable.clone(), launcher, changed: Arc::default() };
    let builder = Session::builder(Arc::new(Scripted::new())).folder(rig.folder.path()).extension(Arc::new(watch));
    let (_session, mut connection) = builder.start().unwrap();
    assert_eq!(notice(&mut connection).await, "Reminder: Stretch.\n/schedule has 2 earlier runs.");
    rig.set_clock("2025-06-10T07:00Z");
    assert_eq!(notice(&mut connection).await, "Reminder (due Mon 2025-06-09 00:00 UTC): Stretch.");
}

#[tokio::test]
async fn a_wait_ends_by_the_wall_clock_or_when_it_is_stopped() {
    for stops in [false, true] {
        let rig = Rig::at("2025-06-02T08:30Z");
        let model = Scripted::new().call("sleep", json!({"seconds": "1800"})).say("Awake.");
        let builder = Session::builder(Arc::new(model)).tool(Arc::new(Sleep(rig.timetable.clock.clone())));
        let (session, mut connection) = builder.start().unwrap();
        session.send(Input::new("wait"));
        until(&mut connection, |event| matches!(event, Event::CallProgress { .. }).then_some(())).await;
        if stops {
            session.stop()
        } else {
            rig.set_clock("2025-06-02T09:00Z")
        }

        let ended = |event| if let Event::TurnEnded(report) = event { Some(report.outcome) } else { None };
        assert_eq!(until(&mut connection, ended).await, if stops { Outcome::Stopped } else { Outcome::Answered });
    }
}
