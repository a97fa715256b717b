//! The server's own secrets, in `web/keys.json` in the data folder. They last, so that a restart signs nobody out.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::random_text;

const VERSION: u32 = 1;
const SHORTEST_SECRET: usize = 32;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Apple's systems refuse a certificate that is valid for more than 825.
const VALID_DAYS: u32 = 800;
const RENEWED_AFTER_DAYS: u32 = 730;

#[derive(Serialize, Deserialize)]
pub(crate) struct Keys {
    version: u32,
    /// What the printed link holds.
    pub(crate) token: String,
    /// Signs logins.
    pub(crate) secret: String,
    certificate: Option<Certificate>,
    #[serde(skip)]
    file: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Certificate {
    /// Both are DER, in Base64.
    certificate: String,
    key: String,
    made_at: u64,
}

impl Keys {
    /// Makes them if there are none.
    pub(crate) fn load(data_folder: &Path) -> io::Result<Self> {
        let file = data_folder.join("web/keys.json");
        let unusable = |why: &str| {
            let way_out = "Delete it to get a new link and certificate.";
            io::Error::other(format!("{} {why}. {way_out}", file.display()))
        };
        let keys = match cxagent_os::read_settings_text(&file).map(|text| serde_json::from_str::<Self>(&text)) {
            Ok(Ok(keys)) if keys.version != VERSION => return Err(unusable("is from another version of cxagent")),
            Ok(Ok(keys)) if keys.token.len().min(keys.secret.len()) >= SHORTEST_SECRET => Self { file, ..keys },
            Ok(_) => return Err(unusable("is damaged")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let new =
                    Self { version: VERSION, token: random_text()?, secret: random_text()?, certificate: None, file };
                new.save()?;
                new
            }
            Err(error) => return Err(error),
        };
        Ok(keys)
    }

    fn save(&self) -> io::Result<()> {
        cxagent_os::write_private(&self.file, &serde_json::to_vec(self)?)
    }

    /// The one that is kept, even if the machine's names have changed, since browsers remember it by its fingerprint.
    pub(crate) fn certificate(&mut self, names: Vec<String>) -> io::Result<Certificate> {
        let age = |kept: &Certificate| Duration::from_millis(agent_core::now().saturating_sub(kept.made_at));
        if let Some(kept) = self.certificate.as_ref().filter(|kept| age(kept) < DAY * RENEWED_AFTER_DAYS) {
            return Ok(kept.clone());
        }
        let new = Certificate::make(names)
            .map_err(|error| io::Error::other(format!("Cannot make a certificate: {error}")))?;
        self.certificate = Some(new.clone());
        self.save().map(|()| new)
    }
}

impl Certificate {
    fn make(names: Vec<String>) -> Result<Self, rcgen::Error> {
        let key = rcgen::KeyPair::generate()?;
        let mut wanted = rcgen::CertificateParams::new(names)?;
        wanted.distinguished_name.push(rcgen::DnType::CommonName, "cxagent web");
        wanted.extended_key_usages.push(rcgen::ExtendedKeyUsagePurpose::ServerAuth);
        wanted.not_before = (SystemTime::now() - DAY).into();
        wanted.not_after = (SystemTime::now() + DAY * VALID_DAYS).into();
        Ok(Self {
            certificate: BASE64_STANDARD.encode(wanted.self_signed(&key)?.der()),
            key: BASE64_STANDARD.encode(key.serialize_der()),
            made_at: agent_core::now(),
        })
    }

    /// As browsers show it.
    pub(crate) fn fingerprint(&self) -> String {
        let hash = digest(&SHA256, &BASE64_STANDARD.decode(&self.certificate).unwrap_or_default());
        hash.as_ref().iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
    }

    pub(crate) fn acceptor(&self) -> io::Result<TlsAcceptor> {
        let [certificate, key] =
            [&self.certificate, &self.key].map(|it| BASE64_STANDARD.decode(it).unwrap_or_default());
        let builder = ServerConfig::builder_with_provider(Arc::new(default_provider()));
        let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?.with_no_client_auth();
        let config = builder.with_single_cert(vec![certificate.into()], PrivatePkcs8KeyDer::from(key).into());
        let damaged = |error| format!("The certificate is damaged ({error}). Delete web/keys.json in the data folder.");
        Ok(Arc::new(config.map_err(|error| io::Error::other(damaged(error)))?).into())
    }
}
