//! Completes what is before the caret: a command's name, its arguments, or what follows an `@`.

use agent_core::{CompletionKind, Suggestion};
use cxagent_client::input::completing;
use cxagent_client::words::dotted;
use serde_json::{Value, json};

use crate::session::OpenSession;

const MOST_ITEMS: usize = 60;

/// Each item has the whole text that would stand before the caret.
pub(super) async fn complete(session: &OpenSession, text: String) -> Value {
    let Some((kind, typed)) = completing(&text) else {
        return json!({"type": "completions", "text": text, "items": []});
    };
    let suggestions = match &kind {
        Some(kind) => session.complete(kind.clone(), typed.into()).await,
        None => command_names(session, &typed.to_lowercase()),
    };
    let start = &text[..text.len() - typed.len()];
    let item = |suggestion: &Suggestion| {
        let goes_on = suggestion.text.ends_with('/') || matches!(kind, Some(CompletionKind::Arguments(_)));
        json!({
            "label": format!("{}{}", if kind.is_none() { "/" } else { "" }, suggestion.text),
            "description": suggestion.description,
            "text": format!("{start}{}{}", suggestion.text, if goes_on { "" } else { " " }),
        })
    };
    let items: Vec<_> = suggestions.iter().take(MOST_ITEMS).map(item).collect();
    // Enter sends a command as it was typed, unless its name is still incomplete.
    let is_whole = suggestions.iter().any(|suggestion| suggestion.text == typed);
    let takes_first = !is_whole && !matches!(kind, Some(CompletionKind::Arguments(_)));
    json!({"type": "completions", "text": text, "items": items, "takesFirst": takes_first})
}

fn command_names(session: &OpenSession, typed: &str) -> Vec<Suggestion> {
    let mut commands = super::submit::commands(&session.view());
    commands.retain(|command| command.name.to_lowercase().contains(typed));
    commands.sort_by_cached_key(|command| (!command.name.starts_with(typed), command.name.clone()));
    commands.into_iter().map(|it| Suggestion::new(it.name, dotted([it.summary, it.arguments]))).collect()
}
