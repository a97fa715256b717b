//! What the rest of cxagent knows of its web server: the settings, where it runs, and how to start and stop it.
//! The server itself is the crate `cxagent-web`.

mod command;
mod process;
mod settings;

pub(crate) use command::WebCommand;
pub use process::{Address, ServerLock, link, running, start_in_background, stop};
pub use settings::{Allow, Login, Settings, save_password};
