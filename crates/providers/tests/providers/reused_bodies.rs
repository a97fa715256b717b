//! A body that is built on the last one is the same, byte for byte, as one that is written whole.

use agent_core::{HistoryCache, Message, Part, Request, Role, ToolResult};
use cxagent_providers::Kind;

use crate::support::*;

fn grow(messages: &mut Vec<Message>, random: &mut fastrand::Rng) {
    let id = format!("c{}", messages.len());
    match random.u8(..6) {
        0 => messages.push(Message::user(format!("Also \"{id}\"."))),
        1 => messages.push(picture(PNG)),
        2 => messages.push(Message::new(Role::Assistant, vec![Part::Text(["", "é\n"][random.usize(..2)].into())])),
        _ => {
            messages.push(Message::new(Role::Assistant, vec![read_call(&id)]));
            messages.push(Message::new(Role::Tool, vec![Part::Result(ToolResult::new(id, "a\tb"))]));
        }
    }
}

#[tokio::test]
async fn in_every_dialect_whatever_the_history_and_however_the_head_changes() {
    let mut random = fastrand::Rng::with_seed(5);
    for kind in [Kind::OpenAiCompatible, Kind::OpenAiResponses, Kind::Anthropic, Kind::Ollama] {
        let wire = Wire::new(kind, [fine(kind)]).with(|config| config.cache_control = Some(true));
        let (cache, mut messages) = (HistoryCache::default(), vec![Message::user("Go.")]);
        for step in 0..40 {
            (0..random.u8(..3)).for_each(|_| grow(&mut messages, &mut random));
            let mut request = Request::new(["Be brief.", "Be very brief.", ""][step / 15], &messages);
            request.max_output = Some(random.u64(1..20_000));
            for request in [request.with_history_cache(&cache), request] {
                wire.provider.complete(request, &|_| {}).await.unwrap();
            }
            let bodies: Vec<_> = wire.requests().into_iter().map(|it| String::from_utf8(it.body).unwrap()).collect();
            assert_eq!(bodies[2 * step], bodies[2 * step + 1], "{kind}, step {step}");
        }
    }
}

#[tokio::test]
async fn settled_messages_are_not_written_again_unless_a_wrapper_has_put_others_in_their_place() {
    let wire = Wire::chat([fine(Kind::OpenAiCompatible)]);
    let history = |first: &str| {
        [&[Message::user(first)], &answered(vec![read_call("a")])[1..], &answered(vec![read_call("b")])[1..]].concat()
    };
    let (old, new, cache) = (history("old"), history("new"), HistoryCache::default());
    let mut wrapped = Request::new("", &old).with_history_cache(&cache);
    wrapped.messages = &new;
    // The second breaks the cache's promise, which is how its use can be seen.
    for (request, sent) in [
        (Request::new("", &old).with_history_cache(&cache), "old"),
        (Request::new("", &new).with_history_cache(&cache), "old"),
        (wrapped, "new"),
    ] {
        wire.provider.complete(request, &|_| {}).await.unwrap();
        assert_eq!(wire.last_body()["messages"][0]["content"], sent);
    }
}
