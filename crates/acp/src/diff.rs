//! From the hunks of a unified diff to the texts before and after, which is what an editor draws.

use std::path::Path;

use agent_client_protocol::v1::schema::Diff;
use cxagent_client::diff::{self, Hunk};

/// One diff for each hunk, and the first line that changed.
pub(super) fn read(path: &Path, hunks: &str) -> (Vec<Diff>, Option<u32>) {
    let hunks: Vec<_> = diff::hunks(hunks).collect();
    let sides = |hunk: &Hunk<'_>| Diff::new(path, hunk.new_text()).old_text(hunk.old_text());
    (hunks.iter().map(sides).collect(), hunks.iter().find_map(Hunk::first_change))
}

#[cfg(test)]
mod tests {
    use cxagent_testkit::fuzz::Fuzz;

    use super::*;

    fn sides(hunks: &str) -> (Vec<(Option<String>, String)>, Option<u32>) {
        let (diffs, line) = read(Path::new("/f"), hunks);
        (diffs.into_iter().map(|diff| (diff.old_text, diff.new_text)).collect(), line)
    }

    #[test]
    fn each_hunk_gives_both_sides_byte_for_byte() {
        let hunks = "@@ -4,2 +4,2 @@\n a\n-@@ -b\n+é\n@@ -20 +20 @@\n-z\n\\ No newline at end of file\n+z\n";
        let expected = vec![(Some("a\n@@ -b\n".into()), "a\né\n".into()), (Some("z".into()), "z\n".into())];
        assert_eq!(sides(hunks), (expected, Some(5)));
        assert_eq!(sides("@@ -0,0 +1 @@\n+new\n"), (vec![(None, "new\n".into())], Some(1)));
        assert_eq!(sides(""), (Vec::new(), None));
    }

    #[test]
    fn whatever_comes_first_the_last_hunk_is_read_whole() {
        let fuzz = Fuzz::new(["--- a/f\n+++ b/f\n@@ -4,2 +4,2 @@\n a\n-b\n+é\n\\ No newline at end of file\n"]);
        fuzz.tokens(&["\n+", "\n-", "\n\\", "\n--- ", "\n@@ -0,0 +4294967295 @@\n"]).text(|text| {
            let (sides, line) = sides(&format!("{text}\n@@ -9 +9 @@\n-old\r\n+new\n"));
            assert_eq!(sides.last(), Some(&(Some("old\r\n".into()), "new\n".into())));
            assert!(line.is_some_and(|line| line > 0));
        });
    }
}
