//! Plugins: native libraries and .NET assemblies, each run in a helper process of its own.
//!
//! | To | Use |
//! |---|---|
//! | give a session plugins | [`Plugins`], from an [`Inventory`] and a [`Launcher`] |
//! | list, install and remove them | [`Inventory`], [`Catalog`], [`Download`] |
//! | run one without a session | [`Instance`], [`check`] |
//! | write and publish one | [`NewProject`], [`pack`], [`verify`] |
//!
//! Errors that are a `String` are sentences for the user. `docs/plugins-contract.md` has the formats.

mod approvals;
mod author;
mod catalog;
mod claude;
mod config;
mod examine;
mod files;
mod helper;
mod host;
mod inventory;
mod json;
mod manager;
mod package;
mod problem;
mod session;
mod summary;
mod wire;

pub use author::{Details, Finding, Language, NewProject, PackOptions, Packed, Schemes, Zip, pack, verify};
pub use catalog::{Catalog, Download, FirstParty, Offer};
pub use claude::{ClaudeHost, ClaudePlugin};
pub use config::{Config, ConfigEntry, ConfigFile};
pub use helper::run_helper_if_asked;
pub use host::answers::{CallResult, CommandResult, CommandStatus, GateQuestion};
pub use host::{Instance, Launcher, Setup, Signal, check};
/// The earlier name of [`Inventory`].
pub use inventory::Inventory as Shelf;
pub use inventory::{Installed, Inventory};
pub use json::read_json_file;
pub use package::identity::identity;
pub use problem::{Problem, Problems};
pub use session::Plugins;
pub use summary::Summary;
pub use wire::Report;
