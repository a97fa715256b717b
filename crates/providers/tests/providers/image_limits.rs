//! A server's limits on the number and size of images.

use std::sync::Arc;

use agent_core::{Image, Message, Part, Role};
use cxagent_providers::{Kind, Shared};

use crate::support::*;

/// Each begins as a GIF does, and ends in its number.
fn pictures(count: usize) -> Vec<Message> {
    let seen = Message::new(Role::Assistant, vec![Part::Text("Seen.".into())]);
    (0..count).flat_map(|number| [seen.clone(), picture(&format!("R0lGODlhAAAAAAAAIMG{number}"))]).skip(1).collect()
}

fn numbers(wire: &Wire) -> String {
    wire.last_body().to_string().split("IMG").skip(1).map(|rest| &rest[..1]).collect()
}

#[tokio::test]
async fn the_oldest_images_go_first() {
    for (status, message, kept) in [
        (400, "Too many images provided. This model supports up to 3 images", "234"),
        (400, "At most 3 image(s) may be provided in one prompt.", "234"),
        (400, "Exceeded maximum number of images (3) allowed in the request.", "234"),
        (413, "Request exceeds the maximum size", "34"),
    ] {
        let wire = Wire::answering(Kind::OpenAiCompatible, move |request| {
            let is_too_much = String::from_utf8_lossy(&request.body).matches("IMG").count() > 3;
            if is_too_much { refusal(status, message) } else { spelt("Yes.", "stop") }
        });
        wire.send(&pictures(5)).await.unwrap();
        assert_eq!(numbers(&wire), kept, "{message}");
        wire.send(&pictures(6)).await.unwrap();
        assert!(numbers(&wire).ends_with("45") && wire.requests().len() == 3 && wire.warnings().len() == 1);
    }
}

#[tokio::test]
async fn only_the_image_that_is_too_large_is_scaled_or_else_left_out() {
    let mut history = pictures(3);
    history[0] = picture("R0lGODlhAAAAAAAAHUGEHUGEIMG0");
    let wire = Wire::answering(Kind::Anthropic, |request| {
        let is_too_large = String::from_utf8_lossy(&request.body).contains("HUGE");
        if is_too_large {
            refusal(400, "image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes")
        } else {
            fine(Kind::Anthropic)
        }
    });
    wire.send(&history).await.unwrap();
    assert_eq!(numbers(&wire), "12");

    let scaler = |_: &Image, _: Option<usize>| Some(Image::new("image/gif", "R0lGODlhAAAAAAAAIMG9"));
    let wire = wire.with(|config| config.image_scaler = Some(Shared::new(Arc::new(scaler))));
    wire.send(&history).await.unwrap();
    assert_eq!(numbers(&wire), "912");
}
