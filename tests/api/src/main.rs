//! Compares two folders of rustdoc JSON, each with all the library crates of one commit.

mod linked;
mod surface;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::linked::Linked;
use crate::surface::Surface;

fn main() -> Result<ExitCode> {
    let folders: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [released, current] = &folders[..] else { bail!("usage: api-check RELEASED_FOLDER CURRENT_FOLDER") };
    let (released, current) = surfaces(released, current)?;
    let breaks = current.breaks_since(&released);
    for line in &breaks {
        println!("{line}");
    }
    println!("The released API has {} items. Breaking changes: {}.", released.len(), breaks.len());
    Ok(if breaks.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn surfaces(released: &Path, current: &Path) -> Result<(Surface, Surface)> {
    let released = Linked::read(released)?;
    let current = Linked::read(current)?;
    let old_names = released.names(&Default::default());
    // An item that moved goes by its old path, as long as that still leads to it.
    let new_names = current.names(&old_names.values().cloned().collect());
    Ok((Surface::of(released, &old_names)?, Surface::of(current, &new_names)?))
}
