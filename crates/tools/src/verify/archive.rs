//! Opening a ZIP and testing its checksums.

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use agent_core::text::{count, headline};
use agent_core::{Agent, CancellationToken, Level};
use zip::result::ZipError;

use super::Verifier;
use super::stamps::Stamp;
use crate::support::{blocking, is_freely_readable, shown};

const EXTENSIONS: [&str; 12] =
    ["zip", "jar", "war", "whl", "nupkg", "vsix", "epub", "docx", "xlsx", "pptx", "odt", "ods"];
const MOST_UNPACKED: u64 = 512 << 20;
const PIECE: u64 = 1 << 20;

enum Tested {
    /// With the number of its entries.
    Sound(usize),
    Damaged(String),
    /// Such as an encrypted or a huge one.
    Untested(String),
}

impl Verifier {
    /// Tests each version of an archive once, and gives what the model must hear.
    pub(super) async fn test_archives(&self, agent: &Agent, changed: &[PathBuf]) -> Option<String> {
        let mut paths: BTreeSet<_> = changed.iter().filter(|path| is_archive(path)).cloned().collect();
        {
            let turn = self.turn();
            let is_new = |path: &PathBuf| path.metadata().and_then(|it| it.modified()).ok() >= turn.began;
            paths.extend(turn.mentioned.iter().filter_map(|path| path.canonicalize().ok()).filter(is_new));
        }
        let mut complaints = Vec::new();
        for path in paths {
            let Some(stamp) = Stamp::of(&path) else { continue };
            let is_known = self.turn().archives.get(&path).is_some_and(|(tested, _)| *tested == stamp);
            if is_known || !is_freely_readable(agent, &path).await {
                continue;
            }
            let (name, file) = (shown(agent, &path), path.clone());
            let tested = blocking(move |abandoned| Ok(test(&file, abandoned))).await;
            let (is_sound, level, text) = match tested.unwrap_or_else(|error| Tested::Untested(error.to_string())) {
                Tested::Sound(items) => {
                    (Some(true), Level::Info, format!("{name} opens: {}, checksums ✓", count(items as u64, "item")))
                }
                Tested::Untested(why) => (None, Level::Warning, format!("{name} is not verified: {why}")),
                Tested::Damaged(why) => (Some(false), Level::Warning, format!("{name} is not a sound ZIP: {why}")),
            };
            complaints.extend((is_sound == Some(false)).then(|| text.clone()));
            agent.notice(level, text);
            self.turn().archives.insert(path, (stamp, is_sound));
        }
        (!complaints.is_empty())
            .then(|| format!("{}\nMake it again, or say why it should be so.", complaints.join("\n")))
    }
}

pub(super) fn is_archive(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn test(path: &Path, abandoned: &CancellationToken) -> Tested {
    let file = match cxagent_os::open_regular(path) {
        Ok(file) => file,
        Err(error) => return Tested::Untested(error.to_string()),
    };
    match unpack(BufReader::new(file), abandoned) {
        Ok(tested) => tested,
        Err(error @ (ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_))) => {
            Tested::Untested(error.to_string())
        }
        Err(error) => Tested::Damaged(error.to_string()),
    }
}

fn unpack(file: impl Read + io::Seek, abandoned: &CancellationToken) -> Result<Tested, ZipError> {
    let (mut archive, mut unpacked) = (zip::ZipArchive::new(file)?, 0);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        loop {
            // The checksum is compared at the entry's end.
            match io::copy(&mut (&mut entry).take(PIECE), &mut io::sink()) {
                Ok(0) => break,
                Ok(bytes) => unpacked += bytes,
                Err(error) => {
                    let name = headline(&String::from_utf8_lossy(entry.name_raw()), 100);
                    return Ok(Tested::Damaged(format!("{name}: {error}")));
                }
            }
            if unpacked > MOST_UNPACKED || abandoned.is_cancelled() {
                return Ok(Tested::Untested("it holds more than 512 MiB".into()));
            }
        }
    }
    Ok(Tested::Sound(archive.len()))
}
