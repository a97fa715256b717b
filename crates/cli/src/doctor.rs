//! `cxagent doctor`: the findings as they come, or as one JSON object.

use std::time::Duration;

use agent_core::text::count;
use cxagent_runtime::Options;
use cxagent_runtime::doctor::{Checkup, Finding, Status};
use serde_json::json;

use cxagent_headless::print;
use cxagent_headless::{FAILED, Failure};

const NAME_WIDTH: usize = 10;

#[derive(clap::Args)]
pub(crate) struct DoctorOptions {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Try only this provider, named as for a session
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// How long any one step may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

pub(crate) async fn run(mut options: Options, own: DoctorOptions) -> Result<u8, Failure> {
    options.model = own.model.or(options.model);
    let mut checkup = Checkup::new(options);
    checkup.patience = Duration::from_secs(own.timeout);
    checkup.themes = cxagent_tui::THEMES.iter().map(ToString::to_string).collect();
    checkup.check_key = cxagent_tui::check_key_binding;

    let version = env!("CARGO_PKG_VERSION");
    let system = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH);
    let show = |text: String| if own.json { Ok(()) } else { print(&text) };
    let (mut findings, mut printed) = (Vec::<Finding>::new(), show(format!("cxagent {version} on {system}")));
    let report = |finding: Finding| {
        let is_first = findings.last().is_none_or(|last| last.area != finding.area);
        let heading = if is_first { format!("\n{}\n", finding.area) } else { String::new() };
        if printed.is_ok() {
            printed = show(heading + &lines(&finding));
        }
        findings.push(finding);
    };
    checkup.run(report).await?;
    printed?;

    let [failed, warned] =
        [Status::Failed, Status::Warning].map(|status| findings.iter().filter(|it| it.status == status).count() as u64);
    print(&match (own.json, failed + warned) {
        (true, _) => json!({"version": version, "system": system, "ok": failed == 0, "findings": findings}).to_string(),
        (false, 0) => "\nAll is well.".into(),
        (false, _) => format!("\n{}, {}.", count(failed, "failure"), count(warned, "warning")),
    })?;
    Ok(if failed == 0 { 0 } else { FAILED })
}

fn lines(finding: &Finding) -> String {
    let mark = match finding.status {
        Status::Ok => "ok",
        Status::Warning => "warn",
        Status::Failed => "FAIL",
        _ => "-",
    };
    let name = if finding.check.is_empty() { String::new() } else { format!("{:NAME_WIDTH$}  ", finding.check) };
    let start = format!("  {mark:4}  {name}");
    let text = finding.fix.iter().fold(finding.detail.clone(), |text, fix| format!("{text}\nFix: {fix}"));
    let indent = format!("\n{}", " ".repeat(start.chars().count()));
    start + &text.replace('\n', &indent)
}
