//! The HTTP proxy that is the only way out of the sandbox's network.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use agent_core::HostConnection;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, copy, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Network;
use super::request::ProxyRequest;
use crate::address_privacy;

const LONGEST_HEAD: usize = 64 << 10;
/// Each takes two descriptors, of which a process often has 1,024. Further ones wait.
const MOST_CONNECTIONS: usize = 256;
const PATIENCE: Duration = Duration::from_secs(30);
/// For one of a host's addresses.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// An HTTP status, and why.
struct Refusal(&'static str, String);

/// Hands each connection to `serve`. Dropping the future ends them all.
pub(super) async fn accept_all<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    let _ = stream.set_nodelay(true);
                    connections.spawn(serve(stream));
                }
                // Descriptors have run out, and some will come back.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            },
        }
    }
}

pub(super) async fn serve(network: Arc<Network>, mut client: TcpStream) -> io::Result<()> {
    let (request, early, mut server, is_direct) = match open(&network, &mut client).await {
        Ok(opened) => opened,
        Err(Refusal(status, why)) => {
            let body = format!("cxagent's sandbox: {why}\n");
            let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            return client.write_all((head + &body).as_bytes()).await;
        }
    };
    let Some(plain) = request.plain else {
        if is_direct {
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
        }
        server.write_all(&early).await?;
        return copy_bidirectional(&mut client, &mut server).await.map(drop);
    };
    let ((from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
    let mut body = early.as_slice().chain(from_client).take(plain.body_length.unwrap_or(u64::MAX));
    let send = async {
        // A server may answer, and close, before it has read the whole body.
        let _ = copy(&mut body, &mut to_server).await;
        // Whatever follows, the client's leaving too, ends the exchange.
        body.into_inner().read(&mut [0]).await
    };
    let receive = async {
        let mut start = read_status_line(&mut from_server).await?;
        // Otherwise the client may send its next request on this connection. An interim answer has no say in that.
        if let Some(end) = memchr::memchr(b'\n', &start).filter(|_| start.get(9) != Some(&b'1')) {
            start.splice(end + 1..end + 1, *b"Connection: close\r\nProxy-Connection: close\r\n");
        }
        copy(&mut start.as_slice().chain(from_server), &mut to_client).await
    };
    tokio::select! {
        received = receive => received.map(drop),
        ended = send => ended.map(drop),
    }
}

/// The request, the bytes that came after its head, the connection that the head was sent on, and whether that leads
/// to the host itself.
async fn open(network: &Network, client: &mut TcpStream) -> Result<(ProxyRequest, Vec<u8>, TcpStream, bool), Refusal> {
    let too_slow = |_| Refusal("408 Request Timeout", "No request came.".into());
    let (request, early) = timeout(PATIENCE, read_request(client)).await.map_err(too_slow)??;
    let connection = request.connection();
    let forbidden = |why| Refusal("403 Forbidden (by cxagent's sandbox)", why);
    let unreachable = |error| Refusal("502 Bad Gateway", format!("{connection} cannot be reached: {error}"));
    // Even a lookup can carry data out, so none is made before this.
    network.permit(&connection).await.map_err(forbidden)?;
    let upstream = network.upstream.as_ref().and_then(|choose| choose(&request.url));
    let is_closed = network.is_closed(connection.port);
    let addresses = match &upstream {
        Some(_) if !is_closed && network.passes_wherever_it_leads(&connection) => Vec::new(),
        // Behind a proxy, often only that can look names up.
        Some(_) => addresses(&request, &connection).await.unwrap_or_default(),
        None => addresses(&request, &connection).await.map_err(unreachable)?,
    };
    if is_closed && addresses.iter().any(is_this_machine) {
        return Err(forbidden(format!("{connection} is cxagent's own web server, which no command may reach.")));
    }
    let judged = async |address: &SocketAddr| {
        let mut connection = connection.clone();
        connection.private_address = Some(address.ip().to_canonical()).filter(|it| address_privacy(*it).is_some());
        network.permit(&connection).await.map_err(forbidden)
    };
    let (mut server, head) = match &upstream {
        Some((proxy, authorization)) => {
            for address in &addresses {
                judged(address).await?;
            }
            if request.plain.as_ref().is_some_and(|plain| plain.body_length.is_none()) {
                return Err(Refusal(
                    "411 Length Required",
                    "Behind another proxy, a body needs a Content-Length.".into(),
                ));
            }
            let line = authorization.as_ref().map(|value| format!("Proxy-Authorization: {value}\r\n"));
            (connect_upstream(proxy).await.map_err(unreachable)?, request.head(Some(&line.unwrap_or_default())))
        }
        None => {
            let mut server = Err(io::ErrorKind::NotFound.into());
            for address in &addresses {
                if server.is_err() {
                    judged(address).await?;
                    server = connect(address).await;
                }
            }
            (server.map_err(unreachable)?, request.head(None))
        }
    };
    server.write_all(&head).await.map_err(unreachable)?;
    if upstream.is_some() && request.plain.is_none() {
        await_tunnel(&mut server, client).await.map_err(unreachable)?;
    }
    Ok((request, early, server, upstream.is_none()))
}

/// Only an address of this machine can be bound to.
fn is_this_machine(address: &SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    let elsewhere = |error: io::Error| error.kind() == io::ErrorKind::AddrNotAvailable;
    !std::net::TcpListener::bind((ip, 0)).is_err_and(elsewhere)
}

async fn read_request(client: &mut TcpStream) -> Result<(ProxyRequest, Vec<u8>), Refusal> {
    let bad = |why: &str| Refusal("400 Bad Request", why.into());
    let mut bytes = Vec::with_capacity(4 << 10);
    while bytes.len() < LONGEST_HEAD && client.read_buf(&mut bytes).await.is_ok_and(|length| length > 0) {
        if let Some((request, length)) = ProxyRequest::parse(&bytes).map_err(bad)? {
            return Ok((request, bytes.split_off(length)));
        }
    }
    Err(bad("The request's head is cut off, or is over 64 KiB."))
}

/// Passes on the other proxy's answer. Unless that opens a tunnel, what the client sends next would be a request to it.
async fn await_tunnel(proxy: &mut TcpStream, client: &mut TcpStream) -> io::Result<()> {
    let answer = timeout(PATIENCE, read_status_line(proxy)).await??;
    let text = String::from_utf8_lossy(&answer);
    let status = text.lines().next().unwrap_or_default();
    if !status.split(' ').nth(1).is_some_and(|code| code.starts_with('2')) {
        return Err(io::Error::other(format!("your proxy answered '{}'", agent_core::text::headline(status, 100))));
    }
    client.write_all(&answer).await
}

/// With whatever came along with it.
async fn read_status_line(server: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4 << 10);
    while !bytes.contains(&b'\n') && bytes.len() < LONGEST_HEAD && server.read_buf(&mut bytes).await? > 0 {}
    Ok(bytes)
}

async fn addresses(request: &ProxyRequest, connection: &HostConnection) -> io::Result<Vec<SocketAddr>> {
    let HostConnection { host, port, .. } = connection;
    let known: Vec<IpAddr> = match request.address() {
        Some(address) => vec![address],
        // No name server has a say about `localhost` (RFC 6761).
        None if host.rsplit('.').next() == Some("localhost") => {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        }
        None => return Ok(timeout(PATIENCE, lookup_host((host.as_str(), *port))).await??.collect()),
    };
    Ok(known.into_iter().map(|address| SocketAddr::new(address, *port)).collect())
}

async fn connect_upstream(proxy: &url::Url) -> io::Result<TcpStream> {
    if proxy.scheme() != "http" {
        return Err(io::Error::other(format!("your proxy is a {} proxy, and only http is supported", proxy.scheme())));
    }
    connect(format!("{}:{}", proxy.host_str().unwrap_or_default(), proxy.port().unwrap_or(80))).await
}

async fn connect(address: impl tokio::net::ToSocketAddrs) -> io::Result<TcpStream> {
    let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}
