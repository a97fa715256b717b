//! What cxagent needs from the operating system: children that never outlive their session ([`Spawner`]), writes
//! that never lose a file ([`write_user_file`], [`write_private`]), reads with a limit ([`read_capped`]), text in
//! any encoding ([`Text`]) and JSON with comments ([`jsonc`]).
//!
//! The file functions block. Call them through `spawn_blocking` where a file may be large.

mod confinement;
mod disk;
mod edit_lock;
mod emulator;
mod ignore_files;
pub mod jsonc;
mod memory;
mod private_files;
mod process;
mod programs;
mod reading;
mod text;
mod user_files;

pub use confinement::Confinement;
pub use disk::{DISK_RESERVE, free_space};
pub use edit_lock::EditLock;
pub use emulator::Emulator;
pub use ignore_files::{IgnoreFiles, read_ignore_file};
pub use memory::release_free_memory;
pub use private_files::{FileLock, create_private_dir, remove_tree, write_private};
pub use process::{Child, Finished, Pty, RunOptions, Spawner};
pub use programs::{find_program, find_program_in, own_program};
pub use reading::{open_regular, read_capped, read_settings_text, read_start, read_text_capped};
pub use text::{EncodeError, Encoding, Text};
pub use user_files::{is_unfinished_write, real_path, write_user_file};
