//! Images from outside, such as from MCP servers and plugins. One that a model server refuses would fail the request
//! that carries it.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use crate::Image;
use crate::text::{count, headline};

const MOST_IMAGES: usize = 8;
/// In Base64; the limit of the strictest model API.
const LARGEST_IMAGE: usize = 5_000_000;

/// Adds it to `images` if it is fit to send, going by its bytes and not by its label. Otherwise gives the text that
/// stands in its place.
pub fn attach(images: &mut Vec<Image>, label: &str, base64: &str) -> Option<String> {
    let base64: String = base64.rsplit(',').next().unwrap_or_default().split_ascii_whitespace().collect();
    let label = if label.is_empty() { "unknown type".into() } else { headline(label, 60) };
    let Ok(bytes) = STANDARD_NO_PAD.decode(base64.trim_end_matches('=')) else {
        return Some(format!("[{label}: left out, since it is not valid Base64]"));
    };
    let size = count(bytes.len() as u64, "byte");
    let why = match media_type(&bytes) {
        Some(_) if base64.len() > LARGEST_IMAGE => "it is too large to send",
        Some(_) if images.len() == MOST_IMAGES => "there are too many images",
        Some(media_type) => {
            images.push(Image::new(media_type, STANDARD.encode(bytes)));
            return None;
        }
        None => match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') && !label.starts_with("audio/") => return Some(text),
            _ => "it is neither text nor an image",
        },
    };
    Some(format!("[{label}, {size}: left out, since {why}]"))
}

/// The type of the image that begins with these bytes, if it is one that models take. Twelve bytes are enough.
pub fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
