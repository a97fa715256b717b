//! `cxagent plugin new`, `check`, `pack` and `verify`.

use std::path::{Path, PathBuf};

use agent_core::text::{count, shell_quote};
use clap::Args;
use cxagent_plugins::plugin::{self, Details, Language, Launcher, NewProject, PackOptions, Packed, Schemes};
use serde_json::json;

use super::{Format, existing_folder, failed};
use cxagent_headless::{FAILED, Failure};

#[derive(Args)]
pub(super) struct Pack {
    /// The folder with the library and its sidecar
    folder: PathBuf,
    /// Pack this library for this platform, such as calc.dylib=osx-arm64. Repeat it for each platform
    #[arg(long, value_name = "LIB=RID")]
    native: Vec<String>,
    /// Where to write; by default, here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Where the zips will be served; "." is beside the catalog
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// What the plugin does
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Who publishes it
    #[arg(long, value_name = "TEXT")]
    publisher: Option<String>,
    /// Its licence
    #[arg(long, value_name = "TEXT")]
    license: Option<String>,
    /// The URL of its source
    #[arg(long, value_name = "TEXT")]
    repository: Option<String>,
    /// A JSON or YAML file with these and the entry's other fields
    #[arg(long, value_name = "FILE")]
    info: Option<PathBuf>,
}

pub(super) fn new(name: &str, language: Language, folder: Option<&Path>, format: Format) -> Result<u8, Failure> {
    let project = NewProject::new(name, language, folder).map_err(Failure::usage)?;
    project.write().map_err(failed)?;
    let (folder, next) = (project.folder().display().to_string(), project.next_commands());
    let text = format!("Wrote the plugin '{name}' in {folder}. Next:\n\n  {}", next.join("\n  "));
    format.show(0, json!({"folder": folder, "next": next}), text)
}

pub(super) async fn check(launcher: Launcher, folder: PathBuf, format: Format) -> Result<u8, Failure> {
    let problems = plugin::check(&launcher, &existing_folder(&folder)?).await;
    verdict(&problems, json!(problems), format!("ok: {} would load.", folder.display()), format)
}

pub(super) async fn verify(address: String, https_only: bool, format: Format) -> Result<u8, Failure> {
    if !address.contains("://") && !Path::new(&address).is_file() {
        return Err(Failure::usage(format!(
            "There is no file {address}. Give a catalog, or an entry that pack wrote."
        )));
    }
    let (entries, findings) =
        plugin::verify(&address, if https_only { Schemes::HttpsOnly } else { Schemes::Any }).await;
    verdict(&findings, json!(findings), format!("ok: {} verified.", count(entries as u64, "plugin")), format)
}

fn verdict(problems: &[impl ToString], json: serde_json::Value, fine: String, format: Format) -> Result<u8, Failure> {
    let lines: Vec<_> = problems.iter().map(ToString::to_string).collect();
    let (code, text) = if lines.is_empty() { (0, fine) } else { (FAILED, lines.join("\n")) };
    format.show(code, json!({"ok": lines.is_empty(), "problems": json}), text)
}

impl Pack {
    pub(super) async fn run(self, launcher: Launcher, format: Format) -> Result<u8, Failure> {
        let folder = existing_folder(&self.folder)?;
        match plugin::pack(&launcher, &folder, self.options().map_err(Failure::usage)?).await {
            Ok(packed) => format.show(0, json!(packed), summary(&packed)),
            Err(problems) => verdict(&problems, json!(problems), String::new(), format),
        }
    }

    fn options(self) -> Result<PackOptions, String> {
        if self.out.as_ref().is_some_and(|out| out.to_str().is_none()) {
            return Err("--out must be UTF-8, since the zips' paths are printed as JSON.".into());
        }
        let mut options = PackOptions::default();
        (options.out, options.base_url) = (self.out.unwrap_or_default(), self.base_url);
        options.details = self.info.as_deref().map(Details::from_file).transpose()?.unwrap_or_default();
        let texts = [self.description, self.publisher, self.license, self.repository];
        for (field, text) in ["description", "publisher", "license", "repository"].into_iter().zip(texts) {
            text.into_iter().for_each(|text| options.details.set(field, text));
        }
        for native in &self.native {
            let (library, platform) =
                native.rsplit_once('=').ok_or("--native takes LIB=RID, such as calc.so=linux-x64.")?;
            options.add_library(platform, Path::new(library))?;
        }
        Ok(options)
    }
}

fn summary(packed: &Packed) -> String {
    let entry = packed.entry.to_string_lossy();
    let mut lines: Vec<_> = packed
        .zips
        .iter()
        .map(|zip| format!("{} ({}) sha256 {}", zip.file.display(), zip.platform, zip.sha256))
        .collect();
    lines.push(format!("{entry}\n"));
    if !packed.has_readme {
        lines.push("There is no README.md, so the manager will show only the description.".into());
    }
    let mut steps = vec!["Upload each zip to an https address.".to_owned()];
    if !packed.unfilled.is_empty() {
        lines.push(format!("Still to fill in: {}", packed.unfilled.join(", ")));
        steps.push(format!("Fill in those fields of {entry}."));
    }
    steps.push(format!("Run: cxagent plugin verify {}", shell_quote(&entry)));
    steps.push("Add the entry to the \"plugins\" of a catalog.".into());
    lines.push("Next:".into());
    lines.extend(steps.iter().enumerate().map(|(index, step)| format!("  {}. {step}", index + 1)));
    lines.join("\n")
}
