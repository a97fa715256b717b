//! What undo asks of git. It only reads: nothing here changes a repository.

mod index;
mod run;

use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};

use agent_core::CancellationToken;
use serde::{Deserialize, Serialize};

use crate::platform::{path_bytes, path_from};
pub(super) use index::{Index, TrackedFolder};
use run::Git;

const MOST_COMMITS: usize = 20;

/// The name of an object: 20 bytes, or 32 in a SHA-256 repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ObjectId {
    length: u8,
    bytes: [u8; 32],
}

/// The repository that holds a folder.
pub(super) struct Repository {
    root: PathBuf,
    index_file: PathBuf,
    /// Where its objects are, from the folder.
    pub(super) git_folder: PathBuf,
    /// The folder's path in the repository, with a final slash unless it is empty.
    prefix: Vec<u8>,
    id_length: usize,
    /// `None` before the first commit.
    pub(super) head: Option<String>,
}

/// A file as git's index has it.
pub(super) struct Blob {
    pub(super) id: ObjectId,
    /// Of the file, which is not that of the object if git converts it.
    pub(super) size: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Commit {
    pub(super) id: String,
    pub(super) subject: String,
}

/// What git may do to a file on its way into an object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Conversion {
    None,
    LineEndings,
    /// A filter such as LFS, an encoding, or `$Id$`.
    Any,
}

impl ObjectId {
    pub(super) fn new(id: &[u8]) -> Option<Self> {
        let mut bytes = [0; 32];
        bytes.get_mut(..id.len())?.copy_from_slice(id);
        Some(Self { length: id.len() as u8, bytes })
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.length)]
    }
}

impl Repository {
    /// `None` without a repository, without git, or if git refuses the repository.
    pub(super) fn around(root: &Path, stop: &CancellationToken) -> Option<Self> {
        root.ancestors().find(|folder| folder.join(".git").exists())?;
        let places = ["rev-parse", "--git-path", "index", "--git-common-dir", "--show-prefix", "--show-object-format"];
        // It exits with 1 if there is no commit yet, after it has printed the rest.
        let (_, output) = Git::new(root, stop).args(places).args(["--quiet", "--verify", "HEAD"]).output().ok()?;
        let lines: Vec<_> = output.strip_suffix(b"\n")?.split(|byte| *byte == b'\n').collect();
        let [index, git_folder, prefix, format, ref head @ ..] = lines[..] else { return None };
        let id_length = match format {
            b"sha1" => 20,
            b"sha256" => 32,
            _ => return None,
        };
        Some(Self {
            root: root.into(),
            index_file: root.join(path_from(index.into())),
            git_folder: path_from(git_folder.into()),
            prefix: prefix.into(),
            id_length,
            head: head.first().map(|id| String::from_utf8_lossy(id).into_owned()),
        })
    }

    pub(super) fn index(&self) -> io::Result<Index> {
        Index::read(&self.index_file, self.id_length, &self.prefix)
    }

    /// For each of these clean files, whether its object holds the very bytes of the file.
    pub(super) fn holds_exactly(&self, files: &[(&Path, Blob)], stop: &CancellationToken) -> io::Result<Vec<bool>> {
        let conversions = self.conversions(files, stop)?;
        let mut exact: Vec<_> = conversions.iter().map(|it| *it == Conversion::None).collect();
        // Converting line endings changes the size, or else it changes nothing.
        let unsure: Vec<_> = (0..files.len()).filter(|it| conversions[*it] == Conversion::LineEndings).collect();
        if unsure.is_empty() {
            return Ok(exact);
        }
        let git = Git::new(&self.root, stop).args(["cat-file", "--batch-check=%(objectsize)", "--buffer"]);
        let ask = |input: &mut dyn Write| unsure.iter().try_for_each(|it| write_id(input, &files[*it].1.id));
        git.exchange(ask, |output| {
            for (index, line) in unsure.iter().zip(output.lines()) {
                exact[*index] = line?.parse() == Ok(files[*index].1.size);
            }
            Ok(())
        })?;
        Ok(exact)
    }

