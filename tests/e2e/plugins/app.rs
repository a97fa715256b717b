//! Plugins in the interactive app.

use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{call, say};
use serde_json::json;

use super::{plugin, puppet};

#[test]
fn the_manager_installs_and_loads_a_plugin_whose_gate_then_asks() {
    let stores = json!({"stores": [{"name": "acme", "url": "site/puppet.catalog.json"}]});
    let (scratch, model) = crate::scripted([call("asks", json!({})), say("All pulled.")], stores);
    puppet::place(&scratch.work.join("p"), json!({}));
    scratch.write("p/README.md", "Does as it is **told**.");
    let site = scratch.config_folder().join("site");
    plugin(&scratch, "pack p --base-url . --out", &[site.to_str().unwrap()]).exits(0);

    let app = Terminal::start(&scratch, &["--trust"]);
    app.shows("F2 plugins").press(keys::F2);
    app.asks("Store: acme").press(keys::ENTER).shows("1. Install").press(keys::ENTER);
    app.asks("Download and install 'acme/puppet'?").press(keys::ENTER);
    app.asks("not loaded · start-up off").shows("Does as it is told.");
    app.press(keys::ENTER).shows("1. Load").press(keys::ENTER);
    app.asks("Load the plugin 'acme/puppet' 1.0?").press(keys::ENTER);
    app.asks("Type to search").press(keys::ESC).hides("Type to search");
    app.enter("pull it").asks("Allow asks, from the puppet plugin?").shows("Always allow this tool");
    app.press(keys::ENTER).shows("All pulled.");
    assert_eq!(model.request(1).last_result(), "asks {}");
}
