//! Commands whose only effect is to write or delete the files that they name.

use std::path::Path;

use super::expand::Arg;
use super::table::{self, Arguments};
use super::{Kind, scripts};
use crate::paths::ResolvedPath;
use crate::situation::Situation;

/// Of a folder that is moved or copied.
const MOST_ENTRIES: usize = 2_000;

pub(super) fn kind(situation: &Situation, name: &str, args: &[Arg], cwd: &Path) -> Option<Kind> {
    let resolve = |path: &&str| situation.resolve(&cwd.join(path));
    if let Some(program) = table::program(&format!("delete {name}")) {
        // A glob may match far more than the model has in mind.
        let named: Vec<_> = program.read(args).ok()?.operands.into_iter().map(Arg::known).collect::<Option<_>>()?;
        return Some(Kind::Deletes(named.iter().map(resolve).collect()));
    }
    let mut arguments = table::program(&format!("write {name}"))?.read(args).ok()?;
    let backup_suffix = if name == "sed" { take_plain_script(&mut arguments)? } else { "" };
    let operands = arguments.texts();
    let mut written: Vec<_> = operands.iter().map(resolve).collect();
    if !backup_suffix.is_empty() {
        written.extend(operands.iter().map(|file| resolve(&format!("{file}{backup_suffix}").as_str())));
    }
    if matches!(name, "cp" | "mv") {
        let (target, sources) = operands.split_last()?;
        let target = cwd.join(target);
        for source in sources {
            // `cp -r a/. b` spills a's files into b, whatever their names.
            let own_name = Path::new(source).file_name().filter(|_| !source.ends_with(['.', '/']) || name == "mv")?;
            let arrival = if situation.disk.is_folder(&target) { target.join(own_name) } else { target.clone() };
            moves_plainly(situation, &cwd.join(source), &arrival)?;
            written.push(situation.resolve(&arrival));
        }
        if name == "cp" {
            written.drain(..sources.len());
        }
    }
    Some(Kind::Writes(written))
}

/// Leaves the files that `sed -i` edits as the operands, and gives the ending of their backups.
fn take_plain_script<'a>(arguments: &mut Arguments<'a>) -> Option<&'a str> {
    let suffix = arguments.values(&["i", "in-place"]).last()?;
    // BSD's sed takes the next word for the ending, so there it must be the empty one.
    let has_empty_word = suffix.is_empty() && arguments.texts().first() == Some(&"");
    if has_empty_word {
        arguments.operands.remove(0);
    }
    let is_plain = if arguments.has(&["e", "expression"]) {
        arguments.values(&["e", "expression"]).all(scripts::sed_only_edits)
    } else {
        scripts::sed_only_edits(arguments.take_first().ok()?)
    };
    let is_clear = has_empty_word || !suffix.is_empty() || cfg!(target_os = "linux");
    (is_plain && is_clear && !suffix.contains(['/', '*'])).then_some(suffix)
}

/// Nothing that arrives may be a link, which the rest of the line could write through, or have a name that matters.
fn moves_plainly(situation: &Situation, source: &Path, arrival: &Path) -> Option<()> {
    let disk = &situation.disk;
    if !disk.has_entry(source) {
        // The line makes it first, perhaps as a folder that could become `.claude`.
        let below = arrival.strip_prefix(&situation.places.folder).ok()?;
        return below.iter().all(|name| !name.as_encoded_bytes().starts_with(b".")).then_some(());
    }
    let mut waiting = vec![(source.to_owned(), arrival.to_owned())];
    for _ in 0..MOST_ENTRIES {
        let Some((from, to)) = waiting.pop() else { return Some(()) };
        let matters = |it: ResolvedPath| {
            !situation.places.is_inside(&it.real)
                || situation.protection(&it).is_some()
                || situation.is_named_by_rule(&it)
        };
        let [here, there] = [&from, &to].map(|path| situation.resolve(path));
        if disk.is_link(&from) || situation.is_guarded(&here) || matters(there) || (from != source && matters(here)) {
            return None;
        }
        if disk.is_folder(&from) {
            waiting.extend(disk.entries(&from).map(|entry| (entry.path(), to.join(entry.file_name()))));
        }
    }
    None
}
