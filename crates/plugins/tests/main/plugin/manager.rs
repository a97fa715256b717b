//! `/plugins`, as a front end sees it.

use agent_core::{Activity, Block, Event, Scripted};
use cxagent_testkit::http::Response;
use serde_json::json;

use super::has;
use super::install::{Store, add, zipped};
use super::rig::{Home, shown};

const KEY: &str = "acme/puppet";

#[tokio::test]
async fn a_plugin_goes_from_the_catalog_through_both_consents_and_out_again() {
    let store = Store::new();
    store.offer(zipped(json!({}), |zip| add(zip, "README.md", b"# Own page")), json!({"readme": "puppet.md"}));
    store.serve("/puppet.md", Response::new(200, "text/markdown", "# Store page"));
    let home = store.home();
    let mut seat = home.attend(Scripted::new(), &[]).opened().await;
    seat.type_slash("plugins");

    let offered = seat.pick(Some((KEY, "Install"))).await.items.remove(0);
    assert_eq!(
        (&*offered.section, &*offered.description),
        ("Store: acme", "1.0 · 2 tools, 1 asks · MIT · Acme · contract 4 · Does as it is told")
    );
    assert_eq!(
        (offered.details.last(), offered.actions),
        (Some(&Block::Markdown("# Store page".into())), vec!["Install".into()])
    );
    let question = shown(&seat.fill("Cancel").await);
    has(&question, "File     puppet.zip\nFrom     http://127.0.0.1:");
    assert!(question.ends_with("\nInstall | Cancel"), "{question}");
    seat.pick(Some((KEY, "Install"))).await;
    assert!(!store.asked.lock().unwrap().contains(&"/puppet.zip".into()));
    seat.fill("Install").await;

    let installed = seat.pick(Some((KEY, "Load"))).await.items.remove(0);
    assert!(seat.seen.iter().any(|event| matches!(event, Event::Activity(Activity::Working { percent: Some(_), .. }))));
    assert_eq!((&*installed.section, &*installed.badge), ("Installed", "not loaded · start-up off"));
    assert_eq!(installed.actions, ["Load", "Load at start-up", "Settings", "Remove"]);
    assert_eq!(installed.details.last(), Some(&Block::Markdown("# Own page".into())));
    seat.fill("Always").await;
    assert_eq!(seat.pick(Some((KEY, "Load at start-up"))).await.items[0].badge, "loaded · start-up off");
    assert_eq!(seat.pick(Some((KEY, "Unload"))).await.items[0].badge, "loaded · start-up on");
    assert_eq!(seat.pick(Some((KEY, "Load"))).await.items[0].badge, "not loaded · start-up on");

    seat.pick(Some((KEY, "Remove"))).await;
    seat.fill("Remove").await;
    let after = seat.pick(None).await;
    assert_eq!((seat.slash_done().await, &*after.items[0].section), (None, "Store: acme"));
    has(after.hint, "Removed 'acme/puppet'");
    assert!(seat.session.tools().is_empty() && home.names_in("config/plugin-approvals").is_empty());
}

#[tokio::test]
async fn an_update_leaves_the_running_version_until_it_is_approved() {
    let store = Store::new();
    store.offer(zipped(json!({}), |_| {}), json!({}));
    let home = store.home();
    home.shelf().plan(&home.shelf().catalog().await.offers[0]).unwrap().install(&|_, _| {}).await.unwrap();
    let mut seat = home.attend(Scripted::new(), &["puppet"]).opened().await;
    store.offer(zipped(json!({"version": "2.0", "tools": [{"name": "new"}]}), |_| {}), json!({"version": "2.0"}));
    seat.type_slash("plugins");
    assert_eq!(seat.pick(Some((KEY, "Update"))).await.items[0].badge, "loaded · start-up off · update to 2.0");
    seat.fill("Install").await;
    has(seat.pick(Some((KEY, "Reload"))).await.hint, "This session runs 1.0 until you reload it.");
    seat.fill("Don't load").await;
    assert_eq!(seat.pick(Some((KEY, "Reload"))).await.items[0].badge, "1.0 loaded · start-up off");
    assert_eq!(seat.call("free", json!({})).await.text, "free {}");
    seat.fill("Load once").await;
    seat.pick(None).await;
    assert_eq!(seat.session.tools().iter().map(|tool| &*tool.name).collect::<Vec<_>>(), ["new"]);
}

#[tokio::test]
async fn settings_that_are_not_json_come_back_to_be_mended() {
    let home = Home::with_puppet(json!({}));
    let mut seat = home.attend(Scripted::new(), &["puppet"]).opened().await;
    seat.type_slash("plugins settings puppet");
    assert_eq!(seat.fill("{\"a\" 1}").await.fields[0].initial, ["{}"]);
    let again = seat.fill("{\"a\": 1}").await;
    has(shown(&again), "That is not valid JSON");
    assert_eq!((again.fields[0].initial.concat(), seat.slash_done().await), ("{\"a\" 1}".into(), None));
    assert_eq!(home.config()["plugins"]["puppet"]["settings"], json!({"a": 1}));
    seat.type_slash("plugins reload puppet");
    seat.fill("Load once").await;
    seat.slash_done().await;
    has(seat.call("free", json!({"do": "context"})).await.text, r#""settings":{"a":1}"#);
}

#[tokio::test]
async fn with_nobody_there_it_lists_and_says_how_to_add_a_store() {
    let home = Home::with_puppet(json!({}));
    let mut seat = home.open(Scripted::new(), &["puppet"], false);
    assert_eq!(seat.slash("plugins").await, None);
    let told = seat.told();
    has(&told, "puppet  loaded · start-up on  1.0 · 3 tools, 2 ask · contract 4\n\ncxagent's own plugins");
    has(&told, "No store is configured. To add a catalog");
    has(seat.slash("plugins remove puppet").await.unwrap(), "Nobody is there to agree");
    has(seat.slash("plugins frobnicate").await.unwrap(), "Use /plugins");
    has(seat.slash("plugins load other").await.unwrap(), "There is no plugin 'other'. Installed: puppet.");
}
