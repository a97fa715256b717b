//! `show_file`: gives the user a file that was made for them.

use agent_core::{
    CallContext, Detail, Effect, Intent, Place, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait,
};
use serde_json::{Value, json};

use crate::paths;
use crate::support::{path_argument, shown, unreadable};

const DESCRIPTION: &str =
    "Give the user a file that you made for them, such as a report or a chart, as a card to open.";

pub(crate) struct ShowFile;

#[async_trait]
impl Tool for ShowFile {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["path"], "properties": {"path": {"type": "string"}}});
        let mut spec = ToolSpec::new("show_file", DESCRIPTION, schema)
            .read_only()
            .on_demand()
            .kind(ToolKind::Other)
            .aliases(&["present_file", "send_file"]);
        spec.main_agent_only = true;
        spec
    }

    fn normalize(&self, arguments: &mut Value, call: &CallContext) -> Result<(), ToolError> {
        paths::normalize_argument(arguments, call)
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let path = path_argument(arguments, call)?;
        Ok(Intent::new("Show", shown(call.agent(), &path)).place(Place::new(&path, None)).effect(Effect::Read(path)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let path = path_argument(&arguments, call)?;
        let metadata = cxagent_os::open_regular(&path).and_then(|file| file.metadata());
        let bytes = metadata.map_err(|error| unreadable(call.agent(), &path, &error))?.len();
        let name = shown(call.agent(), &path);
        let mut output = ToolOutput::new(if call.session().is_attended() {
            format!("The user has a card for {name}.")
        } else {
            format!("Nobody is at a screen to see a card. Name {name} in your answer.")
        });
        output.detail = Some(Detail::File { path, bytes });
        Ok(output)
    }
}
