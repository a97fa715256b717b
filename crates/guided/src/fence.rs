//! Text into a Markdown code block, and out of the one in a reply.

use agent_core::text::backticks;

use crate::ask::ModelText;

const SHORTEST: usize = 3;

pub(crate) fn block(text: &str) -> String {
    let fence = backticks(text, SHORTEST);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// The length of the fence that `line` starts with, and what follows it.
fn fence_of(line: &str) -> Option<(usize, &str)> {
    let rest = line.trim_start_matches('`');
    Some((line.len() - rest.len(), rest.trim())).filter(|(length, _)| *length >= SHORTEST)
}

/// Whether `text` has a whole block near its start. What continues a prefill has only the end of one.
pub(crate) fn opens_a_block(text: &str) -> bool {
    let fences: Vec<_> = text.lines().enumerate().filter(|(_, line)| fence_of(line).is_some()).collect();
    fences.len().is_multiple_of(2) && fences.first().is_some_and(|(at, _)| *at < 3)
}

/// What the first block of a reply holds; `None` if there is none, or it was cut short.
pub(crate) fn content(said: &ModelText) -> Option<String> {
    let mut lines = said.text.lines().skip_while(|line| fence_of(line).is_none());
    let (opening, _) = fence_of(lines.next()?)?;
    let lines: Vec<_> = lines.collect();

    let fences = lines.iter().enumerate().filter_map(|(at, line)| Some((at, fence_of(line)?))).collect::<Vec<_>>();
    // Nested blocks have two fences each. A model may close a long fence with a short one.
    let is_the_end = |(number, (_, (length, language))): &(usize, &(usize, (usize, &str)))| {
        let is_own = *length >= opening && opening > SHORTEST;
        language.is_empty() && (is_own || (number % 2 == 0 && (*length >= opening || number + 1 == fences.len())))
    };
    let end = fences.iter().enumerate().find(is_the_end).map(|(_, (at, _))| *at);
    let text: String = lines[..end.unwrap_or(lines.len())].iter().flat_map(|line| [line, "\n"]).collect();
    (end.is_some() || !(said.cut || fences.len() % 2 == 1)).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_read_to_its_own_end_and_a_cut_one_not_at_all() {
        let cases = [
            ("Here:\n```py\na\n```\nMore.\n```\nb\n```", false, Some("a\n")),
            ("```\na", false, Some("a\n")),
            ("```\na", true, None),
            ("```\na\n```\nIt goes on and", true, Some("a\n")),
            ("````\n```\na\n```\nb\n````", false, Some("```\na\n```\nb\n")),
            ("````\n```sh\na\n```\nb\n```", false, Some("```sh\na\n```\nb\n")),
            ("```\n```sh\na\n```\nb\n```", false, Some("```sh\na\n```\nb\n")),
            ("````\n```sh\na", false, None),
            ("I cannot.", false, None),
        ];
        for (text, was_cut, wanted) in cases {
            assert_eq!(
                content(&ModelText { text: text.into(), cut: was_cut, ..ModelText::default() }).as_deref(),
                wanted,
                "{text}"
            );
        }
        assert_eq!(block("a ```` b\n"), "`````\na ```` b\n`````");
    }
}
