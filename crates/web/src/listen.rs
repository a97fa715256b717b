//! Accepts connections, and limits how many there are and how long one may stay silent.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

/// With the pages' sockets and the sessions', this stays below the 1,024 descriptors that a process often has.
const MOST_CONNECTIONS: usize = 256;
/// Not for loopback, behind which a proxy's or a tunnel's users are all one.
const MOST_FROM_ONE_ADDRESS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(15);
const LONGEST_HEAD: usize = 64 << 10;
const TOO_MANY: &[u8] = b"HTTP/1.1 503 Too Many Connections\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

/// Whose request it is.
#[derive(Clone, Copy)]
pub(crate) struct Peer(pub(crate) IpAddr);

pub(crate) async fn serve(listener: &TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let mut connections = JoinSet::new();
    let mut peers = HashMap::new();
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Descriptors have run out, and some will come back.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        while let Some(ended) = connections.try_join_next_with_id() {
            peers.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        }
        let peer = peer.ip().to_canonical();
        let own = peers.values().filter(|other| **other == peer && !peer.is_loopback()).count();
        if connections.len() >= MOST_CONNECTIONS || own >= MOST_FROM_ONE_ADDRESS {
            let _ = stream.into_std().and_then(|mut stream| std::io::Write::write(&mut stream, TOO_MANY));
            continue;
        }
        let task = connections.spawn(connect(stream, tls.clone(), router.clone().layer(Extension(Peer(peer)))));
        peers.insert(task.id(), peer);
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

async fn connect(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router) {
    let _ = stream.set_nodelay(true);
    let stream: Box<dyn Stream> = match tls {
        None => Box::new(stream),
        Some(tls) => match timeout(PATIENCE, secure(stream, tls)).await {
            Ok(Some(stream)) => stream,
            _ => return,
        },
    };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LONGEST_HEAD);
    let _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).with_upgrades().await;
}

/// A phone tries plain HTTP for an address that was typed, and would show only that the connection broke.
async fn secure(mut stream: TcpStream, tls: TlsAcceptor) -> Option<Box<dyn Stream>> {
    const HANDSHAKE: u8 = 22;
    let mut start = [0; 4096];
    stream.peek(&mut start).await.ok()?;
    if start[0] != HANDSHAKE {
        let _ = stream.try_read(&mut start);
        let answer = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\nBegin this address with https://\n";
        let _ = stream.write_all(answer.as_bytes()).await;
        return None;
    }
    Some(Box::new(tls.accept(stream).await.ok()?))
}
