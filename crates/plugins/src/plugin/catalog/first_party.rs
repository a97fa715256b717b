//! The plugins that are developed with cxagent, for a list that no store fills.

use super::Catalog;
use crate::plugin::Installed;
use agent_core::Block;

const ALL: [FirstParty; 4] = [
    FirstParty { name: "lsp", description: "Definitions, references and errors from language servers" },
    FirstParty { name: "browser", description: "A headless browser that asks for each site" },
    FirstParty { name: "clone-finder", description: "Finds duplicated code" },
    FirstParty { name: "pdf", description: "Turns Markdown into a PDF" },
];

/// One of cxagent's own plugins.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct FirstParty {
    /// Its name.
    pub name: &'static str,
    /// What it is for.
    pub description: &'static str,
}

impl FirstParty {
    /// The shortest way to get them, where no store offers them.
    pub const HOW_TO_GET: &str =
        "To get them, run `cargo xtask catalog --add` in a checkout of cxagent. They are then in this list to install.";

    /// A list of `plugins` with that advice; nothing if there are none.
    pub fn blocks(plugins: &[Self]) -> Vec<Block> {
        let rows = plugins.iter().map(|plugin| vec![plugin.name.into(), plugin.description.into()]).collect();
        let all = [
            Block::Heading("cxagent's own plugins".into()),
            Block::Table { header: Vec::new(), rows },
            Block::Text(Self::HOW_TO_GET.into()),
        ];
        all.into_iter().filter(|_| !plugins.is_empty()).collect()
    }
}

impl Catalog {
    /// Our own plugins that are neither `installed` nor on offer here.
    pub fn missing_first_party(&self, installed: &[Installed]) -> Vec<FirstParty> {
        let offered = self
            .offers
            .iter()
            .filter(|offer| offer.claude.is_none() && offer.obstacle().is_none())
            .map(|offer| offer.key());
        let keys: Vec<_> = offered.chain(installed.iter().map(|plugin| plugin.key().to_owned())).collect();
        ALL.into_iter().filter(|ours| keys.iter().all(|key| key.rsplit('/').next() != Some(ours.name))).collect()
    }
}

/// What does the job of a plugin that cannot load here.
pub(super) fn equivalent_of(name: &str) -> Option<&'static str> {
    match name {
        "clone-finder" => Some("Use cxagent's own clone-finder plugin"),
        "triggers" => Some("Schedules are built in: see /schedule"),
        "worktree" => Some("Private copies are built in: see --worktree"),
        _ if name.ends_with("-lsp") => Some("Use cxagent's own lsp plugin"),
        _ if name.contains("browser") => Some("Use cxagent's own browser plugin"),
        _ if name.contains("pdf") => Some("Use cxagent's own pdf plugin"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_list_is_that_of_the_plugins_folder() {
        let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../plugins")).unwrap().flatten();
        let mut names: Vec<_> =
            folders.filter(|it| it.path().is_dir()).map(|it| it.file_name().into_string().unwrap()).collect();
        let mut listed = super::ALL.map(|plugin| plugin.name);
        names.sort();
        listed.sort_unstable();
        assert_eq!(names, listed);
    }
}
