//! The first-party plugins as a static catalog: a folder of zips and a `catalog.json`, for any web host.

use std::collections::BTreeMap;
use std::env::consts::{DLL_EXTENSION, DLL_PREFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::workspace::{Binary, cargo, output_text, root};

const CATALOG: &str = "catalog.json";

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    binary: Binary,
    /// Where to write. A catalog that is there keeps its builds for other platforms
    #[arg(long, default_value = "target/catalog")]
    out: PathBuf,
    /// Where the folder will be served. Without it, the zips are looked for beside the catalog
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The address of the source code, for each entry
    #[arg(long, value_name = "URL", default_value = env!("CARGO_PKG_REPOSITORY"))]
    repository: String,
    /// Build the plugins in the debug profile, which is quick
    #[arg(long)]
    debug: bool,
    /// Add the catalog to your own config, as the store `local`
    #[arg(long)]
    add: bool,
}

pub(crate) fn run(options: Options) -> Result<()> {
    let base = options.base_url.as_deref().map(|base| base.trim_end_matches('/'));
    ensure!(
        base.is_none_or(|base| ["https://", "http://localhost", "http://127.0.0.1"]
            .iter()
            .any(|ok| base.starts_with(ok))),
        "--base-url must be https, or http on this machine: cxagent downloads from nowhere else"
    );
    let (binary, plugins) = (options.binary.path()?, plugins()?);
    let libraries = build(&plugins, options.debug)?;

    // Nothing reaches the output folder until all of it is verified.
    let staging = tempfile::tempdir()?;
    let mut entries = Vec::new();
    for (name, package) in &plugins {
        let folder = staging.path().join(name);
        stage(name, &libraries, &folder)?;
        let mut pack = Command::new(&binary);
        pack.args(["plugin", "pack"]).arg(&folder).arg("--out").arg(staging.path()).args(["--base-url", "."]);
        pack.arg("--info").arg(root().join("plugins").join(name).join("listing.json"));
        for field in ["description", "license"] {
            pack.arg(format!("--{field}")).arg(package[field].as_str().unwrap_or_default());
        }
        output_text(pack.args(["--publisher", "cxagent", "--repository", &options.repository]))?;
        entries.push(read(&staging.path().join(format!("{name}.catalog.json")))?);
    }
    write(staging.path(), &entries)?;
    output_text(Command::new(&binary).args(["plugin", "verify"]).arg(staging.path().join(CATALOG)))?;

    fs::create_dir_all(&options.out).with_context(|| format!("cannot create {}", options.out.display()))?;
    let earlier = options.out.join(CATALOG);
    let earlier = if earlier.exists() { read(&earlier)? } else { Value::Null };
    for entry in &mut entries {
        for source in entry["sources"].as_object_mut().context("an entry has no sources")?.values_mut() {
            let zip = source["url"].as_str().context("a source has no address")?.to_owned();
            let bytes = fs::copy(staging.path().join(&zip), options.out.join(&zip))?;
            println!("{zip}  {} kB", bytes / 1000);
            source["url"] = base.map_or(zip.clone(), |base| format!("{base}/{zip}")).into();
        }
        keep_other_platforms(entry, &earlier);
    }
    write(&options.out, &entries)?;
    println!("Verified {} plugins in {}", entries.len(), options.out.join(CATALOG).display());
    if options.add {
        let mut add = Command::new(&binary);
        print!(
            "{}",
            output_text(add.args(["plugin", "marketplace", "add", "--name", "local"]).arg(options.out.join(CATALOG)))?
        );
    }
    Ok(())
}

