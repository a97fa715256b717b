//! Opening a page in the user's browser.

use std::process::{Command, Stdio};

use super::Spawner;

impl Spawner {
    /// Opens an http or https address, and tells whether there was a browser to ask. Over SSH there is none, and the
    /// user opens the page elsewhere.
    pub fn open_browser(&self, url: &str) -> bool {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let desktop = || match cfg!(target_os = "macos") {
            true => Some("open".to_owned()),
            false => variable("DISPLAY").or_else(|| variable("WAYLAND_DISPLAY")).map(|_| "xdg-open".to_owned()),
        };
        let Some(opener) = variable("BROWSER").or_else(desktop) else { return false };
        let opener = opener.split(':').next().unwrap_or_default().split_whitespace().filter(|word| *word != "%s");
        let words: Vec<_> = ["setsid"].into_iter().chain(opener).chain([url]).collect();
        // In a session of its own, a browser that this starts outlives cxagent. Not every system has `setsid`.
        let child = [&words[..], &words[1..]].into_iter().find_map(|words| {
            let mut command = Command::new(words[0]);
            command.args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            self.spawn(command).ok()
        });
        child.map(|mut child| tokio::spawn(async move { child.wait_for_all().await })).is_some()
    }
}
