//! `read_many_files`: several files in one result, as Gemini's models ask for them.

use std::fs::FileType;
use std::path::PathBuf;

use agent_core::text::{count, headline};
use agent_core::{
    CallContext, Effect, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait, canonical_tool_name,
};
use cxagent_os::Spawner;
use serde_json::{Value, json};

use super::read::{Extent, read};
use crate::paths;
use crate::search::Lines;
use crate::search::scope::{Filters, Scope};
use crate::support::{blocking, body_limit, shown};

const DESCRIPTION: &str =
    "Read several files at once. Each of paths is a file, a folder or a pattern such as src/*.rs.";
const MOST_PATHS: usize = 50;
const MOST_IMAGES: usize = 10;
const LEAST_USEFUL_ROOM: usize = 400;

pub(crate) struct ReadManyFiles(pub(crate) Spawner);

#[async_trait]
impl Tool for ReadManyFiles {
    fn spec(&self) -> ToolSpec {
        let list = json!({"type": "array", "items": {"type": "string"}});
        let schema = json!({"type": "object", "required": ["paths"], "properties": {"paths": list}});
        ToolSpec::new("read_many_files", DESCRIPTION, schema)
            .read_only()
            .on_demand()
            .kind(ToolKind::Read)
            .counts_as(&["read_file"])
            .also_takes(Filters::parameters())
    }

    fn translate(&self, name: &str, arguments: &Value) -> Option<Value> {
        let mut fields = arguments.as_object().filter(|_| canonical_tool_name(name) == Some("read_file"))?.clone();
        let mut paths = Vec::new();
        for name in ["paths", "include", "path"] {
            match fields.shift_remove(name) {
                Some(Value::Array(several)) => paths.extend(several),
                Some(one @ Value::String(_)) => paths.push(one),
                _ => {}
            }
        }
        let is_for_one = paths.len() == 1 && !arguments["path"].is_null() && name != "read_many_files";
        (!paths.is_empty() && !is_for_one).then(|| {
            fields.insert("paths".into(), paths.into());
            fields.into()
        })
    }

    fn normalize(&self, arguments: &mut Value, call: &CallContext) -> Result<(), ToolError> {
        let listed = arguments["paths"].as_array_mut().filter(|paths| (1..=MOST_PATHS).contains(&paths.len()));
        for path in listed.ok_or_else(|| format!("Give from 1 to {MOST_PATHS} paths."))? {
            *path = paths::meant(call.agent(), path.as_str().unwrap_or_default())?.into();
        }
        Ok(())
    }

    /// What a pattern or a folder gives is what a search for every line would.
    fn equivalent_calls(&self, arguments: &Value, call: &CallContext) -> Vec<(String, Value)> {
        let as_call = |written: &str| match paths::absolute(call.agent(), written) {
            path if path.is_dir() => ("grep".into(), json!({"pattern": "^", "path": written})),
            path if path.exists() => ("read_file".into(), json!({"path": written})),
            _ => ("grep".into(), json!({"pattern": "^", "glob": written})),
        };
        written_paths(arguments).map(as_call).collect()
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let mut intent = Intent::new("Read", written_paths(arguments).collect::<Vec<_>>().join(", "));
        intent.effects = scopes(arguments, call)?.into_iter().map(|scope| Effect::Read(scope.root)).collect();
        Ok(intent)
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let agent = call.agent();
        let (files, remarks) = files(&arguments, call).await?;
        let mut all = ToolOutput::default();
        let mut done = 0;
        for path in &files {
            let heading = format!("==> {} <==\n", shown(agent, path));
            let room = body_limit(agent).saturating_sub(all.text.len() + heading.len() + remarks.len());
            if (done > 0 && room < LEAST_USEFUL_ROOM) || all.images.len() == MOST_IMAGES {
                break;
            }
            let output = read(agent, path, Extent::whole(room), &self.0).await.unwrap_or_else(ToolOutput::from);
            all.text += &format!("{heading}{}\n", output.text.trim_end_matches('\n'));
            all.images.extend(output.images);
            all.facts.partial |= output.facts.partial;
            done += 1;
        }
        if done < files.len() {
            let left: Vec<_> = files[done..].iter().take(20).map(|path| shown(agent, path)).collect();
            let more = count((files.len() - done) as u64, "more file");
            all.text += &format!("[There is no room for {more}: {}]\n", headline(&left.join(", "), 200));
            all.facts.partial = true;
        }
        all.text += &remarks;
        all.failed = files.is_empty();
        Ok(all.summary(count(done as u64, "file")))
    }
}

fn written_paths(arguments: &Value) -> impl Iterator<Item = &str> {
    arguments["paths"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn scopes(arguments: &Value, call: &CallContext) -> Result<Vec<Scope>, ToolError> {
    let agent = call.agent();
    let filters = Filters::read(arguments)?;
    let scope = |written: &str| match paths::absolute(agent, written) {
        path if path.exists() || !written.contains(['*', '?', '[', '{']) => {
            Scope::new(path, "", filters.clone(), agent)
        }
        _ => Scope::new(agent.folder(), written, filters.clone(), agent),
    };
    written_paths(arguments).map(scope).collect()
}

/// Each file once, and the remarks on what was not found.
async fn files(arguments: &Value, call: &CallContext) -> Result<(Vec<PathBuf>, String), ToolError> {
    let scopes: Vec<_> = written_paths(arguments).map(String::from).zip(scopes(arguments, call)?).collect();
    let agent = call.agent().clone();
    blocking(move |abandoned| {
        let mut files = Vec::new();
        let mut remarks = Lines::new(usize::MAX);
        for (written, scope) in scopes {
            match scope.files(&agent, FileType::is_file, abandoned) {
                Ok(found) => {
                    if found.files.is_empty() {
                        remarks.note(&format!("{written} matches no file that is not ignored."));
                    }
                    found.note_gaps(&mut remarks);
                    files.extend(found.files);
                }
                Err(error) => remarks.note(&error.to_string()),
            }
        }
        let mut met = std::collections::HashSet::new();
        files.retain(|path| met.insert(path.clone()));
        Ok((files, remarks.text))
    })
    .await
}
