//! `find_code`, `/find`, `repo_map`, outlines, and symbols after `@`.

use agent_core::{Command, CompletionKind, Event};
use serde_json::json;

use crate::rig::{Rig, has};

const CART: &str = "class Cart:\n    # The sum.\n    def total_price(self):\n        return 0\n\n    def clear(self):\n        pass\n\n\
    class Order:\n    def clear(self):\n        pass\n";

fn project() -> Rig {
    let rig = Rig::with(|builder, options| {
        options.index_folder = Some(options.scratch_folder.with_file_name("index"));
        builder.attended(false)
    });
    rig.write(".gitignore", "build\n");
    rig.write("shop/cart.py", CART);
    rig.write("app.py", "def main():\n    print(Cart().total_price())\n");
    rig.write("build/cart.py", CART);
    rig.write("secret.py", "def total_price_hush(): pass\n");
    rig
}

async fn completions(rig: &mut Rig, typed: &str) -> Vec<String> {
    rig.connection.send(Command::Complete { id: 1, kind: CompletionKind::Mention, text: typed.into() });
    let items = rig.until(|event| if let Event::Completions { items, .. } = event { Some(items) } else { None }).await;
    items.into_iter().map(|item| item.text).collect()
}

#[tokio::test]
async fn files_come_best_first_without_those_that_are_ignored_withheld_or_linked() {
    let mut rig = project();
    std::os::unix::fs::symlink(rig.path("secret.py"), rig.path("link.py")).unwrap();
    rig.say("Hello.").await;
    assert!(!rig.root.path().join("index").exists(), "nothing is indexed until it is needed");

    let result = rig.call("find_code", json!({"query": "total_price"})).await.result;
    let expected = "shop/cart.py\n  3-4: def total_price(self):\napp.py\n  1-2: def main():\n  2: print(Cart().total_price())\n\
        [1 file withheld by the permission rules.]\n";
    assert_eq!(result.text, expected);
    assert_eq!((&*result.facts.found_files[1].path, result.facts.found_files[1].coverage), ("app.py", 100));
    let cache = rig.root.path().join("index").read_dir().unwrap().next().unwrap().unwrap().path();
    let cache = String::from_utf8_lossy(&std::fs::read(cache).unwrap()).into_owned();
    assert!(cache.contains("total_price") && !cache.contains("hush"));

    has(&rig.ok("find_code", json!({"query": "zebra"})).await, "No file has these words.");
    has(&rig.error("find_code", json!({"query": " "})).await, "Give `query`");
    has(&rig.error("find_code", json!({"query": "a", "path": "shops"})).await, "Did you mean shop?");
    has(&rig.error("find_code", json!({"query": "hush", "path": "secret.py"})).await, "Permission denied");
}

#[tokio::test]
async fn a_search_keeps_to_its_path_and_sees_each_change() {
    let mut rig = project();
    for path in ["build", "build/cart.py"] {
        let found = rig.ok("codebase_search", json!({"query": "total price", "path": path})).await;
        assert_eq!(found, "build/cart.py\n  3-4: def total_price(self):\n");
    }
    rig.write("../library/sums.rs", "fn total_price() {}\n");
    has(&rig.ok("find_code", json!({"query": "total price", "path": "../library"})).await, "/library/sums.rs\n  1: fn");

    rig.write("shop/cart.py", "def grand_sum(): pass\n");
    assert!(rig.ok("find_code", json!({"query": "grand sum"})).await.starts_with("shop/cart.py\n  1: def grand_sum"));
    rig.slash("find grand sum");
    has(&rig.shown().await.unwrap(), "shop/cart.py\n  1: def grand_sum");
    assert!(!rig.say("Next.").await.text().contains("grand_sum"), "the model is not sent what the user found");
    rig.slash("find");
    has(&rig.shown().await.unwrap_err(), "Say what to find");
}

