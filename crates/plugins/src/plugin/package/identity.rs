//! A plugin's identity: one hash over its whole folder. An approval is given to that hash.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::plugin::files;

const MOST_ENTRIES: usize = 100_000;
const MOST_BYTES: u64 = 2 << 30;

/// A file or a link in a plugin's folder.
pub(crate) struct Member {
    /// Relative, with `/` between its parts.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) content: Content,
}

pub(crate) enum Content {
    File {
        size: u64,
        executable: bool,
    },
    Link {
        text: String,
        /// Where it leads, relative to the folder.
        target: PathBuf,
    },
}

/// Everything in `folder`, in the order of the hash.
pub(crate) fn members(folder: &Path) -> Result<Vec<Member>, String> {
    let root = folder.canonicalize().map_err(files::failed("read", folder))?;
    let (mut found, mut bytes, mut seen) = (Vec::new(), 0, 0);
    let mut pending = vec![(root.clone(), String::new())];
    while let Some((parent, prefix)) = pending.pop() {
        for entry in parent.read_dir().map_err(files::failed("read", &parent))? {
            let entry = entry.map_err(files::failed("read", &parent))?;
            let path = entry.path();
            let own_name = entry.file_name().into_string();
            let name = prefix.clone() + &own_name.map_err(|_| format!("The name {path:?} is not UTF-8. Rename it"))?;
            let metadata = entry.metadata().map_err(files::failed("read", &path))?;
            (bytes, seen) = (bytes + metadata.len(), seen + 1);
            if bytes > MOST_BYTES || seen > MOST_ENTRIES {
                let folder = folder.display();
                return Err(format!("{folder} holds over 2 GiB or 100,000 files. Give the plugin a folder of its own"));
            }
            if metadata.is_dir() {
                pending.push((path, name + "/"));
            } else if metadata.is_symlink() {
                found.push(Member { content: link(&root, &path, &name)?, name, path });
            } else if metadata.is_file() {
                let content = Content::File { size: metadata.len(), executable: files::is_executable(&metadata) };
                found.push(Member { name, path, content });
            } else {
                return Err(format!("{} is not a regular file. Remove it", path.display()));
            }
        }
    }
    found.sort_by(|a, b| a.name.encode_utf16().cmp(b.name.encode_utf16()));
    Ok(found)
}

fn link(root: &Path, path: &Path, name: &str) -> Result<Content, String> {
    let text = fs::read_link(path).map_err(files::failed("read", path))?;
    let refused = |why: &str| format!("The link {name} -> {} {why}. Put the file itself there", text.display());
    let end = match path.canonicalize() {
        Ok(end) => end,
        Err(error) if error.kind() == io::ErrorKind::NotFound => without_dots(&path.with_file_name(&text)),
        Err(_) => return Err(refused("loops")),
    };
    let target = end.strip_prefix(root).map_err(|_| refused("leaves the plugin's folder"))?;
    if path.starts_with(&end) {
        return Err(refused("loops"));
    }
    Ok(Content::Link { text: text.to_string_lossy().into_owned(), target: target.to_owned() })
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
        plain
    })
}

/// The identity of the plugin in `folder`: SHA-256 over each file's path and bytes, in lowercase hex.
///
/// # Errors
/// If a file cannot be read, or a link loops or leaves the folder.
pub fn identity(folder: &Path) -> Result<String, String> {
    digest(folder, None)
}

/// Copies `folder` to `copy`, and gives the identity of exactly the bytes that were copied.
pub(crate) fn copy_and_identify(folder: &Path, copy: &Path) -> Result<String, String> {
    digest(folder, Some(copy))
}

fn digest(folder: &Path, copy: Option<&Path>) -> Result<String, String> {
    let mut hasher = Sha256::new();
    for member in members(folder)? {
        feed(&mut hasher, &member, copy)
            .map_err(files::failed(if copy.is_some() { "copy" } else { "read" }, &member.path))?;
    }
    Ok(hex(&hasher.finalize()))
}

fn feed(hasher: &mut Sha256, member: &Member, copy: Option<&Path>) -> io::Result<()> {
    hasher.update((member.name.len() as i32).to_le_bytes());
    hasher.update(&member.name);
    match &member.content {
        Content::File { size, executable } => {
            hasher.update((*size as i64).to_le_bytes());
            let mut sink: Box<dyn Write> = match copy {
                Some(copy) => Box::new(files::create(&copy.join(&member.name), *executable)?),
                None => Box::new(io::sink()),
            };
            if pour(cxagent_os::open_regular(&member.path)?.take(size + 1), hasher, &mut sink)? != *size {
                return Err(io::Error::other("it changed while it was read. Try again"));
            }
        }
        Content::Link { text, target } => {
            let text = format!("link:{text}");
            hasher.update((-(text.len() as i64)).to_le_bytes());
            hasher.update(text);
            if let Some(copy) = copy {
                files::link(&relative_target(&member.name, target), &copy.join(&member.name))?;
            }
        }
    }
    Ok(())
}

/// The text of a link at `name` that leads to `target`, wherever the folder is moved.
pub(crate) fn relative_target(name: &str, target: &Path) -> String {
    let parent = Path::new(name).parent().unwrap_or(Path::new(""));
    let shared = parent.components().zip(target.components()).take_while(|(a, b)| a == b).count();
    let down: PathBuf = target.components().skip(shared).collect();
    "../".repeat(parent.components().count() - shared) + &down.to_string_lossy()
}

/// Reads `source` to its end, into both the hash and `sink`.
pub(crate) fn pour(mut source: impl Read, hasher: &mut Sha256, sink: &mut dyn Write) -> io::Result<u64> {
    let (mut buffer, mut total) = (vec![0; 64 << 10], 0);
    loop {
        let length = source.read(&mut buffer)?;
        if length == 0 {
            return Ok(total);
        }
        hasher.update(&buffer[..length]);
        sink.write_all(&buffer[..length])?;
        total += length as u64;
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
