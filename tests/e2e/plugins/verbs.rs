//! `check`, `pack`, `verify`, `install`, `list` and `remove`.

use serde_json::json;

use super::{has, plugin, puppet, serve};

const TEXTS: &str = "--description d --publisher Acme --license MIT --repository r --base-url .";

#[test]
fn check_and_pack_list_every_problem_and_need_no_home() {
    let mut scratch = crate::scratch();
    scratch.env.clear();
    puppet::place(&scratch.work.join("p"), json!({"version": 1, "tools": [{}]}));
    let wanted = "version: must be a string, not 1\ntools[0].name: is required\n";
    assert_eq!(plugin(&scratch, "check p", &[]).exits(1).stdout, wanted);
    assert_eq!(plugin(&scratch, "pack p --out out", &[]).exits(1).stdout, wanted);
    assert!(!scratch.exists("out"));
    let found = plugin(&scratch, "check p --json", &[]).exits(1).json();
    assert_eq!(
        (&found["ok"], &found["problems"][1]),
        (&json!(false), &json!({"field": "tools[0].name", "message": "is required"}))
    );
    puppet::place(&scratch.work.join("p"), json!({}));
    assert_eq!(plugin(&scratch, "check p --json", &[]).exits(0).json(), json!({"ok": true, "problems": []}));
}

#[test]
fn pack_says_what_is_left_and_verify_fails_until_it_is_done() {
    let scratch = crate::scratch();
    puppet::place(&scratch.work.join("p"), json!({}));
    let summary = plugin(&scratch, "pack p --license MIT", &[]).exits(0).stdout;
    for line in
        ["There is no README.md", "Still to fill in: description, publisher, repository, sources.", "plugin verify"]
    {
        has(&summary, line);
    }
    let found = plugin(&scratch, "verify puppet.catalog.json --json", &[]).exits(1).json();
    assert_eq!(
        found["problems"][0],
        json!({"entry": "puppet", "field": "description", "message": "is still a placeholder. Fill it in"})
    );

    let packed = plugin(&scratch, &format!("pack p --json {TEXTS}"), &[]).exits(0).json();
    let zip = &packed["zips"][0];
    assert_eq!(zip["file"], format!("puppet-{}.zip", zip["platform"].as_str().unwrap()));
    assert_eq!((&packed["entry"], &packed["unfilled"]), (&json!("puppet.catalog.json"), &json!([])));
    assert_eq!(
        plugin(&scratch, "verify puppet.catalog.json --json", &[]).exits(0).json(),
        json!({"ok": true, "problems": []})
    );
    has(&plugin(&scratch, "verify puppet.catalog.json --https-only", &[]).exits(1).stdout, "is not an https address");
}

#[test]
fn install_list_and_remove_keep_the_rest_of_the_config() {
    let scratch = crate::scratch();
    puppet::place(&scratch.work.join("p"), json!({}));
    plugin(&scratch, &format!("pack p --out site {TEXTS}"), &[]).exits(0);
    has(&plugin(&scratch, "list", &[]).exits(0).stdout, "No store is configured. To add a");
    let (store, file) = (serve(scratch.work.join("site")), scratch.config_folder().join("config.json"));
    let url = format!("{}/puppet.catalog.json", store.url());
    scratch.write(&file, format!("{{\n  // mine\n  \"stores\": [{{\"name\": \"acme\", \"url\": \"{url}\"}}]\n}}\n"));
    has(
        &plugin(&scratch, "list", &[]).stdout,
        "acme/puppet  not installed  1.0 · 3 tools, 2 ask · MIT · Acme · contract 4  d",
    );

    plugin(&scratch, "install pupet", &[]).exits(1).says("Did you mean puppet?");
    plugin(&scratch, "install puppet", &[])
        .exits(1)
        .says(&format!("From     {}/puppet-", store.url()))
        .says("pass --yes");
    assert!(!scratch.config_folder().join("plugins").exists());
    has(&plugin(&scratch, "install puppet --yes --enable", &[]).exits(0).stdout, "--plugin acme/puppet");
    let listed = plugin(&scratch, "list --installed --json", &[]).exits(0).json()["plugins"][0].clone();
    let folder = scratch.config_folder().join("plugins/acme/puppet");
    assert_eq!(
        [&listed["key"], &listed["enabled"], &listed["folder"]],
        [&json!("acme/puppet"), &json!(true), &json!(folder)]
    );

    plugin(&scratch, "remove puppet", &[]).exits(0);
    assert!(
        !folder.exists() && scratch.read(&file).contains("// mine") && !scratch.read(&file).contains("acme/puppet")
    );
    plugin(&scratch, "remove puppet", &[]).exits(1).says("There is no plugin 'puppet'");
}

#[test]
fn a_local_catalog_or_folder_installs_with_no_config() {
    let scratch = crate::scratch();
    puppet::place(&scratch.work.join("p"), json!({}));
    plugin(&scratch, &format!("pack p --out site {TEXTS}"), &[]).exits(0);
    for (words, config) in [("install puppet -y --catalog site/puppet.catalog.json", "a"), ("install ./p", "b")] {
        plugin(&scratch, words, &["--config-dir", config]).exits(0);
        plugin(&scratch, &format!("check {config}/plugins/puppet"), &[]).exits(0);
    }
}
