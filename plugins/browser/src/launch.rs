//! Finds the browser and starts it with a fresh profile. Unix only: the protocol runs over descriptors 3 and 4.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use cxagent_os::find_program;
use cxagent_plugin_sdk::Result;
use serde_json::json;

use crate::Settings;

const NAMES: &[&str] = &[
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "microsoft-edge",
    "brave-browser",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/// Most of these keep the browser from calling its maker.
const FLAGS: &str = "--headless --remote-debugging-pipe --no-first-run --no-default-browser-check --disable-gpu \
    --disable-background-networking --disable-component-update --disable-sync --disable-quic --disable-default-apps \
    --disable-extensions --disable-component-extensions-with-background-pages --disable-breakpad --no-pings \
    --disable-domain-reliability --disable-client-side-phishing-detection --disable-dev-shm-usage --mute-audio \
    --password-store=basic --use-mock-keychain --hide-scrollbars --disable-features=Translate,OptimizationHints,\
    MediaRouter,AutofillServerCommunication,NetworkTimeServiceQuerying,HttpsUpgrades,BackForwardCache";

/// The shell moves the pipes, which spares unsafe code between fork and exec. The arguments stay arguments.
const MOVE_PIPES: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#;

pub(crate) fn spawn(settings: &Settings, folder: &Path) -> Result<Child> {
    let executable = match &settings.executable {
        Some(name) => {
            find_program(name).ok_or_else(|| format!("The setting 'executable' names {name}, which is not there."))?
        }
        None => NAMES.iter().find_map(find_program).ok_or(
            "No Chromium or Chrome is on PATH. The user can install one, or set 'executable' in the plugin's settings.",
        )?,
    };
    // Without this the browser connects to the target of a link before the request can be refused.
    let preferences = json!({"net": {"network_prediction_options": 2}, "credentials_enable_service": false});
    std::fs::create_dir_all(folder.join("profile/Default"))?;
    std::fs::write(folder.join("profile/Default/Preferences"), preferences.to_string())?;

    let mut command = Command::new("/bin/sh");
    command.args(["-c", MOVE_PIPES]).arg(executable).args(FLAGS.split_whitespace());
    command.arg(format!("--user-data-dir={}", folder.join("profile").display()));
    // Chromium refuses to start as root with its sandbox on.
    command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    command.args(&settings.args).arg("about:blank");
    // Crash reports and caches would otherwise go to the user's own folders.
    command.env("XDG_CONFIG_HOME", folder).env("XDG_CACHE_HOME", folder).current_dir(folder);
    let stderr = std::fs::File::create(folder.join("stderr"))?;
    Ok(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).spawn()?)
}

/// The last thing that the browser printed.
pub(crate) fn last_words(folder: &Path) -> String {
    let printed = std::fs::read(folder.join("stderr")).unwrap_or_default();
    crate::clipped(String::from_utf8_lossy(&printed).trim().lines().last().unwrap_or_default(), 300)
}
