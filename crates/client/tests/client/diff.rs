use cxagent_client::diff::{self, Part};
use cxagent_testkit::fuzz::Fuzz;
use similar::TextDiff;

#[test]
fn git_output_is_read_file_by_file() {
    let text = "diff --git a/a.sql b/a.sql\nindex 1..2 100644\n--- a/a.sql\n+++ b/a.sql\n@@ -7,2 +7 @@\n keep\n--- old\n\
--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\r\nBinary files differ\n";
    let describe = |part| match part {
        Part::Hunk(hunk) => format!("{:?} {:?} {:?}", hunk.old_text().unwrap(), hunk.new_text(), hunk.first_change()),
        other => format!("{other:?}"),
    };
    assert_eq!(
        diff::parse(text).into_iter().map(describe).collect::<Vec<_>>(),
        [
            r#"File("a.sql")"#,
            r#""keep\n-- old\n" "keep\n" Some(8)"#,
            r#"File("gone")"#,
            r#""x\r\n" "" Some(1)"#,
            r#"Text("Binary files differ")"#,
        ]
    );
}

#[test]
fn any_two_texts_come_back_from_their_diff_byte_for_byte() {
    let mut compared = 0;
    let fuzz =
        Fuzz::new(["a\nb\r\n-- c\n\n=a\n++ d\n@@ -1 +1 @@\n\\ e"]).tokens(&["\n", "\r\n", "-- ", "++ ", "\\", "="]);
    fuzz.text(|text| {
        let (old, new) = text.split_once('=').unwrap_or((text, ""));
        // The library that writes the diff also ends a line at a lone carriage return.
        if old == new || text.replace("\r\n", "").contains('\r') || text.lines().count() > 300 {
            return;
        }
        let written = TextDiff::from_lines(old, new).unified_diff().context_radius(1000).to_string();
        let sides: Vec<_> =
            diff::hunks(&written).map(|it| (it.old_text().unwrap_or_default(), it.new_text())).collect();
        assert_eq!(sides, [(old.to_owned(), new.to_owned())]);
        compared += 1;
    });
    assert!(compared > 500, "only {compared} were compared");
}
