//! The project's own scripts, run as `cargo xtask`.

mod bench;
mod catalog;
mod dist;
mod hot_code;
mod models;
mod real_model;
mod reference;
mod screenshot;
mod smoke;
mod tasks;
mod warm_up;
mod workspace;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure what the binary itself costs, against a model that answers at once
    Bench(bench::Options),
    /// Build, pack and verify the first-party plugins into a static catalog
    Catalog(catalog::Options),
    /// Make the release archive, the install script and their checksums
    Dist(dist::Options),
    /// Rewrite the list of functions that the dist build keeps together. It needs valgrind, nm and curl
    HotCode(hot_code::Options),
    /// Rewrite the built-in model catalog from the data of models.dev
    Models(models::Options),
    /// Have the binary create files with a real model, through each dialect
    RealModel(real_model::Options),
    /// Rewrite the manual's references for flags, config and keys from the code
    Reference,
    /// Capture the README's picture from the running binary
    Screenshot(screenshot::Options),
    /// Run one goal through a binary, on a scripted model
    Smoke(workspace::Binary),
    /// Score the binary and a real model on small coding tasks
    Tasks(tasks::Options),
    /// Measure the time to the first token on a real server, with and without reading the prompt ahead
    WarmUp(warm_up::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(options) => bench::run(options),
        Task::Catalog(options) => catalog::run(options),
        Task::Dist(options) => dist::run(options),
        Task::HotCode(options) => hot_code::run(&options),
        Task::Models(options) => models::run(options),
        Task::Reference => reference::run(),
        Task::Screenshot(options) => screenshot::run(options),
        Task::Smoke(binary) => smoke::run(&binary),
        Task::Tasks(options) => tasks::run(&options),
        Task::WarmUp(options) => warm_up::run(&options),
        Task::RealModel(options) => real_model::run(options),
    }
}
