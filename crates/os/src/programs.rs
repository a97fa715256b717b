//! Where programs are: those on the `PATH`, and this one.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

/// The first executable file of this name on the `PATH`. See [`find_program_in`].
pub fn find_program(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    find_program_in(name, &std::env::var_os("PATH").unwrap_or_default())
}

/// The first executable file of this name in the folders of `search_path`, which is spelt like `PATH`. An absolute
/// name stands for itself.
///
/// Relative folders, and relative names with a slash, find nothing: they would let the project that is being worked
/// on supply the program.
pub fn find_program_in(name: impl AsRef<OsStr>, search_path: &OsStr) -> Option<PathBuf> {
    let name = Path::new(name.as_ref());
    let is_executable = |file: &PathBuf| file.is_file() && access(file, Access::EXEC_OK).is_ok();
    if name.as_os_str().as_encoded_bytes().contains(&b'/') {
        return Some(name.to_owned()).filter(|file| file.is_absolute() && is_executable(file));
    }
    let folders = std::env::split_paths(search_path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(name)).find(is_executable)
}

/// A path that starts the running program again.
///
/// An update may have replaced the program's file. Linux can still start the old one; elsewhere the path then leads
/// to the new one.
pub fn own_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe();
    #[cfg(target_os = "linux")]
    if !path.as_ref().is_ok_and(|path| path.exists()) {
        return Ok("/proc/self/exe".into());
    }
    path
}
