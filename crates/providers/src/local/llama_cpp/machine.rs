//! What this machine has: memory, graphics cards and disk.

use std::fs::read_to_string;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use cxagent_os::{RunOptions, Spawner, find_program};

use super::size;

const TOOL_PATIENCE: Duration = Duration::from_secs(10);
/// A card with less is built into the processor, and its memory is a part of the machine's.
const SMALLEST_CARD: u64 = 3 << 30;
/// A disk that is filled to its last byte breaks other things.
const DISK_MARGIN: u64 = 200_000_000;
const LIBRARY_FOLDERS: [&str; 4] =
    ["/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib"];

/// Sizes are in bytes.
#[derive(Clone, Debug, Default)]
pub(super) struct Machine {
    pub(super) total: u64,
    pub(super) free: u64,
    /// The memory that graphics cards have beside that.
    pub(super) graphics: u64,
    /// The major version of NVIDIA's driver.
    pub(super) nvidia_driver: Option<u32>,
    pub(super) has_vulkan: bool,
    /// The user's own figure, which replaces the others.
    pub(super) allowance: Option<u64>,
}

impl Machine {
    pub(super) async fn survey(spawner: &Spawner, allowance: Option<u64>) -> Self {
        let mut machine = Self { allowance, ..Self::default() };
        if cfg!(target_os = "macos") {
            let total = output_of(spawner, "sysctl", &["-n", "hw.memsize"]).await.trim().parse().unwrap_or(u64::MAX);
            // On Apple's own chips the graphics can use two thirds of the memory.
            machine.graphics = if cfg!(target_arch = "aarch64") { total / 3 * 2 } else { 0 };
            machine.total = total - machine.graphics;
            machine.free = total / 4 * 3 - machine.graphics;
        } else {
            let meminfo = read_to_string("/proc/meminfo").unwrap_or_default();
            let limit =
                container_limit(&read_to_string("/proc/self/cgroup").unwrap_or_default(), "/sys/fs/cgroup".as_ref());
            [machine.total, machine.free] =
                ["MemTotal:", "MemAvailable:"].map(|name| figure_in(&meminfo, name).unwrap_or(u64::MAX).min(limit));
            let query = ["--query-gpu=memory.free,driver_version", "--format=csv,noheader,nounits"];
            (machine.graphics, machine.nvidia_driver) = nvidia_cards(&output_of(spawner, "nvidia-smi", &query).await);
            machine.graphics = machine.graphics.saturating_add(amd_memory());
            let has_card = machine.nvidia_driver.is_some() || Path::new("/dev/dri/renderD128").exists();
            machine.has_vulkan =
                has_card && LIBRARY_FOLDERS.iter().any(|folder| Path::new(folder).join("libvulkan.so.1").exists());
        }
        machine.graphics = machine.graphics.min(allowance.unwrap_or(u64::MAX));
        machine
    }

    /// The most that a model can have now.
    pub(super) fn usable(&self) -> u64 {
        self.allowance.unwrap_or(self.free.saturating_add(self.graphics))
    }

    /// The most that it can have and leave room for an editor and a compiler.
    pub(super) fn comfortable(&self) -> u64 {
        self.allowance.unwrap_or(self.free.min(self.total / 4 * 3).saturating_add(self.graphics))
    }

    pub(super) fn too_small_for(&self, what: &str, needed: u64) -> String {
        let (limit, way_out) = match self.allowance {
            Some(_) => ("memoryGb allows", "raise it"),
            None => ("this machine has free", "close other programs; a provider's memoryGb overrides this check"),
        };
        let (needed, usable) = (size(needed), size(self.usable()));
        format!("{what} needs about {needed} of memory, and {limit} {usable}. Ask for less, or {way_out}.")
    }
}

/// Empty if the program is missing or fails.
async fn output_of(spawner: &Spawner, program: &str, arguments: &[&str]) -> String {
    let Some(mut command) = find_program(program).map(Command::new) else { return String::new() };
    command.args(arguments);
    let finished = spawner.run(command, RunOptions::new(TOOL_PATIENCE)).await.ok().filter(|run| run.success());
    finished.map(|run| String::from_utf8_lossy(&run.stdout).into()).unwrap_or_default()
}