    fn conversions(&self, files: &[(&Path, Blob)], stop: &CancellationToken) -> io::Result<Vec<Conversion>> {
        let (_, autocrlf) =
            Git::new(&self.root, stop).args(["config", "--get-regexp", r"^core\.autocrlf$"]).output()?;
        let is_off = autocrlf.is_empty() || autocrlf.ends_with(b" false\n");
        let mut conversions = vec![if is_off { Conversion::None } else { Conversion::LineEndings }; files.len()];
        let ask = |input: &mut dyn Write| {
            files
                .iter()
                .try_for_each(|(path, _)| input.write_all(path_bytes(path)).and_then(|()| input.write_all(&[0])))
        };
        Git::new(&self.root, stop).args(["check-attr", "--all", "--stdin", "-z"]).exchange(ask, |output| {
            let mut fields = output.split(0);
            // The answers come in the order of the questions, and a file with no attributes has none.
            let mut index = 0;
            while let (Some(path), Some(name), Some(value)) = (fields.next(), fields.next(), fields.next()) {
                let path = path?;
                let skipped = files[index..].iter().position(|(asked, _)| path_bytes(asked) == path);
                index += skipped.ok_or_else(|| io::Error::other("git named a file that it was not asked about"))?;
                let conversion = match (&name?[..], &value?[..]) {
                    (_, b"unset") => Conversion::None,
                    (b"filter" | b"ident" | b"working-tree-encoding", _) => Conversion::Any,
                    (b"text" | b"eol" | b"crlf", _) => Conversion::LineEndings,
                    _ => Conversion::None,
                };
                conversions[index] = conversions[index].max(conversion);
            }
            Ok(())
        })?;
        Ok(conversions)
    }
}

/// Gives `found` the index and the bytes of each of these files that the repository can still give exactly.
pub(super) fn read_blobs(git_folder: &Path, blobs: &[Blob], mut found: impl FnMut(usize, &[u8])) -> io::Result<()> {
    let stop = CancellationToken::new();
    let git = Git::new(Path::new("/"), &stop).args(["--git-dir".as_ref(), git_folder.as_os_str()]);
    let ask = |input: &mut dyn Write| blobs.iter().try_for_each(|blob| write_id(input, &blob.id));
    git.args(["cat-file", "--batch=%(objectsize)"]).exchange(ask, |output| {
        for (index, blob) in blobs.iter().enumerate() {
            let mut header = String::new();
            output.read_line(&mut header)?;
            // Otherwise it says that the object is missing.
            let Ok(size) = header.trim_end().parse::<u64>() else { continue };
            let mut bytes = Vec::new();
            let kept = if size <= blob.size { size } else { 0 };
            output.take(kept).read_to_end(&mut bytes)?;
            let rest = io::copy(&mut output.take(size - kept + 1), &mut io::sink())?;
            if bytes.len() as u64 + rest != size + 1 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            // It may have been checked out under settings that have changed since.
            if size < blob.size {
                bytes = with_crlf(&bytes);
            }
            if bytes.len() as u64 == blob.size {
                found(index, &bytes);
            }
        }
        Ok(())
    })
}

fn with_crlf(text: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for byte in text {
        if *byte == b'\n' && converted.last() != Some(&b'\r') {
            converted.push(b'\r');
        }
        converted.push(*byte);
    }
    converted
}

fn write_id(input: &mut dyn Write, id: &ObjectId) -> io::Result<()> {
    writeln!(input, "{}", crate::hex(id.as_bytes()))
}

/// The newest commits that `HEAD` has gained since it was at `before`, and that were made at `seconds` or later.
pub(super) fn commits_since(root: &Path, before: Option<&str>, seconds: i64) -> Vec<Commit> {
    if !root.ancestors().any(|folder| folder.join(".git").exists()) {
        return Vec::new();
    }
    let stop = CancellationToken::new();
    let limits = [format!("--max-count={MOST_COMMITS}"), format!("--max-age={seconds}")];
    let git = Git::new(root, &stop).args(["rev-list", "--pretty=oneline", "--ignore-missing"]).args(limits);
    let listed = git.args(["HEAD"]).args(before.map(|id| format!("^{id}"))).args(["--"]).output();
    let text = String::from_utf8_lossy(&listed.unwrap_or_default().1).into_owned();
    let lines = text.lines().filter_map(|line| line.split_once(' '));
    lines.map(|(id, subject)| Commit { id: id.into(), subject: subject.into() }).collect()
}

/// Whether `HEAD` still has this commit in its history.
pub(super) fn still_stands(root: &Path, commit: &Commit) -> bool {
    let stop = CancellationToken::new();
    let git = Git::new(root, &stop).args(["merge-base", "--is-ancestor", "--", &commit.id, "HEAD"]);
    git.output().is_ok_and(|(succeeded, _)| succeeded)
}
