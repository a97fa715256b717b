//! Bytes that only grow, kept in a file with no name. A session's history is seldom asked for, and may be very long.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

const BUFFER_BYTES: usize = 32 << 10;

/// Without a file, or once the disk is full, it keeps them in memory.
#[derive(Default)]
pub(super) struct Spool {
    file: Option<File>,
    written: u64,
    buffer: Vec<u8>,
}

/// Where a text is in a spool.
#[derive(Clone, Copy)]
pub(super) struct Place {
    start: u64,
    length: usize,
}

impl Spool {
    pub(super) fn in_folder(folder: &Path) -> Self {
        Self { file: tempfile::tempfile_in(folder).ok(), ..Self::default() }
    }

    pub(super) fn add(&mut self, text: &str) -> Place {
        let place = Place { start: self.written + self.buffer.len() as u64, length: text.len() };
        self.buffer.extend(text.bytes());
        let file = self.file.as_ref().filter(|_| self.buffer.len() >= BUFFER_BYTES);
        if file.is_some_and(|file| file.write_all_at(&self.buffer, self.written).is_ok()) {
            self.written += std::mem::take(&mut self.buffer).len() as u64;
        }
        place
    }

    pub(super) fn get(&self, Place { start, length }: Place) -> io::Result<String> {
        let mut bytes = vec![0; length];
        match &self.file {
            Some(file) if start < self.written => file.read_exact_at(&mut bytes, start)?,
            _ => bytes.copy_from_slice(&self.buffer[(start - self.written) as usize..][..length]),
        }
        String::from_utf8(bytes).map_err(io::Error::other)
    }
}
