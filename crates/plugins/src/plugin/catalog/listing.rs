//! A catalog's entry for one plugin.

use std::env::consts::{ARCH, OS};

use serde_json::Value;

use crate::plugin::json::{self, Node};
use crate::plugin::package::manifest::{Gated, Kind};
use crate::plugin::{Problems, Summary};

pub(crate) const SCHEMA_VERSION: i64 = 2;
pub(crate) const MOST_ENTRIES: usize = 10_000;
pub(crate) const PLATFORMS: [&str; 6] = ["linux-x64", "linux-arm64", "osx-x64", "osx-arm64", "win-x64", "win-arm64"];
/// The platform of a plugin that runs everywhere.
pub(crate) const ANY: &str = "any";

#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) spawns: bool,
    pub(crate) kind: String,
    pub(crate) contract: i64,
    pub(crate) platforms: Vec<String>,
    pub(crate) tools: Vec<(String, Gated)>,
    pub(crate) builds: Vec<Build>,
    /// The entry as it is written, for the fields that are only shown.
    pub(crate) written: Value,
    pub(crate) problems: Problems,
}

/// One zip.
#[derive(Clone, Debug)]
pub(crate) struct Build {
    pub(crate) platform: String,
    /// Its place in the entry, such as `sources.linux-x64`, and that of its address.
    pub(crate) field: String,
    pub(crate) url_field: String,
    pub(crate) url: String,
    pub(crate) sha256: Option<String>,
    /// The library's name.
    pub(crate) file: String,
}

/// This machine, as a catalog names it.
pub(crate) fn this_platform() -> String {
    let renamed = |name| match name {
        "macos" => "osx",
        "windows" => "win",
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{}-{}", renamed(OS), renamed(ARCH))
}

/// A catalog's word for a kind of plugin.
pub(crate) fn kind_word(kind: Option<Kind>) -> &'static str {
    match kind {
        Some(Kind::Native) => "abi",
        Some(kind) => kind.name(),
        None => "instructions",
    }
}

/// Whether a name can be that of a file in a folder, and nothing else.
pub(crate) fn is_plain_name(name: &str) -> bool {
    let odd = |c: char| c.is_control() || matches!(c, '/' | '\\' | ':');
    !name.trim().is_empty() && name.len() <= 200 && !name.starts_with('.') && !name.contains(odd)
}

/// The entries of a catalog, or the one of a file that `pack` wrote.
pub(crate) fn read_listings(text: &str) -> Result<Vec<Listing>, String> {
    let document = json::parse(text).map_err(|why| format!("it is not valid JSON: {why}"))?;
    match (&document["plugins"], document["schemaVersion"].as_i64()) {
        (_, Some(version)) if version > SCHEMA_VERSION => {
            Err(format!("its schemaVersion is {version}, and this cxagent reads {SCHEMA_VERSION}. Update cxagent"))
        }
        (Value::Array(entries), _) if entries.len() > MOST_ENTRIES => {
            Err("it lists more than the limit of 10,000 plugins".into())
        }
        (Value::Array(entries), _) => Ok(entries.iter().map(Listing::read).collect()),
        (Value::Null, _) if document.get("name").is_some() => Ok(vec![Listing::read(&document)]),
        _ => Err("it is neither a catalog, with a list of \"plugins\", nor an entry, with a \"name\"".into()),
    }
}

impl Listing {
    fn read(written: &Value) -> Self {
        let (listing, problems) = json::read(written, |entry| {
            let name = entry.get("name").required_text().trim().to_owned();
            if !name.is_empty() && !is_plain_name(&name) {
                entry.get("name").fault(format!("{name:?} cannot be the name of a folder"));
            }
            let compatibility = entry.get("compatibility");
            let contract = compatibility.get("pluginContract");
            if contract.is_absent() {
                contract.fault("is required");
            }
            let tool = |tool: &Node<'_>| (tool.get("name").required_text(), Gated::read(&tool.get("gated")));
            let portable = Some(entry.get("source")).filter(|source| !source.is_absent());
            let sources = entry.get("sources").fields().into_iter().chain(portable.map(|source| (ANY.into(), source)));
            Self {
                name,
                version: entry.get("version").required_text(),
                spawns: entry.get("spawns").flag(false),
                // A sidecar's word for the same.
                kind: entry.get("kind").required_text().replace("native", "abi"),
                contract: contract.whole_number().unwrap_or(0),
                platforms: compatibility.get("platforms").items().iter().filter_map(Node::text).collect(),
                tools: entry.get("tools").objects().iter().map(tool).collect(),
                builds: sources.map(|(platform, source)| read_build(platform, &source, &entry)).collect(),
                written: written.clone(),
                problems: Problems::default(),
            }
        });
        Self { problems, ..listing }
    }

