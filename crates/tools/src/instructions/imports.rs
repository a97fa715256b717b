//! The little that must be known of Markdown: `@path` outside code, and where sections begin.

/// Each line, and whether it is outside a fenced block.
fn lines(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut in_fence = false;
    text.split_inclusive('\n').map(move |line| {
        let is_fence = ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        in_fence ^= is_fence;
        (line, !in_fence && !is_fence)
    })
}

/// What follows each `@` that begins a word.
pub(super) fn paths(text: &str) -> impl Iterator<Item = &str> {
    let prose = lines(text).filter(|(line, is_prose)| *is_prose && line.contains('@'));
    let words = prose.flat_map(|(line, _)| line.split('`').step_by(2)).flat_map(str::split_whitespace);
    let paths = words.filter_map(|word| word.trim_start_matches(['(', '*']).strip_prefix('@'));
    paths
        .filter_map(|path| path.split('#').next())
        .map(|path| path.trim_end_matches(['.', ',', ';', ':', ')', '*', '!', '?']))
        .filter(|path| !path.is_empty())
}

/// The text cut before each heading.
pub(super) fn sections(text: &str) -> Vec<&str> {
    let (mut sections, mut start, mut at) = (Vec::new(), 0, 0);
    for (line, is_prose) in lines(text) {
        if is_prose && line.starts_with('#') && at > start {
            sections.push(&text[start..at]);
            start = at;
        }
        at += line.len();
    }
    sections.push(&text[start..]);
    sections
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_holds_neither_imports_nor_headings() {
        let text = "See @a.md, (@b/c.md#top) and `@d.md` or me@e.md.\n```\n@f.md\n# no\n```\n# Yes\n@~/g.md\n";
        assert_eq!(paths(text).collect::<Vec<_>>(), ["a.md", "b/c.md", "~/g.md"]);
        assert_eq!(sections(text), [&text[..text.len() - 14], "# Yes\n@~/g.md\n"]);
    }
}
