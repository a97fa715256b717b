//! Small crates through the real rustdoc.

use std::path::Path;
use std::process::Command;

const ITEMS: &str = "
    pub struct Server { pub port: u16, secret: u8 }
    impl Server { pub fn new(port: u16) -> Self { Self { port, secret: 0 } } }
    impl Clone for Server { fn clone(&self) -> Self { Self::new(self.port) } }
    pub struct Point { pub x: u8 }
    pub struct Token(u8, u8);
    pub enum Closed { Yes }
    #[non_exhaustive] pub enum Event { Text { text: String }, Idle }
    pub trait Tool { fn run(&self); fn name(&self) {} }
";
const USER: &str = "pub fn start(server: old::mcp::Server, tool: impl old::mcp::Tool) {}";

/// Documents each crate, which may use those before it.
fn document(folder: &Path, crates: &[(&str, &str)]) {
    // Read when it runs, since every checkout shares one build of this test.
    let rustdoc = &(std::env::var("CARGO_MANIFEST_DIR").unwrap() + "/../../.ci/rustdoc-json");
    for (index, (name, source)) in crates.iter().enumerate() {
        let file = folder.join(format!("{name}.rs"));
        std::fs::write(&file, source).unwrap();
        let run = |command: &mut Command| {
            command.arg(&file).args(["--edition=2024", "--crate-type=lib", "-Awarnings"]);
            command.arg("--out-dir").arg(folder).arg("-L").arg(folder);
            command.args(crates[..index].iter().flat_map(|(name, _)| ["--extern", name]));
            assert!(command.status().unwrap().success(), "{command:?}");
        };
        run(&mut Command::new(rustdoc));
        if index + 1 < crates.len() {
            run(Command::new("rustc").arg("--emit=metadata"));
        }
    }
}

/// What breaks when the crate `old`, whose module `mcp` had all of `ITEMS`, becomes `old` and `new`.
fn breaks(new: &str, old: &str) -> Vec<String> {
    let released = tempfile::tempdir().unwrap();
    let current = tempfile::tempdir().unwrap();
    document(released.path(), &[("old", &format!("pub mod mcp {{ {ITEMS} }}")), ("user", USER)]);
    document(current.path(), &[("new", new), ("old", old), ("user", USER)]);
    let (released, current) = crate::surfaces(released.path(), current.path()).unwrap();
    current.breaks_since(&released)
}

/// What breaks when the items move to another crate, and change there.
fn breaks_of_change(from: &str, to: &str) -> Vec<String> {
    assert!(ITEMS.contains(from), "{from}");
    breaks(&ITEMS.replace(from, to), "pub use new as mcp;")
}

#[test]
fn items_may_move_to_another_crate_behind_any_kind_of_re_export() {
    let new = format!("mod private {{ {ITEMS} }} pub use private::*; pub mod public {{ pub use crate::private::*; }}");
    for old in [
        "pub use new as mcp;",
        "pub use new::public as mcp;",
        "pub mod mcp { pub use new::*; }",
        "pub mod mcp { pub use new::{Closed, Event, Point, Server, Token, Tool}; } pub use new::Server;",
    ] {
        assert_eq!(breaks(&new, old), [""; 0], "{old}");
    }
}

#[test]
fn an_item_that_is_not_re_exported_is_a_break() {
    let found = breaks(ITEMS, "pub mod mcp { pub use new::{Event, Point, Server, Token, Tool}; }");
    assert!(found.contains(&"No longer true: pub enum old::mcp::Closed".into()), "{found:#?}");
    assert!(found.iter().all(|line| line.contains("Closed")), "{found:#?}");
}

#[test]
fn additions_that_no_program_can_notice_pass() {
    for (from, to) in [
        ("Idle }", "Idle, Busy }"),
        ("Token(u8, u8);", "Token { text: String }"),
        ("pub fn new", "pub fn stop(&self) {} pub const fn new"),
        ("fn run(&self);", "fn run(&self) {} fn stop(&self) {}"),
        ("pub struct Point", "#[derive(Debug)] pub struct Point"),
        ("new(port: u16) -> Self { Self { port,", "new(number: u16) -> Self { Self { port: number,"),
    ] {
        assert_eq!(breaks_of_change(from, to), [""; 0], "{to}");
    }
}

#[test]
fn each_kind_of_break_is_found_in_a_moved_item() {
    for (from, to, wanted) in [
        ("pub fn new", "fn new", "pub fn old::mcp::Server::new(u16) -> Self"),
        ("pub port", "port", "pub old::mcp::Server::port: u16"),
        ("u16", "u32", "pub fn old::mcp::Server::new(u16) -> Self"),
        ("impl Clone for Server", "impl Server", "impl core::Clone for old::mcp::Server"),
        ("secret: u8", "secret: u8, #[cfg(doc)] shared: std::rc::Rc<u8>", "impl core::Send for old::mcp::Server"),
        ("pub x: u8", "pub x: u8, pub y: u8", r#"old::mcp::Point has only the fields {"x"}"#),
        ("pub x: u8", "pub x: u8, y: u8", r#"old::mcp::Point has only the fields {"x"}"#),
        ("pub struct Point", "#[non_exhaustive] pub struct Point", "pub struct old::mcp::Point"),
        ("{ Yes }", "{ Yes, No }", r#"old::mcp::Closed has only the variants {"Yes"}"#),
        ("text: String", "text: String, id: u64", r#"old::mcp::Event::Text has only the fields {"text"}"#),
        ("Idle }", "Idle { id: u64 } }", "old::mcp::Event::Idle has no fields"),
        ("fn name(&self) {}", "fn name(&self) {} fn any<T>(&self) {}", "old::mcp::Tool can be a trait object"),
    ] {
        let found = breaks_of_change(from, to);
        assert!(found.contains(&format!("No longer true: {wanted}")), "{to}: {found:#?}");
    }
    assert_eq!(breaks_of_change("fn name(&self) {}", "fn name(&self);"), ["Needs a default: old::mcp::Tool::name"]);
    assert_eq!(
        breaks_of_change("fn run(&self);", "fn run(&self); fn stop(&self);"),
        ["Needs a default: old::mcp::Tool::stop"]
    );
}
