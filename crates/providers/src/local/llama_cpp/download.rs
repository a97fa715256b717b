//! Fetches a large file: with progress, going on from where it stopped, and checked before it gets its name.

use std::fs::{File, TryLockError};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use agent_core::text::duration;
use cxagent_net::{ClientBuilder, cause};
use reqwest::{Method, Response, header};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWriteExt, BufWriter};
use url::{Origin, Url};

use super::{Progress, StartHandler, announce, blocking, cannot, size};

const MOST_REDIRECTS: usize = 10;
const SILENCE: Duration = Duration::from_secs(60);
/// Attempts in a row that may fail without bringing a byte.
const MOST_FAILURES: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const REPORT_EVERY: Duration = Duration::from_millis(200);
const WRITE_BUFFER: usize = 1 << 20;
const CHECKED_AT_ONCE: u64 = 16 << 20;

pub(super) struct Download {
    /// The file's name, for errors.
    pub(super) label: String,
    /// Such as "the model": short, so that the figures fit beside it.
    pub(super) subject: String,
    pub(super) url: Url,
    pub(super) token: Option<Token>,
    pub(super) bytes: u64,
    pub(super) sha256: String,
}

/// A bearer token, and the one origin that may see it.
#[derive(Clone)]
pub(super) struct Token {
    pub(super) origin: Origin,
    pub(super) secret: String,
}

enum DownloadError {
    /// Of the network: worth another attempt.
    Passing(String),
    Lasting(String),
}

impl Download {
    /// The bytes that are still to come.
    pub(super) fn remaining(&self, file: &Path) -> u64 {
        if file.is_file() { 0 } else { self.bytes.saturating_sub(length_of(&partial(file))) }
    }

    /// Hold the file's [`lock`] meanwhile. Dropping the future keeps what has arrived.
    pub(super) async fn save_as(&self, file: &Path, handler: &dyn StartHandler) -> Result<(), String> {
        if file.is_file() {
            return Ok(());
        }
        let (partial, label) = (partial(file), &self.label);
        make_folder_for(file)?;
        let mut is_fresh = length_of(&partial) == 0;
        loop {
            self.complete(&partial, handler).await?;
            if self.digest(&partial, handler).await.map_err(cannot("read", &partial))? == self.sha256 {
                return std::fs::rename(&partial, file).map_err(cannot("write", file));
            }
            std::fs::remove_file(&partial).map_err(cannot("remove", &partial))?;
            // What an earlier run left may have been the damaged part.
            if std::mem::replace(&mut is_fresh, true) {
                return Err(format!("{label} arrived with the wrong checksum, and was deleted. Try again later."));
            }
        }
    }

    async fn complete(&self, partial: &Path, handler: &dyn StartHandler) -> Result<(), String> {
        let (mut failures, mut furthest) = (0, length_of(partial));
        while length_of(partial) < self.bytes {
            let why = match self.append(partial, handler).await {
                Ok(()) if length_of(partial) >= self.bytes => break,
                Ok(()) => "it ended early".into(),
                Err(DownloadError::Passing(why)) => why,
                Err(DownloadError::Lasting(message)) => return Err(message),
            };
            failures = if length_of(partial) > furthest { 0 } else { failures + 1 };
            furthest = furthest.max(length_of(partial));
            if failures == MOST_FAILURES {
                let (label, host) = (&self.label, self.url.host_str().unwrap_or_default());
                return Err(format!("Downloading {label} from {host} failed: {why}. Try again to go on with it."));
            }
            tokio::time::sleep(FIRST_BACKOFF * (1 << failures)).await;
        }
        Ok(())
    }

    async fn append(&self, partial: &Path, handler: &dyn StartHandler) -> Result<(), DownloadError> {
        let mut have = length_of(partial);
        let mut meter = ProgressMeter::start(format!("Downloading {}", self.subject), have, self.bytes, handler);
        let response = send(Method::GET, self.url.clone(), self.token.as_ref(), have).await;
        let mut response = response.map_err(DownloadError::Passing)?;
        let goes_on = header_of(&response, "content-range").is_some_and(|it| it.starts_with(&format!("bytes {have}-")));
        match response.status().as_u16() {
            206 if goes_on => {}
            200 => have = 0,
            status @ (408 | 429 | 500..) => return Err(DownloadError::Passing(format!("HTTP {status}"))),
            status => {
                let (label, host) = (&self.label, response.url().host_str().unwrap_or_default());
                return Err(DownloadError::Lasting(format!(
                    "{host} did not send {label} (HTTP {status}). Try again later."
                )));
            }
        }
        let unwritable = |error| DownloadError::Lasting(cannot("write", partial)(error));
        let file = tokio::fs::File::options().append(true).create(true).open(partial).await.map_err(unwritable)?;
        file.set_len(have).await.map_err(unwritable)?;
        let mut file = BufWriter::with_capacity(WRITE_BUFFER, file);
        // More than was promised cannot pass the check, so the rest is not fetched.
        let ending = loop {
            let chunk = match tokio::time::timeout(SILENCE, response.chunk()).await {
                Ok(Ok(Some(chunk))) if have <= self.bytes => chunk,
                Ok(Ok(_)) => break Ok(()),
                Ok(Err(error)) => break Err(DownloadError::Passing(cause(&error))),
                Err(_) => break Err(DownloadError::Passing("the server fell silent".into())),
            };
            file.write_all(&chunk).await.map_err(unwritable)?;
            have += chunk.len() as u64;
            if meter.is_due() {
                // So that what is shown is what a stop keeps.
                file.flush().await.map_err(unwritable)?;
                meter.show(have);
            }
        };
        file.flush().await.map_err(unwritable)?;
        ending
    }

