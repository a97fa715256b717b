//! Rewrites the model catalog that is built into the program.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use cxagent_providers::Catalog;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A copy of https://models.dev/api.json
    file: PathBuf,
}

pub(crate) fn run(Options { file }: Options) -> Result<()> {
    let json = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let table = Catalog::table_from_models_dev(&json).map_err(|why| anyhow!("{}: {why}", file.display()))?;
    std::fs::write(crate::workspace::root().join("crates/providers/src/catalog/models.tsv"), &table)?;
    println!("{} models, {} bytes", table.lines().filter(|line| !line.starts_with('#')).count(), table.len());
    Ok(())
}
