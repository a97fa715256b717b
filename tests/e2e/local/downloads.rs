//! Models from the hub, into the cache that other programs share.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use cxagent_testkit::http::{Ending, Response};
use cxagent_testkit::hub::{COMMIT, Hub, sha256};
use cxagent_testkit::wait_until;
use serde_json::json;

use super::{FILE, Machine, REPOSITORY, weights};

/// A hub whose first `count` transfers are changed by `alter`.
pub(super) fn troubled_hub(count: usize, alter: impl Fn(&mut Response) + Send + Sync + 'static) -> Hub {
    let transfers = AtomicUsize::new(0);
    Hub::altering(REPOSITORY, &[(FILE, weights())], move |request, mut response| {
        if request.path.starts_with("/blobs/") && transfers.fetch_add(1, Ordering::SeqCst) < count {
            alter(&mut response);
        }
        response
    })
}

pub(super) fn stall(response: &mut Response) {
    response.chunks[0].truncate(500_000);
    response.ending = Ending::Stall;
}

fn unfinished(machine: &Machine) -> std::path::PathBuf {
    machine.cache().join(format!("blobs/{}.incomplete", sha256(&weights())))
}

#[test]
fn a_download_lands_in_the_hubs_layout_and_is_used_from_there_without_a_request() {
    let mut machine = Machine::new();
    machine.fetch(REPOSITORY).exits(0).says("2 MB to download").says("Downloading the model").says("Checking");
    let link = machine.cache().join(format!("snapshots/{COMMIT}/{FILE}"));
    assert_eq!(fs::read_link(&link).unwrap().to_str().unwrap(), format!("../../blobs/{}", sha256(&weights())));
    assert!(fs::read(&link).unwrap() == weights() && !unfinished(&machine).exists());
    assert_eq!(machine.scratch.read(machine.cache().join("refs/main")), COMMIT);
    assert_eq!(machine.llama.run(0).value_of("--model"), link.to_str().unwrap());

    let asked = machine.hub.requests().len();
    machine.scratch.write(machine.cache().join("refs/main"), "f".repeat(40));
    machine.go(&["--model", "maker/tiny-GGUF:q4_k_m"]).exits(0);
    machine.scratch.set_env("HF_HUB_OFFLINE", "1");
    machine.go(&["--model", REPOSITORY]).exits(0);
    machine.fetch("maker/tiny-GGUF:Q8_0").exits(1).says("HF_HUB_OFFLINE");
    assert_eq!(machine.hub.requests().len(), asked);
}

#[test]
fn the_cache_is_where_the_hubs_variables_say() {
    let mut machine = Machine::new();
    for (variable, below) in [("XDG_CACHE_HOME", "huggingface/hub"), ("HF_HOME", "hub"), ("HF_HUB_CACHE", "")] {
        machine.scratch.set_env(variable, &format!("~/{variable}"));
        machine.fetch(REPOSITORY).exits(0);
        assert!(machine.scratch.home.join(variable).join(below).join("models--maker--tiny-GGUF/refs/main").exists());
    }
}

#[test]
fn a_split_model_comes_whole_and_nothing_beside_it() {
    let parts = ["Q8_0/tiny-Q8_0-00001-of-00002.gguf", "Q8_0/tiny-Q8_0-00002-of-00002.gguf"];
    let files = [(FILE, vec![1]), (parts[1], vec![2; 1000]), (parts[0], weights()), ("imatrix.gguf", vec![3])];
    let machine = Machine::with_hub(Hub::new(REPOSITORY, &files));
    machine.fetch("maker/tiny-GGUF:Q8_0").exits(0).says("Downloading part 2 of 2");
    let run = machine.llama.run(0);
    assert!(run.value_of("--model").ends_with(parts[0]) && run.value_of("--alias") == "tiny-Q8_0");
    let second = machine.cache().join(format!("snapshots/{COMMIT}/{}", parts[1]));
    assert_eq!((fs::read(&second).unwrap(), machine.hub.transfers().len()), (vec![2; 1000], 2));

    fs::remove_file(second.canonicalize().unwrap()).unwrap();
    machine.fetch("maker/tiny-GGUF:Q8_0").exits(0).says("1 kB still to download");
    assert_eq!((second.exists(), machine.hub.transfers().len()), (true, 3));
}

#[test]
fn a_broken_connection_goes_on_by_itself_even_if_the_server_ignores_the_range() {
    let cut = |response: &mut Response| {
        response.chunks[0].truncate(500_000);
        response.ending = Ending::Cut;
    };
    let machine = Machine::with_hub(troubled_hub(2, cut));
    machine.fetch(REPOSITORY).exits(0);
    let transfers = machine.hub.transfers();
    assert!(transfers.len() == 3 && transfers[1..].iter().all(|range| range.starts_with("bytes=")), "{transfers:?}");

    let machine = Machine::with_hub(troubled_hub(1, |response| *response = Response::new(200, "a/b", weights())));
    machine.scratch.write(unfinished(&machine), &weights()[..1000]);
    machine.fetch(REPOSITORY).exits(0);
    assert_eq!(machine.hub.transfers(), ["bytes=1000-"]);
}

#[test]
fn a_download_that_was_interrupted_goes_on_in_a_run_that_waited_for_it() {
    let machine = Machine::with_hub(troubled_hub(1, stall));
    let arguments = ["--local", "--allow-download", "--model", REPOSITORY, "-p", "say hello"];
    let first = machine.scratch.start(&arguments);
    wait_until("some bytes", || unfinished(&machine).metadata().is_ok_and(|file| file.len() > 0));
    let second = machine.scratch.start(&arguments);
    wait_until("the second to wait", || second.stderr().contains("Waiting for another program"));
    first.signal(2);
    first.finish().exits(130);
    second.finish().exits(0);
    assert!(matches!(&machine.hub.transfers()[..], [_, range] if range.starts_with("bytes=")));
}

