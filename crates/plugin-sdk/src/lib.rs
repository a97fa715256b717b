//! Write a cxagent plugin in safe Rust: implement [`Plugin`], and name it in [`export_plugin!`].
//!
//! The crate is built as a `cdylib`, and the library goes into a folder beside its sidecar, `<stem>.plugin.json`.
//! `cxagent plugin new NAME --lang rust` writes a project that does all of this.
//!
//! ```
//! use cxagent_plugin_sdk::{Call, Context, Output, Plugin, Result, export_plugin, json};
//!
//! struct Shout;
//!
//! impl Plugin for Shout {
//!     fn start(_: Context) -> Result<Self> {
//!         Ok(Shout)
//!     }
//!
//!     fn invoke(&self, call: &Call) -> Result<Output> {
//!         let text = call.arguments()["text"].as_str().ok_or("Give the text to shout in 'text'.")?;
//!         Ok(Output::text(text.to_uppercase()))
//!     }
//! }
//!
//! // In a real plugin: include_str!("../shout.plugin.json").
//! export_plugin!(
//!     Shout,
//!     r#"{"pluginContract": 4, "kind": "rust", "name": "shout", "version": "1", "tools": [{"name": "shout"}]}"#
//! );
//!
//! # fn main() {
//! // A test needs no host.
//! let output = Shout.invoke(&Call::new("shout", json!({"text": "hey"}))).unwrap();
//! assert_eq!(output.content(), "HEY");
//! # }
//! ```

#[doc(hidden)]
pub mod abi;
mod call;
mod edit;
#[doc(hidden)]
pub mod export;
mod reply;

pub use call::{Call, Context, Level, log};
pub use edit::{AFTER_EDIT, BEFORE_EDIT, Edit, Problem};
pub use reply::{Gate, Output, Reply};
pub use serde_json::{Value, json};

/// Any error. Its text is what the model or the user reads, so name the cause and the way out.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// What the methods of a [`Plugin`] return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A plugin. It lives in a process of its own, and its methods may be called on several threads at once.
///
/// A panic in any method fails that call alone.
pub trait Plugin: Sized + Send + Sync + 'static {
    /// Called once, at load. An error refuses the load. The first turn waits for this, so put off slow work.
    fn start(context: Context) -> Result<Self>;

    /// Runs a tool. An error is a tool that ran and failed: the model reads its text.
    fn invoke(&self, call: &Call) -> Result<Output>;

    /// Decides within 500 ms whether a call to a tool with `"gated": "dynamic"` asks the user. `None` lets it pass.
    ///
    /// It is not told the call's folder, which in a git worktree is not the session's.
    fn gate(&self, _tool: &str, _arguments: &Value) -> Option<Gate> {
        Some(Gate::ask(""))
    }

    /// Runs one of the sidecar's slash commands, with the trimmed text after its name.
    fn command(&self, name: &str, _arguments: &str) -> Result<Reply> {
        Err(format!("The plugin declares /{name}, but does not implement `Plugin::command`.").into())
    }

    /// Called every 200 ms. A goal starts a turn, if the sidecar says `"client": true`.
    fn poll(&self) -> Option<String> {
        None
    }

    /// Called once, at unload, with a few seconds to finish. The plugin is never dropped, so clean up here.
    fn stop(&self) -> Result<()> {
        Ok(())
    }
}

/// Makes a [`Plugin`] this library's plugin. The second argument is the text of its sidecar:
/// `export_plugin!(Greeter, include_str!("../greeter.plugin.json"));`
#[macro_export]
macro_rules! export_plugin {
    ($plugin:ty, $sidecar:expr $(,)?) => {
        const _: () = {
            struct Exported;

            impl $crate::export::Export for Exported {
                type Plugin = $plugin;
                const SIDECAR: &'static str = $sidecar;
            }

            // abi_stable's own attribute would make every plugin depend on that crate by name.
            #[unsafe(export_name = "_1as_0lib_1header_0root_bmodule_bloader")]
            static HEADER: $crate::export::LibHeader = $crate::export::header::<Exported>();
        };
    };
}

/// This crate's own files, which `cxagent plugin new` writes into a Rust project.
#[doc(hidden)]
pub const SOURCES: &[(&str, &str)] = &[
    ("Cargo.toml", include_str!("../Cargo.toml")),
    ("src/abi.rs", include_str!("abi.rs")),
    ("src/call.rs", include_str!("call.rs")),
    ("src/edit.rs", include_str!("edit.rs")),
    ("src/export.rs", include_str!("export.rs")),
    ("src/lib.rs", include_str!("lib.rs")),
    ("src/reply.rs", include_str!("reply.rs")),
];

#[cfg(test)]
mod tests {
    #[test]
    fn the_macro_exports_the_symbol_that_abi_stable_looks_for() {
        let attribute = format!("export_name = \"{}\"", abi_stable::library::ROOT_MODULE_LOADER_NAME);
        assert!(include_str!("lib.rs").contains(&attribute), "{attribute}");
    }

    #[test]
    fn every_source_file_is_embedded() {
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap();
        for name in folder.map(|entry| format!("src/{}", entry.unwrap().file_name().to_string_lossy())) {
            assert!(super::SOURCES.iter().any(|(path, _)| *path == name), "{name}");
        }
    }
}
