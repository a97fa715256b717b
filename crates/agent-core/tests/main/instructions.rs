//! The system prompt's size, and instruction files that come as notes.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use agent_core::*;
use serde_json::{Value, json};

use crate::support::*;

struct Touch;

#[async_trait]
impl Tool for Touch {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("touch", "", json!({}))
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Touch", "").effect(Effect::Write(call.path(arguments["path"].as_str().unwrap()))))
    }

    async fn run(&self, _: Value, _: &CallContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::new("touched"))
    }
}

fn project(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn rig_in(folder: &Path, model: &Scripted, store: MemoryStore) -> Rig {
    Rig::with(Arc::new(model.clone()), store, |builder| builder.folder(folder).tool(Arc::new(Touch)))
}

/// The words between `«` and `»` in the last request, in order.
fn marks(model: &Scripted) -> Vec<String> {
    let text: String = last_request(model).iter().map(Message::text).collect();
    text.split('«').skip(1).map(|rest| rest.split('»').next().unwrap().to_owned()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_nested_file_comes_once_and_again_after_a_summary() {
    let folder = project(&[
        ("packages/CLAUDE.md", "«packages»"),
        ("packages/web/AGENTS.md", "«web»"),
        ("packages/api/AGENTS.md", "«api»"),
        ("node_modules/left-pad/AGENTS.md", "«a stranger's»"),
    ]);
    let touch = |model: Scripted, path: &str| model.call("touch", json!({"path": path}));
    let paths = ["node_modules/left-pad/a.js", "packages/web/src/a.ts", "packages/web/b.ts", "packages/api/../../c"];
    let model = touch(paths.into_iter().fold(Scripted::new(), touch).say("done"), "packages/web/c.ts").say("done");
    let model = touch(model.say("NOTES"), "packages/web/d.ts").say("done");
    let mut rig = rig_in(folder.path(), &model, MemoryStore::default());
    rig.turn("go").await;
    assert_eq!(marks(&model), ["packages", "web"]);

    let mut resumed = rig_in(folder.path(), &model, rig.store.clone());
    resumed.turn("more").await;
    assert_eq!(marks(&model), ["packages", "web"]);
    resumed.session.run_slash("compact").await.unwrap();
    resumed.turn("still more").await;
    assert_eq!(marks(&model), ["packages", "web"]);
}

#[tokio::test(start_paused = true)]
async fn a_submodule_gets_the_outer_projects_file_and_another_repository_does_not() {
    let folder = project(&[
        (".git/HEAD", ""),
        (".gitmodules", "[submodule \"lib\"]\r\n\tpath = libs/lib\r\n"),
        ("AGENTS.md", "«outer»"),
        ("libs/lib/.git", "gitdir: ../../.git/modules/lib"),
        ("libs/other/.git/HEAD", ""),
    ]);
    for (inner, expected) in [("libs/lib", vec!["outer"]), ("libs/other", vec![])] {
        let model = Scripted::new().say("one").say("two");
        let mut rig = rig_in(&folder.path().join(inner), &model, MemoryStore::default());
        rig.turn("go").await;
        rig.turn("more").await;
        assert_eq!(marks(&model), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_user_is_told_once_of_instructions_that_do_not_fit() {
    let rules: String =
        (0..240).map(|rule| format!("- Rule {rule:03}: always do exactly this very thing.\n")).collect();
    let folder = project(&[("AGENTS.md", &rules)]);
    let mut rig = rig_in(folder.path(), &Scripted::new().window(8192).say("one").say("two"), MemoryStore::default());
    rig.turn("go").await;
    rig.turn("more").await;

    let notices = rig.events.iter().filter_map(|it| if let Event::Notice(it) = it { Some(&it.text) } else { None });
    let notices: Vec<_> = notices.collect();
    assert_eq!(notices.len(), 1);
    assert!(notices[0].contains("AGENTS.md is too long") && notices[0].contains("about 111 lines"), "{notices:?}");
}

struct SystemPromptSize(Option<u64>, Mutex<usize>);

#[async_trait]
impl Provider for SystemPromptSize {
    fn info(&self) -> ModelInfo {
        let mut info = ModelInfo::new("size", "size");
        info.window = self.0;
        info
    }

    async fn complete(&self, request: Request<'_>, _: DeltaSink<'_>) -> Result<Reply, ProviderError> {
        *lock(&self.1) = request.system.len();
        Ok(Reply::new(vec![Part::Text("done".into())]))
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_large_window_gets_the_fuller_prompt() {
    for (window, expected) in [(None, 0..700), (Some(32_000), 0..700), (Some(200_000), 1500..2500)] {
        let model = Arc::new(SystemPromptSize(window, Mutex::default()));
        Rig::with(model.clone(), MemoryStore::default(), |builder| builder).turn("go").await;
        assert!(expected.contains(&*lock(&model.1)), "{window:?}");
    }
}
