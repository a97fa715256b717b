//! Errors after an edit, and renames.

use cxagent_plugin_sdk::{AFTER_EDIT, BEFORE_EDIT, Call, Output, Plugin, Value, json};

use crate::faults::{CANNED, served_by};
use crate::{Project, assert_has};

impl Project {
    fn invoke(&self, tool: &str, arguments: Value) -> Output {
        self.plugin.invoke(&Call::new(tool, arguments).in_directory(self.folder.path())).unwrap()
    }

    /// Makes an edit as the host would. Gives the place of each new error, and then the plugin's remark.
    fn edit(&self, name: &str, old: &str, new: &str) -> Vec<String> {
        let root = self.folder.path().canonicalize().unwrap();
        let edit = json!({"id": "1", "paths": [root.join(name)], "diff": format!("-{old}\n+{new}\n")});
        self.invoke(BEFORE_EDIT, edit.clone());
        let text = std::fs::read_to_string(root.join(name)).unwrap_or_default();
        assert!(text.contains(old));
        self.write(name, &text.replacen(old, new, 1));
        let output = self.invoke(AFTER_EDIT, edit);
        let place = |problem: &Value| {
            let path = std::path::Path::new(problem["path"].as_str().unwrap());
            format!("{}:{}", path.strip_prefix(&root).unwrap().display(), problem["line"])
        };
        let mut found: Vec<_> =
            output.field("problems").and_then(Value::as_array).into_iter().flatten().map(place).collect();
        found.dedup();
        found.extend(Some(output.content().to_owned()).filter(|remark| !remark.is_empty()));
        found
    }

    /// The changed lines of the patch, without the hunks' heads.
    fn rename(&self, path: &str, line: u32, symbol: &str, new_name: &str) -> String {
        let output =
            self.invoke("lsp_rename", json!({"path": path, "line": line, "symbol": symbol, "new_name": new_name}));
        let lines = output.field("patch").unwrap().as_str().unwrap().lines();
        lines.filter(|line| line.starts_with('+')).collect::<Vec<_>>().join("\n")
    }
}

fn project(files: &[(&str, &str)]) -> Project {
    Project::new(json!({"timeoutSeconds": 300, "editTimeoutSeconds": 25}), files)
}

#[test]
#[ignore = "needs pyright"]
fn pyright_reports_only_the_errors_that_an_edit_brought_in_and_renames() {
    let project = project(&[
        ("shapes/__init__.py", "from .square import area as area\n"),
        ("shapes/square.py", "def area(side: int) -> int:\n    return side\nbroken_already\n"),
        ("main.py", "from shapes import area\nalso_broken\narea(2)\n"),
        ("other.py", "def area(): pass\narea()\n"),
    ]);
    assert_eq!(project.problems("other.py"), "No problems found.");
    assert_eq!(project.edit("shapes/square.py", "def area", "\n\ndef area"), [""; 0]);
    assert_eq!(
        project.edit("shapes/square.py", "area(side: int)", "area(width: int, b: int)"),
        ["shapes/square.py:4", "main.py:3"]
    );
    assert_eq!(project.edit("shapes/square.py", "area(width: int, b: int)", "area(side: int)"), [""; 0]);
    assert_eq!(project.edit("new.py", "", "import nowhere_at_all\n"), ["new.py:1"]);

    let patch = project.rename("shapes/square.py", 3, "area", "surface");
    assert_has(&patch, "+++ b/shapes/square.py\n+def surface(side: int) -> int:");
    assert!(patch.contains("import surface") && !patch.contains("other.py"), "{patch}");
}

