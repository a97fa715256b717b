//! A server's limits on images. The oldest go first, and one is scaled only if it alone is too large.

use std::sync::Arc;

use agent_core::{Image, Request};

use crate::failure::Refusal;
use crate::prompt::{image_fingerprint, images_of};
use crate::quirks::Quirks;
use crate::{ImageScaler, Shared};

const TOO_MANY: &[&str] = &[
    "too many images",
    "too much media",
    "number of images",
    "image(s) may be",
    "images per",
    "images are allowed",
    "images allowed",
    "total image size",
    "total size of",
];
const BEFORE_COUNT: &[&str] =
    &["at most", "up to", "maximum of", "maximum is", "limit of", "max is", "allowed", "number of images", " > "];
const TOO_LARGE: &[&str] = &["exceed", "too large", "too big", "larger than"];
const BEFORE_SIDE: &[&str] = &["max allowed size:", "many-image requests:"];

/// Makes the change that `refusal` points to, if it is about such a limit.
pub(super) async fn adapt(
    quirks: &mut Quirks,
    refusal: &Refusal,
    request: Request<'_>,
    scaler: Option<&Shared<ImageScaler>>,
) -> bool {
    if quirks.no_images || !matches!(refusal.status, None | Some(400 | 413 | 422 | 500)) {
        return false;
    }
    let sent = sent_images(quirks, request);
    let bytes: usize = sent.iter().map(|(_, image)| image.base64.len()).sum();
    // A body that is too large, and mostly images.
    let is_too_heavy =
        refusal.status == Some(413) && !refusal.says(&["token"]) && bytes as u64 > request.estimated_tokens * 4;
    let is_one_too_large = refusal.says(&["image"]) && refusal.says(TOO_LARGE) && !refusal.says(&["token", "context"]);
    let are_too_many = refusal.says(TOO_MANY) || (is_too_heavy && !is_one_too_large);
    if are_too_many && sent.len() > 1 {
        let named = BEFORE_COUNT.iter().filter_map(|phrase| usize::try_from(refusal.number_after(phrase)?).ok());
        quirks.most_images = Some(named.filter(|most| (1..sent.len()).contains(most)).min().unwrap_or(sent.len() / 2));
        return true;
    }
    if !is_one_too_large && !is_too_heavy {
        return false;
    }
    let Some(largest) = sent.iter().max_by_key(|(_, image)| image.base64.len()) else { return false };
    let side = BEFORE_SIDE.iter().find_map(|phrase| usize::try_from(refusal.number_after(phrase)?).ok());
    let suspects = if side.is_some() { sent.clone() } else { vec![largest.clone()] };
    let scaled = match scaler.cloned() {
        Some(Shared(scale)) => {
            let scale = move |(original, image): (u64, Arc<Image>)| Some((original, Arc::new(scale(&image, side)?)));
            let all = tokio::task::spawn_blocking(move || suspects.into_iter().filter_map(scale).collect());
            all.await.unwrap_or_default()
        }
        None => Vec::new(),
    };
    if scaled.is_empty() {
        quirks.refused_images.insert(largest.0);
    }
    quirks.scaled_images.extend(scaled);
    true
}

/// The images as the request had them, newest first, each with the fingerprint of its original.
fn sent_images(quirks: &Quirks, request: Request<'_>) -> Vec<(u64, Arc<Image>)> {
    let all: Vec<_> = request.messages.iter().flat_map(images_of).map(|it| (image_fingerprint(it), it)).collect();
    let allowed = all.into_iter().rev().filter(|(original, _)| !quirks.refused_images.contains(original));
    let as_sent = |(original, image): (u64, &Image)| {
        (original, quirks.scaled_images.get(&original).cloned().unwrap_or_else(|| Arc::new(image.clone())))
    };
    allowed.take(quirks.most_images.unwrap_or(usize::MAX)).map(as_sent).collect()
}
