//! The pdf plugin: Markdown in, a typeset PDF out, with the system's fonts.

#[path = "../../folder.rs"]
mod folder;
mod fonts;
mod layout;
mod markdown;
mod paint;
mod pictures;
mod table;
mod text;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use cxagent_plugin_sdk::{Call, Context, Gate, Output, Plugin, Result, Value, export_plugin};
use serde::Deserialize;

use crate::folder::Folder;
use crate::fonts::Fonts;
use crate::layout::{Layout, Paper};
use crate::pictures::Pictures;

const LARGEST_SOURCE: u64 = 4 << 20;

/// The plugin.
pub struct Pdf {
    folder: Folder,
    settings: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    page_size: Option<String>,
    font: Option<String>,
    code_font: Option<String>,
    font_folders: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Arguments {
    path: String,
    #[serde(alias = "content")]
    markdown: Option<String>,
    source: Option<String>,
    page_size: Option<String>,
    landscape: Option<bool>,
    overwrite: Option<bool>,
}

impl Arguments {
    fn source(&self) -> Option<&str> {
        self.source.as_deref().filter(|source| !source.is_empty())
    }
}

impl Plugin for Pdf {
    fn start(context: Context) -> Result<Self> {
        let settings: Settings = context.parse_settings()?;
        Paper::named(settings.page_size.as_deref(), false)?;
        Ok(Self { folder: Folder::new(&context.working_directory), settings })
    }

    /// Only `overwrite` lets a call replace a file, so what is on disk at the time of asking does not matter.
    fn gate(&self, _: &str, arguments: &Value) -> Option<Gate> {
        let arguments = Arguments::deserialize(arguments).ok()?;
        let replaces = arguments.overwrite == Some(true);
        let write = self.folder.question(if replaces { "overwrite" } else { "write" }, &arguments.path);
        let write = write
            .or_else(|| replaces.then(|| Gate::ask(format!("overwrite {}", arguments.path)).scope(&arguments.path)));
        match (arguments.source().and_then(|source| self.folder.question("read", source)), write) {
            (Some(read), Some(write)) => {
                Some(Gate::ask(format!("{}, and {}", read.display, write.display)).once_only())
            }
            (read, write) => read.or(write),
        }
    }

    fn invoke(&self, call: &Call) -> Result<Output> {
        let arguments: Arguments = call.parse()?;
        let (name, replaces) = (&arguments.path, arguments.overwrite == Some(true));
        let target = self.folder.resolve(call, name)?;
        if !target.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pdf")) {
            return Err("'path' is the PDF to write, such as report.pdf. A Markdown file goes in 'source'.".into());
        }
        let size = arguments.page_size.as_deref().or(self.settings.page_size.as_deref());
        let paper = Paper::named(size, arguments.landscape == Some(true))?;
        let root = folder::real(call.working_directory());
        let (source, base) = self.source(call, &arguments)?;
        let blocks = markdown::parse(&source);
        if blocks.is_empty() {
            return Err("The Markdown has no text.".into());
        }

        let database = fonts::database(&self.settings);
        let pictures = Pictures::new(base.unwrap_or_else(|| root.clone()), root);
        let mut layout = Layout::new(paper, Fonts::new(&database, &self.settings)?, pictures, call);
        let pages = layout.pages(&blocks)?;
        let bytes = paint::pdf(&pages, paper, &layout.fonts)?;
        save(&target, &bytes, replaces).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists if !replaces => {
                format!("{name} exists. Give another 'path', or \"overwrite\": true to replace it.")
            }
            _ => format!("Cannot write {name}: {error}."),
        })?;

        let summary = format!("{} page{}", pages.len(), if pages.len() == 1 { "" } else { "s" });
        let mut lines = vec![format!("Wrote {name}: {summary}, {} kB.", bytes.len().div_ceil(1000))];
        lines.extend(layout.fonts.warning().into_iter().chain(layout.pictures.warnings.into_iter().take(10)));
        Ok(Output::text(lines.join("\n")).summary(summary).file(target))
    }
}

impl Pdf {
    /// The Markdown, and its folder if it is a file.
    fn source(&self, call: &Call, arguments: &Arguments) -> Result<(String, Option<PathBuf>)> {
        match (arguments.markdown.as_ref().filter(|markdown| !markdown.is_empty()), arguments.source()) {
            (Some(markdown), None) => Ok((markdown.clone(), None)),
            (None, Some(name)) => {
                let file = self.folder.resolve(call, name)?;
                let bytes = read(&file, LARGEST_SOURCE).map_err(|why| format!("Cannot use {name}: {why}."))?;
                let text = String::from_utf8(bytes).map_err(|_| format!("{name} is not text in UTF-8."))?;
                Ok((text, file.parent().map(Path::to_owned)))
            }
            _ => Err("Give either the text in 'markdown', or a Markdown file in 'source'.".into()),
        }
    }
}

fn read(file: &Path, largest: u64) -> Result<Vec<u8>, String> {
    match file.metadata().ok().filter(std::fs::Metadata::is_file) {
        None => Err("there is no such file".into()),
        Some(metadata) if metadata.len() > largest => Err(format!("it is over {} MiB", largest >> 20)),
        Some(_) => cxagent_os::read_capped(file, largest).map_err(|error| error.to_string()),
    }
}

/// The file appears whole or not at all.
fn save(target: &Path, bytes: &[u8], replaces: bool) -> std::io::Result<()> {
    let folder = target.parent().unwrap_or(target);
    std::fs::create_dir_all(folder).map_err(std::io::Error::other)?;
    let mut builder = tempfile::Builder::new();
    // It is the user's document, so their umask decides who may read it.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.tempfile_in(folder)?;
    if let Ok(old) = target.metadata().map(|old| old.permissions()) {
        file.as_file().set_permissions(old)?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    if replaces { file.persist(target) } else { file.persist_noclobber(target) }?;
    Ok(())
}

export_plugin!(Pdf, include_str!("../pdf.plugin.json"));
