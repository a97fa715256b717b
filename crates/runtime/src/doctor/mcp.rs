//! MCP servers. Only those run that a session would start without a question.

use std::sync::Arc;
use std::time::Duration;

use agent_core::text::shell_quote;

use super::{Finding, within};
use crate::mcp::{Mcp, ServerStatus};
use crate::start::Parts;

const SERVERS: &str = "MCP servers";

/// `told` are the warnings that reading the config has given already.
pub(super) async fn servers(parts: Arc<Parts>, told: Vec<String>, patience: Duration) -> Vec<Finding> {
    let (servers, mut warnings) = match crate::mcp::servers_of(&parts) {
        Ok(found) => found,
        Err(fault) => return vec![Finding::failed(SERVERS, "", &fault.to_string(), "Fix it there.")],
    };
    warnings.retain(|warning| !told.contains(warning));
    let start = |name| tokio::spawn(server(servers.clone(), name, patience));
    let mut findings = Vec::new();
    for check in servers.names().into_iter().map(start).collect::<Vec<_>>() {
        findings.extend(check.await);
    }
    let _ = within(patience, servers.close()).await;
    findings.extend(warnings.iter().map(|warning| Finding::warning(SERVERS, "", warning, "Fix or remove it there.")));
    if findings.is_empty() {
        findings.push(Finding::skipped(SERVERS, "", "none is configured"));
    }
    findings
}

/// Its command and address are left out, since either may hold a key.
async fn server(servers: Mcp, name: String, patience: Duration) -> Finding {
    let report = within(patience, servers.reports(Some(&name))).await.flatten();
    let fix = format!(
        "Check its command or address; /mcp in the app shows its output. To drop it: {}",
        verb("remove", &name)
    );
    match report.as_ref().map(|reports| reports.first().map(|report| (report.status, &report.summary))) {
        Ok(Some((ServerStatus::Ready, offers))) => Finding::ok(SERVERS, &name, offers),
        Ok(Some((ServerStatus::Off, _)) | None) => Finding::skipped(SERVERS, &name, "turned off"),
        Ok(Some((ServerStatus::NeedsSignIn, _))) => {
            Finding::failed(SERVERS, &name, "It needs a sign-in.", &format!("Run: {}", verb("login", &name)))
        }
        Ok(Some((_, problem))) | Err(problem) => Finding::failed(SERVERS, &name, problem, &fix),
    }
}

fn verb(verb: &str, name: &str) -> String {
    format!("cxagent mcp {verb} {}", shell_quote(name))
}
