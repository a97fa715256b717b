//! Reading files without hanging on a pipe or swallowing a disk image.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use crate::Text;

const LARGEST_SETTINGS_FILE: u64 = 1 << 20;

/// Opens an ordinary file to read. A folder, pipe, socket or device is refused at once, with an error that says
/// which it is.
pub fn open_regular(path: &Path) -> io::Result<File> {
    // Before, since merely opening a device can have effects; and after, since the path may have changed.
    require_regular(&fs::metadata(path)?)?;
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    require_regular(&file.metadata()?)?;
    Ok(file)
}

/// The bytes of an ordinary file. One of more than `limit` bytes is refused with [`ErrorKind::FileTooLarge`].
pub fn read_capped(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_regular(path)?;
    let size = file.metadata()?.len();
    if size <= limit {
        let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or(0));
        if file.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 <= limit {
            return Ok(bytes);
        }
    }
    let whole_mebibytes = limit.is_multiple_of(1 << 20);
    let limit = if whole_mebibytes { format!("{} MiB", limit >> 20) } else { format!("{limit} bytes") };
    Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than the limit of {limit}")))
}

/// The first `limit` bytes of an ordinary file of any size.
pub fn read_start(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The text of a config, agent, skill or similar file of at most 1 MiB, in any encoding and without its byte order
/// mark. Line endings are left as they are.
///
/// # Errors
/// The message names the file and the cause. A missing file is [`ErrorKind::NotFound`].
pub fn read_settings_text(path: &Path) -> io::Result<String> {
    read_text_capped(path, LARGEST_SETTINGS_FILE)
}

/// As [`read_settings_text`], for a file of at most `limit` bytes.
pub fn read_text_capped(path: &Path, limit: u64) -> io::Result<String> {
    let text = read_capped(path, limit).and_then(|bytes| {
        Text::decode(&bytes).ok_or_else(|| io::Error::new(ErrorKind::InvalidData, "it is not text; save it as UTF-8"))
    });
    match text {
        Ok(text) => Ok(Text::readable(&text.content).into_owned()),
        Err(error) => Err(io::Error::new(error.kind(), format!("Cannot read {}: {error}", path.display()))),
    }
}

pub(crate) fn require_regular(metadata: &Metadata) -> io::Result<()> {
    let what = match metadata.file_type() {
        kind if kind.is_file() => return Ok(()),
        kind if kind.is_dir() => return Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder, not a file")),
        kind if kind.is_fifo() => "a named pipe",
        kind if kind.is_socket() => "a socket",
        _ => "a device",
    };
    Err(io::Error::new(ErrorKind::InvalidInput, format!("it is {what}, not an ordinary file")))
}
