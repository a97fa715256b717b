//! The loopback address to which a browser comes back after a sign-in.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

const LONGEST_REQUEST_HEAD: u64 = 64 << 10;

/// Listens on 127.0.0.1 until it is dropped.
#[derive(Debug)]
pub struct Callback {
    listener: TcpListener,
    port: u16,
}

/// A browser that waits for its page.
#[derive(Debug)]
pub struct Browser(TcpStream);

impl Callback {
    /// Port 0 takes a free one.
    ///
    /// # Errors
    /// If the port is taken.
    pub async fn listen(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { port: listener.local_addr()?.port(), listener })
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Waits for a request whose address `is_ours` accepts. Browsers open connections that they never use, and ask for
    /// icons; neither ends the wait.
    pub async fn wait(&self, is_ours: impl Fn(&Url) -> bool) -> (Url, Browser) {
        let mut reading = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => drop(reading.spawn(read_request(stream))),
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
                Some(request) = reading.join_next() => match request {
                    Ok(Some((address, browser))) if is_ours(&address) => return (address, browser),
                    Ok(Some((_, browser))) => {
                        browser.reply("404 Not Found", "This is not the sign-in that cxagent waits for.").await;
                    }
                    _ => {}
                },
            }
        }
    }
}

impl Browser {
    /// Answers with a page of plain text.
    pub async fn show(self, text: &str) {
        self.reply("200 OK", text).await;
    }

    async fn reply(mut self, status: &str, text: &str) {
        let headers = "Content-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\nConnection: close";
        let response = format!("HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{text}", text.len());
        let _ = self.0.write_all(response.as_bytes()).await;
    }
}

async fn read_request(mut stream: TcpStream) -> Option<(Url, Browser)> {
    let mut lines = BufReader::new((&mut stream).take(LONGEST_REQUEST_HEAD)).lines();
    let first = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    Some((Url::parse("http://127.0.0.1").ok()?.join(first.split(' ').nth(1)?).ok()?, Browser(stream)))
}
