//! `/sessions`, `/resume`, `/new`, `/export` and `/stats`.

use std::fs;
use std::sync::{Arc, Mutex};

use agent_core::{Input, Prompt, Scripted, Session, SlashError, async_trait, lock, now};
use cxagent_sessions::Switch;

use crate::support::{Front, V1, World, choose, pick};

#[derive(Default)]
struct Switches(Mutex<Vec<Option<String>>>);

#[async_trait]
impl Switch for Switches {
    async fn switch(&self, _: &Session, to: Option<String>) -> Result<(), SlashError> {
        lock(&self.0).push(to);
        Ok(())
    }
}

async fn start(world: &World) -> (Front, Arc<Switches>) {
    let switches = Arc::new(Switches::default());
    let builder = world.builder(world.sessions.create(&world.work), &Scripted::new().say("Hello."));
    (Front::start(world.sessions.equip(builder, switches.clone())).await, switches)
}

#[tokio::test]
async fn the_picker_marks_unfinished_sessions_and_switches() {
    let world = World::new();
    let done = world.saved(&world.work, "an earlier job", 1000);
    world.plant("QQEQXA", V1.lines().take(10).collect::<Vec<_>>().join("\n"));
    let (mut front, switches) = start(&world).await;
    front.turn("this job").await;

    let reaction = front.slash("sessions", [pick("QQEQXA")]).await;
    let [Prompt::Picker(picker)] = &reaction.asked[..] else { panic!("{reaction:?}") };
    let rows: Vec<_> = picker.items.iter().map(|item| (&item.label[..6], &*item.badge, &*item.section)).collect();
    let expected = [
        ("this j", "current", "This folder"),
        ("an ear", "", "This folder"),
        ("Why do", "interrupted", "Other folders"),
        ("Delete", "", "Clean up"),
    ];
    assert_eq!((rows, picker.selected.as_ref()), (expected.to_vec(), Some(&done)));

    assert!(front.slash("resume qqeqx", []).await.asked.is_empty());
    let searched = front.slash("sessions EARLIER job", [pick(&done)]).await;
    assert!(matches!(&searched.asked[0], Prompt::Picker(picker) if picker.items.len() == 2));
    assert!(front.slash("sessions nonesuch", []).await.error.unwrap().contains("matches 'nonesuch'"));
    assert!(front.slash(&format!("resume {}", front.session.id()), []).await.shown.starts_with("This is session"));
    front.slash("new", []).await;
    assert_eq!(*lock(&switches.0), [Some("QQEQXA".into()), Some("QQEQXA".into()), Some(done), None]);
}

#[tokio::test]
async fn a_running_turn_is_not_left() {
    struct Endless;
    #[async_trait]
    impl agent_core::Extension for Endless {
        async fn before_turn(&self, _: &agent_core::Agent) {
            std::future::pending().await
        }
    }
    let world = World::new();
    let (other, switches) = (world.saved(&world.work, "other", 1), Arc::new(Switches::default()));
    let builder = world.builder(world.sessions.create(&world.work), &Scripted::new()).extension(Arc::new(Endless));
    let mut front = Front::start(world.sessions.equip(builder, switches.clone())).await;
    front.session.send(Input::new("work"));
    for line in ["new", &format!("resume {other}")] {
        assert!(front.slash(line, []).await.error.unwrap().starts_with("A turn is running"));
    }
    assert_eq!(*lock(&switches.0), []);
}

#[tokio::test]
async fn only_a_confirmed_deletion_deletes() {
    let world = World::new();
    let [recent, _, _] = [now(), 1000, 2000].map(|at| world.saved(&world.work, "a private matter", at));
    let (mut front, _) = start(&world).await;
    front.turn("hello").await;
    let left = || world.sessions.list(None).unwrap().len();

    front.slash("sessions", [pick("delete"), pick("30d"), choose("Cancel")]).await;
    front.slash(&format!("sessions delete {recent}"), []).await;
    assert!(front.slash(&format!("sessions delete {}", front.session.id()), []).await.error.is_some());
    assert_eq!(left(), 4);
    let reaction = front.slash("sessions", [pick("delete"), pick("30d"), choose("Delete")]).await;
    assert!(reaction.shown.starts_with("Deleted 2 sessions") && left() == 2, "{reaction:?}");
    front.slash(&format!("sessions delete {recent}"), [choose("Delete")]).await;
    let index = fs::read(world.data.join("sessions.sqlite")).unwrap();
    assert!(!String::from_utf8_lossy(&index).contains("private matter"));
    assert_eq!(left(), 1);
}

#[tokio::test]
async fn an_export_never_replaces_a_file() {
    let world = World::new();
    let (mut front, _) = start(&world).await;
    assert_eq!(front.slash("export", []).await.error.unwrap(), "There is nothing to export yet.");
    front.turn("hello").await;
    for line in ["export", "export", "export JSON", "export notes/my talk.json", "export md out/"] {
        assert_eq!(front.slash(line, []).await.error, None);
    }
    let read = |name: &str| fs::read_to_string(world.work.join(name.replace("ID", &front.session.id()))).unwrap();
    assert!(["cxagent-ID.md", "cxagent-ID-2.md", "out/cxagent-ID.md"].map(read).iter().all(|it| it.contains("Hello.")));
    assert!(["cxagent-ID.json", "notes/my talk.json"].map(read).iter().all(|text| text.starts_with('{')));

    fs::write(world.work.join("README.md"), "mine").unwrap();
    assert!(front.slash("export README.md", []).await.error.unwrap().contains("exists already"));
    assert_eq!(fs::read_to_string(world.work.join("README.md")).unwrap(), "mine");
}

#[tokio::test]
async fn stats_show_this_session_and_clear_when_confirmed() {
    let world = World::new();
    world.saved(&world.work, "earlier", 1000);
    let (mut front, _) = start(&world).await;
    assert!(front.slash("stats", []).await.shown.contains("Nothing has been used."));
    front.turn("hello").await;
    assert!(front.slash("stats", []).await.shown.contains("1 session · 1 turn"));
    front.slash("stats clear", []).await;
    assert!(front.slash("stats project", []).await.shown.contains("2 sessions · 2 turns"));
    front.slash("stats clear", [choose("Clear")]).await;
    assert!(front.slash("stats all", []).await.shown.contains("Nothing has been used since"));
}
