//! The end of what a server has written to its error output and its log.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::lock;
use agent_core::mask::Mask;
use agent_core::text::headline;
use tokio::io::{AsyncRead, AsyncReadExt};

const KEPT_BYTES: usize = 8 << 10;

#[derive(Clone)]
pub(crate) struct Log {
    kept: Arc<Mutex<Vec<u8>>>,
    secrets: Arc<Mask>,
}

impl Log {
    /// A server that refuses its credentials often quotes them, so these are masked.
    pub(crate) fn new(secrets: Vec<&str>) -> Self {
        Self { kept: Arc::default(), secrets: Arc::new(Mask::of(secrets, "[hidden]")) }
    }

    pub(crate) fn line(&self, text: &str) {
        self.append(format!("{text}\n").as_bytes());
    }

    pub(crate) fn clear(&self) {
        lock(&self.kept).clear();
    }

    /// Reads until the pipe closes, since a server blocks when its pipe is full.
    pub(crate) async fn drain(self, mut pipe: impl AsyncRead + Unpin) {
        let mut chunk = vec![0; 64 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
            self.append(&chunk[..length]);
            // A server that floods must not have the thread that draws the screen to itself.
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    pub(crate) fn last_lines(&self, most: usize) -> Vec<String> {
        let text = self.secrets.hide(&String::from_utf8_lossy(&lock(&self.kept)));
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(most)..].iter().map(|line| headline(line, 300)).collect()
    }

    /// The line that most likely says why the server ended. A stack trace often follows it.
    pub(crate) fn last_words(&self) -> Option<String> {
        let lines = self.last_lines(30);
        lines.iter().rfind(|line| line.to_lowercase().contains("error:")).or(lines.last()).cloned()
    }

    fn append(&self, bytes: &[u8]) {
        let mut kept = lock(&self.kept);
        kept.extend(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
    }
}
