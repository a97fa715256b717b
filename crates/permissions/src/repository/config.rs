//! git's config format.

use std::iter::Peekable;
use std::str::Chars;

/// Each key repeats the name of its section, so a small file could spell very many bytes.
const MOST_KEY_BYTES: usize = 16 << 20;

/// Each key, in lower case and with its section, and its value. `None` if any of the text is not understood.
pub(super) fn parse(text: &str) -> Option<Vec<(String, String)>> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut text = text.chars().peekable();
    let (mut section, mut entries) = (String::new(), Vec::new());
    let mut room = MOST_KEY_BYTES;
    while let Some(c) = text.next() {
        match c {
            ' ' | '\t' | '\n' => {}
            '#' | ';' => while text.next_if(|c| *c != '\n').is_some() {},
            '[' => section = header(&mut text)?,
            _ if c.is_ascii_alphabetic() => {
                let mut key = format!("{section}.{c}");
                key.extend(std::iter::from_fn(|| text.next_if(|c| c.is_ascii_alphanumeric() || *c == '-')));
                while text.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
                let value = match text.next() {
                    None | Some('\n') => "true".into(),
                    Some('=') => value(&mut text)?,
                    Some(_) => return None,
                };
                room = room.checked_sub(key.len())?;
                entries.push((key.to_lowercase(), value));
            }
            _ => return None,
        }
    }
    Some(entries)
}

fn header(text: &mut Peekable<Chars<'_>>) -> Option<String> {
    let mut name: String =
        std::iter::from_fn(|| text.next_if(|c| c.is_ascii_alphanumeric() || "-.".contains(*c))).collect();
    if text.next_if(|c| matches!(c, ' ' | '\t')).is_some() {
        text.next_if_eq(&'"')?;
        name.push('.');
        loop {
            match text.next().filter(|c| !matches!(c, '\n' | '\0'))? {
                '"' => break,
                '\\' => name.push(text.next().filter(|c| !matches!(c, '\n' | '\0'))?),
                c => name.push(c),
            }
        }
    }
    text.next_if_eq(&']').map(|_| name)
}

fn value(text: &mut Peekable<Chars<'_>>) -> Option<String> {
    let (mut value, mut quoted, mut kept) = (String::new(), false, 0);
    while let Some(c) = text.next_if(|c| *c != '\n') {
        match c {
            '#' | ';' if !quoted => while text.next_if(|c| *c != '\n').is_some() {},
            ' ' | '\t' if !quoted => {
                value.extend((!value.is_empty()).then_some(c));
                continue;
            }
            '"' => quoted = !quoted,
            '\\' => match text.next()? {
                '\n' => {}
                'n' => value.push('\n'),
                't' => value.push('\t'),
                escaped @ ('"' | '\\') => value.push(escaped),
                _ => return None,
            },
            '\0' | '\r' | '\u{fffd}' => return None,
            _ => value.push(c),
        }
        if quoted || !matches!(c, '#' | ';') {
            kept = value.len();
        }
    }
    value.truncate(kept);
    (!quoted).then_some(value)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use cxagent_testkit::fuzz::Fuzz;

    use super::parse;

    #[test]
    fn keys_are_found_however_they_are_laid_out() {
        let text = "[Core] bare\n[diff \"a]\\\"b\"]TextConv = \"x ; y\" z # note \\\n[filter.f]\r\n\tclean=a\\\nb\n";
        let expected = [("core.bare", "true"), ("diff.a]\"b.textconv", "x ; y z"), ("filter.f.clean", "ab")];
        assert_eq!(parse(text).unwrap(), expected.map(|(key, value)| (key.to_owned(), value.to_owned())));
        for broken in ["[core", "[a]\nb = \"c", "[a]\n=b", "[a \"b]"] {
            assert_eq!(parse(broken), None, "{broken}");
        }
    }

    #[test]
    fn what_is_understood_is_what_git_reads() {
        let folder = tempfile::tempdir().unwrap();
        let samples =
            ["[core]\n\tbare = false ; x\n[diff \"a\\\"b\"] textconv = \"x # y\"\\\n z\n", "[a.b]\r\nc\r\nd=\\t"];
        let tokens = ["\n", "\\", "\\\n", "\"", "#", ";", "[", "]", "=", " ", "[x]", "k=v"];
        // Versions of git differ on whether a tab inside a value becomes a space.
        let entry = |key: &str, value: &str| (key.trim_start_matches('.').to_lowercase(), value.replace('\t', " "));
        let mut compared = 0;
        Fuzz::new(samples).tokens(&tokens).text(|text| {
            let Some(ours) = parse(text) else { return };
            std::fs::write(folder.path().join("config"), text).unwrap();
            let mut git = Command::new("git");
            git.args(["config", "--file", "config", "--list", "--null"]).current_dir(&folder).env_clear();
            let listed = git.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
            if listed.status.success() {
                let listed = String::from_utf8_lossy(&listed.stdout);
                let theirs = listed.split_terminator('\0').map(|line| line.split_once('\n').unwrap_or((line, "true")));
                let theirs: Vec<_> = theirs.map(|(key, value)| entry(key, value)).collect();
                assert_eq!(ours.iter().map(|(key, value)| entry(key, value)).collect::<Vec<_>>(), theirs);
                compared += 1;
            }
        });
        assert!(compared > 100, "{compared}");
    }
}
