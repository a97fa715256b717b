//! `cxagent reference`: the manual's reference pages and the man page, from the definitions that the program runs on.

mod flags;
mod man;

use cxagent_runtime::ConfigKey;

use cxagent_headless::Failure;
use cxagent_headless::print;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Page {
    Flags,
    Config,
    Keys,
    Man,
}

pub(crate) fn run(page: Page) -> Result<u8, Failure> {
    const NOTICE: &str = "<!-- Generated from the code. `cargo xtask reference` rewrites it. -->\n";
    print(&match page {
        Page::Flags => [NOTICE, &flags::page()].concat(),
        Page::Config => [NOTICE, &config_page()].concat(),
        Page::Keys => [NOTICE, &keys_page()].concat(),
        Page::Man => man::page()?,
    })?;
    Ok(0)
}

fn config_page() -> String {
    fn rows(keys: &[ConfigKey]) -> Vec<[String; 3]> {
        let row = |key: &ConfigKey| [format!("`{}`", key.path), key.default.into(), key.meaning.into()];
        keys.iter().flat_map(|key| std::iter::once(row(key)).chain(rows(&key.inside))).collect()
    }
    let listed = |keys: &[ConfigKey]| table(["Key", "Default", "Meaning"], rows(keys));
    let (plain, tables): (Vec<_>, Vec<_>) =
        cxagent_runtime::config_keys().into_iter().partition(|key| key.inside.is_empty());
    let section = |key: &ConfigKey| format!("\n## `{}`\n\n{}.\n{}", key.path, key.meaning, listed(&key.inside));
    format!(
        "# Config keys\n\nEvery key of `config.json`. [Config](config.md) says where the file is and how it is read.\n{}{}",
        listed(&plain),
        tables.iter().map(section).collect::<String>()
    )
}

fn keys_page() -> String {
    let row = |action: &cxagent_tui::KeyAction| {
        [format!("`{}`", action.name), code_list(action.keys.split(' ')), action.summary.into()]
    };
    format!(
        "# Keys\n\nThe actions of [the app](app.md), which `keys` in `config.json` can give other keys.\n{}",
        table(["Action", "Keys", "What it does"], cxagent_tui::key_actions().iter().map(row))
    )
}

/// A Markdown table, after an empty line.
fn table<const N: usize>(columns: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    let rows: String = rows.into_iter().map(line).collect();
    format!("\n{}{}|\n{rows}", line(columns.map(String::from)), "|---".repeat(N))
}

fn code_list(words: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
