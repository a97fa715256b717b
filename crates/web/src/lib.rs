//! The web app and the HTTP API of cxagent: every session, in a browser or for a script.
//!
//! The server is one more window of each session's [host](cxagent_runtime::host), so sessions outlive it. It folds
//! their events with `cxagent-client`, and sends the page finished HTML. The program that runs it must call
//! `host::serve` when `host::is_asked()`.
//!
//! ```no_run
//! use cxagent_runtime::web_server::Settings;
//! use cxagent_runtime::{Folders, Options};
//!
//! # async fn run() -> Result<(), cxagent_runtime::Error> {
//! let settings = Settings::load(&Folders::locate(None)?, &std::env::current_dir()?)?;
//! let server = cxagent_web::Server::bind(settings, Options::new(".")).await?;
//! println!("{}", server.link());
//! server.run().await;
//! # Ok(())
//! # }
//! ```

mod access;
mod addresses;
mod allow;
mod api;
mod app;
mod assets;
mod files;
mod highlight;
mod keys;
mod listen;
mod overview;
mod page;
mod refusal;
mod render;
mod session;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use cxagent_runtime::web_server::{self, Address, ServerLock, Settings};
use cxagent_runtime::{Error, Folders, Options};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

pub use access::password::hash_password;

use crate::access::Access;
use crate::addresses::Addresses;
use crate::app::App;
use crate::keys::Keys;

/// A web server that listens, and answers once it [runs](Self::run).
pub struct Server {
    app: Arc<App>,
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    link: String,
    remarks: Vec<String>,
    _lock: ServerLock,
}

impl Server {
    /// Starts to listen. `options` are for the sessions that it starts; what they allow holds only in their folder.
    ///
    /// # Errors
    /// If a server is running already, the port is taken, or the settings would let strangers in.
    pub async fn bind(mut settings: Settings, options: Options) -> Result<Self, Error> {
        let folders = Folders::locate(options.config_dir.as_deref())?;
        let Some(lock) = ServerLock::take(&folders.data).await? else {
            let place = web_server::running(&folders.data).map(|it| format!(" at {}", it.url)).unwrap_or_default();
            let ways = "For its link: cxagent web status. To end it: cxagent web stop";
            return Err(Error::Usage(format!("A web server is running already{place}. {ways}")));
        };
        let mut remarks = std::mem::take(&mut settings.warnings);
        let mut keys = Keys::load(&folders.data)?;
        let access = Access::new(&settings, &keys, &mut remarks)?;
        let wanted = SocketAddr::new(settings.bind, settings.port);
        let listener = TcpListener::bind(wanted).await.map_err(|error| {
            Error::Usage(format!("Cannot listen on {wanted}: {error}. Choose another with --port or --bind."))
        })?;
        let addresses = Addresses::new(&settings, listener.local_addr()?.port());

        let certificate = settings.self_signed.then(|| keys.certificate(addresses.names())).transpose()?;
        remarks.extend(certificate.as_ref().map(|certificate| {
            format!("Your browser will not know this certificate. Its SHA-256 is {}", certificate.fingerprint())
        }));
        let tls = certificate.map(|certificate| certificate.acceptor()).transpose()?;
        remarks.extend(addresses.remarks());

        let mut address = Address::default();
        address.pid = std::process::id();
        address.port = addresses.port;
        address.url = addresses.url();
        address.link = access.token().map_or(addresses.url(), |token| format!("{}?token={token}", addresses.url()));
        address.since = agent_core::now();
        let app = App::new(settings, options, folders, access, addresses, &mut remarks)?;
        lock.publish(&address)?;
        Ok(Self { app, listener, tls, link: address.link, remarks, _lock: lock })
    }

    /// The address to open. It holds the token, if one is needed.
    pub fn link(&self) -> &str {
        &self.link
    }

    /// What the user should know: warnings, the certificate's fingerprint, a QR code.
    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    /// Answers requests until the future is dropped.
    pub async fn run(self) {
        let guarded = Router::new().merge(api::routes()).merge(page::routes()).merge(files::routes());
        let guarded = guarded.merge(highlight::routes());
        let router = access::protect(guarded, assets::routes(), &self.app);
        tokio::join!(listen::serve(&self.listener, self.tls.clone(), router), overview::keep_fresh(&self.app));
    }
}

/// Unguessable, and safe in an address or a cookie.
fn random_text() -> std::io::Result<String> {
    use base64::Engine;
    Ok(base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>()?))
}

fn random_bytes<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| std::io::Error::other("The system gives no random numbers."))?;
    Ok(bytes)
}
