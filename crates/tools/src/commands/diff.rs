//! `/diff`: what git sees as changed. The repository may be a stranger's, so nothing that it configures is run.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use agent_core::text::{count, headline, thousands};
use agent_core::{Block, Session, SlashCommand, SlashError, SlashSpec, View, async_trait};
use cxagent_os::{Finished, RunOptions, Spawner};

const MOST_LINES: usize = 2000;
const MOST_BYTES: usize = 256 << 10;
const MOST_UNTRACKED: usize = 100;
const LONGEST_PLAIN_CONFIG: u64 = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(60);

const SETTINGS: [(&str, &str); 4] = [
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    // Writing the index would run hooks.
    ("diff.autoRefreshIndex", "false"),
    ("core.quotePath", "false"),
];
/// A submodule has a config of its own, so git must not look inside one.
pub(super) const DIFF: [&str; 8] = [
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--ignore-submodules=dirty",
    "--submodule=short",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

pub(crate) struct Diff(pub(crate) Spawner);

pub(super) struct Git<'a> {
    spawner: &'a Spawner,
    folder: PathBuf,
    settings: Vec<(String, String)>,
}

#[async_trait]
impl SlashCommand for Diff {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("diff", "[path]", "Show git's staged and unstaged changes, and the untracked files")
    }

    async fn run(&self, session: &Session, path: &str) -> Result<(), SlashError> {
        let mut git = Git::new(&self.0, session.agent().folder());
        let probe = git.attempt(&["rev-parse", "--is-inside-work-tree"]).await?;
        if String::from_utf8_lossy(&probe.stderr).contains("not a git repository") {
            session.show(View::text("This folder is not in a git repository, so there is no diff."));
            return Ok(());
        }
        git.disable_filters().await?;

        let path = path.trim_start_matches('@').trim_matches('"');
        let only = ["--", if path.is_empty() { ":/" } else { path }];
        let mut blocks = Vec::new();
        for (heading, flags) in [("Staged", &["--cached"][..]), ("Unstaged", &[])] {
            blocks.extend(diff_blocks(heading, &git.run(&[&DIFF, flags, &only].concat()).await?));
        }
        let untracked = ["ls-files", "--others", "--exclude-standard", "--full-name"];
        blocks.extend(untracked_blocks(&git.run(&[&untracked[..], &only].concat()).await?));
        session.show(if blocks.is_empty() { View::text("No changes.") } else { View::new("Changes", blocks) });
        Ok(())
    }
}

/// What git prints, if it succeeds within `timeout`. Nothing that the repository configures is run for `status`,
/// `ls-files` or the like; a `diff` or `status` must itself be told to stay out of submodules.
pub(crate) async fn git_output(
    spawner: &Spawner,
    folder: &Path,
    arguments: &[&str],
    timeout: Duration,
) -> Option<String> {
    let mut git = Git::new(spawner, folder.to_owned());
    let run = async {
        git.disable_filters().await?;
        git.run(arguments).await
    };
    let finished = tokio::time::timeout(timeout, run).await.ok()?.ok()?;
    Some(String::from_utf8_lossy(&finished.stdout).into_owned())
}

impl<'a> Git<'a> {
    pub(super) fn new(spawner: &'a Spawner, folder: PathBuf) -> Self {
        Self { spawner, folder, settings: SETTINGS.map(|(key, value)| (key.to_owned(), value.to_owned())).into() }
    }

