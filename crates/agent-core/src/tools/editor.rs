//! The text that the user's editor holds, which may be newer than the disk's.

use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use crate::{Session, lock};

/// The open files of an editor that drives the session.
#[async_trait]
pub trait EditorBuffers: Send + Sync {
    /// The file's text as the editor has it; `None` if it cannot say.
    async fn read(&self, path: &Path) -> Option<String>;
}

#[derive(Default)]
struct Attached(Mutex<Option<Arc<dyn EditorBuffers>>>);

impl Session {
    /// Has the tools that read files ask this editor for unsaved text.
    pub fn set_editor_buffers(&self, buffers: Arc<dyn EditorBuffers>) {
        *lock(&self.agent().local::<Attached>().0) = Some(buffers);
    }

    /// The editor to ask for unsaved text, if there is one.
    pub fn editor_buffers(&self) -> Option<Arc<dyn EditorBuffers>> {
        lock(&self.agent().local::<Attached>().0).clone()
    }
}
