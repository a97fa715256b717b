//! The parser, held against bash itself.

use agent_core::text::shell_quote;
use cxagent_permissions::shell::{Operator, parse};
use cxagent_testkit::fuzz::Fuzz;

use crate::Scratch;

#[test]
fn commands_come_with_their_input_and_operators() {
    let line = "CI=1 tool -p \"fix $(date +%F)\" <<-'EOF' | tee log &\n\tone $x\n\tEOF\n(a; b <<< 'two') || c";
    let commands = parse(line).unwrap();
    let seen: Vec<_> =
        commands.iter().map(|c| (c.words.join("·"), c.input.as_deref(), c.followed_by, c.depth, c.literal)).collect();
    let expected = [
        ("date·+%F", None, None, 1, true),
        ("tool·-p·fix $(date +%F)", Some("one $x\n"), Some(Operator::Pipe), 0, false),
        ("tee·log", None, Some(Operator::Background), 0, true),
        ("a", None, Some(Operator::Sequence), 1, true),
        ("b", Some("two\n"), Some(Operator::Or), 1, true),
        ("c", None, None, 0, true),
    ];
    assert_eq!(
        seen,
        expected.map(|(words, input, operator, depth, literal)| (words.to_owned(), input, operator, depth, literal))
    );
    assert_eq!(commands[1].assignments, [("CI".into(), "1".into())]);
}

/// Random lines are made of quotes, operators and two functions. Whenever the parser sees only `show`, bash must run
/// no `mark`, and must give `show` the same words.
#[test]
fn bash_runs_nothing_that_the_parser_overlooks() {
    const PIECES: &[&str] = &[
        " ", " ", "a", "'", "'", "\"", "\"", "\\", "\\\n", "\n", "#", ";", "$", "$'", "`", "$(", ")", "(", "&&",
        " <<E", " <<'E'", "\nE\n", " <<-E", "\t", "\r", "; mark ", "\nmark\n", "$(mark)", "`mark`", " mark", "show ",
        "é", "=", "!", " 2",
    ];
    let mut random = fastrand::Rng::with_seed(38);
    let (mut script, mut cases) =
        (String::from("show() { printf '[%s]' \"$#\" \"$@\"; }; mark() { printf MARK >&3; }; exec 3>&1\n"), Vec::new());
    while cases.len() < 3_000 {
        let line =
            (0..random.usize(2..12)).fold(String::from("show "), |line, _| line + random.choice(PIECES).unwrap());
        let Ok(commands) = parse(&line) else { continue };
        if commands.iter().all(|command| command.words.first().is_some_and(|word| word == "show")) {
            let plain = commands.iter().all(|command| {
                command.literal && command.depth == 0 && command.followed_by != Some(Operator::Background)
            });
            let shown = |words: &[String]| {
                format!("[{}]", words.len()) + &words.iter().map(|word| format!("[{word}]")).collect::<String>()
            };
            script += &format!("eval {}; wait; printf '\\0'\n", shell_quote(&line));
            cases.push((
                line,
                plain.then(|| commands.iter().map(|command| shown(&command.words[1..])).collect::<String>()),
            ));
        }
    }
    let scratch = Scratch::new();
    scratch.write("cases.sh", &script);
    let output = String::from_utf8(scratch.command("bash --norc cases.sh").output().unwrap().stdout).unwrap();
    assert_eq!(output.split_terminator('\0').count(), cases.len());
    for ((line, expected), printed) in cases.iter().zip(output.split('\0')) {
        assert!(!printed.contains("MARK"), "{line:?}");
        assert!(
            expected.as_ref().is_none_or(|expected| expected == printed),
            "{line:?}: {printed:?}, not {expected:?}"
        );
    }
}

#[test]
fn any_line_is_refused_or_gives_words_that_survive_quoting() {
    let samples = [
        "A=1 tool -p \"fix $(date +%F) ${x:-y}\" <<-'E' | tee log &\n\tone $x\n\tE\n(a; b <<< $'two\\n') || c 2>&1",
        "for f in *.rs; do if [[ -f $f && -s $f ]]; then wc `pwd`; else case $f in a|b) f() { ((1)); };; esac; fi; done",
    ];
    let nesting = [
        ("$(", ")"),
        ("\"$(", ")\""),
        ("${x:-", "}"),
        ("$((", "))"),
        ("{ ", "; }"),
        ("<(", ")"),
        ("if ", "; then a; fi"),
    ];
    let tokens = ["'", "\"", "`", "\\", "\\\n", "<<E\n", "\nE\n", "!", "|", "&", ";;", "#", "$"];
    Fuzz::new(samples).nesting(&nesting).tokens(&tokens).rounds(5_000).text(|line| {
        for command in parse(line).unwrap_or_default() {
            let quoted: Vec<_> = command.words.iter().map(|word| shell_quote(word)).collect();
            assert_eq!(parse(&format!("show {}", quoted.join(" "))).unwrap()[0].words[1..], command.words);
        }
    });
}

#[test]
fn commands_come_with_their_place_and_where_their_output_goes() {
    use cxagent_permissions::shell::Output::{File, Null, Pipe, Stderr, Stdout, Unknown};

    let line = "(A='é b' one 2>&1 x >'a log'; two) | three >>f 2>/dev/null; four |& five `six` &";
    let commands = parse(line).unwrap();
    let texts: Vec<_> = commands[0].word_spans.iter().map(|span| &line[span.clone()]).collect();
    assert_eq!(texts, ["A='é b'", "one", "x"]);
    let seen: Vec<_> = commands
        .into_iter()
        .map(|c| (c.span.map(|span| &line[span]), c.outputs.stdout, c.outputs.stderr, c.in_background))
        .collect();
    let expected = [
        (Some("A='é b' one 2>&1 x >'a log'"), File("'a log'".into()), Pipe(1), false),
        (Some("two"), Pipe(1), Stderr, false),
        (Some("three >>f 2>/dev/null"), Unknown, Null, false),
        (Some("four"), Pipe(2), Pipe(2), true),
        (None, Pipe(3), Stderr, true),
        (Some("five `six`"), Stdout, Stderr, true),
    ];
    assert_eq!(seen, expected);
}