    /// For a marketplace's entry.
    pub(crate) fn for_claude_code(entry: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().trim().to_owned();
        let name = text(&entry["name"]);
        let mut problems = Problems::default();
        if !is_plain_name(&name) {
            problems.add("name", format!("{name:?} cannot be the name of a folder"));
        }
        let written = serde_json::json!({
            "description": entry["description"], "displayName": entry["displayName"], "license": entry["license"],
            "publisher": entry["author"]["name"], "repository": entry["homepage"],
        });
        let (spawns, kind, contract, platforms, tools, builds) = Default::default();
        Self {
            name,
            version: text(&entry["version"]),
            spawns,
            kind,
            contract,
            platforms,
            tools,
            builds,
            written,
            problems,
        }
    }
    /// A text field; empty if it is missing.
    pub(crate) fn text(&self, key: &str) -> &str {
        self.written[key].as_str().unwrap_or_default().trim()
    }

    pub(crate) fn summary(&self) -> Summary {
        let summary = Summary::new(&self.name, &self.version, self.contract, self.tools.iter().map(|tool| tool.1));
        Summary { license: self.text("license").into(), publisher: self.text("publisher").into(), ..summary }
    }

    pub(crate) fn build_for(&self, platform: &str) -> Option<&Build> {
        let runs_here = self.platforms.is_empty() || self.platforms.iter().any(|own| own == ANY || own == platform);
        let named = |platform: &str| self.builds.iter().find(|build| build.platform == platform);
        named(platform).or_else(|| named(ANY).filter(|_| runs_here))
    }
}

fn read_build(platform: String, source: &Node<'_>, entry: &Node<'_>) -> Build {
    let url = match source.get("kind").text().as_deref() {
        Some("release") => source.get("latest"),
        Some("url") | None => source.get("url"),
        Some(other) => {
            source.get("kind").fault(format!("must be \"url\" or \"release\", not {other:?}"));
            source.get("url")
        }
    };
    let named = Some(source.get("file")).filter(|file| !file.is_absent()).unwrap_or_else(|| entry.get("file"));
    let file = named.required_text();
    if !file.is_empty() && !is_plain_name(&file) {
        named.fault(format!("{file:?} must be a file's name, with no folder"));
    }
    let (field, sha256) = (source.path.clone(), source.get("sha256").text());
    Build { platform, field, url: url.required_text(), url_field: url.path, sha256, file }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_entry_names_a_place_outside_its_folder_without_a_problem() {
        let source = serde_json::json!({"kind": "release", "latest": "a.zip", "sha256": "00", "file": "a.dylib"});
        let sample = serde_json::json!({"schemaVersion": 2, "plugins": [{
            "name": "a", "version": "1", "kind": "abi", "file": "a.so", "license": "MIT", "tools": [{"name": "b", "gated": true}],
            "compatibility": {"pluginContract": 4, "platforms": ["osx-x64"]}, "sources": {"osx-x64": source}, "source": {"url": "b.zip"},
        }]});
        let mut read = 0;
        cxagent_testkit::fuzz_json::documents(&[sample], |catalog| {
            for listing in read_listings(&catalog.to_string()).unwrap_or_default() {
                read += 1;
                assert_eq!(listing.summary().name, listing.name);
                let is_one_name = |name: &String| std::path::Path::new(name).file_name() == Some(name.as_ref());
                assert!(listing.problems.has("name") || is_one_name(&listing.name));
                for build in &listing.builds {
                    let is_faulted =
                        listing.problems.has("file") || listing.problems.has(&format!("{}.file", build.field));
                    assert!(is_faulted || is_one_name(&build.file));
                }
            }
        });
        assert!(read >= 500, "only {read} entries were read");
    }
}
