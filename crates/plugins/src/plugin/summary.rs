//! A plugin in a few words, whether it is installed or only on offer.

use agent_core::text::count;
use serde::Serialize;

use super::package::manifest::{Gated, Manifest};

/// The facts that a list shows of a plugin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// The contract that it is written for.
    pub contract: i64,
    /// How many tools it has.
    pub tools: usize,
    /// How many of them may ask before they run.
    pub asking: usize,
    /// Its licence; empty if no catalog names one.
    pub license: String,
    /// Its publisher; empty if no catalog names one.
    pub publisher: String,
    /// For a plugin for Claude Code, what it brings in place of tools, such as `commands, 2 hooks`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brings: Option<String>,
}

impl Summary {
    pub(crate) fn new(name: &str, version: &str, contract: i64, gates: impl ExactSizeIterator<Item = Gated>) -> Self {
        let (tools, asking) = (gates.len(), gates.filter(|gated| *gated != Gated::Never).count());
        Self { name: name.into(), version: version.into(), contract, tools, asking, ..Self::default() }
    }

    pub(crate) fn of_manifest(manifest: &Manifest) -> Self {
        Self::new(&manifest.name, &manifest.version, manifest.contract, manifest.tools.iter().map(|tool| tool.gated))
    }

    pub(crate) fn of_package(package: &super::package::Package) -> Self {
        Self { brings: package.claude.as_ref().map(|plugin| plugin.in_words()), ..Self::of_manifest(&package.manifest) }
    }

    /// Such as `3 tools, 1 asks`.
    pub fn tools_in_words(&self) -> String {
        if let Some(brings) = &self.brings {
            return brings.clone();
        }
        let tools = count(self.tools as u64, "tool");
        match (self.tools, self.asking) {
            (0, _) => "no tools".into(),
            (1, 0) => format!("{tools}, never asks"),
            (1, _) => format!("{tools}, asks"),
            (_, 0) => format!("{tools}, none asks"),
            (_, 1) => format!("{tools}, 1 asks"),
            (_, asking) => format!("{tools}, {asking} ask"),
        }
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let contract =
            if self.brings.is_some() { "for Claude Code".into() } else { format!("contract {}", self.contract) };
        let tools = self.tools_in_words();
        let facts = [&self.version, &tools, &self.license, &self.publisher, &contract].map(String::as_str);
        f.write_str(&facts.into_iter().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" · "))
    }
}