fn figure_in(meminfo: &str, name: &str) -> Option<u64> {
    let kibibytes = meminfo.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?;
    kibibytes.parse::<u64>().ok()?.checked_mul(1024)
}

fn number_in(file: &Path) -> Option<u64> {
    read_to_string(file).ok()?.trim().parse().ok()
}

/// The tightest limit on this process's control group or on one above it, in either version of the interface.
fn container_limit(membership: &str, root: &Path) -> u64 {
    let limits = membership.lines().filter_map(|line| {
        let (controller, group) = line.split_once(':')?.1.split_once(":/")?;
        let file = match controller {
            "" => "memory.max",
            "memory" => "memory.limit_in_bytes",
            _ => return None,
        };
        Path::new(group).ancestors().filter_map(|group| number_in(&root.join(controller).join(group).join(file))).min()
    });
    limits.min().unwrap_or(u64::MAX)
}

/// Their free memory, and the driver's version.
fn nvidia_cards(report: &str) -> (u64, Option<u32>) {
    let cards = || report.lines().filter_map(|line| line.split_once(','));
    let mebibytes = cards().filter_map(|(free, _)| free.trim().parse::<u32>().ok()).map(u64::from).sum::<u64>();
    (mebibytes << 20, cards().find_map(|(_, driver)| driver.trim().split('.').next()?.parse().ok()))
}

fn amd_memory() -> u64 {
    let nodes = std::fs::read_dir("/sys/class/drm").into_iter().flatten().flatten();
    let cards = nodes.filter(|node| node.file_name().to_string_lossy().starts_with("renderD"));
    let free = cards.filter_map(|card| {
        let figure = |name| number_in(&card.path().join("device").join(name));
        let total = figure("mem_info_vram_total").filter(|total| *total >= SMALLEST_CARD)?;
        total.checked_sub(figure("mem_info_vram_used")?)
    });
    free.sum()
}

/// `folder` need not exist yet. `way_out` ends the error.
pub(super) fn check_disk(folder: &Path, what: &str, needed: u64, way_out: &str) -> Result<(), String> {
    let disk = folder.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    match disk.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)) {
        Some(free) if free < needed.saturating_add(DISK_MARGIN) => Err(format!(
            "{what} needs {} of disk, and {} has {} free. {way_out}",
            size(needed.saturating_add(DISK_MARGIN)),
            folder.display(),
            size(free)
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_is_held_to_the_tightest_limit_above_it() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in
            [("a/memory.max", "4000\n"), ("a/b/memory.max", "max\n"), ("memory/memory.limit_in_bytes", "900\n")]
        {
            cxagent_os::write_private(&root.path().join(file), limit.as_bytes()).unwrap();
        }
        let limits =
            ["0::/a/b\n", "3:cpu:/a\n4:memory:/unseen\n", "0::/\n"].map(|own| container_limit(own, root.path()));
        assert_eq!(limits, [4000, 900, u64::MAX]);
    }

    #[test]
    fn the_systems_reports_are_read() {
        assert_eq!(figure_in("MemTotal:  16 kB\nMemAvailable:   8 kB\n", "MemAvailable:"), Some(8192));
        assert_eq!(nvidia_cards("1000, 580.65.06\n24, 580.65.06\n"), (1 << 30, Some(580)));
        assert_eq!(nvidia_cards("[N/A], 580.95\n"), (0, Some(580)));
        assert_eq!(nvidia_cards(""), (0, None));
    }

    #[test]
    fn too_little_disk_is_told_for_a_folder_that_is_yet_to_be_made() {
        let folder = tempfile::tempdir().unwrap().path().join("new/er");
        let error = check_disk(&folder, "It", u64::MAX, "Free some.").unwrap_err();
        assert!(error.contains("new/er has") && error.ends_with("Free some."), "{error}");
    }
}
