//! A plugin's zip: the files of its folder, at the root.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use cxagent_os::create_private_dir;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipArchive, ZipWriter};

use crate::plugin::files;
use crate::plugin::package::identity::{self, Content, Member};

/// The most that a zip may be, packed or unpacked.
pub(crate) const MOST_BYTES: u64 = 512 << 20;
const MOST_ENTRIES: usize = 10_000;
const TOO_LARGE: &str = "it holds more than the limit of 512 MiB or 10,000 entries";

pub(crate) fn sha256(mut file: &File) -> io::Result<String> {
    let mut hasher = Sha256::new();
    file.rewind()?;
    identity::pour(file, &mut hasher, &mut io::sink())?;
    Ok(identity::hex(&hasher.finalize()))
}

/// The same files always give the same bytes: no time, owner or umask goes in.
pub(crate) fn pack(members: &[&Member], zip: &File) -> io::Result<()> {
    let size = |member: &&Member| if let Content::File { size, .. } = member.content { size } else { 0 };
    if members.len() > MOST_ENTRIES || members.iter().map(size).sum::<u64>() > MOST_BYTES {
        return Err(io::Error::other(TOO_LARGE));
    }
    let options = SimpleFileOptions::default().last_modified_time(DateTime::default());
    let mut writer = ZipWriter::new(io::BufWriter::new(zip));
    for member in members {
        match &member.content {
            Content::File { executable, .. } => {
                let options = options.compression_method(CompressionMethod::Deflated);
                writer.start_file(&member.name, options.unix_permissions(if *executable { 0o755 } else { 0o644 }))?;
                io::copy(&mut cxagent_os::open_regular(&member.path)?, &mut writer)?;
            }
            Content::Link { target, .. } => {
                writer.add_symlink(&member.name, identity::relative_target(&member.name, target), options)?;
            }
        }
    }
    writer.finish()?.flush()
}

/// Unpacks into a new `folder`. Nothing is ever written outside it.
pub(crate) fn unpack(zip: &File, folder: &Path) -> Result<(), String> {
    extract(zip, folder).map_err(|error| error.to_string())?;
    identity::members(folder).map(drop)
}

fn extract(zip: &File, folder: &Path) -> io::Result<()> {
    let mut archive = ZipArchive::new(io::BufReader::new(zip))?;
    // The sizes that it declares give a quick refusal; they may lie, so the bytes are counted too.
    if archive.len() > MOST_ENTRIES || archive.decompressed_size().is_some_and(|size| size > MOST_BYTES.into()) {
        return Err(io::Error::other(TOO_LARGE));
    }
    create_private_dir(folder)?;
    let (mut room, mut links) = (MOST_BYTES, Vec::new());
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.name()?.replace('\\', "/");
        let path = folder.join(inside(&name)?);
        let named = |error: io::Error| io::Error::other(format!("its entry {name:?} cannot be unpacked: {error}"));
        if name.ends_with('/') {
            create_private_dir(&path).map_err(named)?;
        } else if entry.is_symlink() {
            let mut text = String::new();
            entry.take(4096).read_to_string(&mut text).map_err(named)?;
            path.parent().map_or(Ok(()), create_private_dir).map_err(named)?;
            links.push((text, path));
        } else {
            let mut file =
                files::create(&path, entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0)).map_err(named)?;
            let size = io::copy(&mut entry.by_ref().take(room + 1), &mut file).map_err(named)?;
            room = room.checked_sub(size).ok_or_else(|| io::Error::other(TOO_LARGE))?;
        }
    }
    // Links come when every folder exists, so that nothing is written through one.
    links.iter().try_for_each(|(text, path)| {
        let in_the_way = |_| io::Error::other(format!("its link to {text:?} has the name of another entry"));
        files::link(text, path).map_err(in_the_way)
    })
}

fn inside(name: &str) -> io::Result<PathBuf> {
    let has_drive = name.as_bytes().get(1) == Some(&b':');
    if name.starts_with('/') || has_drive || name.split('/').any(|part| part == "..") {
        return Err(io::Error::other(format!("its entry {name:?} would leave the plugin's folder")));
    }
    Ok(name.split('/').filter(|part| !matches!(*part, "" | ".")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_names_and_links_put_anything_outside_the_folder() {
        let samples = ["a.so\ndocs/\ndocs/b\nlink>docs/b", "up>..\nup/a", "here>.\nhere/../a\nd/e>../here"];
        // Nothing leads further up than the scratch folder reaches, whatever becomes of the check.
        let is_modest = |text: &str| {
            text.matches("..").count() <= 3 && !text.split(['\n', '>']).any(|part| part.starts_with(['/', '\\']))
        };
        let tokens = ["..", "../", "..\\", "./", "/", ">", "\n", "up"];
        let mut tried = 0;
        cxagent_testkit::fuzz::Fuzz::new(samples).tokens(&tokens).rounds(400).text(|text| {
            if !is_modest(text) || text.len() > 500 {
                return;
            }
            tried += 1;
            let (zip, options) = (tempfile::tempfile().unwrap(), SimpleFileOptions::default());
            let mut writer = ZipWriter::new(&zip);
            for line in text.lines() {
                // The writer refuses a name that it has had.
                let _ = match line.split_once('>') {
                    Some((name, target)) => writer.add_symlink(name, target, options),
                    None => writer.start_file(line, options.compression_method(CompressionMethod::Stored)),
                };
            }
            writer.finish().unwrap();
            let root = tempfile::tempdir().unwrap();
            let folder = root.path().canonicalize().unwrap().join("1/2/3/plugin");
            let unpacked = unpack(&zip, &folder);
            assert!(folder.ancestors().skip(1).take(4).all(|above| above.read_dir().unwrap().count() == 1));
            for member in unpacked.map(|()| identity::members(&folder).unwrap()).unwrap_or_default() {
                assert!(member.path.canonicalize().ok().is_none_or(|real| real.starts_with(&folder)));
            }
        });
        assert!(tried >= 150, "only {tried} zips were tried");
    }
}
