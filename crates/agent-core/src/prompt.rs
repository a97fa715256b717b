//! The system prompt. It is built anew for each turn, and comes out the same until the user changes something.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::text::{clip, count, thousands};
use crate::{InstructionSource, Instructions};

const INSTRUCTION_FILES: [&str; 3] = ["CXAGENT.md", "AGENTS.md", "CLAUDE.md"];
const LARGEST_FILE: u64 = 1 << 20;
const ROLE: &str = include_str!("prompts/system.txt");
const FOR_LARGE_WINDOWS: &str = include_str!("prompts/system_large.txt");
/// Below this many tokens, the advice costs more than it brings.
const LARGE_WINDOW: u64 = 64_000;

/// Text for the model, and what the user should know about it.
#[derive(Default)]
pub(crate) struct Rendered {
    pub(crate) text: String,
    /// What the user wrote of it, without our headings.
    pub(crate) instructions: String,
    pub(crate) warnings: Vec<String>,
}

/// What an agent is told before the conversation: its role, the folder, the platform, the date, and the user's
/// instruction files.
#[derive(Clone, Debug)]
pub struct SystemPrompt {
    /// `None` is our own.
    role: Option<String>,
    personal_folder: Option<PathBuf>,
    appended: String,
    read: fn(&Path) -> io::Result<String>,
    source: Option<Arc<dyn InstructionSource>>,
}

impl Default for SystemPrompt {
    fn default() -> Self {
        Self { role: None, personal_folder: None, appended: String::new(), read: read_utf8, source: None }
    }
}

impl SystemPrompt {
    /// Replaces the opening text that says what the agent is and how it works.
    pub fn role(self, text: impl Into<String>) -> Self {
        Self { role: Some(text.into()), ..self }
    }

    /// Also reads the instruction file in this folder, before the project's.
    pub fn personal_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { personal_folder: Some(folder.into()), ..self }
    }

    /// Reads instruction files with this, which may know other encodings than UTF-8.
    pub fn reader(self, read: fn(&Path) -> io::Result<String>) -> Self {
        Self { read, ..self }
    }

    /// Takes the instruction files from `source`, and no longer looks for them itself.
    pub fn instructions(self, source: Arc<dyn InstructionSource>) -> Self {
        Self { source: Some(source), ..self }
    }
    /// Adds text at the end.
    pub fn append(mut self, text: &str) -> Self {
        self.appended = format!("{}\n\n{}", self.appended, text.trim());
        self
    }

    /// Each instruction file is cut to `file_limit` bytes.
    pub(crate) fn render(&self, folder: &Path, date: &str, window: Option<u64>, file_limit: usize) -> Rendered {
        let role = match &self.role {
            Some(role) => role.clone(),
            None if window.is_some_and(|window| window >= LARGE_WINDOW) => format!("{ROLE}\n{FOR_LARGE_WINDOWS}"),
            None => ROLE.into(),
        };
        let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
        let text = format!("{}\n\nFolder: {}\nPlatform: {os} {arch}\nDate: {date}", role.trim(), folder.display());
        let Instructions { files, warnings } = match &self.source {
            Some(source) => source.for_prompt(folder, file_limit),
            None => self.read_all(self.instruction_files(folder)),
        };
        let mut prompt = Rendered { text, instructions: String::new(), warnings };
        for (path, content) in files {
            let file = Self::render_file(&path, &content, file_limit);
            if !file.text.is_empty() {
                prompt.text = format!("{}\n\n{}", prompt.text, file.text);
                prompt.instructions = format!("{}\n\n{}", prompt.instructions, file.instructions);
            }
            prompt.warnings.extend(file.warnings);
        }
        prompt.text += &self.appended;
        prompt.instructions += &self.appended;
        prompt
    }

    /// The instructions in one folder of the project at `root`.
    pub(crate) fn in_folder(&self, root: &Path, folder: &Path) -> Instructions {
        match &self.source {
            Some(source) => source.in_folder(root, folder),
            None => self.read_all(project_file(root, folder)),
        }
    }

    pub(crate) fn for_file(&self, file: &Path, limit: usize) -> Instructions {
        self.source.as_ref().map(|source| source.for_file(file, limit)).unwrap_or_default()
    }

    fn read_all(&self, paths: impl IntoIterator<Item = PathBuf>) -> Instructions {
        let mut read = Instructions::default();
        for path in paths {
            let content = (self.read)(&path).map(|content| content.replace("\r\n", "\n")).unwrap_or_else(|error| {
                read.warnings.push(format!("The model does not get the instructions in {}: {error}", path.display()));
                format!("(None could be read. {error})")
            });
            read.files.push((path, content));
        }
        read
    }

    /// One instruction file under its heading; no text if it is blank.
    pub(crate) fn render_file(path: &Path, content: &str, limit: usize) -> Rendered {
        let name = path.display();
        let mut warnings = Vec::new();
        let content = content.trim();
        let sent = clip(content, limit);
        if sent.len() < content.len() {
            // The mark of the cut is one more line, and splits another in two.
            let missing = (content.lines().count() + 2).saturating_sub(sent.lines().count()).max(1);
            warnings.push(format!(
                "{name} is too long for this model, which does not get about {} from its middle. Shorten it to {} bytes, \
                 or move rules into an AGENTS.md in the folder that they are about.",
                count(missing as u64, "line"),
                thousands(limit as u64),
            ));
        }
        let text = if content.is_empty() { String::new() } else { format!("Instructions from {name}:\n{sent}") };
        Rendered { text, instructions: sent.into(), warnings }
    }

    /// The personal file, then those from the repository's root down to `folder`.
    fn instruction_files(&self, folder: &Path) -> Vec<PathBuf> {
        let mut files = project_files(repository_root(folder), folder);
        let personal = self.personal_folder.as_deref().and_then(file_in);
        if let Some(personal) = personal.filter(|personal| !files.contains(personal)) {
            files.insert(0, personal);
        }
        files
    }
}

