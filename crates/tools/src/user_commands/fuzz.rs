//! Seeded variants of templates and their arguments.

use cxagent_permissions::shell::parse;
use cxagent_testkit::fuzz::Fuzz;

use super::template::{Piece, Values, fill};
use super::words::split;

fn commands(template: &str, arguments: &str) -> Option<Vec<String>> {
    let values = Values { arguments: Some(arguments), names: &["issue".into()], variables: &[("DIR", "/a b".into())] };
    let command = |piece| if let Piece::Shell(command) = piece { Some(command) } else { None };
    Some(fill(template, &values).ok()?.into_iter().filter_map(command).collect())
}

#[test]
fn no_template_lets_an_argument_start_a_command() {
    const HOSTILE: &str = "“x'\"; INJECTED $(INJECTED) !`INJECTED` \nINJECTED \\”";
    let mut checked = 0;
    Fuzz::new([
        "Fix $1 in ${DIR} for $issue, \\$2 or $1.50. !`echo a $1 \"b $ARGUMENTS\" 'c $ARGUMENTS[0]'`",
        "```sh\n!`echo $1`\n```\n`$0` !`echo $0 | cat - a$0`",
    ])
    .tokens(&["$1", "$", "\\", "'", "\"", "`", " !`echo ", "#", "<<", "${", "$ARGUMENTS[", "```\n"])
    .nesting(&[("$(", ")"), ("\"", "\"")])
    .rounds(400)
    .text(|template| {
        let template = &template[..template.floor_char_boundary(1000)];
        let Some(lines) = commands(template, HOSTILE) else { return };
        assert_eq!(lines.len(), commands(template, "plain").unwrap().len());
        for command in lines.iter().flat_map(|line| parse(line)).flatten() {
            assert_ne!(command.words.first().map(String::as_str), Some("INJECTED"), "{lines:?}");
            checked += 1;
        }
    });
    assert!(checked >= 100, "{checked}");
}

#[test]
fn splitting_loses_only_quotes_and_white_space() {
    let bare = |text: &str| text.replace(|c: char| c.is_whitespace() || "\"'“”".contains(c), "");
    Fuzz::new(["don't \"b c\" 'd' “e f”"]).tokens(&["\"", "'", "“", "”", " "]).text(|arguments| {
        let arguments = &arguments[..arguments.floor_char_boundary(1000)];
        assert_eq!(bare(&split(arguments).concat()), bare(arguments));
    });
}
