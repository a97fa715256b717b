//! Who may use the server. Whoever may can run commands as the user.

mod guard;
mod login;
pub(crate) mod password;
mod throttle;

use std::sync::Mutex;
use std::time::Duration;

use aws_lc_rs::hmac::{self, HMAC_SHA256};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use cxagent_runtime::Error;
use cxagent_runtime::web_server::{Login, Settings};
use tokio::sync::Semaphore;

pub(crate) use guard::protect;

use crate::keys::Keys;

const LOGIN_LASTS: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(crate) struct Access {
    method: Method,
    signer: hmac::Key,
    throttle: Mutex<throttle::Throttle>,
    /// One password is checked at a time, so that guessing cannot take every core.
    hashing: Semaphore,
}

enum Method {
    Nothing,
    Token(String),
    Passwords(Vec<(String, String)>),
}

impl Access {
    pub(crate) fn new(settings: &Settings, keys: &Keys, remarks: &mut Vec<String>) -> Result<Self, Error> {
        let is_exposed = crate::addresses::is_exposed(settings);
        let method = match settings.login {
            Login::Off if !is_exposed => {
                remarks.push(
                    "web.login is off, so every program and user on this machine can run commands as you.".into(),
                );
                Method::Nothing
            }
            Login::Auto if !is_exposed => Method::Token(keys.token.clone()),
            login => {
                remarks.extend((login == Login::Off).then(|| "web.login is off, which holds only on loopback.".into()));
                Method::Passwords(usable_users(settings, is_exposed, remarks)?)
            }
        };
        let signer = hmac::Key::new(HMAC_SHA256, keys.secret.as_bytes());
        Ok(Self { method, signer, throttle: Mutex::default(), hashing: Semaphore::new(1) })
    }

    pub(crate) fn token(&self) -> Option<&str> {
        if let Method::Token(token) = &self.method { Some(token) } else { None }
    }

    pub(crate) fn needs_login(&self) -> bool {
        !matches!(self.method, Method::Nothing)
    }

    /// Whether this token, or this login, lets its bearer in.
    fn admits(&self, credential: &str) -> bool {
        let is_login = || {
            let [user, ends, _] = credential.split('.').collect::<Vec<_>>()[..] else { return None };
            let user = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(user).ok()?).ok()?;
            let ends = ends.parse().ok().filter(|ends| *ends > agent_core::now())?;
            Some(password::is_same(&self.signed(&user, ends)?, credential))
        };
        self.token().is_some_and(|token| password::is_same(token, credential)) || is_login() == Some(true)
    }

    /// The token's holder is the user with an empty name.
    fn new_login(&self, user: &str) -> Option<String> {
        self.signed(user, agent_core::now() + LOGIN_LASTS.as_millis() as u64)
    }

    /// The signature covers the password, so that a new one ends the user's logins.
    fn signed(&self, user: &str, ends: u64) -> Option<String> {
        let secret = match &self.method {
            Method::Nothing => return None,
            Method::Token(token) => token,
            Method::Passwords(users) => &users.iter().find(|(name, _)| name == user)?.1,
        };
        let claim = format!("{}.{ends}", BASE64_URL_SAFE_NO_PAD.encode(user));
        let signature = hmac::sign(&self.signer, format!("{claim}.{secret}").as_bytes());
        Some(format!("{claim}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

fn usable_users(
    settings: &Settings,
    is_exposed: bool,
    remarks: &mut Vec<String>,
) -> Result<Vec<(String, String)>, Error> {
    let (usable, broken): (Vec<_>, Vec<_>) =
        settings.users.iter().cloned().partition(|(_, it)| password::is_usable(it));
    let warnings = broken.iter().map(|(name, _)| {
        format!("The hash of web.users.{name} is damaged or has under 100,000 rounds, so it never matches.")
    });
    if usable.is_empty() {
        let why = if is_exposed { "Other machines can reach this server" } else { "web.login is always" };
        let problem = format!("{why}, so it needs a password. Set one first: cxagent web passwd NAME");
        return Err(Error::Usage(warnings.chain([problem]).collect::<Vec<_>>().join(" ")));
    }
    remarks.extend(warnings);
    Ok(usable)
}
