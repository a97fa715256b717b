//! Checking an installed plugin with no session to ask in.

use std::path::Path;

use super::files::{Scratch, blocking, failed};
use super::package::{SIDECAR_SUFFIX, identity, name_of, sidecars_in};
use super::{Installed, Inventory, Launcher, check};

impl Inventory {
    /// As [`check`], on a copy below `data_dir`, if the user has approved exactly these files for good. Otherwise none
    /// of its code runs, and this gives false.
    ///
    /// # Errors
    /// Why it would not load.
    pub async fn check_if_approved(
        &self,
        plugin: &Installed,
        launcher: &Launcher,
        data_dir: &Path,
    ) -> Result<bool, String> {
        let package = plugin.package.clone().map_err(|problems| problems.to_string())?;
        let (approvals, copies) = (self.approvals(), data_dir.join("plugin-copies"));
        let copying = move || {
            let copy = Scratch::new_in(&copies)?;
            let hash = identity::copy_and_identify(&package.folder, &copy.join("plugin"))?;
            // Plugins may share a folder, and a check takes a folder's only one.
            let own = format!("{}{SIDECAR_SUFFIX}", package.stem);
            for other in sidecars_in(&copy.join("plugin")).iter().filter(|sidecar| name_of(sidecar) != own) {
                std::fs::remove_file(other).map_err(failed("remove", other))?;
            }
            Ok::<_, String>(approvals.covers(&hash).then_some(copy))
        };
        let Some(copy) = blocking(copying).await? else { return Ok(false) };
        check(launcher, &copy.join("plugin")).await.or(true).map_err(|problems| problems.to_string())
    }
}
