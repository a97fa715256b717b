//! `--local`, against a hub on loopback and a stand-in for llama.cpp.

mod asking;
mod downloads;
mod installing;
mod serving;
mod stand_in;
mod unattended;
mod warming;

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use cxagent_testkit::hub::{Hub, gguf};
use cxagent_testkit::{Finished, Model, Scratch, say};
use serde_json::{Value, json};

use self::stand_in::StandIn;

const REPOSITORY: &str = "maker/tiny-GGUF";
const FILE: &str = "tiny-Q4_K_M.gguf";
const ANSWER: &str = "Hello from the local model.";

/// 2 MB, with a cache of 16 KiB a token and a trained window of 32,768.
fn weights() -> Vec<u8> {
    let mut bytes = gguf(&[
        ("block_count", &[4]),
        ("context_length", &[32_768]),
        ("embedding_length", &[1024]),
        ("attention.head_count", &[8]),
    ]);
    bytes.extend((bytes.len()..2_000_000).map(|index| (index % 251) as u8));
    bytes
}

/// A machine with `llama-server` and a few shell tools on its `PATH`, `own.gguf` in the working folder, and every
/// download pointed at the hub.
struct Machine {
    scratch: Scratch,
    hub: Hub,
    llama: StandIn,
    model: Model,
}

impl Machine {
    fn new() -> Self {
        Self::with_hub(Hub::new(REPOSITORY, &[(FILE, weights())]))
    }

    fn with_hub(hub: Hub) -> Self {
        Self::with(hub, Model::answering(|_| say(ANSWER)))
    }

    fn with_model(model: Model) -> Self {
        Self::with(Hub::new(REPOSITORY, &[]), model)
    }

    fn with(hub: Hub, model: Model) -> Self {
        let mut scratch = crate::scratch();
        let bin = scratch.root.join("bin");
        std::fs::create_dir(&bin).unwrap();
        for tool in ["bash", "cat", "cp", "env", "mkdir", "mv", "sh", "sleep"] {
            let real = ["/bin", "/usr/bin"].map(|folder| Path::new(folder).join(tool));
            symlink(real.iter().find(|path| path.exists()).unwrap(), bin.join(tool)).unwrap();
        }
        scratch.set_env("PATH", bin.to_str().unwrap());
        scratch.set_env("HF_ENDPOINT", &hub.url());
        scratch.set_env("CXAGENT_LLAMA_RELEASES", &hub.url());
        scratch.write("own.gguf", weights());
        let machine = Self { llama: StandIn::new(scratch.root.join("runs"), model.url()), scratch, hub, model };
        machine.program("bin/llama-server", &machine.llama.script());
        machine
    }

    /// Writes a shell script under the scratch root.
    fn program(&self, path: &str, script: &str) -> PathBuf {
        let path = self.scratch.root.join(path);
        self.scratch.write(&path, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Makes `mine` the one provider, with these keys. Its kind is `local` unless they name another.
    fn configure(&self, mut provider: Value) {
        provider.as_object_mut().unwrap().entry("kind").or_insert("local".into());
        let config = json!({"providers": {"mine": provider}});
        self.scratch.write(self.scratch.config_folder().join("config.json"), config.to_string());
    }

    /// Runs a goal with `--local` and these flags.
    #[track_caller]
    fn go(&self, flags: &[&str]) -> Finished {
        self.scratch.run(&[&["-p"], flags, &["--local", "say hello"]].concat())
    }

    /// Runs a goal on a model of the hub, and agrees to downloads.
    #[track_caller]
    fn fetch(&self, model: &str) -> Finished {
        self.go(&["--allow-download", "--model", model])
    }

    fn real_requests(&self) -> usize {
        self.model.requests().iter().filter(|request| !request.is_a_warm_up()).count()
    }

    /// The repository's folder in the shared cache.
    fn cache(&self) -> PathBuf {
        self.scratch.home.join(".cache/huggingface/hub/models--maker--tiny-GGUF")
    }
}
