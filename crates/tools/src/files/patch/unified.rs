//! Unified diffs, as `git diff` and `diff -u` write them, and as models do, with counts that are often wrong.

use super::parse::{Action, FilePatch, Hunk, Mark, Ranges, hunk_line, stray_line};

const GIT: &str = "diff --git ";
const NO_FILE: &str = "/dev/null";

/// One file's part of the diff.
#[derive(Default)]
struct Section {
    /// As the `diff --git` line, or the `---` and `+++` lines, give them.
    names: (String, String),
    has_own_names: bool,
    renamed_from: Option<String>,
    renamed_to: Option<String>,
    is_new: bool,
    is_deleted: bool,
    executable: Option<bool>,
    hunks: Vec<Hunk>,
}

pub(super) fn opens(line: &str) -> bool {
    line.starts_with(GIT) || line.starts_with("--- ")
}

pub(super) fn parse(lines: &[&str]) -> Result<Vec<FilePatch>, String> {
    let mut sections: Vec<Section> = Vec::new();
    let mut index = 0;
    while let Some(line) = lines.get(index) {
        let mut length = 1;
        if let Some(names) = line.strip_prefix(GIT) {
            sections.push(Section { names: git_names(names), ..Section::default() });
        } else if let Some(names) = file_names(&lines[index..]) {
            if sections
                .last()
                .is_none_or(|section| section.has_own_names || !section.hunks.is_empty() || !section.is_about(&names))
            {
                sections.push(Section::default());
            }
            if let Some(section) = sections.last_mut() {
                section.names = names;
                section.has_own_names = true;
            }
            length = 2;
        } else if line.starts_with("Binary files ") || line.starts_with("GIT binary patch") {
            return Err("The patch changes a binary file, which it cannot. Leave that file out.".into());
        } else if let Some(section) = sections.last_mut() {
            if line.starts_with("@@") {
                let hunk;
                (hunk, length) = read_hunk(&lines[index..]);
                section.hunks.push(hunk);
            } else if line.starts_with(['+', '-']) && !matches!(line.trim_end(), "--" | "---") {
                let is_before = |line: &&&str| !line.starts_with("@@") && hunk_line(line).is_none();
                let cause = lines[..index]
                    .iter()
                    .rev()
                    .take_while(|line| !line.starts_with("@@"))
                    .position(|line| is_before(&line));
                let index = cause.map_or(index, |back| index - 1 - back);
                return Err(stray_line(index, lines[index]));
            } else if section.hunks.is_empty() {
                section.take_git_header(line)?;
            }
        }
        index += length;
    }
    sections.into_iter().map(Section::into_patch).collect()
}

/// The names on the `---` and `+++` lines that `lines` begins with.
fn file_names(lines: &[&str]) -> Option<(String, String)> {
    let name = |line: &str, mark| Some(unquoted(line.strip_prefix(mark)?.split('\t').next()?.trim()));
    let [old, new, ..] = lines else { return None };
    name(old, "--- ").zip(name(new, "+++ "))
}

/// `a/x y b/x y`. Where the two differ, later lines give them one by one.
fn git_names(both: &str) -> (String, String) {
    let both = both.trim();
    let (old, new) = both.split_at(both.floor_char_boundary(both.len() / 2));
    (unquoted(old.trim()), unquoted(new.trim()))
}

