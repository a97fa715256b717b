//! `/add-dir`: a further folder that counts as part of the project, for one session.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::{Note, Session, SlashCommand, SlashError, SlashSpec, View, async_trait};

use crate::Policy;

struct AddDirCommand(Arc<Policy>);

impl Policy {
    /// Lets `folder` be read and written as the session's own is, in the sandbox too. Rules, secret names and
    /// protected paths still hold. Gives its real path.
    ///
    /// # Errors
    /// If it is no folder, or one that would give too much away.
    pub fn add_folder(&self, folder: &Path) -> Result<PathBuf, String> {
        let real = folder.canonicalize().map_err(|error| format!("{} cannot be added: {error}.", folder.display()))?;
        let mut state = self.state();
        let places = &mut state.places;
        let problem = if !real.is_dir() {
            "it is not a folder"
        } else if real.parent().is_none() || places.home.as_ref().is_some_and(|home| home.starts_with(&real)) {
            "it holds your whole home folder. Name a project's folder"
        } else if places.is_secret_place(&real) || places.protection(&real).is_some() {
            "it holds credentials or settings"
        } else {
            if !places.is_writable(&real) {
                places.added.push(real.clone());
            }
            return Ok(real);
        };
        Err(format!("{} cannot be added: {problem}.", real.display()))
    }

    /// The folders that were [added](Self::add_folder).
    pub fn added_folders(&self) -> Vec<PathBuf> {
        self.state().places.added.clone()
    }

    /// `/add-dir`.
    pub fn add_dir_command(self: &Arc<Self>) -> Arc<dyn SlashCommand> {
        Arc::new(AddDirCommand(self.clone()))
    }
}

#[async_trait]
impl SlashCommand for AddDirCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("add-dir", "FOLDER", "Let this session read and edit another folder too")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, typed: &str) -> Result<(), SlashError> {
        if typed.is_empty() {
            return Err("Give a folder, such as /add-dir ../library.".into());
        }
        let written = typed.trim_start_matches('@').trim_matches(['"', '\'']).replace("\\ ", " ");
        let home = self.0.state().places.home.clone();
        let folder = match (Path::new(&written).strip_prefix("~"), home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => session.folder().join(&written),
        };
        let added = self.0.add_folder(&folder)?;
        let added = added.display();
        session.agent().note(Note::new(format!("The user added the folder {added}. You may work there too.")));
        session.show(View::text(format!(
            "Added {added}. Until you quit, it has the same permissions as the project's folder."
        )));
        Ok(())
    }
}