#[tokio::test]
async fn the_map_names_what_it_left_out() {
    let mut rig = project();
    let map = rig.ok("repo_map", json!({"max_tokens": 22, "focus": "Nowhere"})).await;
    assert!(
        map.starts_with("shop/cart.py\n  1: class Cart:\n    3: def total_price(self):\n[No room for 1 other file"),
        "{map}"
    );
    has(&map, "No file, folder or symbol is called Nowhere.");
    assert!(rig.ok("repo_map", json!({"focus": "app.py"})).await.starts_with("app.py\n  1: def main():\n"));
}

#[tokio::test]
async fn a_file_is_read_as_its_outline_or_one_symbol() {
    let mut rig = project();
    let outline = rig.ok("read_file", json!({"path": "shop/cart.py", "outline": true})).await;
    assert!(
        outline.starts_with("1-7: class Cart:\n  3-4: def total_price(self):\n  6-7: def clear(self):\n9-11:"),
        "{outline}"
    );
    let symbol = |name: &str| json!({"path": "shop/cart.py", "symbol": name});
    assert_eq!(
        rig.ok("read_file", symbol("Cart.total_price")).await,
        "    # The sum.\n    def total_price(self):\n        return 0\n[Lines 2-4 of 11. Read on with offset=5.]"
    );
    has(&rig.ok("read_file", symbol("clear")).await, "[There is also Order.clear at lines 10-11.]");
    has(&rig.error("read_file", symbol("total_prise")).await, "declares no total_prise. Did you mean total_price?");
    has(&rig.error("read_file", json!({"path": "shop", "outline": true})).await, "shop is a folder. repo_map");
    has(&rig.error("read_file", json!({"path": ".gitignore", "outline": true})).await, "No declarations were found");
    has(&rig.error("write_file", json!({"path": "shop/cart.py", "content": "x"})).await, "you have not read it");

    rig.write("a.rs", "struct A;\n\nimpl A {\n    fn f() {}\n}\nfn other() {}\n");
    has(&rig.ok("read_file", json!({"path": "a.rs", "symbol": "A"})).await, "[Lines 1-5 of 6.");
}

#[tokio::test]
async fn a_long_file_begins_with_its_outline_unless_lines_are_asked_for() {
    let mut rig = project();
    let body = "    step()\n".repeat(100);
    rig.write("long.py", (0..100).map(|n| format!("def part_{n}():\n{body}")).collect::<String>());
    let result = rig.call("read_file", json!({"path": "long.py"})).await.result;
    has(&result.text, "\n10000-10100: def part_99():\n[Its text:]\ndef part_0():\n");
    let content = result.facts.content_lines.unwrap();
    assert_eq!(result.text.lines().nth(content.start), Some("def part_0():"));
    has(&result.text, &format!("[Lines 1-{} of 10100.", content.len()));
    assert!(rig.ok("read_file", json!({"path": "long.py", "limit": 5})).await.starts_with("def part_0"));
}

#[tokio::test]
async fn a_symbol_completes_after_an_at_sign_and_only_its_lines_are_attached() {
    let mut rig = project();
    assert_eq!(completions(&mut rig, "total").await, ["shop/cart.py#Cart.total_price"]);
    assert_eq!(completions(&mut rig, "#total").await, ["shop/cart.py#Cart.total_price"]);
    assert_eq!(completions(&mut rig, "shop/cart.py#cl").await, ["shop/cart.py#Cart.clear", "shop/cart.py#Order.clear"]);
    assert_eq!(completions(&mut rig, "secret.py#").await, [""; 0]);
    // Without a `#`, paths do not wait long for the symbols.
    let both = async { while completions(&mut rig, "cart").await != ["shop/cart.py", "shop/cart.py#Cart"] {} };
    tokio::time::timeout(cxagent_testkit::PATIENCE, both).await.unwrap();

    let message = rig.say("Why is @shop/cart.py#Cart.total_price, unlike @app.py#L2, zero?").await.text();
    has(&message, "Attached: shop/cart.py#Cart.total_price");
    assert!(
        message.contains("return 0") && message.contains("def main") && !message.contains("class Order"),
        "{message}"
    );
    has(&rig.say("And @shop/cart.py#gone?").await.text(), "class Order");
    has(
        &format!("{:?}", rig.session.records().unwrap()),
        "shop/cart.py#gone: the file declares no such symbol, so all of it is attached",
    );
}
