//! cxagent's permission gate, and its sandbox.
//!
//! A [`Policy`] judges the effects of every call by the mode, the folder's trust and the user's [`Rules`]. Paths are
//! judged where they really lead, and a command line by each of its parts.
//!
//! ```no_run
//! use cxagent_permissions::{Policy, PolicyOptions, Rule};
//!
//! # fn equip(builder: agent_core::SessionBuilder) -> Result<(), Box<dyn std::error::Error>> {
//! let mut options = PolicyOptions::new("project", "settings/config", "settings/data");
//! options.rules.allow = Rule::parse_list("run_shell(cargo test *)")?;
//! let (session, connection) = Policy::new(options).equip(builder).start()?;
//! # Ok(())
//! # }
//! ```

mod add_dir;
mod address;
mod case;
mod classifier;
mod command;
mod consent;
mod disk;
mod explain;
mod network;
mod paths;
mod places;
mod policy;
mod repository;
mod rights;
mod rule;
mod sandbox;
mod session;
pub mod shell;
mod situation;
mod store;
mod verdict;
mod warnings;
mod wildcard;

pub use address::address_privacy;
pub use consent::ConsentRequest;
pub use network::{ClosedPorts, UpstreamProxy};
pub use places::has_secret_name;
pub use policy::{Policy, PolicyOptions};
pub use rights::Rights;
pub use rule::{Rule, RuleError, Rules};
pub use sandbox::{Overlay, SandboxConfig};
pub use warnings::WarningTopic;
