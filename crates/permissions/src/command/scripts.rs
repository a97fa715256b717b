//! Whether a script for sed, awk or jq only prints. Each accepts a small language that cannot write or execute.

use std::iter::Peekable;
use std::str::Chars;

type Cursor<'a> = Peekable<Chars<'a>>;

pub(super) fn sed_only_prints(script: &str) -> bool {
    sed(&mut script.chars().peekable(), false).is_some()
}

/// The same, and it may also add and replace lines with a text of its own.
pub(super) fn sed_only_edits(script: &str) -> bool {
    sed(&mut script.chars().peekable(), true).is_some()
}

/// Skips to the end of the text of `a`, `i` or `c`.
fn sed_text(script: &mut Cursor<'_>) -> Option<()> {
    while script.next_if(|c| " \t".contains(*c)).is_some() {}
    // Seds differ on where a text that begins with two backslashes ends.
    if script.next_if_eq(&'\\').is_some() && script.next() == Some('\\') {
        return None;
    }
    while let Some(c) = script.next().filter(|c| *c != '\n') {
        if c == '\\' {
            script.next();
        }
    }
    Some(())
}

fn sed(script: &mut Cursor<'_>, takes_text: bool) -> Option<()> {
    while let Some(c) = script.next() {
        match c {
            'a' | 'i' | 'c' if takes_text => sed_text(script)?,
            '/' => {
                delimited(script, '/', true)?;
                script.next_if_eq(&'I');
            }
            's' => {
                let delimiter = script.next().filter(|c| "/|#,:@!%".contains(*c))?;
                delimited(script, delimiter, true)?;
                delimited(script, delimiter, false)?;
                while script.next_if(|c| "gpiI".contains(*c) || c.is_ascii_digit()).is_some() {}
                script.peek().is_none_or(|c| " ;\n}".contains(*c)).then_some(())?;
            }
            // Addresses, separators, and the commands that take no file, text or label.
            _ if c.is_ascii_digit() || "$,+~! \t\n;{}pPdDqQnNhHgGxl=".contains(c) => {}
            _ => return None,
        }
    }
    Some(())
}

/// Skips to the closing delimiter. One inside brackets is refused, since seds differ on whether it closes.
fn delimited(script: &mut Cursor<'_>, delimiter: char, is_regex: bool) -> Option<()> {
    loop {
        match script.next().filter(|c| *c != '\n')? {
            c if c == delimiter => return Some(()),
            '\\' => drop(script.next().filter(|c| *c != '\n')?),
            '[' if is_regex => {
                script.next_if_eq(&'^');
                script.next_if_eq(&']');
                let mut next = || script.next().filter(|c| *c != delimiter && *c != '\n');
                loop {
                    match next()? {
                        ']' => break,
                        '[' => {
                            (next()? == ':').then_some(())?;
                            while next().filter(|c| c.is_ascii_lowercase() || *c == ':')? != ':' {}
                            (next()? == ']').then_some(())?;
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
}

/// The script without the text of its strings and patterns. From where awks could differ on those, all is kept.
fn awk_code(script: &str) -> String {
    let (mut code, mut rest) = (String::new(), script);
    while let Some(at) = rest.find(['"', '/', '#']) {
        code += &rest[..at];
        rest = &rest[at..];
        // Anywhere else, a slash may divide.
        let expects_value = code.trim_end_matches(' ').chars().next_back().is_none_or(|c| "~(,!&|{;".contains(c));
        let Some(delimiter) = rest.chars().next().filter(|c| *c == '"' || (*c == '/' && expects_value)) else { break };
        let mut cursor = rest[1..].chars().peekable();
        if delimited(&mut cursor, delimiter, delimiter == '/').is_none() {
            break;
        }
        let (text, after) = rest.split_at(rest.len() - cursor.map(char::len_utf8).sum::<usize>());
        if delimiter == '/' && text.contains('[') && text.contains('\\') {
            break;
        }
        code += "\"\"";
        rest = after;
    }
    code + rest
}

pub(super) fn awk_only_prints(script: &str) -> bool {
    const POWERS: &[&str] = &["system", "getline", "extension", "ARGV", "ARGC", "ENVIRON", "SYMTAB", "@", "|", "\\\n"];
    const LONGEST: usize = 4_096;
    let script = if script.len() <= LONGEST { awk_code(script) } else { script.to_owned() };
    let script = script.replace("||", " ").replace(">=", " ");
    !POWERS.iter().any(|power| script.contains(power))
        && !script.split_once("print").is_some_and(|(_, after)| after.contains('>'))
}

/// A filter can read the environment and load modules.
pub(super) fn jq_only_prints(filter: &str) -> bool {
    // `.env` is only a field.
    let filter = filter.replace(".env", ".field");
    let mut words = filter.split(|c: char| !c.is_alphanumeric() && c != '_');
    !words.any(|word| matches!(word, "env" | "ENV" | "import" | "include" | "modulemeta" | "get_search_list"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_before_a_write_hides_it() {
        let samples = ["/a[/]b/Ip;s|x|y|g", "$1 ~ /^(a|b)$/ {print \"x\", $2 / 2}", ".a | select(.env == \"é\")"];
        let tokens = ["/", "\\", "\"", "[", "]", "[:alpha:]", "#", ";", "\n", "s/", "1a", "{", "}", "print"];
        cxagent_testkit::fuzz::Fuzz::new(samples).tokens(&tokens).rounds(5_000).text(|script| {
            assert!(!sed_only_prints(&format!("{script}\nw made")));
            assert!(!sed_only_edits(&format!("{script}\n\nw made")));
            assert!(!awk_only_prints(&format!("{script}\n\n{{print > made}}")));
            assert!(!jq_only_prints(&format!("{script} | env")));
        });
    }
}