    /// In pieces, so that a stop takes effect.
    async fn digest(&self, path: &Path, handler: &dyn StartHandler) -> std::io::Result<String> {
        let mut meter = ProgressMeter::start(format!("Checking {}", self.subject), 0, self.bytes, handler);
        let (mut file, mut hasher, mut piece, mut done) = (File::open(path)?, Sha256::new(), Vec::new(), 0);
        loop {
            (file, hasher, piece) = blocking(move || {
                piece.clear();
                if file.by_ref().take(CHECKED_AT_ONCE).read_to_end(&mut piece)? == 0 {
                    // It is never checked again, so it has to be on the disk before it is named.
                    file.sync_all()?;
                }
                hasher.update(&piece);
                Ok((file, hasher, piece))
            })
            .await?;
            if piece.is_empty() {
                return Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect());
            }
            done += piece.len() as u64;
            if meter.is_due() {
                meter.show(done);
            }
        }
    }
}

fn partial(file: &Path) -> PathBuf {
    file.with_added_extension("incomplete")
}

fn length_of(file: &Path) -> u64 {
    file.metadata().map_or(0, |facts| facts.len())
}

fn make_folder_for(file: &Path) -> Result<(), String> {
    file.parent().map_or(Ok(()), |folder| std::fs::create_dir_all(folder).map_err(cannot("create", folder)))
}

/// Waits for a lock of the kind that the hub's own client takes. It is held until the file is dropped.
pub(super) async fn lock(path: &Path, what: &str, handler: &dyn StartHandler) -> Result<File, String> {
    make_folder_for(path)?;
    let file = File::options().append(true).create(true).open(path).map_err(cannot("write", path))?;
    // On a disk without locks, the checksum still guards the result.
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        announce(handler, format!("Waiting for another program that is busy with {what}"));
        tokio::time::sleep(REPORT_EVERY).await;
    }
    Ok(file)
}

pub(super) fn header_of<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Asks for the bytes `from` there on, and follows redirects. For HEAD, one that describes the file is the answer.
pub(super) async fn send(method: Method, mut url: Url, token: Option<&Token>, from: u64) -> Result<Response, String> {
    for _ in 0..MOST_REDIRECTS {
        // Each address has its own client, since loopback must not go through a proxy.
        if !matches!(url.scheme(), "http" | "https") {
            return Err("it redirects to an address that is not HTTP".into());
        }
        let client = ClientBuilder::new(&url).build().map_err(|error| cause(&error))?;
        let mut request = client.request(method.clone(), url.clone()).header(header::ACCEPT_ENCODING, "identity");
        if let Some(token) = token.filter(|token| token.origin == url.origin()) {
            request = request.bearer_auth(&token.secret);
        }
        if from > 0 {
            request = request.header(header::RANGE, format!("bytes={from}-"));
        }
        let response = tokio::time::timeout(SILENCE, request.send()).await.map_err(|_| "there was no answer")?;
        let response = response.map_err(|error| cause(&error))?;
        let describes = method == Method::HEAD && header_of(&response, "x-linked-size").is_some();
        let next = header_of(&response, "location").filter(|_| response.status().is_redirection() && !describes);
        match next.and_then(|next| response.url().join(next).ok()) {
            Some(next) => url = next,
            None => return Ok(response),
        }
    }
    Err("it redirects without end".into())
}

/// Tells the handler how far a stage has come.
struct ProgressMeter<'a> {
    stage: String,
    first: u64,
    total: u64,
    began: Instant,
    shown: Option<Instant>,
    handler: &'a dyn StartHandler,
}

impl<'a> ProgressMeter<'a> {
    fn start(stage: String, first: u64, total: u64, handler: &'a dyn StartHandler) -> Self {
        let mut meter = Self { stage, first, total, began: Instant::now(), shown: None, handler };
        meter.show(first);
        meter.shown = None;
        meter
    }

    fn is_due(&self) -> bool {
        self.shown.is_none_or(|shown| shown.elapsed() >= REPORT_EVERY)
    }

    fn show(&mut self, done: u64) {
        self.shown = Some(Instant::now());
        let (done, seconds) = (done.min(self.total), self.began.elapsed().as_secs_f64());
        let mut detail = format!("{} of {}", size(done), size(self.total));
        if seconds >= 3.0 && done > self.first {
            let left = (self.total - done) as f64 / (done - self.first) as f64 * seconds;
            detail += &format!(" · {} left", duration((left * 1000.0) as u64));
        }
        let percent = Some(done as f64 * 100.0 / self.total.max(1) as f64);
        self.handler.progress(&Progress { stage: self.stage.clone(), detail, percent });
    }
}
