//! llama.cpp's official builds, pinned by their checksums.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use url::Url;

use super::download::Download;
use super::machine::{Machine, check_disk};
use super::{StartHandler, announce, blocking, cannot, variable};

/// The build that llama.cpp's v1.0.0 points to.
pub(super) const TAG: &str = "b12359";
const RELEASES: &str = "https://github.com/ggml-org/llama.cpp/releases/download";
/// CUDA 12.8 needs it.
const OLDEST_NVIDIA_DRIVER: u32 = 570;
/// An archive and what comes out of it, as a multiple of its size.
const DISK_FACTOR: u64 = 5;

/// An archive's name, size and SHA-256.
type Archive = (&'static str, u64, &'static str);

const LINUX_X64: Archive = (
    "llama-b12359-bin-ubuntu-x64.tar.gz",
    23_311_084,
    "0bc1f091e8916102b6d8f2cf944233a620e90a0f856c72d0ce41150c65c2e72e",
);
const LINUX_ARM64: Archive = (
    "llama-b12359-bin-ubuntu-arm64.tar.gz",
    18_949_862,
    "dc7aa17a67884619b7223870aca9fd6addbc01717713b04a714add1c31137359",
);
const VULKAN_X64: Archive = (
    "llama-b12359-bin-ubuntu-vulkan-x64.tar.gz",
    36_153_377,
    "19b60f00395a3f4954e46a5037695bc1d843404fc9d3124f82a612ecd8fbe9f0",
);
const VULKAN_ARM64: Archive = (
    "llama-b12359-bin-ubuntu-vulkan-arm64.tar.gz",
    29_435_221,
    "3f8ae812a58ac92e5a596ca9fbc988f52854d147c5a7fe1264dddc90c1d085b4",
);
const CUDA_X64: Archive = (
    "llama-b12359-bin-ubuntu-cuda-12.8-x64.tar.gz",
    199_223_370,
    "50c937bec5bbd9f74c99138034f7403283ee21f1943f2429d7b1e4c079eafc11",
);
const CUDA_X64_LIBRARIES: Archive = (
    "cudart-llama-b12359-bin-ubuntu-cuda-12.8-x64.tar.gz",
    594_371_571,
    "75a12d227f44a391608992329241765343bd143ee9445b90dc62e154ee726e5d",
);
const MACOS_ARM64: Archive = (
    "llama-b12359-bin-macos-arm64.tar.gz",
    16_907_811,
    "82b00abc740160e1b9980e6cc79c117345fa34af058c80e6c0a69aa8ddccde75",
);
const MACOS_X64: Archive = (
    "llama-b12359-bin-macos-x64.tar.gz",
    12_661_621,
    "25320d529077ef5a3d16e7b5da26438f221d88c8c0930a32b0c79457f5eede56",
);

pub(super) struct Build {
    /// What it computes on.
    pub(super) backend: &'static str,
    archives: Vec<Archive>,
}

/// The builds that suit this machine, the fastest first. Each picks the processor's vector instructions as it starts.
pub(super) fn builds(os: &str, architecture: &str, machine: &Machine) -> Vec<Build> {
    let has_cuda = machine.nvidia_driver.is_some_and(|version| version >= OLDEST_NVIDIA_DRIVER);
    let all: &[(bool, &str, &[Archive])] = match (os, architecture) {
        ("linux", "x86_64") => &[
            (has_cuda, "CUDA", &[CUDA_X64, CUDA_X64_LIBRARIES]),
            (machine.has_vulkan, "Vulkan", &[VULKAN_X64]),
            (true, "CPU", &[LINUX_X64]),
        ],
        ("linux", "aarch64") => &[(machine.has_vulkan, "Vulkan", &[VULKAN_ARM64]), (true, "CPU", &[LINUX_ARM64])],
        ("macos", "aarch64") => &[(true, "Metal", &[MACOS_ARM64])],
        ("macos", "x86_64") => &[(true, "CPU", &[MACOS_X64])],
        _ => &[],
    };
    let suited = all.iter().filter(|(suits, ..)| *suits);
    suited.map(|&(_, backend, archives)| Build { backend, archives: archives.into() }).collect()
}

/// Where the releases are. A mirror can change nothing, since the checksums stay.
pub(super) fn address() -> String {
    variable("CXAGENT_LLAMA_RELEASES").unwrap_or(RELEASES.into()).trim_end_matches('/').into()
}

impl Build {
    pub(super) fn bytes(&self) -> u64 {
        self.archives.iter().map(|(_, bytes, _)| bytes).sum()
    }

