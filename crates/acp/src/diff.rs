//! From the hunks of a unified diff to the texts before and after, which is what an editor draws.

use std::path::Path;

use agent_client_protocol::v1::schema::{Diff, ToolCallContent, ToolCallLocation};
use cxagent_client::diff::{self, Hunk, Part};

use super::markdown::plain;

/// One diff for each hunk, and the first line that changed.
pub(super) fn read(path: &Path, hunks: &str) -> (Vec<Diff>, Option<u32>) {
    let hunks: Vec<_> = diff::hunks(hunks).collect();
    (hunks.iter().map(|hunk| sides(path, hunk)).collect(), hunks.iter().find_map(Hunk::first_change))
}

/// The same for a diff that names its files.
pub(super) fn read_patch(patch: &str, folder: &Path) -> (Vec<ToolCallContent>, Vec<ToolCallLocation>) {
    let mut content = Vec::new();
    let mut places: Vec<ToolCallLocation> = Vec::new();
    for part in diff::parse(patch) {
        match (part, places.last_mut()) {
            (Part::File(name), _) => places.push(ToolCallLocation::new(folder.join(name))),
            (Part::Hunk(hunk), Some(place)) => {
                place.line = place.line.or(hunk.first_change());
                content.push(ToolCallContent::Diff(sides(&place.path, &hunk)));
            }
            (Part::Text(line), _) if !line.trim().is_empty() => content.push(plain(line).into()),
            _ => {}
        }
    }
    (content, places)
}

fn sides(path: &Path, hunk: &Hunk<'_>) -> Diff {
    Diff::new(path, hunk.new_text()).old_text(hunk.old_text())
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

    #[test]
    fn a_patch_gives_each_file_its_own_diffs_and_place() {
        let patch = "--- a/x\n+++ b/x\n@@ -2,2 +2,2 @@\n a\n-b\n+c\n--- /dev/null\n+++ b/y\n@@ -0,0 +1 @@\n+new\n";
        let expected = serde_json::json!([
            [
                {"type": "diff", "path": "/p/x", "oldText": "a\nb\n", "newText": "a\nc\n"},
                {"type": "diff", "path": "/p/y", "newText": "new\n"},
            ],
            [{"path": "/p/x", "line": 3}, {"path": "/p/y", "line": 1}],
        ]);
        assert_eq!(serde_json::json!(read_patch(patch, Path::new("/p"))), expected);
    }
}
