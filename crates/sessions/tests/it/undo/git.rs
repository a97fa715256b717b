//! Snapshots that name git's objects in place of copies.

use std::collections::BTreeSet;

use super::rig::{Rig, run, shell, tree, write};

const INIT: &str = "git config user.name T; git config user.email t@example.com; git config commit.gpgsign false; \
    git config maintenance.auto false";
/// The index must be younger than the files, or git itself would not trust it.
const COMMIT: &str = "git add -A; git commit -qm one; touch ../mark; \
    until [ -n \"$(find .git/index -newer ../mark)\" ]; do touch .git/index; done";

async fn repository(options: &str, setup: &str) -> Rig {
    Rig::new(&format!("set -e; git init -q {options}; {INIT}; {setup}; {COMMIT}")).await
}

impl Rig {
    fn copies(&self) -> BTreeSet<String> {
        let objects = self.world.data.join("undo/objects");
        let all = if objects.exists() { tree(&objects) } else { Default::default() };
        all.values().filter_map(|it| it.strip_prefix("100600 ")).map(String::from).collect()
    }

    fn files(&self) -> Vec<(std::path::PathBuf, String)> {
        self.tree().into_iter().filter(|(path, _)| !path.starts_with(".git")).collect()
    }

    async fn undoes_exactly(&mut self, steps: impl IntoIterator<Item = serde_json::Value>) -> String {
        let before = self.files();
        self.turn(steps).await;
        let shown = self.slash("undo").await.shown;
        assert_eq!(self.files(), before, "{shown}");
        shown
    }
}

#[tokio::test]
async fn only_what_git_lacks_is_copied_and_a_changed_file_is_fetched() {
    for options in ["", "--object-format=sha256"] {
        let setup = "mkdir d; echo clean >d/clean; chmod 640 d/clean; echo old >dirty; echo idle >idle; echo t >tool";
        let mut rig = repository(options, setup).await;
        rig.user("echo dirty >dirty; echo untracked >untracked");
        let repository = tree(&rig.world.work.join(".git"));
        rig.turn([run("true")]).await;
        assert_eq!(rig.copies(), ["dirty\\n", "untracked\\n"].map(String::from).into());
        assert_eq!(rig.turn([run("touch dirty")]).await.changed.len(), 0);

        rig.undoes_exactly([run("rm -r d dirty untracked"), write("tool", "edited")]).await;
        assert!(!rig.copies().contains("idle\\n"));
        assert_eq!(rig.turn([run("touch idle")]).await.changed.len(), 0);
        assert_eq!(tree(&rig.world.work.join(".git")), repository);
    }
}

#[tokio::test]
async fn files_that_git_converts_come_back_byte_for_byte() {
    let setup = r"git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
        printf '*.rot filter=rot\n*.txt text=auto\n*.id ident\n*.16 working-tree-encoding=UTF-16LE\n' >.gitattributes
        echo secret >a.rot; printf 'a\r\nb\n' >mixed.txt; echo plain >plain.txt; echo '$Id: 1 $' >a.id
        printf 'a\0\n\0' >a.16";
    let mut rig = repository("", setup).await;
    rig.turn([run("true")]).await;
    assert!(rig.copies().contains("secret\\n") && !rig.copies().contains("plain\\n"), "{:?}", rig.copies());
    rig.undoes_exactly([run("rm a.* *.txt")]).await;

    let mut rig = repository("", r"git config core.autocrlf input; printf 'a\r\nb\n' >mixed").await;
    rig.undoes_exactly([run("rm mixed")]).await;

    let mut rig = repository("", r"git config core.autocrlf true; printf 'a\r\nb\r\n' >crlf").await;
    rig.user("git config core.autocrlf false");
    rig.undoes_exactly([run("rm crlf")]).await;
}

#[tokio::test]
#[ignore = "needs git-lfs"]
async fn a_file_in_lfs_comes_back_and_not_its_pointer() {
    let mut rig = repository("", "git lfs install --local; git lfs track '*.bin'; seq 500 >a.bin").await;
    assert!(shell(&rig.world.work, "git cat-file -p HEAD:a.bin | grep -q git-lfs"));
    rig.undoes_exactly([run("rm a.bin")]).await;
}

#[tokio::test]
async fn a_command_that_names_the_repository_gets_real_copies_first() {
    let mut rig = repository("", "echo a >a; echo b >b").await;
    let shown = rig.undoes_exactly([run("rm a"), run("rm -rf b .git")]).await;
    assert!(shown.contains("Undo cannot bring back .git"), "{shown}");
}

#[tokio::test]
async fn a_file_whose_object_went_unannounced_is_kept_and_named() {
    let mut rig = repository("", "echo a >a; echo t >tool; echo 'rm -rf .git' >clean.sh").await;
    rig.turn([run("echo new >a; sh clean.sh"), write("tool", "edited")]).await;
    assert!(rig.slash("undo").await.shown.contains("no copy of it could be saved"));
    assert_eq!(["a", "tool"].map(|path| rig.read(path).unwrap()), ["new\n", "t\n"]);
}

#[tokio::test]
async fn a_nested_repository_is_copied_and_no_program_of_the_repository_runs() {
    let mut rig = repository("", "echo a >a").await;
    rig.user("git init -q inner; cd inner; echo i >i; git add i; cd ..; git config core.fsmonitor 'touch ../ran; :'");
    rig.turn([run("rm -rf a inner")]).await;
    assert!(rig.slash("undo").await.shown.contains("Undo cannot bring back inner/.git"));
    assert_eq!(["a", "inner/i", "../ran"].map(|path| rig.read(path)), [Some("a\n".into()), Some("i\n".into()), None]);
}

#[tokio::test]
async fn a_commit_of_the_turn_is_named_while_it_stands() {
    let mut rig = repository("", "echo a >a").await;
    let shown = rig.undoes_exactly([write("a", "new"), run("git commit -qam 'Change a'")]).await;
    assert!(shown.contains("“Change a” still stands") && !shown.contains("“one”"), "{shown}");
    assert!(rig.slash("undo").await.shown.contains("still stands"));
    rig.user("git reset -q HEAD~");
    assert_eq!(rig.slash("undo").await.shown, "There is nothing to undo.\n");
}
