//! What the sandbox's proxy adds to a connection. This program is its own server, and its own confined client.
#![allow(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use agent_core::{Scripted, Session};
use cxagent_permissions::{Policy, PolicyOptions, Rule, SandboxConfig};

const ROUNDS: usize = 1_001;

/// Prints the median time to connect and get one byte.
fn client(server: &str) {
    let proxy = std::env::var("https_proxy").ok().map(|url| url.replace("http://", ""));
    let exchange = |_| {
        let start = Instant::now();
        let mut stream = TcpStream::connect(proxy.as_deref().unwrap_or(server)).unwrap();
        if proxy.is_some() {
            stream.write_all(format!("CONNECT {server} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
        }
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).unwrap();
        assert!(answer.ends_with(b"!"));
        start.elapsed()
    };
    let mut times: Vec<_> = (0..ROUNDS).map(exchange).collect();
    times.sort();
    println!(
        "{:>8.3} ms  {}",
        times[ROUNDS / 2].as_secs_f64() * 1e3,
        if proxy.is_some() { "through the proxy" } else { "direct" }
    );
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if let Ok(server) = std::env::var("SERVER") {
        return client(&server);
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|mut stream| drop(stream.write_all(b"!"))));

    let root = tempfile::tempdir().unwrap();
    let project = root.path().join("project");
    std::fs::create_dir(&project).unwrap();
    let mut options = PolicyOptions::new(&project, root.path().join("config"), root.path().join("data"));
    options.home = Some(root.path().join("home"));
    options.rules.allow.extend(Rule::connect(&server));
    options.sandbox.insert(SandboxConfig::default()).network_by_host = true;
    let policy = Policy::new(options);
    let sandbox = policy.confinement().unwrap();
    let (session, _connection) = policy.equip(Session::builder(Arc::new(Scripted::new()))).start().unwrap();
    session.opened().await;
    for is_confined in [false, true] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env_clear().env("SERVER", &server).current_dir(&project);
        if is_confined {
            sandbox.confine(&mut command, &project).unwrap();
        }
        assert!(tokio::process::Command::from(command).status().await.unwrap().success());
    }
    session.close().await;
}