#[test]
#[ignore = "needs clangd"]
fn clangd_reports_the_users_of_a_header_and_renames() {
    let project = project(&[
        ("area.h", "int area(int side);\n"),
        ("main.c", "#include \"area.h\"\r\nint main(void) {\r\n  /* 😀 */ return area(2);\r\n}\r\n"),
    ]);
    let unit = json!([{"directory": project.folder.path(), "file": "main.c", "arguments": ["cc", "main.c"]}]);
    project.write("compile_commands.json", &unit.to_string());
    let patch = project.rename("main.c", 3, "area", "surface");
    assert_eq!(patch, "+++ b/area.h\n+int surface(int side);\n+++ b/main.c\n+  /* 😀 */ return surface(2);");
    assert_eq!(project.edit("area.h", "area(int side)", "area(int width, int height)"), ["main.c:3"]);
}

#[test]
#[ignore = "needs typescript-language-server"]
fn typescript_asks_before_it_starts_and_then_reports_and_renames() {
    let project = project(&[
        ("tsconfig.json", r#"{"compilerOptions": {"types": []}}"#),
        ("area.ts", "export function area(side: number) { return side; }\n"),
        ("main.ts", "import { area } from './area';\narea(2);\n"),
    ]);
    let gate = || project.plugin.gate(BEFORE_EDIT, &json!({"paths": [project.folder.path().join("area.ts")]}));
    assert_eq!(gate().unwrap().scope.as_deref(), Some("typescript"));
    assert_has(&project.rename("area.ts", 1, "area", "surface"), "+import { surface } from './area';\n+surface(2);");
    assert_eq!(gate(), None);
    assert_eq!(project.edit("area.ts", "area(side: number)", "area(side: string)"), ["main.ts:2"]);
}

#[test]
fn an_edit_that_could_not_be_checked_says_so() {
    let silent = json!({"command": "sh", "args": ["-c", "exec cat 3>&1 >/dev/null"], "extensions": ["x"]});
    let missing = json!({"command": "no-such-server", "extensions": ["y"]});
    let settings = |seconds: u8| json!({"servers": {"x": silent, "y": missing}, "editTimeoutSeconds": seconds});
    let project = Project::new(settings(1), &[]);
    assert_has(&project.edit("a.x", "", "one")[0], "This edit was not checked: x did not answer in time.");
    assert_eq!(project.plugin.gate(BEFORE_EDIT, &json!({"paths": ["a.y"]})), None);
    assert_has(&project.edit("a.y", "", "one")[0], "are not checked: Cannot start no-such-server");
    for name in ["a.y", "a.txt", ".hidden/a.x"] {
        assert_eq!(project.edit(name, "", "two"), [""; 0], "{name}");
    }
    assert_eq!(Project::new(settings(0), &[]).edit("a.x", "", "one"), [""; 0]);
}

#[test]
fn a_rename_that_cannot_be_done_whole_is_refused() {
    let attempt = |answer: Value| {
        let project = served_by(&CANNED.replace("/definition", "/rename"), 60);
        let folder = url::Url::from_file_path(project.folder.path()).unwrap();
        project.write(".answer", &answer.to_string().replace("HERE", folder.as_str()));
        project.call("lsp_rename", json!({"path": "a.x", "line": 1, "symbol": "two", "new_name": "four"}))
    };
    let edit = |line: u32, from: u32, to: u32| json!({"range": {"start": {"line": line, "character": from}, "end": {"line": line, "character": to}}, "newText": "four"});
    assert_has(
        &attempt(json!({"changes": {"HERE/a.x": [edit(1, 9, 12), edit(0, 4, 7)]}})),
        "+one four\n+😀 three four\n",
    );
    assert_has(&attempt(Value::Null), "found nothing to rename");
    assert_has(&attempt(json!({"changes": {"HERE/a.x": [edit(0, 0, 5), edit(0, 4, 7)]}})), "do not fit a.x");
    assert_has(&attempt(json!({"changes": {"HERE/a.x": [edit(9, 0, 1)]}})), "do not fit a.x");
    assert_has(&attempt(json!({"changes": {"HERE/../b.x": [edit(0, 0, 1)]}})), "outside the working folder");
    assert_has(&attempt(json!({"documentChanges": [{"kind": "rename"}]})), "it would also move a file");
}
