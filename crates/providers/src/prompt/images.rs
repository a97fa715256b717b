//! Decides whether an image is sent, or a placeholder.

use agent_core::{Image, Message, Part};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::quirks::Quirks;

pub(crate) struct WireImage<'a> {
    /// What the bytes say, since a file's name may lie and Anthropic checks.
    pub(crate) media_type: &'static str,
    pub(crate) base64: &'a str,
}

impl<'a> WireImage<'a> {
    /// The error is the placeholder.
    pub(super) fn new(image: &'a Image, quirks: &'a Quirks) -> Result<Self, &'static str> {
        if quirks.no_images {
            return Err("[An image is left out: this model takes no images.]");
        }
        if !quirks.refused_images.is_empty() && quirks.refused_images.contains(&image_fingerprint(image)) {
            return Err("[An image is left out: the server refused it.]");
        }
        let scaled = (!quirks.scaled_images.is_empty()).then(|| quirks.scaled_images.get(&image_fingerprint(image)));
        let image = scaled.flatten().map_or(image, |scaled| scaled);
        let media_type =
            sniff(&image.base64).ok_or("[An image is left out: it is damaged, or not a PNG, JPEG, GIF or WebP.]")?;
        Ok(Self { media_type, base64: &image.base64 })
    }

    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

fn sniff(base64: &str) -> Option<&'static str> {
    let head = base64.as_bytes().get(..base64.len().min(16)).filter(|_| base64.len().is_multiple_of(4))?;
    agent_core::images::media_type(&STANDARD.decode(head).ok()?)
}

/// From a sample, since this runs for every image at every step.
pub(crate) fn image_fingerprint(image: &Image) -> u64 {
    let bytes = image.base64.as_bytes();
    crate::fingerprint(bytes.iter().copied().step_by(bytes.len() / 4096 + 1).chain(bytes.len().to_le_bytes()))
}

pub(crate) fn images_of(message: &Message) -> impl Iterator<Item = &Image> {
    message.parts.iter().flat_map(|part| match part {
        Part::Image(image) => std::slice::from_ref(image),
        Part::Result(result) => &result.images,
        _ => &[],
    })
}
