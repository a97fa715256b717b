//! `find`, with the tests and actions that only print.

use super::expand::Arg;
use super::looks::{Look, Looked, READERS, all_known, does_more};
use super::search::{NameFilter, Search};
use super::walk::Input;
use super::{PathUse, short};

const PLAIN: &[&str] = &[
    "(",
    ")",
    "!",
    "-not",
    "-a",
    "-and",
    "-o",
    "-or",
    "-print",
    "-print0",
    "-prune",
    "-quit",
    "-ls",
    "-empty",
    "-depth",
    "-xdev",
    "-true",
    "-false",
    "-readable",
    "-writable",
    "-executable",
];
const VALUED: &[&str] = &[
    "-name",
    "-iname",
    "-path",
    "-ipath",
    "-wholename",
    "-regex",
    "-iregex",
    "-regextype",
    "-type",
    "-maxdepth",
    "-mindepth",
    "-size",
    "-mtime",
    "-mmin",
    "-ctime",
    "-cmin",
    "-atime",
    "-amin",
    "-newermt",
    "-perm",
    "-user",
    "-group",
    "-links",
    "-lname",
    "-printf",
    "-newer",
];

impl Look<'_, '_> {
    pub(super) fn find(&mut self, args: &[Arg]) -> Looked {
        let is_root = |arg: &&Arg| arg.text().is_some_and(|text| !text.starts_with(['-', '(', '!']));
        let mut roots: Vec<_> = args.iter().take_while(is_root).filter_map(Arg::text).collect();
        let (expression, runs) = split_action(&args[roots.len()..]);
        let expression = all_known("find", expression)?;
        if roots.is_empty() {
            roots.push(".");
        }
        let mut terms = Vec::new();
        let mut rest = expression.as_slice();
        while let [word, after @ ..] = rest {
            let (value, after) = match after {
                _ if PLAIN.contains(word) => ("", after),
                [value, after @ ..] if VALUED.contains(word) => (*value, after),
                _ => return Err(does_more(&format!("`find {}`", short(word)))),
            };
            if *word == "-newer" {
                self.use_paths(&[value], PathUse::Names);
            }
            terms.push((*word, value));
            rest = after;
        }
        self.use_paths(&roots, PathUse::Names);
        let has = |wanted: &str| terms.iter().any(|(word, _)| *word == wanted);
        if let Some((program, own)) = runs {
            // The action belongs to the last branch, which is at most as wide as all of them.
            let names = printed_names(&terms).filter(|_| {
                !has("-print")
                    && !has("-print0")
                    && terms.last().is_none_or(|(word, _)| !["-o", "-or", "!", "-not"].contains(word))
            });
            let filters = names.into_iter().flatten().map(|name| NameFilter::Include(name.into())).collect();
            let found = Search { filters, ends_in_nul: true, ..self.search_of(&roots) };
            let looked = self.fed(program, &[own, &[Arg::Unknown]].concat(), Input::Names(found), true);
            return looked.map_err(|_| does_more("`find -exec`"));
        }
        if has("-printf") || has("-ls") || (has("-print") && has("-print0")) {
            return Ok(None);
        }
        let filters =
            printed_names(&terms).into_iter().flatten().map(|name| NameFilter::Include(name.into())).collect();
        Ok(Some(Search { filters, ends_in_nul: has("-print0"), ..self.search_of(&roots) }))
    }
}

/// The expression before a closing `-exec PROGRAM ARGUMENTS {} ;`, and that program with its arguments.
fn split_action(expression: &[Arg]) -> (&[Arg], Option<(&str, &[Arg])>) {
    let is_plain = |arg: &Arg| arg.known().is_some_and(|word| !word.contains("{}") && word != ";");
    let at = expression.iter().position(|arg| arg.known() == Some("-exec")).unwrap_or(expression.len());
    match &expression[at..] {
        [_, Arg::Known(program), own @ .., Arg::Known(name), Arg::Known(end)]
            if name == "{}"
                && [";", "+"].contains(&end.as_str())
                && own.iter().all(is_plain)
                && READERS.contains(&program.as_str()) =>
        {
            (&expression[..at], Some((program, own)))
        }
        _ => (expression, None),
    }
}

/// A word of the expression, with its value.
type Term<'a> = (&'a str, &'a str);
/// Patterns of which a file's name must match one. `None` stands for any name.
type Names<'a> = Option<Vec<&'a str>>;

fn printed_names<'a>(terms: &[Term<'a>]) -> Names<'a> {
    const MOST_TERMS: usize = 200;
    let mut rest = Some(terms).filter(|terms| terms.len() <= MOST_TERMS)?;
    let mut branches = branches(&mut rest);
    match terms.iter().position(|(word, _)| matches!(*word, "-print" | "-print0")) {
        _ if !rest.is_empty() => None,
        None => either(branches),
        // An action at the very end belongs to the last branch, and the others print nothing.
        Some(at) if at + 1 == terms.len() => branches.pop()?,
        Some(_) => None,
    }
}

/// The names that each side of `-o` can be true of, up to the closing bracket.
fn branches<'a>(rest: &mut &[Term<'a>]) -> Vec<Names<'a>> {
    let (mut all, mut branch, mut negated) = (Vec::new(), None, false);
    while let Some(&(word, value)) = rest.split_off_first() {
        let names = match word {
            ")" => break,
            "(" => either(branches(rest)),
            "-name" => Some(vec![value]),
            _ => None,
        };
        branch = branch.or(names.filter(|_| !negated));
        negated = matches!(word, "!" | "-not");
        if matches!(word, "-o" | "-or") {
            all.push(branch.take());
        }
    }
    all.push(branch);
    all
}

fn either(branches: Vec<Names<'_>>) -> Names<'_> {
    branches.into_iter().collect::<Option<Vec<_>>>().map(|names| names.concat())
}
