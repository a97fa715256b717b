//! The rules that cover a [`Kind`] of command: `shell_write`, `shell_delete`, `curl`, `gh`, `gh_api` and `git`.

use crate::Rule;
use crate::command::{Kind, Nature, Part, PathUse};
use crate::paths::ResolvedPath;
use crate::rule::{PathPattern, Subject};
use crate::situation::Situation;

/// The allow rule that covers all that a command of this kind does.
pub(super) fn grant<'a>(situation: &'a Situation, kind: &Kind) -> Option<&'a Rule> {
    situation.rules.allow.iter().find(|rule| match (&rule.subject, kind) {
        (Subject::ShellWrite(pattern), Kind::Writes(paths)) | (Subject::ShellDelete(pattern), Kind::Deletes(paths)) => {
            let grants = |path: &ResolvedPath| match pattern {
                Some(pattern) => pattern.grants(path, &situation.places, &situation.surroundings),
                None => situation.places.is_inside(&path.real),
            };
            paths
                .iter()
                .all(|path| is_ordinary(situation, path) && (grants(path) || path.real == situation.places.folder))
        }
        (_, Kind::Named(name)) => rule.covers_kind(name),
        _ => false,
    })
}

/// The rule that "always" would keep.
pub(super) fn offer(situation: &Situation, kind: &Kind) -> Option<String> {
    let (rule, paths) = match kind {
        Kind::Writes(paths) => ("shell_write(./**)", paths),
        Kind::Deletes(paths) => ("shell_delete(./**)", paths),
        Kind::Named(rule) => return Some(rule.clone()),
    };
    let is_covered = |path: &ResolvedPath| situation.places.is_inside(&path.real) && is_ordinary(situation, path);
    (situation.trusted && paths.iter().all(is_covered)).then(|| rule.into())
}

/// Whether this ask or deny rule covers the part. One for files holds for every program that is seen to change them.
pub(super) fn restricts(situation: &Situation, rule: &Rule, part: &Part) -> bool {
    let covers = |pattern: &Option<PathPattern>, path: &ResolvedPath| {
        pattern.as_ref().is_none_or(|it| it.restricts(path, &situation.places, &situation.surroundings))
    };
    let removes = part
        .forms
        .iter()
        .any(|form| matches!(&form[..], [Some(name), ..] if ["rm", "rmdir", "unlink"].contains(&&**name)));
    let changes = |pattern| {
        part.path_uses
            .iter()
            .any(|it| matches!(it, PathUse::Writes(path) | PathUse::Changes(path) if covers(pattern, path)))
    };
    match (&rule.subject, &part.kind) {
        (Subject::ShellWrite(pattern), _) => changes(pattern),
        (Subject::ShellDelete(pattern), _) => removes && changes(pattern),
        (_, Some(Kind::Named(name))) => rule.covers_kind(name) || is_stronger_form(rule, name),
        // Where the kind cannot be told, as with `git push --force`, it may be this one or a worse one.
        _ => {
            let command = command_of(rule);
            let begins = |form: &Vec<Option<String>>| {
                form.iter().take(command.len()).map(Option::as_deref).eq(command.iter().map(|word| Some(&**word)))
            };
            matches!(part.nature, Nature::Runs(_) | Nature::Unclear(_)) && part.forms.iter().any(begins)
        }
    }
}

/// Whether `kind` is such as `git(reset --hard)` and the rule such as `git(reset)`.
fn is_stronger_form(rule: &Rule, kind: &str) -> bool {
    kind.split_once(' ').is_some_and(|(start, _)| start.starts_with("git(") && rule.covers_kind(&format!("{start})")))
}

/// The words with which the commands that this rule is about begin.
fn command_of(rule: &Rule) -> Vec<String> {
    let text = rule.to_string();
    let count = if text.starts_with("git(") || text.starts_with("gh_api(") { 2 } else { 1 };
    text.split(['(', ')', ' ', '_']).take(count).filter(|word| *word != "*").map(Into::into).collect()
}

fn is_ordinary(situation: &Situation, path: &ResolvedPath) -> bool {
    situation.protection(path).is_none() && !situation.is_secret(path) && !situation.is_named_by_rule(path)
}
