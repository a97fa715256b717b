//! How much room a disk has left.

use std::io::{self, ErrorKind};
use std::path::Path;

/// What must stay free after any write that the program can do without, such as a snapshot or spilled output. It
/// keeps room for the session's log and for the user's own work.
pub const DISK_RESERVE: u64 = 64 << 20;

/// The bytes that an ordinary user can still write on the disk that holds `path`, or would hold it.
pub fn free_space(path: &Path) -> io::Result<u64> {
    for place in std::path::absolute(path)?.ancestors() {
        match rustix::fs::statvfs(place) {
            // Some file systems, such as ramfs and many FUSE ones, do not count their room.
            Ok(disk) if disk.f_blocks == 0 => return Ok(u64::MAX),
            Ok(disk) => return Ok(disk.f_bavail.saturating_mul(disk.f_frsize)),
            Err(rustix::io::Errno::NOENT) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(ErrorKind::NotFound.into())
}
