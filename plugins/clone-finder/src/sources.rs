//! The source files of a folder, as one run of tokens.

use std::path::{Path, PathBuf};

use cxagent_os::IgnoreFiles;
use cxagent_plugin_sdk::{Call, Result};
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;

use crate::tokens::{self, Token};
use crate::{folder, language};

pub(crate) const LARGEST_FILE: u64 = 1 << 20;
/// A file whose lines are longer than this on average is minified or generated.
const LONGEST_MEAN_LINE: usize = 300;
/// About three million lines, which take some 700 MB to compare.
const MOST_TOKENS: usize = 20_000_000;
const NEVER_SOURCE: &[&str] = &["node_modules/", "__pycache__/", "*.min.*"];

#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) files: Vec<File>,
    pub(crate) tokens: Vec<Token>,
    pub(crate) lines: usize,
    /// Source files that are too large, minified or unreadable.
    pub(crate) skipped: usize,
}

pub(crate) struct File {
    pub(crate) path: PathBuf,
    /// From the working folder, if it is in there.
    pub(crate) name: String,
    first_token: usize,
}

impl Sources {
    pub(crate) fn read(start: &Path, exclude: &[String], call: &Call) -> Result<Self> {
        let root = folder::real(call.working_directory());
        let mut walk = WalkBuilder::new(start);
        // A glob may be written from the working folder or from the folder that is searched.
        let (from_root, from_start) = (excluding(&root, exclude)?, excluding(start, exclude)?);
        let ignore_files = IgnoreFiles::new(start);
        walk.standard_filters(false).hidden(true).overrides(from_root).sort_by_file_name(Ord::cmp).filter_entry(
            move |entry| {
                let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
                !from_start.matched(entry.path(), is_folder).is_ignore()
                    && !ignore_files.ignores(entry.path(), is_folder)
            },
        );

        let mut sources = Self::default();
        for entry in walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) {
            let path = entry.path();
            let Some(language) = language::of(path).filter(|_| folder::is_open(start, path)) else { continue };
            let text = cxagent_os::read_capped(path, LARGEST_FILE).ok();
            let lines = text.as_ref().map_or(0, |text| text.split_inclusive(|&byte| byte == b'\n').count());
            let Some(text) = text.filter(|text| text.len() <= lines * LONGEST_MEAN_LINE && !text.contains(&0)) else {
                sources.skipped += 1;
                continue;
            };
            let name = path.strip_prefix(&root).unwrap_or(path).display().to_string();
            sources.files.push(File { path: path.to_owned(), name, first_token: sources.tokens.len() });
            tokens::append(&mut sources.tokens, sources.files.len(), &text, language);
            sources.lines += lines;
            if sources.tokens.len() > MOST_TOKENS {
                return Err("There is too much code to compare at once. Give a subfolder in 'path'.".into());
            }
            if sources.files.len().is_multiple_of(500) {
                call.progress(0.0, &format!("read {} files", sources.files.len()));
                if call.is_cancelled() {
                    return Err("Cancelled.".into());
                }
            }
        }
        Ok(sources)
    }

    pub(crate) fn file_of(&self, token: usize) -> &File {
        &self.files[self.files.partition_point(|file| file.first_token <= token) - 1]
    }
}

fn excluding(base: &Path, globs: &[String]) -> Result<ignore::overrides::Override> {
    let mut builder = OverrideBuilder::new(base);
    for glob in globs.iter().map(String::as_str).chain(NEVER_SOURCE.iter().copied()).filter(|glob| !glob.is_empty()) {
        builder
            .add(&format!("!{}", glob.trim_start_matches("./")))
            .map_err(|_| format!("'{glob}' in 'exclude' is not a glob. Write one like tests/** or *.gen.ts."))?;
    }
    Ok(builder.build()?)
}
