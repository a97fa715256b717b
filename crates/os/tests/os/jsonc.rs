use cxagent_os::jsonc::{Content, ErrorKind, Syntax, parse, parse_value};
use serde_json::{Value, json};

#[test]
fn values_keep_their_order_lines_and_spelling() {
    let text = "\u{feff}// note\r\n{\"z\": 1.50,\r\"a\":\n[true,],}";
    let root = parse(text, Syntax::Strict).unwrap().unwrap();
    let Content::Table(members) = &root.content else { panic!("{root:?}") };
    let places: Vec<_> = members.iter().map(|(key, it)| (key.as_str(), it.line, &text[it.range.clone()])).collect();
    assert_eq!(places, [("z", 2, "1.50"), ("a", 4, "[true,]")]);
    assert_eq!(Value::from(root).to_string(), r#"{"z":1.5,"a":[true]}"#);
    assert_eq!(parse("/* only this */", Syntax::Strict), Ok(None));
}

#[test]
fn only_the_lenient_syntax_takes_json5() {
    for (text, value) in [("{a: 1}", json!({"a": 1})), ("['a']", json!(["a"])), ("[1 2]", json!([1, 2]))] {
        assert_eq!(Value::from(parse(text, Syntax::Lenient).unwrap().unwrap()), value);
        assert!(parse_value(text).is_err(), "{text}");
    }
    assert_eq!(parse_value("0x10").unwrap_err(), "0x10 is not a usable number");
}

#[test]
fn an_error_has_its_place_and_a_way_out() {
    let error = parse("{\n\"é\": “b”}", Syntax::Lenient).unwrap_err();
    assert_eq!((error.line, error.column, error.hint()), (2, 6, "Replace the curly quotes with plain ones."));
    let deep = "[".repeat(65) + &"]".repeat(65);
    assert_eq!(parse(&deep, Syntax::Lenient).unwrap_err().kind, ErrorKind::TooDeep);
}

#[test]
fn strict_json_reads_as_it_does_elsewhere_and_no_text_is_too_odd() {
    let samples = [r#"{"a": [1, -2.5e3, true, null], "b": {"é": "\u00e9\ud83e\udd80\n"}}"#, "// c\n[1, /* d */ 2,]"];
    let tokens = ["\"", "\\", "\\u", "\\ud800", ",", "/*", "//", "0x1", "+", "1e999", ".", "\r"];
    let fuzz = cxagent_testkit::fuzz::Fuzz::new(samples).tokens(&tokens).nesting(&[("[", "]"), ("{\"a\":", "}")]);
    fuzz.rounds(5_000).text(|text| {
        let _ = parse(text, Syntax::Lenient);
        match (parse_value(text), serde_json::from_str::<Value>(text)) {
            (Ok(ours), Ok(strict)) => assert_eq!(ours, strict),
            (Err(why), Ok(_)) => assert!(why.contains("nested"), "{why}"),
            (_, Err(_)) => {}
        }
    });
}
