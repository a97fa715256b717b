//! What a Claude model's id says about it. Ids that are newer than the catalog follow the same pattern.

/// Such as `(5, 5)` for `claude-sonnet-5-5`, `anthropic/claude-sonnet-5.5` or `anthropic.claude-sonnet-5-5-v1:0`.
/// An alias with no number is taken for a present model. `None` if it is not Claude.
pub(crate) fn version(id: &str) -> Option<(u32, u32)> {
    let (before, name) = id.split_once("claude-")?;
    // Open models that were tuned on Claude's answers have it further on in their names.
    if !before.is_empty() && !before.ends_with(['/', '.']) {
        return None;
    }
    let parts = name.split(['-', '.', '@', ':']).filter(|part| part.len() <= 2);
    let mut numbers = parts.filter_map(|part| part.parse().ok());
    Some((numbers.next().unwrap_or(5), numbers.next().unwrap_or(0)))
}

/// Whether it has no setting that turns thinking off.
pub(crate) fn always_thinks(id: &str) -> bool {
    crate::mentions(id, &["claude-fable", "claude-mythos"]) || (id.contains("opus") && version(id) >= Some((5, 5)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_version_is_read_in_every_spelling() {
        for (id, version) in [
            ("claude-sonnet-5", Some((5, 0))),
            ("claude-opus-4-20250514", Some((4, 0))),
            ("claude-3-7-sonnet-20250219", Some((3, 7))),
            ("anthropic/claude-sonnet-4.5", Some((4, 5))),
            ("us.anthropic.claude-haiku-4-5-20251001-v1:0", Some((4, 5))),
            ("~anthropic/claude-opus-latest", Some((5, 0))),
            ("qwen3-claude-4.6-distill", None),
        ] {
            assert_eq!(super::version(id), version, "{id}");
        }
    }
}
