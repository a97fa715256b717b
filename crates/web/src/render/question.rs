//! The questions that stand in the conversation: may this call run, and the plan. Each is a form that the server reads.

use std::hash::{DefaultHasher, Hash, Hasher};

use agent_core::{Detail, Effect, Mode, Permission, Plan, PlanStep, Prompt, Question};
use cxagent_client::diff::patch_of_question;
use cxagent_client::permission::{self, ObjectKind};
use cxagent_client::words;
use maud::{Markup, html};

use super::code::{self, DiffStyle};
use super::markdown::markdown;
use super::{Context, form, icon};

/// A session that was resumed counts its questions anew, so an id alone could approve something else.
pub(crate) fn question_key(question: &Question) -> String {
    let mut hasher = DefaultHasher::new();
    serde_json::to_string(&question.prompt).unwrap_or_default().hash(&mut hasher);
    format!("question-{}-{:x}", question.id, hasher.finish())
}

pub(super) fn card(context: &Context<'_>, question: &Question) -> Markup {
    let (title, body) = match &question.prompt {
        Prompt::Permission(asked) => (permission::title(asked), may_it_run(context, asked)),
        Prompt::Plan { plan, modes } => ("Plan".into(), editable_plan(plan, modes)),
        Prompt::Form(asked) => (asked.title.clone(), form::body(asked)),
        _ => ("A question that this version cannot show".into(), html! { div.actions { (decline("Decline")) } }),
    };
    let key = question_key(question);
    html! {
        // `data-keep`: what the user has entered stays when the others change.
        form.question id=(key) data-question=(key) data-keep tabindex="-1" aria-labelledby={ (key) "-title" } autocomplete="off" novalidate {
            // Enter in a field presses a form's first button, which must not be one that approves.
            button hidden type="submit" data-do="enter" {}
            header {
                h2 id={ (key) "-title" } { @if title.is_empty() { "Question" } @else { (title) } }
                @if let Some(worker) = &question.worker { span.badge { (worker) } }
            }
            (body)
            p.problem.bad role="alert" {}
        }
    }
}

pub(super) fn decline(label: &str) -> Markup {
    html! { button.quiet name="choice" value="decline" formnovalidate { (label) } }
}

/// Everything that the gate gives is shown, and nothing is cut.
fn may_it_run(context: &Context<'_>, asked: &Permission) -> Markup {
    let is_command = asked.effects.iter().any(|effect| matches!(effect, Effect::Run(_) | Effect::RunUnsandboxed(_)));
    let facts = permission::facts(asked, |path| context.path(path));
    let is_news =
        |fact: &&permission::Fact| fact.kind == ObjectKind::RealPath || fact.object.trim() != asked.subject.trim();
    html! {
        @if !asked.subject.is_empty() { (code::block(if is_command { "bash" } else { "" }, &asked.subject)) }
        @for fact in facts.iter().filter(|fact| !fact.warning.is_empty()) { p.warning { strong { (fact.warning) } } }
        @for fact in facts.iter().filter(is_news) { p.text { (fact.verb) " " code { (fact.object) } } }
        @if let Some(reason) = permission::reason(asked) { p.text.muted { (reason) } }
        @match &asked.preview {
            Some(Detail::Diff { path, hunks }) => (code::diff(hunks, Some(path), DiffStyle::default())),
            Some(Detail::Text(text)) => @match patch_of_question(asked) {
                Some(patch) => (code::diff(patch, None, DiffStyle::default())),
                None => (code::block("", text)),
            },
            _ => {}
        }
        div.actions {
            button.primary name="choice" value="once" aria-keyshortcuts="1" {
                kbd aria-hidden="true" { "1" } @if asked.always.is_empty() { "Yes" } @else { "Yes, once" }
            }
            button name="choice" value="deny" aria-keyshortcuts="2" data-enter { kbd aria-hidden="true" { "2" } "No" }
            @for (index, rules) in asked.always.iter().enumerate() {
                button name="choice" value={ "always " (index) } aria-keyshortcuts=(index + 3) {
                    kbd aria-hidden="true" { (index + 3) } span { (with_code(&permission::grant_sentence(rules))) }
                }
            }
        }
        input name="message" placeholder="No, and say what to do instead…" aria-label="No, and say what to do instead" enterkeyhint="send";
    }
}

/// Only backticks count, since a rule's own characters must not be taken for Markdown.
fn with_code(sentence: &str) -> Markup {
    if sentence.contains("``") {
        return html! { (sentence) };
    }
    html! { @for (index, piece) in sentence.split('`').enumerate() { @if index % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

fn editable_plan(plan: &Plan, modes: &[Mode]) -> Markup {
    let modes = if modes.is_empty() { &[Mode::AlwaysAsk] } else { modes };
    html! {
        (markdown(&plan.summary))
        ol.sortable.steps { @for step in &plan.steps { (plan_step(step)) } }
        template { (plan_step(&PlanStep::default())) }
        div { button.quiet type="button" data-do="add-step" { (icon("plus")) "Add a step" } }
        textarea name="note" rows="1" placeholder="A note for the model" aria-label="A note for the model" {}
        div.actions {
            @for (index, mode) in modes.iter().enumerate() {
                button.primary[index == 0] name="choice" value={ "approve " (index) } { "Approve, and " (words::mode(*mode)) }
            }
            button name="choice" value="back" { "Send it back, with your edits and note" }
        }
    }
}

fn plan_step(step: &PlanStep) -> Markup {
    html! {
        li {
            div.grow {
                textarea name="step" rows="1" aria-label="Step" placeholder="What is to be done" { (step.text) }
                textarea.muted name="description" rows="1" aria-label="More about this step" placeholder="More about this step" { (step.description) }
            }
            (form::movers())
            button.quiet type="button" data-do="remove" aria-label="Remove this step" { (icon("close")) }
        }
    }
}
