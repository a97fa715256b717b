//! Getting a plugin for Claude Code into a scratch folder, ready to be put in place.

use std::path::Path;

use cxagent_os::Spawner;
use serde_json::Value;

use super::marketplace::{self, Source};
use super::{inside, is_plugin, manifest_of};
use crate::plugin::files::{Scratch, blocking, failed};
use crate::plugin::package::{Package, identity};

/// `entry` is what a marketplace says of it, or null.
pub(crate) async fn fetch(
    source: Source,
    entry: Value,
    plugins: &Path,
    spawner: &Spawner,
) -> Result<(Scratch, Package), String> {
    let scratch = Scratch::new_in(plugins)?;
    let folder = match source {
        Source::Folder(folder) => folder,
        Source::Git(repository, path) => {
            // A plugin with no manifest is named after its folder.
            let name = Some(repository.name()).filter(|name| crate::plugin::catalog::listing::is_plain_name(name));
            let files = scratch.join("fetched").join(name.unwrap_or("plugin"));
            repository.fetch_into(spawner, &files).await?;
            inside(&files, &path)?
        }
    };
    blocking(move || stage(&folder, &entry, &scratch).map(|package| (scratch, package))).await
}

/// Copies it to `plugin` in `scratch`, with a sidecar by which it is found as every plugin is.
pub(crate) fn stage(folder: &Path, entry: &Value, scratch: &Scratch) -> Result<Package, String> {
    if entry.is_null() && !folder.join(super::MANIFEST).exists() && folder.join(marketplace::FILE).exists() {
        return Err("this is a marketplace. Add it with `cxagent plugin marketplace add`, and install from that".into());
    }
    if !folder.is_dir() || (entry.is_null() && !is_plugin(folder)) {
        return Err("there is no plugin for Claude Code there".into());
    }
    let (manifest, copy) = (manifest_of(folder, entry)?, scratch.join("plugin"));
    cxagent_os::create_private_dir(&copy).map_err(failed("create", &copy))?;
    identity::copy_and_identify(folder, &copy)?;
    let _ = cxagent_os::remove_tree(&copy.join(".git"));
    let package = Package::for_claude_code(&copy, manifest)?;
    let sidecar = package.claude.iter().map(|plugin| plugin.sidecar()).collect::<String>();
    cxagent_os::write_private(&package.library(), sidecar.as_bytes()).map_err(failed("write in", &copy))?;
    Ok(package)
}
