//! Writing a file that belongs to the user, so that nothing but its content changes.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;

use crate::reading::require_regular;

const MOST_LINKS: u32 = 40;
/// Far beyond what any system opens. A shorter path that is too long is refused by the system itself.
const LONGEST_PATH: usize = 16 << 10;

/// Where `path` really leads: absolute, with every link and `..` resolved. The file need not exist, and a link to a
/// missing file gives the place where that file would be.
///
/// # Errors
/// If a part of the path may be a link that cannot be read, as beyond the system's longest path or in a closed folder.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    fn follow(mut real: PathBuf, path: &Path, links: &mut u32) -> io::Result<PathBuf> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                Component::RootDir | Component::Prefix(_) => real.push(component),
                Component::Normal(name) => match fs::read_link(real.join(name)) {
                    Ok(_) if *links == MOST_LINKS => return Err(Errno::LOOP.into()),
                    Ok(target) => {
                        *links += 1;
                        real = follow(real, &target, links)?;
                    }
                    Err(error) if is_no_link(&error) => real.push(name),
                    Err(error) => return Err(error),
                },
            }
        }
        Ok(real)
    }
    if path.as_os_str().len() > LONGEST_PATH {
        return Err(Errno::NAMETOOLONG.into());
    }
    follow(PathBuf::new(), &std::path::absolute(path)?, &mut 0)
}

fn is_no_link(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Gives the file at `path` this content, and creates it and its folders if need be.
///
/// The write goes through symbolic and hard links, and keeps the mode, owner and extended attributes. A read-only
/// file is refused, even to root. If the write fails, the file is as it was.
pub fn write_user_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = real_path(path)?;
    let before = match fs::metadata(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return create(&path, content),
        other => other?,
    };
    require_regular(&before)?;
    if before.permissions().readonly() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    let file = OpenOptions::new().read(true).write(true).open(&path)?;
    // A rename would part the file from its other names.
    if before.nlink() == 1
        && let Ok(mut twin) = twin_of(&file, &before, &path)
    {
        twin.as_file_mut().write_all(content)?;
        // After the write, which clears the setuid bit.
        twin.as_file().set_permissions(before.permissions())?;
        twin.as_file().sync_data()?;
        // It fails for a file that is a mount point.
        if twin.persist(&path).is_ok() {
            return Ok(());
        }
    }
    overwrite(&file, content)
}

fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut missing = Vec::new();
    for folder in path.ancestors().skip(1) {
        if folder.try_exists()? {
            break;
        }
        missing.push(folder);
    }
    let created = (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| File::create_new(path))
        .and_then(|mut file| file.write_all(content).inspect_err(|_| drop(fs::remove_file(path))));
    created.inspect_err(|_| missing.iter().for_each(|folder| drop(fs::remove_dir(folder))))
}

/// Whether `path` is named like what [`write_user_file`] leaves beside a file if its process is killed.
pub fn is_unfinished_write(path: &Path) -> bool {
    let ending = path.file_name().and_then(|name| name.to_str()?.strip_prefix(TWIN_PREFIX));
    ending.is_some_and(|ending| ending.len() == 6 && ending.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

const TWIN_PREFIX: &str = ".cxagent-";

/// An empty file beside `path` that can take its place unnoticed.
fn twin_of(file: &File, metadata: &Metadata, path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let twin = tempfile::Builder::new().prefix(TWIN_PREFIX).rand_bytes(6).tempfile_in(path.parent().unwrap_or(path))?;
    fchown(twin.as_file(), Some(metadata.uid()), Some(metadata.gid()))?;
    copy_attributes(file, twin.as_file())?;
    Ok(twin)
}

/// Access control lists and security labels are extended attributes too.
fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};
    const LARGEST: usize = 64 << 10;
    let mut names = vec![0; LARGEST];
    let length = match flistxattr(from, &mut names[..]) {
        Err(Errno::NOTSUP | Errno::NOSYS) => 0,
        length => length?,
    };
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; LARGEST];
        let length = fgetxattr(from, name, &mut value[..])?;
        fsetxattr(to, name, &value[..length], XattrFlags::empty())?;
    }
    Ok(())
}

fn overwrite(mut file: &File, content: &[u8]) -> io::Result<()> {
    let mut original = Vec::new();
    file.read_to_end(&mut original)?;
    // The growth goes first, so that a full disk fails before any old byte is touched.
    let (shared, growth) = content.split_at(content.len().min(original.len()));
    let written = file
        .write_all_at(growth, shared.len() as u64)
        .and_then(|()| file.write_all_at(shared, 0))
        .and_then(|()| file.set_len(content.len() as u64))
        .and_then(|()| file.sync_data());
    if written.is_err() {
        // Cutting it back to its old length would damage the new content, if the old cannot be put back.
        let mut now = vec![0; original.len()];
        let is_intact = file.read_exact_at(&mut now, 0).is_ok() && now == original;
        if is_intact || file.write_all_at(&original, 0).is_ok() {
            let _ = file.set_len(original.len() as u64);
        }
    }
    written
}
