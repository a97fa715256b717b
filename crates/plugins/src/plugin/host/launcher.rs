//! Starting a helper process for a plugin, and the handshake with its library.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
use std::time::Duration;

use cxagent_os::Spawner;

use super::process::{HelperEvent, Process};
use crate::plugin::Problems;
use crate::plugin::helper::CAN_BE_HELPER;
use crate::plugin::package::Package;
use crate::plugin::package::manifest::{Kind, Manifest, unsupported_contract};
use crate::plugin::wire::{self, Greeting, Request};

/// How helper processes are started.
#[derive(Clone, Debug)]
pub struct Launcher {
    spawner: Spawner,
    program: Option<PathBuf>,
}

impl Launcher {
    /// The helper is this program if its `main` began with [`run_helper_if_asked`](crate::run_helper_if_asked), and
    /// otherwise the `cxagent` on the `PATH`.
    pub fn new(spawner: Spawner) -> Self {
        Self { spawner, program: None }
    }

    /// Uses another program as the helper, such as an installed `cxagent`.
    #[must_use]
    pub fn helper(self, program: impl Into<PathBuf>) -> Self {
        Self { program: Some(program.into()), ..self }
    }

    pub(super) fn launch(
        &self,
        package: &Package,
        kind: Kind,
        working_directory: &Path,
        on_event: impl Fn(HelperEvent) + Send + Sync + 'static,
    ) -> Result<Process, Problems> {
        let program = self.program.clone().map_or_else(default_helper, Ok);
        let program = program.map_err(|error| Problems::one("library", format!("the helper is not found: {error}")))?;
        let mut command = Command::new(&program);
        command.args([wire::HELPER_FLAG, wire::VERSION, kind.name()]).arg(package.library());
        command.env("CXAGENT_PLUGIN_DIR", &package.folder).current_dir(working_directory);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = self.spawner.spawn(command).map_err(|error| {
            let (program, folder) = (program.display(), working_directory.display());
            Problems::one("library", format!("the helper {program} cannot be started in {folder}: {error}"))
        })?;
        Ok(Process::new(child, on_event))
    }
}

fn default_helper() -> std::io::Result<PathBuf> {
    let own = CAN_BE_HELPER.load(Ordering::Relaxed).then(cxagent_os::own_program);
    own.unwrap_or_else(|| Ok("cxagent".into()))
}

/// Loads the library, and finds where it differs from its sidecar.
pub(super) async fn handshake(process: &Process, sidecar: &Manifest, patience: Duration) -> Problems {
    let greeting = match process.request(Request::Describe, patience, None).await {
        Ok(text) => serde_json::from_str::<Greeting>(&text.unwrap_or_default()).map_err(|error| error.to_string()),
        Err(why) if process.is_alive() => Err(why + &process.last_words().await),
        Err(why) => Err(why),
    };
    greeting.map_or_else(|why| Problems::one("library", why), |greeting| compare(sidecar, greeting))
}

fn compare(sidecar: &Manifest, Greeting { abi_version, description, polls }: Greeting) -> Problems {
    if let Some(why) = unsupported_contract(abi_version.into()) {
        return Problems::one("abi_version", why);
    }
    let mut problems = Problems::default();
    match description.ok_or_else(|| "it is NULL".into()).and_then(|text| Manifest::parse(&text)) {
        Err(why) => problems.add("describe", format!("what it returned is not usable: {why}")),
        Ok((described, faults)) => {
            if described.contract != i64::from(abi_version) {
                let why = format!("describe says {}, and abi_version says {abi_version}", described.contract);
                problems.add("pluginContract", why);
            }
            problems.append(sidecar.differences(&described));
            faults.iter().for_each(|fault| problems.add(format!("describe.{}", fault.field), &fault.message));
        }
    }
    if sidecar.client && !polls {
        problems.add("client", "the library does not export cxagent_plugin_poll, through which goals are submitted");
    }
    problems
}
