//! Reading an image from the desktop's clipboard, which no terminal passes on.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use cxagent_os::{RunOptions, Spawner};

use super::programs::variable;

const PATIENCE: Duration = Duration::from_secs(3);
const LARGEST_IMAGE: usize = 64 << 20;
/// Each type, with how such a file begins and how its name ends.
const TYPES: [(&str, &[u8], &str); 2] = [("image/png", b"\x89PNG", ".png"), ("image/jpeg", b"\xff\xd8\xff", ".jpg")];
const BY_PATH: &str = "Save the image, and drop it here or name it after @.";

/// Saves the image to a temporary file that only the user can read. The error is for the user.
pub(crate) async fn save_image(spawner: &Spawner) -> Result<PathBuf, String> {
    for (media_type, signature, ending) in TYPES {
        let bytes = read(media_type, spawner).await?;
        if bytes.starts_with(signature) {
            let save = || {
                let mut file = tempfile::Builder::new().prefix("clipboard-").suffix(ending).tempfile()?;
                file.write_all(&bytes)?;
                Ok(file.into_temp_path().keep()?)
            };
            return save()
                .map_err(|error: std::io::Error| format!("The image cannot be saved: {error}. Check $TMPDIR."));
        }
    }
    Err("There is no image on the clipboard. To paste text, use your terminal's own paste key.".into())
}

/// Empty if the clipboard has nothing of this type.
async fn read(media_type: &str, spawner: &Spawner) -> Result<Vec<u8>, String> {
    let is_mac = cfg!(target_os = "macos") && variable("SSH_CONNECTION").is_none();
    let programs: [(bool, &[&str]); 3] = [
        (is_mac, &["osascript", "-e", "the clipboard as «class PNGf»"]),
        (variable("WAYLAND_DISPLAY").is_some(), &["wl-paste", "--no-newline", "--type", media_type]),
        (variable("DISPLAY").is_some(), &["xclip", "-selection", "clipboard", "-out", "-target", media_type]),
    ];
    let mut problem = format!("There is no desktop clipboard here. {BY_PATH}");
    for (_, words) in programs.iter().filter(|(applies, _)| *applies) {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        match spawner.run(command, RunOptions::new(PATIENCE).output_limit(LARGEST_IMAGE)).await {
            Ok(finished) if finished.dropped > 0 => return Err("The image on the clipboard is too large.".into()),
            Ok(finished) if finished.timed_out() => return Err(format!("{} did not answer. {BY_PATH}", words[0])),
            Ok(finished) if words[0] == "osascript" => return Ok(from_applescript(&finished.stdout)),
            Ok(finished) => return Ok(finished.stdout),
            Err(_) => problem = format!("Pasting an image needs {}. Install it, or else: {BY_PATH}", words[0]),
        }
    }
    Err(problem)
}

/// AppleScript prints bytes as `«data PNGf89504E47…»`.
fn from_applescript(printed: &[u8]) -> Vec<u8> {
    let printed = String::from_utf8_lossy(printed);
    let digits = printed.split_once("PNGf").map_or("", |(_, digits)| digits);
    digits.as_bytes().chunks(2).map_while(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn applescripts_hex_is_read() {
        assert_eq!(super::from_applescript("«data PNGf89504E47»\n".as_bytes()), b"\x89PNG");
    }
}
