use agent_core::SlashSpec;
use cxagent_client::input::{SlashLine, shell_command};

#[test]
fn only_a_lone_word_near_a_commands_name_is_a_typo() {
    let commands = ["model", "compact", "use"].map(|name| SlashSpec::new(name, "", ""));
    let is_typo = |text| SlashLine::read(text).is_some_and(|line| line.is_typo(&commands));
    assert_eq!(["/modle", "/Compcat \n", "/hepl"].map(is_typo), [true; 3]);
    assert_eq!(["/modle big", "/zebra", "/usr", "/model/a", "/", "modle", "/model.rs"].map(is_typo), [false; 7]);
}

#[test]
fn a_line_is_split_into_its_name_and_arguments() {
    let line = SlashLine::read("/Review\n a  b ").unwrap();
    assert_eq!((line.is("review"), line.arguments, line.line), (true, "a  b", "Review\n a  b "));
    let commands = ["! ls ", "![ -e x ]", "![shot](a.png)", "!", "ls"].map(shell_command);
    assert_eq!(commands, [Some("ls"), Some("[ -e x ]"), None, None, None]);
}