    /// No flag turns filters off, so each that the repository defines is emptied. The user's own, such as LFS, stay.
    pub(super) async fn disable_filters(&mut self) -> Result<(), SlashError> {
        if plainly_has_no_filters(&self.folder) {
            return Ok(());
        }
        let listed = self.run(&["config", "--list", "--name-only", "--show-scope", "-z"]).await?;
        let listed = String::from_utf8(listed.stdout).ok().filter(|_| listed.dropped == 0);
        let listed = listed.ok_or("The repository's git config cannot be checked, so git was not run on its files.")?;
        for [scope, key] in listed.split('\0').collect::<Vec<_>>().as_chunks().0 {
            if let Some((filter, _)) = key.rsplit_once('.')
                && key.starts_with("filter.")
                && !["system", "global"].contains(scope)
            {
                let emptied = [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")];
                self.settings.extend(emptied.map(|(name, value)| (format!("{filter}.{name}"), value.to_owned())));
            }
        }
        Ok(())
    }

    pub(super) async fn run(&self, arguments: &[&str]) -> Result<Finished, SlashError> {
        match self.attempt(arguments).await? {
            finished if finished.success() => Ok(finished),
            finished if finished.timed_out() => Err("git did not finish within a minute.".into()),
            finished => {
                Err(format!("git failed: {}", headline(&String::from_utf8_lossy(&finished.stderr), 300)).into())
            }
        }
    }

    pub(super) async fn attempt(&self, arguments: &[&str]) -> Result<Finished, SlashError> {
        let mut command = Command::new("git");
        command.args(["--no-pager", "--no-optional-locks"]).args(arguments).current_dir(&self.folder);
        // A partial clone would fetch what it lacks, through whatever transport its config names.
        command
            .envs([("LC_ALL", "C"), ("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")])
            .env_remove("GIT_CONFIG");
        // Not with -c, which cannot spell a filter whose name holds `=`.
        command.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (index, (key, value)) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        self.spawner.run(command, RunOptions::new(PATIENCE)).await.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if self.folder.is_dir() => {
                "This command needs git, which is not on the PATH.".into()
            }
            _ => format!("Cannot run git in {}: {error}", self.folder.display()).into(),
        })
    }
}

/// Spares a process in the usual case: whichever repository git finds from `folder` is an ordinary `.git` folder, and
/// its config has no filter and includes no other file. Git cannot spell a section's name in any other way.
fn plainly_has_no_filters(folder: &Path) -> bool {
    let is_absent = |path: PathBuf| path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
    let is_plain = |git: PathBuf| {
        let config = cxagent_os::read_capped(&git.join("config"), LONGEST_PLAIN_CONFIG);
        let config = config.map(|bytes| String::from_utf8_lossy(&bytes).to_lowercase());
        // A link could lead git to another file than it leads us to.
        git.symlink_metadata().is_ok_and(|it| it.is_dir())
            && git.join("config").symlink_metadata().is_ok_and(|it| it.is_file())
            && config.is_ok_and(|config| !config.contains("filter") && !config.contains("include"))
            && is_absent(git.join("commondir"))
            && is_absent(git.join("config.worktree"))
    };
    // A folder with a HEAD may be a repository itself.
    let is_harmless =
        |above: &Path| is_absent(above.join("HEAD")) && (is_absent(above.join(".git")) || is_plain(above.join(".git")));
    ["GIT_DIR", "GIT_COMMON_DIR"].into_iter().all(|name| std::env::var_os(name).is_none())
        && folder.canonicalize().is_ok_and(|real| real.ancestors().all(is_harmless))
}

fn diff_blocks(heading: &str, diff: &Finished) -> Vec<Block> {
    let text = String::from_utf8_lossy(&diff.stdout);
    if text.is_empty() {
        return Vec::new();
    }
    let end_of_lines = text.split_inclusive('\n').take(MOST_LINES).map(str::len).sum::<usize>();
    let (shown, rest) = text.split_at(text.floor_char_boundary(end_of_lines.min(MOST_BYTES)));
    let mut blocks = vec![Block::Heading(heading.into()), Block::Diff(shown.into())];
    if !rest.is_empty() {
        let (over, lines) =
            (if diff.dropped > 0 { "over " } else { "" }, count(rest.lines().count() as u64, "more line"));
        blocks.push(Block::Text(format!("The diff is cut here: {over}{lines}. /diff PATH shows one file or folder.")));
    }
    blocks
}

fn untracked_blocks(listed: &Finished) -> Vec<Block> {
    let text = String::from_utf8_lossy(&listed.stdout);
    let mut names: Vec<_> = text.lines().take(MOST_UNTRACKED).map(str::to_owned).collect();
    match text.lines().count() - names.len() {
        _ if names.is_empty() => return Vec::new(),
        0 => {}
        more => names.push(format!("… and {} more", thousands(more as u64))),
    }
    vec![Block::Heading("Untracked".into()), Block::Text(names.join("\n"))]
}