#[test]
fn wrong_bytes_are_never_used_and_a_damaged_remnant_is_fetched_anew() {
    let flipped: fn(&mut Response) = |response| response.chunks[0][1_000_000] ^= 1;
    for damage in [flipped, |response| response.chunks.push(vec![0; 100_000])] {
        let machine = Machine::with_hub(troubled_hub(1, damage));
        machine.fetch(REPOSITORY).exits(1).says("wrong checksum");
        assert_eq!((fs::read_dir(machine.cache().join("blobs")).unwrap().count(), machine.llama.runs().len()), (0, 0));

        machine.scratch.write(unfinished(&machine), "damaged");
        machine.fetch(REPOSITORY).exits(0);
        assert_eq!(machine.hub.transfers(), ["", "bytes=7-", ""]);
    }
}

#[test]
fn a_remnant_of_the_full_length_is_no_consent_to_a_download() {
    let machine = Machine::with_hub(Hub::altering(REPOSITORY, &[(FILE, weights())], |_, response| response));
    machine.scratch.write(unfinished(&machine), vec![0; weights().len()]);
    machine.go(&["--model", REPOSITORY]).exits(2).says("--allow-download");
    assert_eq!(machine.hub.transfers(), [""; 0]);
}

#[test]
fn a_gated_model_needs_a_token_which_only_the_hub_sees() {
    let hub = Hub::altering(REPOSITORY, &[(FILE, weights())], |request, response| {
        let is_refused =
            request.path.contains("/resolve/") && request.header("authorization") != Some("Bearer hf_good");
        if is_refused { Response::json(401, &json!({})).header("X-Error-Code", "GatedRepo") } else { response }
    });
    let mut machine = Machine::with_hub(hub);
    machine.fetch(REPOSITORY).exits(1).says("is gated").says("set HF_TOKEN");
    machine.scratch.write(machine.scratch.home.join(".cache/huggingface/token"), "hf_stale\n");
    machine.fetch(REPOSITORY).exits(1).says("check that HF_TOKEN");
    machine.scratch.set_env("HF_TOKEN", "hf_good");
    machine.fetch(REPOSITORY).exits(0);
    let transfer = machine.hub.requests().pop().unwrap();
    assert!(transfer.path.starts_with("/blobs/") && transfer.header("authorization").is_none());
}

#[test]
fn a_model_that_is_absent_or_too_large_is_refused_before_a_byte_comes() {
    let machine = Machine::with_hub(Hub::altering(REPOSITORY, &[(FILE, weights())], |_, mut response| {
        let size = response.headers.iter_mut().find(|(name, _)| name == "X-Linked-Size");
        size.into_iter().for_each(|(_, size)| *size = "900000000000000000".into());
        response
    }));
    machine.fetch("maker/other").exits(1).says("has no maker/other");
    machine.fetch("maker/tiny-GGUF:Q8_0").exits(1).says("has no Q8_0. It has: tiny-Q4_K_M.gguf");
    machine.fetch(REPOSITORY).exits(1).says("of memory, and this machine has free");
    machine.configure(json!({"memoryGb": 1e10}));
    machine.fetch(REPOSITORY).exits(1).says("of disk").says("HF_HOME");
    machine.configure(json!({"memoryGb": 1}));
    machine.go(&["--allow-download"]).exits(1).says("The smallest model on offer, qwen3.5-2b, needs about 2.0 GB");
    assert!(machine.hub.transfers().is_empty());
}

#[test]
fn a_checksum_or_commit_that_is_none_never_becomes_a_path() {
    let machine = Machine::with_hub(Hub::altering(REPOSITORY, &[(FILE, weights())], |_, mut response| {
        let tag = response.headers.iter_mut().find(|(name, _)| name == "X-Linked-Etag");
        tag.into_iter().for_each(|(_, tag)| *tag = format!("../{}", "a".repeat(61)));
        response
    }));
    machine.fetch(REPOSITORY).exits(1).says("could not be checked");
    let machine =
        Machine::with_hub(Hub::altering(REPOSITORY, &[], |_, _| Response::json(200, &json!({"sha": "../x"}))));
    machine.fetch(REPOSITORY).exits(1).says("did not answer as a model hub does");
    assert!(!machine.cache().exists());
}

#[test]
fn the_image_projector_comes_with_the_model_unless_images_are_off() {
    let files = [(FILE, weights()), ("mmproj-F32.gguf", vec![1; 900]), ("mmproj-F16.gguf", vec![2; 500])];
    let machine = Machine::with_hub(Hub::new(REPOSITORY, &files));
    for run in 0..2 {
        machine.fetch(REPOSITORY).exits(0);
        assert_eq!(std::fs::read(machine.llama.run(run).value_of("--mmproj")).unwrap(), files[2].1);
    }
    assert_eq!(machine.hub.transfers().len(), 2);

    let machine = Machine::with_hub(Hub::new(REPOSITORY, &files));
    machine.configure(serde_json::json!({"model": REPOSITORY, "images": false}));
    machine.go(&["--allow-download"]).exits(0);
    assert!(!machine.llama.run(0).arguments.contains(&"--mmproj".into()) && machine.hub.transfers().len() == 1);
}