/// The root of the repository around `folder`, or else `folder`.
pub(crate) fn repository_root(folder: &Path) -> &Path {
    folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder)
}

/// The instruction files from `root` down to `folder`.
fn project_files(root: &Path, folder: &Path) -> Vec<PathBuf> {
    let folders = folder.ancestors().take_while(|above| above.starts_with(root));
    let mut files: Vec<_> = folders.filter_map(|folder| project_file(root, folder)).collect();
    files.reverse();
    files
}

/// The instruction file in `folder`, of the project at `root`.
fn project_file(root: &Path, folder: &Path) -> Option<PathBuf> {
    // A repository must not put a file from elsewhere, or its own `.env`, into the prompt through a link.
    file_in(folder).filter(|path| match (path.canonicalize(), root.canonicalize()) {
        (Ok(real), Ok(root)) => real.starts_with(root) && real.extension().is_some_and(|ending| ending == "md"),
        _ => false,
    })
}

fn file_in(folder: &Path) -> Option<PathBuf> {
    INSTRUCTION_FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

pub(crate) fn read_utf8(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
}

/// The local calendar date at this time.
pub(crate) fn date_at(millis: u64) -> String {
    let time = jiff::Timestamp::from_millisecond(millis as i64).unwrap_or_default();
    time.to_zoned_datetime(local_zone()).date().to_string()
}

/// `TimeZone::system` first indexes the whole zone database, which would double the time to the first request.
fn local_zone() -> jiff::tz::TimeZone {
    let from_file = || jiff::tz::TimeZone::tzif("Local", &std::fs::read("/etc/localtime").ok()?).ok();
    std::env::var_os("TZ").is_none().then(from_file).flatten().unwrap_or_else(jiff::tz::TimeZone::system)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn instruction_files_come_from_the_config_then_the_root_down() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |path: &str| scratch.path().join(path);
        for folder in ["config", "repo/.git", "repo/a/b/c"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        fs::write(at("AGENTS.md"), "«above the repository»").unwrap();
        fs::write(at("config/AGENTS.md"), "«personal»").unwrap();
        fs::write(at("repo/AGENTS.md"), "\u{feff}«root»").unwrap();
        fs::write(at("repo/CLAUDE.md"), "«shadowed»").unwrap();
        fs::write(at("repo/a/CLAUDE.md"), "«middle»\r\n").unwrap();
        fs::write(at("repo/a/b/c/AGENTS.md"), "«below»").unwrap();
        std::os::unix::fs::symlink(at("AGENTS.md"), at("repo/a/b/AGENTS.md")).unwrap();

        let prompt = SystemPrompt::default().personal_folder(at("config")).append("«appended»");
        let text = prompt.render(&at("repo/a/b"), "2026-01-02", None, 1000).text;

        let marked: Vec<_> = text.lines().filter(|line| line.contains('«')).collect();
        assert_eq!(marked, ["«personal»", "«root»", "«middle»", "«appended»"]);
        assert!(text.contains(&format!("Folder: {}\nPlatform: {}", at("repo/a/b").display(), std::env::consts::OS)));
        assert!(text.contains("\nDate: 2026-01-02"));
    }
}
