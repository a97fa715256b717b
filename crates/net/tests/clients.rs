//! Clients against servers on loopback.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use cxagent_net::{ClientBuilder, Redirects, cause};
use cxagent_testkit::http::{Response, Server};
use url::Url;

/// `/STATUS?TARGET` redirects, `/loop` does so for ever, and any other path answers with the client's name.
fn server() -> Server {
    Server::start(|request| {
        let moved = |status, to: &str| Response::new(status, "text/plain", "").header("Location", to);
        match request.path[1..].split_once('?') {
            Some((status, to)) => moved(status.parse().unwrap(), to),
            None if request.path == "/loop" => moved(307, "/loop"),
            None => Response::new(200, "text/plain", request.header("user-agent").unwrap()),
        }
    })
}

#[tokio::test]
async fn each_policy_follows_only_its_own_redirects() {
    let here = server();
    let elsewhere = server();
    let paths = ["307?/end".into(), "302?/end".into(), format!("307?{}/end", elsewhere.url()), "loop".into()];
    for (redirects, wanted) in [
        (Redirects::Never, ["307", "302", "307", "307"]),
        (Redirects::SameOriginWithBody, ["200", "302", "307", "307"]),
        (Redirects::SameOrigin, ["200", "200", "307", "307"]),
        (Redirects::Secure, ["200", "200", "200", "it redirects too often"]),
    ] {
        let client = ClientBuilder::new(&here.url().parse().unwrap()).redirects(redirects).build().unwrap();
        for (path, wanted) in paths.iter().zip(wanted) {
            let answer = client.get(format!("{}/{path}", here.url())).send().await;
            let got = answer.map_or_else(|error| cause(&error), |response| response.status().as_u16().to_string());
            assert_eq!(got, wanted, "{redirects:?} {path}");
        }
    }
}

#[tokio::test]
async fn a_client_names_itself_and_goes_to_the_addresses_that_it_was_given() {
    let server = server();
    let addresses = Url::parse(&server.url()).unwrap().socket_addrs(|| None).unwrap();
    let url = Url::parse(&format!("http://pinned.invalid:{}/", addresses[0].port())).unwrap();
    let client = ClientBuilder::new(&url).resolve_to(&addresses).direct().build().unwrap();
    assert!(client.get(url).send().await.unwrap().text().await.unwrap().starts_with("cxagent/"));
}

#[tokio::test]
async fn a_cause_never_quotes_the_address() {
    let server = Server::start(|_| Response::new(500, "text/plain", ""));
    let url = Url::parse(&format!("{}/?key=hunter22", server.url())).unwrap();
    let response = ClientBuilder::new(&url).build().unwrap().get(url).send().await.unwrap();
    let why = cause(&response.error_for_status().unwrap_err());
    assert!(why.contains("500") && !why.contains("hunter22"), "{why}");
}
