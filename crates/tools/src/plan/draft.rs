//! A plan from a model's arguments, and as Markdown.

use agent_core::text::headline;
use agent_core::{Plan, PlanStep, ToolError};
use serde_json::Value;

use crate::support::text;

const MOST_STEPS: usize = 100;
const LONGEST_STEP: usize = 300;

/// Other agents' tools take one Markdown text, `plan`. Its list then gives the steps.
pub(super) fn read(arguments: &Value) -> Result<Plan, ToolError> {
    let mut plan = Plan::default();
    let prose = [text(arguments, "summary"), text(arguments, "plan")].map(str::trim).join("\n\n");
    let listed = arguments["steps"].as_array().or(arguments["plan"].as_array());
    plan.steps = listed.into_iter().flatten().filter_map(step).collect();
    plan.summary = prose.trim().into();
    if plan.steps.is_empty() {
        (plan.summary, plan.steps) = split_markdown(&plan.summary);
    }
    if plan.summary.is_empty() && plan.steps.is_empty() {
        return Err(r#"The plan is empty. Send {"summary": "the approach", "steps": [{"text": "…"}]}"#.into());
    }
    if plan.steps.len() > MOST_STEPS {
        return Err(format!("A plan has at most {MOST_STEPS} steps. Group them into larger ones.").into());
    }
    Ok(plan)
}

fn step(item: &Value) -> Option<PlanStep> {
    let title = item.as_str().or(item["text"].as_str()).or(item["step"].as_str()).unwrap_or_default();
    let whole = format!("{title}\n{}", text(item, "description"));
    let (first, rest) = whole.trim().split_once('\n').unwrap_or((whole.trim(), ""));
    let (first, short) = (first.trim(), headline(first, LONGEST_STEP));
    let description = if short == first { rest.to_owned() } else { format!("{first}\n{rest}") };
    (!short.is_empty()).then(|| PlanStep::new(short, description.trim()))
}

/// The prose, and the items of the numbered list, or of the bulleted one if there is no other.
fn split_markdown(markdown: &str) -> (String, Vec<PlanStep>) {
    let marker = if markdown.lines().any(|line| numbered(line).is_some()) { numbered } else { bulleted };
    let (mut prose, mut items) = (Vec::new(), Vec::<String>::new());
    let (mut in_item, mut in_code) = (false, false);
    let mut heading = None;
    for line in markdown.lines() {
        in_code ^= line.starts_with("```");
        in_item &= line.is_empty() || line.starts_with([' ', '\t']);
        match (marker(line).filter(|_| !in_code), items.last_mut()) {
            (Some(item), _) => {
                if items.is_empty() {
                    let above = prose.iter().rposition(|line: &&str| !line.trim().is_empty());
                    heading = above.filter(|at| *at > 0 && prose[*at].starts_with('#')).map(|at| prose.remove(at));
                }
                items.push(item.trim_start_matches("[ ] ").into());
                in_item = true;
            }
            (None, Some(item)) if in_item => item.extend(["\n", line.trim()]),
            _ => prose.push(line),
        }
    }
    // The steps are shown after all the prose, so their heading goes last.
    prose.extend(heading.into_iter().flat_map(|heading| ["", heading]));
    (prose.join("\n").trim().into(), items.into_iter().filter_map(|item| step(&item.into())).collect())
}

fn numbered(line: &str) -> Option<&str> {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix(". ").or(rest.strip_prefix(") ")).filter(|_| rest.len() < line.len())
}

fn bulleted(line: &str) -> Option<&str> {
    line.strip_prefix("- ").or(line.strip_prefix("* "))
}

pub(super) fn markdown(plan: &Plan) -> String {
    let mut text = format!("{}\n\n", plan.summary);
    for (step, number) in plan.steps.iter().zip(1..) {
        let marker = format!("{number}. ");
        text += &format!("{marker}{}\n", step.text);
        text.extend(step.description.lines().map(|line| format!("{}{line}\n", " ".repeat(marker.len()))));
    }
    text.trim().into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_markdown_plan_gives_its_list_as_steps() {
        let written = "# Fix\n- a remark\n\n1. Read it\n   with care\n2) Mend it\n\n```\n3. code\n```";
        let plan = read(&json!({"plan": written})).unwrap();
        assert_eq!(plan.steps, [PlanStep::new("Read it", "with care"), PlanStep::new("Mend it", "")]);
        assert_eq!(plan.summary, "# Fix\n- a remark\n\n```\n3. code\n```");
        assert_eq!(markdown(&read(&json!({"plan": "- [ ] one\n* two"})).unwrap()), "1. one\n2. two");
    }

    #[test]
    fn the_heading_of_the_steps_stays_with_them() {
        let plan = read(&json!({"plan": "# Fix\n## Steps\n1. Read it\n## Risks\nFew."})).unwrap();
        assert_eq!(markdown(&plan), "# Fix\n## Risks\nFew.\n\n## Steps\n\n1. Read it");
    }

    #[test]
    fn a_long_step_loses_no_words_and_an_empty_plan_is_refused() {
        let long = "word ".repeat(100);
        assert_eq!(read(&json!({"steps": [long, " "]})).unwrap().steps[0].description, long.trim());
        assert!(read(&json!({"steps": [" "]})).is_err());
    }

    #[test]
    fn a_fuzzed_markdown_plan_loses_no_word() {
        let fuzz = cxagent_testkit::fuzz::Fuzz::new(["# a\n- b\n\n1. c\n   d\n2) [ ] e\n```\n3. f\n```"]);
        let mut checked = 0;
        fuzz.tokens(&["\n1. ", "\n- ", "\n  ", "```"]).text(|written| {
            let shown = read(&json!({"plan": written})).map(|plan| markdown(&plan));
            checked += usize::from(shown.is_ok());
            let has_all = |shown: &String| written.chars().filter(|c| c.is_alphabetic()).all(|c| shown.contains(c));
            assert!(shown.ok().as_ref().is_none_or(has_all));
        });
        assert!(checked >= 500, "{checked}");
    }
}
