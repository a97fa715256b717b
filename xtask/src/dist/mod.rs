//! The files of a release: an archive for this platform, the install script, and their checksums.

mod archive;
mod notices;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use self::archive::Files;
use crate::workspace::{build, output_text, root};

const SCRIPT: &str = "install.sh";
const CHECKSUMS: &str = "SHA256SUMS";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const DOCS: &str = "share/doc/cxagent";
/// Each file that the binary prints, with the arguments that make it.
const PRINTED: [(&str, [&str; 2]); 4] = [
    ("share/man/man1/cxagent.1", ["reference", "man"]),
    ("share/bash-completion/completions/cxagent", ["completions", "bash"]),
    ("share/zsh/site-functions/_cxagent", ["completions", "zsh"]),
    ("share/fish/vendor_completions.d/cxagent.fish", ["completions", "fish"]),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Pack this cxagent instead of building one in the dist profile
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Where to write. Archives of this version for other platforms stay listed
    #[arg(long, default_value = "target/distrib")]
    out: PathBuf,
    /// Where the folder will be served, so that the install script can be piped into sh
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
}

pub(crate) fn run(options: Options) -> Result<()> {
    let script = install_script(options.base_url.as_deref())?;
    let binary = match options.binary {
        Some(path) => path.canonicalize().with_context(|| format!("cannot use {}", path.display()))?,
        None => build("cxagent", "dist")?,
    };
    let target = host()?;
    let mut files = program_files(&binary)?;
    files.insert(format!("{DOCS}/THIRD-PARTY-NOTICES.md"), notices::collect(&target)?.into());
    publish(&options.out, &target, &files, &script)?;
    println!("The binary has {:.1} MB.", files[archive::PROGRAM].len() as f64 / 1e6);
    print!("{}", fs::read_to_string(options.out.join(CHECKSUMS))?);
    Ok(())
}

fn host() -> Result<String> {
    output_text(Command::new("rustc").args(["--print", "host-tuple"]).current_dir(root())).map(|it| it.trim().into())
}

fn program_files(binary: &Path) -> Result<Files> {
    let version = output_text(Command::new(binary).arg("--version"))?;
    ensure!(version.trim() == format!("cxagent {VERSION}"), "the binary is {}, and not {VERSION}", version.trim());
    let mut files = Files::from([(archive::PROGRAM.into(), fs::read(binary)?)]);
    for (path, arguments) in PRINTED {
        files.insert(path.into(), output_text(Command::new(binary).args(arguments))?.into());
    }
    let mut pages: Vec<_> = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"].map(String::from).into();
    for entry in fs::read_dir(root().join("docs"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        pages.extend([".md", ".svg", ".png"].iter().any(|end| name.ends_with(end)).then(|| format!("docs/{name}")));
    }
    for page in pages {
        let text = fs::read(root().join(&page)).with_context(|| format!("cannot read {page}"))?;
        files.insert(format!("{DOCS}/{page}"), text);
    }
    Ok(files)
}

fn install_script(base_url: Option<&str>) -> Result<String> {
    let script = include_str!("../../../install.sh");
    let Some(url) = base_url else { return Ok(script.into()) };
    ensure!(
        ["https://", "http://localhost:", "http://127.0.0.1:"].iter().any(|start| url.starts_with(start)),
        "--base-url must be https, or http on this machine: the script downloads from nowhere else"
    );
    Ok(script.replacen("release_url=''", &format!("release_url='{}'", url.replace('\'', r"'\''")), 1))
}

fn publish(out: &Path, target: &str, files: &Files, script: &str) -> Result<()> {
    fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    let release = format!("cxagent-{VERSION}-");
    let packed = archive::pack(&format!("{release}{target}"), files)?;
    fs::write(out.join(format!("{release}{target}.tar.gz")), packed)?;
    fs::write(out.join(SCRIPT), script)?;

    let mut names: Vec<_> =
        fs::read_dir(out)?.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| name == SCRIPT || (name.starts_with(&release) && name.ends_with(".tar.gz")));
    names.sort();
    let mut checksums = String::new();
    for name in names {
        checksums.extend(Sha256::digest(fs::read(out.join(&name))?).iter().map(|byte| format!("{byte:02x}")));
        checksums += &format!("  {name}\n");
    }
    Ok(fs::write(out.join(CHECKSUMS), checksums)?)
}
