//! Servers that listen inside the sandbox, and the ports on this machine that lead to them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex};

use agent_core::{CancellationToken, Session, lock};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::proxy::accept_all;
use crate::sandbox::Kernel;

#[derive(Default)]
pub(crate) struct Servers {
    /// The ports that the user has been told of.
    announced: Mutex<BTreeSet<u16>>,
    /// For a port inside, the one outside and what closes it.
    opened: Mutex<BTreeMap<u16, (u16, CancellationToken)>>,
}

impl Servers {
    /// Those of `listening` that have not been given before.
    pub(crate) fn newly_listening(&self, listening: BTreeSet<u16>) -> Vec<u16> {
        listening.into_iter().filter(|port| lock(&self.announced).insert(*port)).collect()
    }

    /// For each port inside that is open, the one outside.
    pub(crate) fn opened(&self) -> BTreeMap<u16, u16> {
        lock(&self.opened).iter().map(|(inside, (outside, _))| (*inside, *outside)).collect()
    }

    /// Lets programs on this machine reach `port`. Gives the port that they use, which is the same if that is free.
    pub(crate) async fn open(&self, port: u16, kernel: Arc<Kernel>, session: &Session) -> io::Result<u16> {
        if let Some(outside) = self.opened().get(&port) {
            return Ok(*outside);
        }
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            Ok(listener) => listener,
            Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        };
        let outside = listener.local_addr()?.port();
        let close = session.closing();
        let forwarding = accept_all(listener, move |visitor| forward(visitor, port, kernel.clone()));
        tokio::spawn(close.clone().run_until_cancelled_owned(forwarding));
        lock(&self.opened).insert(port, (outside, close));
        lock(&self.announced).insert(port);
        Ok(outside)
    }

    /// False if it was not open.
    pub(crate) fn close(&self, port: u16) -> bool {
        lock(&self.opened).remove(&port).inspect(|(_, close)| close.cancel()).is_some()
    }
}

async fn forward(mut visitor: TcpStream, port: u16, kernel: Arc<Kernel>) -> io::Result<()> {
    let connect = async |address: IpAddr| {
        let kernel = kernel.clone();
        let socket = tokio::task::spawn_blocking(move || kernel.socket(address.is_ipv6())).await??;
        TcpSocket::from_std_stream(socket).connect((address, port).into()).await
    };
    // Node's servers often listen only on the IPv6 address of `localhost`.
    let mut server = match connect(Ipv4Addr::LOCALHOST.into()).await {
        Ok(server) => server,
        Err(_) => connect(Ipv6Addr::LOCALHOST.into()).await?,
    };
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut visitor, &mut server).await.map(drop)
}