    /// Puts the files of all its archives side by side in `folder`.
    pub(super) async fn install(
        &self,
        releases: &str,
        folder: &Path,
        handler: &dyn StartHandler,
    ) -> Result<(), String> {
        check_disk(folder, "llama.cpp", self.bytes() * DISK_FACTOR, "Free some space.")?;
        for &(name, bytes, sha256) in &self.archives {
            let url = Url::parse(&format!("{releases}/{TAG}/{name}"))
                .map_err(|error| format!("CXAGENT_LLAMA_RELEASES is not an address: {error}."))?;
            let download = Download {
                label: name.into(),
                subject: "llama.cpp".into(),
                url,
                token: None,
                bytes,
                sha256: sha256.into(),
            };
            download.save_as(&folder.join(name), handler).await?;
        }
        announce(handler, "Unpacking llama.cpp");
        for (name, ..) in &self.archives {
            let (archive, into) = (folder.join(name), folder.to_owned());
            blocking(move || unpack(&archive, &into)).await.map_err(cannot("unpack into", folder))?;
        }
        Ok(())
    }
}

/// An archive holds one folder. Its files move up into `folder`, and the archive is removed.
fn unpack(archive: &Path, folder: &Path) -> io::Result<()> {
    let staging = tempfile::tempdir_in(folder)?;
    tar::Archive::new(flate2::read::GzDecoder::new(File::open(archive)?)).unpack(&staging)?;
    for top in fs::read_dir(&staging)? {
        let top = top?.path();
        let files: io::Result<Vec<_>> =
            if top.is_dir() { fs::read_dir(&top)?.map(|file| Ok(file?.path())).collect() } else { Ok(vec![top]) };
        for file in files? {
            let place = folder.join(file.file_name().unwrap_or_default());
            // A file is replaced by the rename, but a folder of an earlier attempt is not.
            if file.is_dir() && place.is_dir() {
                fs::remove_dir_all(&place)?;
            }
            fs::rename(file, place)?;
        }
    }
    fs::remove_file(archive)
}

#[cfg(test)]
mod tests {
    use cxagent_testkit::http::{Response, Server};
    use cxagent_testkit::hub::sha256;

    use super::super::provider::Unattended;
    use super::*;

    #[test]
    fn a_graphics_card_comes_first_and_an_unknown_platform_has_no_build() {
        let backends = |os, architecture, nvidia_driver, has_vulkan| {
            let builds = builds(os, architecture, &Machine { nvidia_driver, has_vulkan, ..Machine::default() });
            assert!(
                builds.iter().flat_map(|it| &it.archives).all(|(name, _, sum)| name.contains(TAG) && sum.len() == 64)
            );
            builds.iter().map(|build| build.backend).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(backends("linux", "x86_64", Some(580), true), "CUDA Vulkan CPU");
        assert_eq!(backends("linux", "x86_64", Some(535), true), "Vulkan CPU");
        assert_eq!(backends("linux", "x86_64", None, false), "CPU");
        assert_eq!(backends("linux", "aarch64", Some(580), true), "Vulkan CPU");
        assert_eq!(backends("macos", "aarch64", None, false), "Metal");
        assert_eq!(backends("macos", "x86_64", None, false), "CPU");
        assert_eq!(backends("freebsd", "x86_64", None, true), "");
    }

    fn archive(file: &str) -> Vec<u8> {
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o755);
        header.set_size(file.len() as u64);
        archive.append_data(&mut header, format!("top-of-{file}/{file}"), file.as_bytes()).unwrap();
        header.set_entry_type(tar::EntryType::Symlink);
        header.set_size(0);
        archive.append_link(&mut header, format!("top-of-{file}/{file}.0"), file).unwrap();
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[tokio::test]
    async fn the_archives_of_a_build_end_side_by_side_with_their_links_and_modes() {
        let server = Server::start(|request| {
            let name = request.path.strip_prefix(&format!("/{TAG}/")).unwrap().trim_end_matches(".tar.gz");
            Response::new(200, "application/gzip", archive(name))
        });
        let pin = |name: &'static str| -> Archive {
            let bytes = archive(name.trim_end_matches(".tar.gz"));
            (name, bytes.len() as u64, sha256(&bytes).leak())
        };
        let build = Build { backend: "CUDA", archives: vec![pin("llama-server.tar.gz"), pin("lib.so.tar.gz")] };
        let folder = tempfile::tempdir().unwrap();
        build.install(&server.url(), folder.path(), &Unattended).await.unwrap();

        let mut names: Vec<_> = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, ["lib.so", "lib.so.0", "llama-server", "llama-server.0"]);
        assert_eq!(fs::read_to_string(folder.path().join("lib.so.0")).unwrap(), "lib.so");
        rustix::fs::access(folder.path().join("llama-server"), rustix::fs::Access::EXEC_OK).unwrap();
    }
}
