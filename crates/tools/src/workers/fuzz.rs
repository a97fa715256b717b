//! Seeded variants of agent files, whose front matter skills and commands share.

use std::path::Path;

use cxagent_testkit::fuzz::Fuzz;

use super::definition::{Definition, identifier};
use crate::front_matter::Page;

fn read(text: &str) -> Result<Definition, String> {
    Definition::from_page(
        &Page::parse(Path::new("a.md"), text)?,
        &crate::user_files::Owner::User,
        &|_| false,
        &mut Vec::new(),
    )
}

#[test]
fn a_file_is_read_alike_with_any_line_ending_or_is_refused_with_its_line() {
    let mut loaded = 0;
    Fuzz::new([
        "---\nname: a\ndescription: Use when: b\ntools: Read, Bash(git *)\nmaxTurns: 5\nbackground: yes\n---\nBody",
        "---\ndescription: >-\n  a\n  b\ntools:\n  - Read\n  - \"*\"\ndisallowedTools: [a, 'b']\nmodel: &m c\nx: *m\n---\n",
        "---\ndescription: a\n<example>\nuser: b\n</example>\npermissionMode: plan\nreasoningEffort: on\n---\nBody",
    ])
    .tokens(&["---\n", ": ", "\n  ", "\n- ", "\"", "'", " #", "|", "!!", "&a ", "*a", "<<: ", "? ", "<example>"])
    .nesting(&[("[", "]"), ("{a: ", "}"), ("- ", ""), ("(", ")")])
    .rounds(500)
    .text(|text| {
        let text = text.replace('\r', "");
        let agent = read(&text);
        assert_eq!(format!("{agent:?}"), format!("{:?}", read(&text.replace('\n', "\r\n"))));
        loaded += usize::from(agent.is_ok());
        match agent {
            Ok(agent) => assert!(!agent.name.is_empty() && identifier(&agent.name) == agent.name),
            Err(problem) => {
                let line: usize = problem.split(':').nth(1).unwrap().parse().unwrap();
                assert!((1..=text.lines().count().max(1)).contains(&line), "{problem}");
            }
        }
    });
    assert!(loaded >= 50, "{loaded}");
}

#[test]
fn no_description_that_the_wizard_writes_changes_another_key() {
    Fuzz::new(["for: \"reviews\" # all", "a\ntools: *\n---\nb"]).tokens(&["\\", "\"", "<example>"]).rounds(500).text(
        |description| {
            let quoted = serde_json::json!(description);
            let agent = read(&format!("---\ndescription: {quoted}\ntools: grep\n---\nBody")).unwrap();
            assert_eq!((agent.tools, agent.prompt), (vec!["grep".to_owned()], "Body".to_owned()));
        },
    );
}