/// Git quotes a name that has unusual bytes as C does.
fn unquoted(name: &str) -> String {
    let Some(quoted) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else { return name.into() };
    let mut bytes = Vec::new();
    let mut rest = quoted.as_bytes();
    loop {
        let (byte, length) = match rest {
            [] => return String::from_utf8_lossy(&bytes).into(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte, ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// The hunk that `lines` begins with, and how many of them it takes. Its counts settle only what its lines leave open.
fn read_hunk(lines: &[&str]) -> (Hunk, usize) {
    let ranges = Ranges::read(lines[0]);
    let mut hunk = Hunk { position: ranges.map(|ranges| ranges.position), ..Hunk::default() };
    let mut missing = ranges.map_or((0, 0), |ranges| (ranges.old_lines, ranges.new_lines));
    let mut length = 1;
    // Empty lines at its end part it from what follows, unless the counts call for them.
    let mut meant = 0;
    while let Some(line) = lines.get(length) {
        let is_header = file_names(&lines[length..]).is_some_and(|(old, new)| {
            let opens_a_hunk = lines.get(length + 2).is_some_and(|next| next.starts_with("@@"));
            opens_a_hunk
                && (missing != (1, 1) || old == new || old == NO_FILE || new == NO_FILE || new.starts_with("b/"))
        });
        let is_signature = *line == "-- " && ranges.is_some() && missing == (0, 0);
        if line.starts_with('\\') {
            hunk.note_missing_newline();
        } else if let Some((mark, text)) = hunk_line(line).filter(|_| !is_header && !is_signature) {
            hunk.lines.push((mark, text));
            if !line.is_empty() || missing == (1, 1) {
                meant = hunk.lines.len();
            }
            missing.0 = missing.0.saturating_sub(usize::from(mark != Mark::Added));
            missing.1 = missing.1.saturating_sub(usize::from(mark != Mark::Removed));
        } else {
            break;
        }
        length += 1;
    }
    hunk.lines.truncate(meant);
    (hunk, length)
}

impl Section {
    /// Whether these names are those of the file that its `diff --git` line began.
    fn is_about(&self, (old, new): &(String, String)) -> bool {
        self.renamed_to.is_some() || *old == self.names.0 || *new == self.names.1 || !self.says_all()
    }

    /// A file that is empty, or only changes its mode, has no `---` line.
    fn says_all(&self) -> bool {
        self.is_new || self.is_deleted || self.executable.is_some()
    }

    fn take_git_header(&mut self, line: &str) -> Result<(), String> {
        if let Some(mode) = line.strip_prefix("new file mode ").or(line.strip_prefix("new mode ")) {
            if !mode.starts_with("100") {
                return Err("The patch makes a link or a submodule, which it cannot. Use a command for that.".into());
            }
            self.is_new = line.starts_with("new file");
            self.executable = Some(mode.trim_end().ends_with("755")).filter(|is| *is || !self.is_new);
        } else if line.starts_with("deleted file mode ") {
            self.is_deleted = true;
        } else if let Some(name) = line.strip_prefix("rename from ") {
            self.renamed_from = Some(unquoted(name));
        } else if let Some(name) = line.strip_prefix("rename to ") {
            self.renamed_to = Some(unquoted(name));
        } else if line.starts_with("copy from ") {
            return Err("The patch copies a file, which it cannot. Copy it with a command, then patch the copy.".into());
        }
        Ok(())
    }

    fn into_patch(self) -> Result<FilePatch, String> {
        let (mut old, mut new) = (self.names.0.as_str(), self.names.1.as_str());
        if (old == NO_FILE || old.starts_with("a/")) && (new == NO_FILE || new.starts_with("b/")) {
            old = old.strip_prefix("a/").unwrap_or(old);
            new = new.strip_prefix("b/").unwrap_or(new);
        }
        let old = self.renamed_from.as_deref().unwrap_or(old);
        let new = self.renamed_to.as_deref().unwrap_or(new);
        let is_copy_of = |copy: &str, name: &str| {
            self.renamed_to.is_none()
                && copy
                    .strip_prefix(name)
                    .is_some_and(|ending| [".orig", ".old", ".bak", ".new", "~"].contains(&ending))
        };
        let (path, action) = if self.is_new || old == NO_FILE {
            (new, Action::Add(new_file(new, &self.hunks)?))
        } else if self.is_deleted || new == NO_FILE {
            (old, Action::Delete)
        } else if is_copy_of(old, new) {
            (new, Action::Update { move_to: None, hunks: self.hunks })
        } else {
            let move_to = (old != new && !is_copy_of(new, old)).then(|| new.to_owned());
            (old, Action::Update { move_to, hunks: self.hunks })
        };
        Ok(FilePatch { path: path.to_owned(), action, executable: self.executable })
    }
}

fn new_file(name: &str, hunks: &[Hunk]) -> Result<String, String> {
    let mut content = String::new();
    for (mark, line) in hunks.iter().flat_map(|hunk| &hunk.lines) {
        if *mark != Mark::Added && !line.is_empty() {
            return Err(format!("{name} is a new file, so each of its lines must begin with +."));
        }
        content.extend([line, "\n"]);
    }
    if hunks.last().is_some_and(|hunk| hunk.final_newline == Some(false)) {
        content.pop();
    }
    Ok(content)
}
