//! The config's `web` table.

use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};

use url::Url;

use crate::config::schema::Choice;
use crate::config::{Document, Entry, save};
use crate::folders::expand_path;
use crate::{ConfigError, Folders};

/// How the web server listens, and what it lets a browser do. It is not `Debug`, since it holds passwords.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// 0 takes a free one.
    pub port: u16,
    /// The address to listen on.
    pub bind: IpAddr,
    /// Serve HTTPS with a certificate of its own.
    pub self_signed: bool,
    /// Its address through a proxy or a DNS name.
    pub public_url: Option<Url>,
    /// How a browser signs in on loopback.
    pub login: Login,
    /// Each name with its password or that password's hash.
    pub users: Vec<(String, String)>,
    /// Where sessions may start.
    pub roots: Vec<PathBuf>,
    /// How long a session stays open after its last page has closed.
    pub idle_minutes: u64,
    /// What a browser may do.
    pub allow: Allow,
    /// What was ignored in the config, and where it stands.
    pub warnings: Vec<String>,
}

/// How a browser signs in on loopback.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Login {
    /// With the token of the printed link.
    #[default]
    Auto,
    /// With a password.
    Always,
    /// Not at all.
    Off,
}

impl Choice for Login {
    const WORDS: &[(&str, Self)] = &[("auto", Self::Auto), ("always", Self::Always), ("off", Self::Off)];
}

/// What a browser, or a script on the API, may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allow {
    /// Install, load and remove plugins.
    pub plugins: bool,
    /// Work outside the roots.
    pub open_anywhere: bool,
    /// Run a command directly.
    pub shell: bool,
    /// Change settings.
    pub config: bool,
}

impl Default for Allow {
    fn default() -> Self {
        Self { plugins: true, open_anywhere: false, shell: false, config: false }
    }
}

impl Settings {
    /// Reads them from the user's config. `folder` is where the server starts, and the only root by default.
    ///
    /// # Errors
    /// If the config is wrong.
    pub fn load(folders: &Folders, folder: &Path) -> Result<Self, ConfigError> {
        Self::read(&Document::load(&folders.config_file())?, folder)
    }

    fn read(document: &Document, folder: &Path) -> Result<Self, ConfigError> {
        let mut settings = Self {
            port: 5180,
            bind: Ipv4Addr::LOCALHOST.into(),
            self_signed: false,
            public_url: None,
            login: Login::Auto,
            users: Vec::new(),
            roots: vec![folder.into()],
            idle_minutes: 30,
            allow: Allow::default(),
            warnings: Vec::new(),
        };
        let Some(table) = document.top().web()? else { return Ok(settings) };
        settings.port = table.port()?.map_or(settings.port, |port| port as u16);
        settings.bind = table.bind().map_or(Ok(settings.bind), |entry| read_address(&entry))?;
        settings.self_signed = table.self_signed()?.unwrap_or(false);
        settings.public_url = table.public_url().map(|entry| read_public_url(&entry)).transpose()?;
        settings.login = table.login()?.unwrap_or_default();
        for (name, entry) in table.users()? {
            let password = Some(entry.text()?).filter(|password| !password.is_empty());
            let empty = || entry.error("This password is empty. Set one with: cxagent web passwd NAME");
            settings.users.push((name.into(), password.ok_or_else(empty)?));
        }
        if let Some(roots) = table.roots()?.filter(|roots| !roots.is_empty()) {
            settings.roots = roots.iter().map(|root| expand_path(root, folder)).collect();
        }
        settings.idle_minutes = table.idle_minutes()?.unwrap_or(settings.idle_minutes);
        if let Some(table) = table.allow()? {
            let allow = &mut settings.allow;
            allow.plugins = table.plugins()?.unwrap_or(allow.plugins);
            allow.open_anywhere = table.open_anywhere()?.unwrap_or(allow.open_anywhere);
            allow.shell = table.shell()?.unwrap_or(allow.shell);
            allow.config = table.config()?.unwrap_or(allow.config);
        }
        settings.warnings = document.take_warnings();
        Ok(settings)
    }
}

fn read_address(entry: &Entry<'_>) -> Result<IpAddr, ConfigError> {
    let address = entry.text()?.trim().trim_matches(['[', ']']).parse();
    address.map_err(|_| entry.error("This must be an IP address, such as 127.0.0.1 or 0.0.0.0, and not a name."))
}

fn read_public_url(entry: &Entry<'_>) -> Result<Url, ConfigError> {
    let is_origin = |url: &Url| {
        ["http", "https"].contains(&url.scheme())
            && url.as_str().trim_end_matches('/') == url.origin().ascii_serialization()
    };
    let url = Url::parse(entry.text()?.trim()).ok().filter(is_origin);
    url.ok_or_else(|| entry.error("This must be an address with no path, such as https://box.example.com."))
}

/// Sets a user's password, or its hash, in the config.
///
/// # Errors
/// If the config is wrong or cannot be written.
pub fn save_password(folders: &Folders, name: &str, hash: &str) -> Result<(), ConfigError> {
    let keys: &[&str] = &["web", "users", name];
    save(&folders.config_file(), &[(keys, Some(hash.into()))])
}
