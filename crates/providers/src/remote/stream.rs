//! Reads one response to its end.

use std::time::Duration;

use reqwest::Response;

use super::limits::{Timeouts, usage_deadline};
use crate::failure::Failure;
use crate::http::{Frame, Frames, transport_failure};
use crate::reply::Draft;
use crate::{Kind, dialect};

/// How long the body's end may trail its last event. Only a body read to its end leaves the connection reusable.
const DRAIN_GRACE: Duration = Duration::from_millis(50);
/// Far beyond any model's output cap: a stream that never ends.
const MAX_BODY: usize = 512 << 20;

pub(super) async fn read(
    mut response: Response,
    kind: Kind,
    draft: &mut Draft<'_>,
    timeouts: Timeouts,
) -> Result<(), Failure> {
    let mut frames = Frames::default();
    let mut ready = Vec::new();
    let mut received = 0;
    // Servers send their headers, and an event or two, before they have read the prompt.
    let mut deadline = timeouts.first_token();
    while !draft.is_closed() {
        let progress = draft.progress();
        let chunk = match deadline.wait_for(response.chunk()).await.and_then(|it| it.map_err(transport_failure)) {
            // The reply is whole, whatever happens to the connection now.
            Err(_) if draft.has_ended() => None,
            chunk => chunk?,
        };
        let framed = match &chunk {
            Some(bytes) => frames.push(bytes, &mut ready),
            None => frames.finish(&mut ready),
        };
        for frame in ready.drain(..) {
            match frame {
                _ if draft.is_closed() => {}
                Frame::Event(event) => dialect::read(kind, &event, draft)?,
                Frame::Done => draft.close(),
            }
        }
        framed.or_else(|failure| if draft.has_ended() { Ok(()) } else { Err(failure) })?;
        let Some(chunk) = chunk else {
            let early = || Failure::Broken("The reply stopped before its end.".into());
            return draft.has_ended().then_some(()).ok_or_else(early);
        };
        draft.check_size()?;
        // Keep-alives, and events that add nothing, leave the deadline as it is.
        if draft.progress() != progress {
            deadline = if draft.has_ended() { usage_deadline() } else { timeouts.next_token() };
        } else if let Err(silent) = deadline.check() {
            return if draft.has_ended() { Ok(()) } else { Err(silent) };
        }
        received += chunk.len();
        if received > MAX_BODY {
            return Err(Failure::Fatal("The reply does not end: it has passed 512 MiB.".into()));
        }
    }
    let drain = async {
        while let Ok(Some(_)) = response.chunk().await {
            tokio::task::yield_now().await;
        }
    };
    let _ = tokio::time::timeout(DRAIN_GRACE, drain).await;
    Ok(())
}
