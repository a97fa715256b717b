//! Telling when new content is a model's slip, which would destroy a file if it were saved.

use std::collections::HashSet;

use agent_core::text::headline;

const WAY_OUT: &str = "If the file really needs this text, send the call again with verbatim: true.";

/// The error is for the model.
pub(super) fn check(before: &str, after: &str) -> Result<(), String> {
    fault(before, after).map_or(Ok(()), |fault| Err(format!("{fault} {WAY_OUT}")))
}

/// What is wrong with `after` as the new content, for the model.
pub(crate) fn fault(before: &str, after: &str) -> Option<String> {
    let [old, new] = [before, after].map(|text| text.lines().map(str::trim).collect::<HashSet<_>>());
    let only_in = |text, other: &HashSet<&str>| -> Vec<&str> {
        str::lines(text).filter(|line| !line.trim().is_empty() && !other.contains(line.trim())).collect()
    };
    let added = only_in(after, &old);
    let lost = only_in(before, &new);
    if lost.len() >= 2
        && let Some(placeholder) = added.iter().find(|line| is_placeholder(line))
    {
        return Some(format!(
            "the line \"{}\" stands for text that you left out, and {} lines would be lost. Write that text out, \
             or use replace_in_file on only the lines that change.",
            headline(placeholder, 80),
            lost.len()
        ));
    }
    if let [line] = added[..]
        && has_spelt_out_breaks(line)
        && !lost.iter().any(|line| has_spelt_out_breaks(line))
    {
        let fault = "the text is all on one line, with a backslash and an n where each line should end. \
                     Send it with real line breaks.";
        return Some(fault.into());
    }
    let has_number = |line: &&&str| without_number(line).is_some_and(|line| old.contains(line.trim()));
    (added.len() >= 3 && added.iter().filter(has_number).count() * 2 > added.len())
        .then(|| "its lines begin with read_file's line numbers. Leave those out.".into())
}

fn without_number(line: &str) -> Option<&str> {
    let (number, text) = line.split_once('\t')?;
    number.trim().parse::<u64>().ok().map(|_| text)
}

/// Such as `# ... rest of the file unchanged ...` or `// existing code remains the same`.
fn is_placeholder(line: &str) -> bool {
    const LONGEST: usize = 120;
    const OPENINGS: [&str; 12] = ["#", "//", "/*", "{/*", "*", "<!--", "--", ";", "%", "[", "(", "\"\"\""];
    const EARLIER: [&str; 8] = ["rest", "remainder", "remaining", "existing", "previous", "original", "other", "same"];
    const PARTS: [&str; 17] = [
        "code",
        "file",
        "function",
        "method",
        "class",
        "classe",
        "content",
        "implementation",
        "import",
        "test",
        "logic",
        "line",
        "component",
        "config",
        "module",
        "style",
        "script",
    ];
    const CLAIMS: [&str; 9] =
        ["unchanged", "omitted", "the same", "as before", "as above", "for brevity", "as is", "goes here", "go here"];
    let line = line.trim();
    let is_comment = OPENINGS.iter().any(|opening| line.starts_with(opening));
    // Three dots with a name right after them spread a value.
    let is_bare_remark = line.starts_with("... ") || line.starts_with('…');
    if line.len() > LONGEST || !(is_comment || is_bare_remark) {
        return false;
    }
    let is_bracketed_code = line.starts_with(['[', '(']) && line.contains([',', '=', ';']);
    let text = line.to_lowercase().replace('…', "...");
    let text = text.trim_matches(|c: char| !c.is_alphanumeric() && c != '.');
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let has_dots = text.starts_with("...") || (text.ends_with("...") && words.len() <= 6);
    let points_back = words.iter().any(|word| EARLIER.contains(word));
    let names_a_part =
        words.iter().any(|word| PARTS.contains(&word.strip_suffix('s').filter(|_| *word != "class").unwrap_or(word)));
    let claims = CLAIMS.iter().any(|claim| words.join(" ").ends_with(claim));
    let is_only_the_rest = words.starts_with(&["rest", "of"]) && words.len() <= 5 && names_a_part;
    !is_bracketed_code
        && ((has_dots && (claims || (points_back && (names_a_part || (text.starts_with("... ") && words.len() <= 6)))))
            || (claims && points_back && names_a_part)
            || is_only_the_rest)
}

/// Whether `\n` stands outside quotes as often as lines would end.
fn has_spelt_out_breaks(line: &str) -> bool {
    const FEWEST: usize = 3;
    const LONGEST_AVERAGE_LINE: usize = 200;
    let mut breaks = 0;
    let mut quote = None;
    let mut previous = ' ';
    let mut characters = line.chars();
    while let Some(c) = characters.next() {
        match (c, quote) {
            ('\\', _) => breaks += usize::from(characters.next() == Some('n') && quote.is_none()),
            (_, Some(open)) if c == open => quote = None,
            ('"' | '`', None) => quote = Some(c),
            // After a letter it is an apostrophe, and after these a lifetime.
            ('\'', None) if !previous.is_alphanumeric() && !"&<".contains(previous) => quote = Some(c),
            _ => {}
        }
        previous = c;
    }
    breaks >= FEWEST && breaks * LONGEST_AVERAGE_LINE >= line.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remark_that_stands_for_text_is_told_from_other_lines() {
        for line in [
            "# ... rest of the file unchanged ...",
            "    // ... existing code ...",
            "/* Rest of the class */",
            "<!-- other content remains the same -->",
            "{/* … previous components … */}",
            "... (remaining tests omitted)",
            "# (the rest of the functions stay the same)",
            "// ... same as before",
            "[... rest of file ...]",
        ] {
            assert!(is_placeholder(line), "{line}");
        }
        for line in [
            "...",
            "...rest,",
            "[...existing, other]",
            "# The other file is unchanged when the write fails.",
            "# Loading...",
            "// Skip the rest of the line.",
            "print('rest of the file unchanged')",
            "# TODO: implement",
        ] {
            assert!(!is_placeholder(line), "{line}");
        }
    }

    #[test]
    fn line_breaks_inside_quotes_are_meant() {
        assert!(has_spelt_out_breaks(r#"def a():\n    return \"it's\"\n\ndef b():\n    return 'x'\n"#));
        for line in [r#"{"text": "a\nb\nc\nd"}"#, r"printf 'a\nb\nc\nd\n'", r"a\\nb\\nc\\nd", r"C:\new\notes"] {
            assert!(!has_spelt_out_breaks(line), "{line}");
        }
    }
}
