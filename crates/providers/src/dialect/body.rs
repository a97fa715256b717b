//! A request's body. A step adds little to a long history, so the last step's body is reused up to what is new.

use agent_core::{HistoryCache, Message, Request, Role};
use bytes::Bytes;

use super::{Json, Kind, Options};
use crate::prompt::Prompt;
use crate::quirks::Quirks;

/// A cache breakpoint may stand before the last reply, and moves on with the next. So these stay unsettled.
const OPEN_REPLIES: usize = 2;

/// The last body of a conversation.
struct Written {
    body: Bytes,
    settled: Settled,
    style: Style,
}

/// The start of a body, whose turns every later body has too.
#[derive(Clone, Copy, Default)]
struct Settled {
    /// The bytes before the first turn.
    head: usize,
    /// The bytes of the turns.
    turns: usize,
    messages: usize,
}

/// All that decides how a message is written.
#[derive(PartialEq)]
struct Style {
    kind: Kind,
    issuer: String,
    quirks: Quirks,
    cache_control: bool,
    /// It decides whether the first turn follows a comma.
    has_system_prompt: bool,
}

pub(crate) fn write_body(request: Request<'_>, issuer: &str, hint: Option<&str>, options: &Options<'_>) -> Bytes {
    let (dialect, quirks) = (options.kind.dialect(), options.quirks);
    let mut prompt = Prompt::new(request, quirks);
    let mut head = Json(b"{".into());
    (dialect.write_head)(&mut head, &prompt, options);
    let style = Style {
        kind: options.kind,
        issuer: issuer.into(),
        quirks: quirks.clone(),
        cache_control: options.cache_control,
        has_system_prompt: !prompt.system.is_empty(),
    };
    // With these quirks, what an old message becomes depends on the system prompt or on later messages.
    let cache = request.history_cache().filter(|_| !quirks.no_system_role && quirks.most_images.is_none());
    let last = cache.and_then(HistoryCache::take::<Written>).filter(|last| last.style == style);
    let (body, mut settled) = last.map_or_else(Default::default, |last| (last.body, last.settled));

    // This takes the memory over, unless the last request still holds it.
    let mut json = Json(body.into());
    json.0.truncate(settled.head + settled.turns);
    let head_length = head.0.len();
    json.0.splice(..settled.head, head.0);
    settled.head = head_length;

    let cut = cache.and_then(|_| first_unsettled(request.messages)).filter(|cut| *cut > settled.messages);
    if settled.messages > 0 {
        prompt = Prompt::continuing();
    }
    if let Some(cut) = cut {
        prompt.add_messages(&request.messages[settled.messages..cut], quirks, issuer);
        prompt.has_the_end = false;
        (dialect.write_turns)(&mut json, prompt, options);
        (settled.turns, settled.messages) = (json.0.len() - settled.head, cut);
        prompt = Prompt::continuing();
    }
    prompt.add_messages(&request.messages[settled.messages..], quirks, issuer);
    (dialect.write_turns)(&mut json, prompt.with_hint(hint), options);
    json.0.extend_from_slice(b"]}");

    let body = Bytes::from(json.0);
    cache.inspect(|cache| cache.keep(Written { body: body.clone(), settled, style }));
    body
}

/// The start of a reply, because no turn reaches across that.
fn first_unsettled(messages: &[Message]) -> Option<usize> {
    let starts_a_reply = |at: &usize| messages[*at].role == Role::Assistant && messages[at - 1].role != Role::Assistant;
    (1..messages.len()).rev().filter(starts_a_reply).nth(OPEN_REPLIES - 1)
}
