use cxagent_testkit::call;
use cxagent_testkit::terminal::Terminal;
use serde_json::json;

use super::{Site, calling, each_has, fetch, redirect, results, unasked};
use crate::BYPASS;

#[test]
fn a_site_and_its_private_address_each_need_a_rule_of_their_own() {
    let site = Site::saying("inside");
    let with = |rules: &str| {
        let later_page = call("web_fetch", json!({"url": site.url("/"), "page": 2}));
        results(&calling([fetch(site.url("/")), later_page], json!({})), &["--trust", "--allowedTools", rules])
    };
    each_has(&with(&site.rule()), ["it sends a request to 127.0.0.1"; 2]);
    let for_sites =
        format!("WebFetch web_fetch(127.0.0.1) http_request {}", site.rule().replace("private_address", "web_fetch"));
    each_has(&with(&for_sites), ["which is on this machine"; 2]);
    assert!(site.seen().is_empty());
    each_has(&with(&format!("web_fetch(127.0.0.1) {}", site.rule())), ["inside", "There is no page 2"]);

    let denied =
        results(&calling([fetch(site.url("/"))], json!({})), &[BYPASS, "--disallowedTools", "private_address"]);
    each_has(&denied, ["the rule private_address denies"]);
}

#[test]
fn a_redirect_is_judged_again_for_its_site_and_for_its_address() {
    let target = Site::saying("arrived");
    let (other_site, other_port) = (target.named("b", "/"), target.named("a", "/"));
    let site = Site::new(move |request| match request.path.as_str() {
        "/near" => redirect(301, "far"),
        "/far" => redirect(302, &other_site),
        _ => redirect(307, &other_port),
    });
    let with = |more: &str| {
        let rules = format!("web_fetch(a.localhost) {} {more}", site.rule());
        let calls = ["/near", "/port"].map(|path| fetch(site.named("a", path)));
        results(&calling(calls, json!({})), &["--trust", "--allowedTools", &rules])
    };
    each_has(&with(""), ["it sends a request to b.localhost", "which is on this machine"]);
    assert!(target.seen().is_empty());
    each_has(&with(&format!("web_fetch(b.localhost) {}", target.rule())), ["arrived"; 2]);
}

#[test]
fn a_redirect_that_never_ends_or_leaves_the_web_is_an_error() {
    let site = Site::new(|request| redirect(302, if request.path == "/loop" { "/loop" } else { "file:///notes.txt" }));
    let results = unasked(["/loop", "/file"].map(|path| fetch(site.url(path))));
    each_has(&results, ["redirects more than 10 times", "not an http or https URL"]);
}

#[test]
fn a_proxy_is_used_and_never_for_this_machine() {
    let (proxy, local) = (Site::saying("by the proxy"), Site::saying("directly"));
    let mut setup = calling([fetch("http://docs.example/a".into()), fetch(local.url("/"))], json!({}));
    setup.0.set_env("HTTP_PROXY", &proxy.url(""));
    let rules = format!("web_fetch {}", local.rule());
    each_has(&results(&setup, &["--trust", "--allowedTools", &rules]), ["by the proxy", "directly"]);
    assert_eq!(proxy.seen().iter().map(|request| &request.path).collect::<Vec<_>>(), ["http://docs.example/a"]);
}

#[test]
fn the_app_asks_for_the_site_and_then_for_the_address() {
    let site = Site::saying("inside");
    let (scratch, model) = calling([fetch(site.named("a", "/"))], json!({}));
    let app = Terminal::start(&scratch, &["--trust", "go"]);
    app.asks("it sends a request to a.localhost").press("\r");
    app.asks("which is on this machine").shows("Always allow `private_address` for `localhost:");
    assert!(site.seen().is_empty());
    app.press("\r");
    assert!(model.request(1).last_result().contains("inside"));
}
