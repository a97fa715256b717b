//! `/doctor`: the checks of `cxagent doctor`, for the session's folder and model.

use agent_core::text::count;
use agent_core::{Block, Session, SlashCommand, SlashError, SlashSpec, View};
use async_trait::async_trait;

use super::{Checkup, Finding, Status, terminal};
use crate::Options;

pub(crate) struct DoctorCommand(pub(crate) Options);

#[async_trait]
impl SlashCommand for DoctorCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("doctor", "", "Check the config, models, MCP servers, plugins, sandbox and git")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, _: &str) -> Result<(), SlashError> {
        session.working("Checking the set-up", None);
        let checkup = Checkup::new(Options { folder: session.folder().into(), ..self.0.clone() });
        // It runs to its end even if the command is stopped, so that it stops the servers that it started.
        let running = tokio::spawn(async move {
            let mut findings = Vec::new();
            checkup.run(|finding| findings.push(finding)).await.map(|()| findings)
        });
        let mut findings = running.await??;
        // The session's process has no terminal, though its window has.
        findings.retain(|finding| finding.area != terminal::AREA);

        let mut blocks = Vec::new();
        for area in findings.chunk_by(|a, b| a.area == b.area) {
            let table = Block::Table { header: Vec::new(), rows: area.iter().map(row).collect() };
            blocks.extend([Block::Heading(area[0].area.clone()), table]);
        }
        let with_status = |status| findings.iter().filter(|finding| finding.status == status).count() as u64;
        let title = match (with_status(Status::Failed), with_status(Status::Warning)) {
            (0, 0) => "Doctor: no problems found".into(),
            (failed, warned) => format!("Doctor: {}, {}", count(failed, "failure"), count(warned, "warning")),
        };
        session.show(View::new(title, blocks));
        Ok(())
    }
}

fn row(finding: &Finding) -> Vec<String> {
    let mark = match finding.status {
        Status::Ok => "ok",
        Status::Warning => "warning",
        Status::Failed => "FAILED",
        Status::Skipped => "skipped",
    };
    let check = if finding.check.is_empty() { String::new() } else { format!("{}: ", finding.check) };
    let fix = finding.fix.as_ref().map(|fix| format!(" Fix: {fix}")).unwrap_or_default();
    vec![mark.into(), format!("{check}{}{fix}", finding.detail).replace('\n', " ")]
}