/// Cargo's description of each package under `plugins/`, by its folder's name.
fn plugins() -> Result<BTreeMap<String, Value>> {
    let metadata: Value =
        serde_json::from_str(&output_text(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?)?;
    let named = |package: &Value| {
        let folder = Path::new(package["manifest_path"].as_str()?).parent()?;
        Some((folder.strip_prefix(root().join("plugins")).ok()?.to_str()?.to_owned(), package.clone()))
    };
    Ok(metadata["packages"].as_array().context("cargo listed no packages")?.iter().filter_map(named).collect())
}

/// Every file that the build made or found fresh.
fn build(plugins: &BTreeMap<String, Value>, is_debug: bool) -> Result<Vec<PathBuf>> {
    let mut command = cargo();
    command.args([
        "build",
        "--message-format=json-render-diagnostics",
        "--profile",
        if is_debug { "dev" } else { "dist" },
    ]);
    let messages = output_text(command.args(plugins.keys().map(|name| format!("--package=cxagent-{name}"))))?;
    let messages = serde_json::Deserializer::from_str(&messages).into_iter::<Value>().flatten();
    Ok(messages
        .flat_map(|message| serde_json::from_value::<Vec<PathBuf>>(message["filenames"].clone()))
        .flatten()
        .collect())
}

/// Lays a plugin out as it is installed.
fn stage(name: &str, built: &[PathBuf], folder: &Path) -> Result<()> {
    let library = format!("{DLL_PREFIX}cxagent_{}.{DLL_EXTENSION}", name.replace('-', "_"));
    let library =
        built.iter().find(|file| file.ends_with(&library)).with_context(|| format!("cargo built no {library}"))?;
    fs::create_dir(folder)?;
    fs::copy(library, folder.join(format!("{name}.{DLL_EXTENSION}")))?;
    let own =
        [format!("{name}.plugin.json"), "README.md".into()].map(|file| root().join("plugins").join(name).join(file));
    for file in own.into_iter().chain(["LICENSE-APACHE", "LICENSE-MIT"].map(|file| root().join(file))) {
        fs::copy(&file, folder.join(file.file_name().unwrap_or_default()))
            .with_context(|| format!("cannot copy {}", file.display()))?;
    }
    Ok(())
}

fn keep_other_platforms(entry: &mut Value, earlier: &Value) {
    let is_same = |old: &&Value| old["name"] == entry["name"] && old["version"] == entry["version"];
    let old = earlier["plugins"].as_array().and_then(|entries| entries.iter().find(is_same));
    for (platform, source) in old.and_then(|old| old["sources"].as_object()).into_iter().flatten() {
        if entry["sources"].get(platform).is_none() {
            let mut source = source.clone();
            source["file"] = source.get("file").or(old.map(|old| &old["file"])).cloned().into();
            entry["sources"][platform] = source;
        }
    }
    let platforms = entry["sources"].as_object().into_iter().flat_map(|sources| sources.keys().cloned()).collect();
    entry["compatibility"]["platforms"] = platforms;
}

fn read(file: &Path) -> Result<Value> {
    serde_json::from_slice(&fs::read(file)?).with_context(|| format!("{} is not JSON", file.display()))
}

fn write(folder: &Path, entries: &[Value]) -> Result<()> {
    Ok(fs::write(folder.join(CATALOG), format!("{:#}\n", json!({"schemaVersion": 2, "plugins": entries})))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builds_for_other_platforms_stay_only_while_the_version_does() {
        let entry = |version: &str, file: &str, sources: Value| json!({"name": "pdf", "version": version, "file": file, "sources": sources});
        let earlier = entry("1", "pdf.dylib", json!({"osx-arm64": {"url": "mac"}, "linux-x64": {"url": "old"}}));
        let merged = |version: &str| {
            let mut entry = entry(version, "pdf.so", json!({"linux-x64": {"url": "new"}}));
            keep_other_platforms(&mut entry, &json!({"plugins": [earlier]}));
            entry
        };
        let both = json!({"linux-x64": {"url": "new"}, "osx-arm64": {"url": "mac", "file": "pdf.dylib"}});
        assert_eq!(merged("1")["sources"], both);
        assert_eq!(merged("1")["compatibility"]["platforms"], json!(["linux-x64", "osx-arm64"]));
        assert_eq!(merged("2")["compatibility"]["platforms"], json!(["linux-x64"]));
    }
}
