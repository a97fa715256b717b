//! Fetching one commit of a repository. Nothing in it runs.

use std::fmt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use agent_core::text::headline;
use cxagent_os::{RunOptions, Spawner};
use url::Url;

use crate::plugin::files::failed;

const PATIENCE: Duration = Duration::from_secs(300);
const FORGES: [&str; 4] = ["github.com", "gitlab.com", "codeberg.org", "bitbucket.org"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Repository {
    url: String,
    /// A branch, a tag or a commit. Without one, the default branch.
    pub(crate) revision: Option<String>,
}

impl Repository {
    /// Whether `text` is the address of a repository, and not that of a catalog or a folder.
    pub(crate) fn is_meant(text: &str) -> bool {
        let address = text.split('#').next().unwrap_or_default().trim_end_matches('/');
        let is_on_a_forge =
            |url: Url| FORGES.contains(&url.host_str().unwrap_or_default()) && url.path().matches('/').count() == 2;
        ["git@", "ssh://", "git+"].iter().any(|start| address.starts_with(start))
            || (address.contains("://") && address.ends_with(".git"))
            || Url::parse(address).is_ok_and(is_on_a_forge)
    }

    /// `OWNER/NAME` is on GitHub, and `#REVISION` may follow.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_start_matches("git+");
        let (address, revision) =
            text.split_once('#').map_or((text, None), |(address, revision)| (address, Some(revision.into())));
        let url = if is_shorthand(address) { format!("https://github.com/{address}.git") } else { address.to_owned() };
        let is_safe = |url: Url| cxagent_net::is_secure(&url) || ["ssh", "file"].contains(&url.scheme());
        if !url.starts_with("git@") && !Url::parse(&url).is_ok_and(is_safe) {
            return Err(format!("{} must be a git address with https or ssh", headline(&url, 200)));
        }
        Ok(Self { url, revision })
    }

    pub(crate) fn is_on_this_machine(&self) -> bool {
        Url::parse(&self.url).is_ok_and(|url| url.scheme() == "file" || cxagent_net::is_loopback(&url))
    }

    pub(crate) fn name(&self) -> &str {
        self.url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default()
    }

    /// Puts its files, without their history, into a new `folder`.
    pub(crate) async fn fetch_into(&self, spawner: &Spawner, folder: &Path) -> Result<(), String> {
        cxagent_os::create_private_dir(folder).map_err(failed("create", folder))?;
        let revision = self.revision.as_deref().unwrap_or("HEAD");
        let steps: [&[&str]; 3] = [
            &["init", "--quiet", "--template="],
            &["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", &self.url, revision],
            &["checkout", "--quiet", "FETCH_HEAD"],
        ];
        for arguments in steps {
            let mut git = Command::new("git");
            git.args([
                "-c",
                "core.hooksPath=/dev/null",
                "-c",
                "core.fsmonitor=false",
                "-c",
                "gc.auto=0",
                "-c",
                "maintenance.auto=false",
            ])
            .args(arguments)
            .current_dir(folder);
            git.envs([
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GIT_LFS_SKIP_SMUDGE", "1"),
                ("GIT_ALLOW_PROTOCOL", "https:http:ssh:file"),
            ]);
            git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
            let finished = spawner
                .run(git, RunOptions::new(PATIENCE))
                .await
                .map_err(|error| format!("git cannot be run: {error}. Install it"))?;
            if !finished.success() {
                let said = String::from_utf8_lossy(&finished.stderr).replace(&self.url, &self.to_string());
                return Err(format!(
                    "{self} cannot be fetched: {}",
                    if finished.timed_out() { "it took too long".into() } else { headline(&said, 300) }
                ));
            }
        }
        cxagent_os::remove_tree(&folder.join(".git")).map_err(failed("tidy", folder))
    }
}

pub(crate) fn is_shorthand(text: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name) && !name.ends_with(".json"))
}

/// Without a password.
impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Url::parse(&self.url).ok().filter(|url| url.scheme().starts_with("http")) {
            Some(mut url) => {
                let _ = (url.set_password(None), url.set_username(""));
                url.fmt(f)
            }
            None => self.url.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_that_nobody_else_can_answer_for_are_repositories() {
        for text in ["https://github.com/a/b", "git@a.example:b/c.git", "https://a.example/b.git#v1", "file:///a/b.git"]
        {
            assert!(Repository::is_meant(text) && Repository::parse(text).is_ok(), "{text}");
        }
        for text in ["https://github.com/a/b/releases/download/v1/catalog.json", "./b.git", "a/b"] {
            assert!(!Repository::is_meant(text), "{text}");
        }
        for text in ["http://a.example/b.git", "ext::sh -c true", "--upload-pack=true", "git://a.example/b"] {
            assert!(Repository::parse(text).is_err(), "{text}");
        }
        assert_eq!(Repository::parse("a/b#v1").unwrap().to_string(), "https://github.com/a/b.git");
        assert_eq!(
            Repository::parse("https://me:secret@a.example/b.git").unwrap().to_string(),
            "https://a.example/b.git"
        );
    }
}
