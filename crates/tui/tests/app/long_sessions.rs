//! What is old or huge is shown as if it were new and small.

use super::*;

#[test]
fn a_call_that_has_left_memory_still_opens_and_is_found() {
    let mut window = Window::new(80, 24);
    let diff = json!({"diff": {"path": "/project/a.rs", "hunks": "@@ -3 +3 @@\n-old line\n+first needle\n"}});
    window.call("first", "Edit", "a.rs", json!({"detail": diff}));
    for id in 0..30 {
        window.call(&id.to_string(), "Shell", "make", json!({"text": "output\n".repeat(6000)}));
    }
    window.hides("a.rs").enter("/search first needle").shows("1 of 1").shows("3 + first needle");
}

#[test]
fn a_line_of_many_links_shows_each_address_once() {
    let text = "[a](http://x) <http://y> ".repeat(5000) + "[**http:**//z](http://z) end";
    Window::new(80, 24)
        .said(&text)
        .shows("a (http://x) http://y a")
        .shows("http://z")
        .hides("(http://z)")
        .hides("(http://y)");
}
