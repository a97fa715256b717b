//! Takes the marks out of a line's output, and reads what each check wrote between its two.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::SystemTime;

use agent_core::Authority;
use agent_core::text::shell_quote;

use super::context::Repeat;
use super::plan::{Plan, Site};
use super::{CheckKind, CheckRun, CheckStatus, report};
use crate::shell::jobs::JobEnd;
use crate::support::{CallKey, relative};
use crate::verify::runners::{Reader, TestResults};

const MARK_START: u8 = 0x1e;
const LONGEST_MARK: usize = 8 << 10;
/// A loop can run one check any number of times. Past this, none of the line's runs can count as a pass.
const MOST_RUNS: usize = 1000;
/// The shell found no such program, or could not run it.
const NEVER_RAN: [i32; 2] = [126, 127];
const BROKEN_PIPE: i32 = 128 + 13;

/// Who runs the line, and where.
#[derive(Clone)]
pub(in crate::shell) struct Origin {
    pub(in crate::shell) folder: PathBuf,
    pub(in crate::shell) authority: Authority,
    pub(in crate::shell) confined: bool,
    pub(in crate::shell) call: CallKey,
}

pub(in crate::shell) struct Watcher {
    sites: Vec<Site>,
    origin: Origin,
    /// For the output and for the copies.
    marks: Option<[MarkFinder; 2]>,
    output: Stream,
    copies: Stream,
    /// If the whole line is one check, it alone is reported.
    whole: Option<(Site, Stream)>,
}

/// The stretches of one pipe's bytes.
#[derive(Default)]
struct Stream {
    stretches: Vec<Stretch>,
    /// The indices of those that have begun and not ended.
    open: Vec<usize>,
    has_overflowed: bool,
}

struct Stretch {
    site: usize,
    folder: PathBuf,
    started: SystemTime,
    /// With no code if it was stopped.
    end: Option<(Option<i32>, SystemTime)>,
    reader: Option<Reader>,
    results: Option<TestResults>,
    cannot_start: bool,
    printed: u64,
    /// Another check ran at the same time, so nobody can say who wrote what.
    is_shared: bool,
    lost_reader: bool,
    is_reported: bool,
}

impl Watcher {
    pub(in crate::shell) fn new(plan: Plan, origin: Origin) -> Self {
        let (marks, sites) = match plan.marked {
            Some((_, word, sites)) => (Some([MarkFinder::new(&word), MarkFinder::new(&word)]), sites),
            None => (None, Vec::new()),
        };
        let whole = plan.whole.map(|site| {
            let mut stream = Stream::default();
            stream.begin(0, origin.folder.clone());
            (site, stream)
        });
        Self { sites, origin, marks, output: Stream::default(), copies: Stream::default(), whole }
    }

    /// Takes more of the line's output, and gives it without marks.
    pub(in crate::shell) fn output(&mut self, bytes: &[u8], is_last: bool) -> Vec<u8> {
        let shown = self.without_marks(bytes, is_last);
        self.whole.iter_mut().for_each(|(_, stream)| stream.write(&shown));
        shown
    }

    fn without_marks(&mut self, bytes: &[u8], is_last: bool) -> Vec<u8> {
        let Some([finder, _]) = &mut self.marks else { return bytes.to_vec() };
        let mut shown = Vec::with_capacity(bytes.len());
        finder.split(bytes, is_last, |piece| match piece {
            Piece::Text(text) => {
                self.output.write(text);
                shown.extend_from_slice(text);
            }
            Piece::Mark(_, site, _) if site >= self.sites.len() => {}
            Piece::Mark(b'b', site, folder) => self.output.begin(site, OsStr::from_bytes(folder).into()),
            Piece::Mark(b'e', site, code) => self.output.end(site, String::from_utf8_lossy(code).parse().ok()),
            Piece::Mark(_, site, _) => {
                let last = self.output.stretches.iter_mut().rfind(|stretch| stretch.site == site);
                last.into_iter().for_each(|stretch| stretch.lost_reader = true);
            }
        });
        shown
    }

    /// Takes more of what checks wrote to pipes and files.
    pub(in crate::shell) fn copy(&mut self, bytes: &[u8], is_last: bool) {
        let Some([_, finder]) = &mut self.marks else { return };
        finder.split(bytes, is_last, |piece| match piece {
            Piece::Text(text) => self.copies.write(text),
            Piece::Mark(_, site, _) => {
                self.copies.end_all(None);
                self.copies.begin(site, PathBuf::new());
            }
        });
    }

    /// The runs that have ended since the last call. The shell has ended, and if `is_over` so has all that it started.
    pub(in crate::shell) fn settle(&mut self, end: JobEnd, is_over: bool) -> Vec<CheckRun> {
        let inner = self.marked_runs(is_over);
        let Some((site, stream)) = &mut self.whole else { return inner };
        stream.end_all(end.exit_code());
        let Some(mut stretch) = stream.stretches.pop() else { return Vec::new() };
        let mut run = stretch.run(None, site, &self.origin);
        run.is_whole_line = true;
        let tests: Vec<_> = inner.into_iter().filter(|inner| inner.kind == CheckKind::Test).collect();
        if self.copies.stretches.iter().any(|copy| copy.printed > 0) {
            run.results = report::sum(&tests).or(run.results);
        }
        // As in `pytest | tail`.
        let hidden = report::standing(&tests).into_iter().find(|test| test.status != CheckStatus::Exited(0));
        if let Some(test) = hidden.filter(|_| run.status == CheckStatus::Exited(0)) {
            run.status = test.status;
            run.is_whole_line = false;
        }
        vec![run]
    }

    fn marked_runs(&mut self, is_over: bool) -> Vec<CheckRun> {
        if is_over {
            self.output.end_all(None);
        }
        if self.output.open.is_empty() {
            self.copies.end_all(None);
        }
        let mut runs: Vec<(usize, CheckRun)> = Vec::new();
        for (index, site) in self.sites.iter().enumerate() {
            let mut copies = self.copies.stretches.iter_mut().filter(|copy| copy.site == index);
            for stretch in self.output.stretches.iter_mut().filter(|stretch| stretch.site == index) {
                let copy = copies.next();
                if stretch.end.is_none() || std::mem::replace(&mut stretch.is_reported, true) {
                    continue;
                }
                let mut run = stretch.run(copy, site, &self.origin);
                if self.output.has_overflowed && run.passed() {
                    run.status = CheckStatus::Interrupted;
                }
                match runs.last_mut() {
                    // As in `for file in a b; do pytest $file; done`, where the second run does not make up for the first.
                    Some((same, earlier)) if *same == index && !site.is_literal => combine(earlier, run),
                    _ => runs.push((index, run)),
                }
            }
        }
        runs.sort_by_key(|(_, run)| run.started);
        runs.into_iter().map(|(_, run)| run).collect()
    }
}

fn combine(earlier: &mut CheckRun, later: CheckRun) {
    if earlier.status == CheckStatus::Exited(0) {
        earlier.status = later.status;
    }
    if let Some(results) = later.results {
        earlier.results.get_or_insert_default().add(results);
    }
    earlier.ended = later.ended;
    earlier.printed += later.printed;
}

impl Stream {
    fn begin(&mut self, site: usize, folder: PathBuf) {
        if self.stretches.len() == MOST_RUNS {
            self.has_overflowed = true;
            return;
        }
        for index in &self.open {
            self.stretches[*index].is_shared = true;
            self.stretches[*index].reader = None;
        }
        let is_shared = !self.open.is_empty();
        self.open.push(self.stretches.len());
        self.stretches.push(Stretch {
            site,
            folder,
            started: SystemTime::now(),
            end: None,
            reader: (!is_shared).then(Reader::default),
            results: None,
            cannot_start: false,
            printed: 0,
            is_shared,
            lost_reader: false,
            is_reported: false,
        });
    }

    fn write(&mut self, bytes: &[u8]) {
        if let [index] = self.open[..] {
            let stretch = &mut self.stretches[index];
            stretch.printed += bytes.len() as u64;
            stretch.reader.iter_mut().for_each(|reader| reader.push(bytes));
        }
    }

    fn end(&mut self, site: usize, code: Option<i32>) {
        if let Some(at) = self.open.iter().position(|index| self.stretches[*index].site == site) {
            self.stretches[self.open.remove(at)].close(code);
        }
    }

    fn end_all(&mut self, code: Option<i32>) {
        self.open.drain(..).for_each(|index| self.stretches[index].close(code));
    }
}

impl Stretch {
    fn close(&mut self, code: Option<i32>) {
        self.end = Some((code, SystemTime::now()));
        if let Some(reader) = self.reader.take() {
            self.cannot_start = reader.cannot_start();
            self.results = reader.finish();
        }
    }

    fn run(&mut self, copy: Option<&mut Self>, site: &Site, origin: &Origin) -> CheckRun {
        let (code, ended) = self.end.unwrap_or((None, self.started));
        let copy = copy.filter(|_| !self.is_shared);
        let cannot_start = self.cannot_start || copy.as_ref().is_some_and(|copy| copy.cannot_start);
        // What a pipeline passes on is in both, so they are not added up.
        let results = copy.and_then(|copy| copy.results.take()).or(self.results.take());
        let results = results.filter(|_| matches!(site.check.kind, CheckKind::Test | CheckKind::Configured));
        let has_failures = results.as_ref().is_some_and(TestResults::has_failures);
        let is_untried = !has_failures && results.as_ref().is_none_or(TestResults::ran_none);
        let status = match code {
            Some(0) => CheckStatus::Exited(0),
            Some(code) if NEVER_RAN.contains(&code) || cannot_start && is_untried => CheckStatus::CouldNotStart,
            Some(code) if has_failures || !self.lost_reader && code != BROKEN_PIPE => CheckStatus::Exited(code),
            _ => CheckStatus::Interrupted,
        };
        let repeat = match &site.repeat {
            Repeat::InItsFolder(line) if self.folder != origin.folder => {
                let folder = relative(&origin.folder, &self.folder);
                let dot = if folder.starts_with('-') { "./" } else { "" };
                Some(format!("cd {dot}{} && {line}", shell_quote(&folder)))
            }
            Repeat::InItsFolder(line) | Repeat::FromTheStart(line) => Some(line.clone()),
            Repeat::Impossible => None,
        };
        // The project's check is that only in the project's folder.
        let is_elsewhere = site.check.kind == CheckKind::Configured && self.folder != origin.folder;
        CheckRun {
            kind: if is_elsewhere { CheckKind::Test } else { site.check.kind },
            command: site.command.clone(),
            program: site.check.program.clone(),
            arguments: site.check.arguments.clone(),
            folder: self.folder.clone(),
            repeat,
            agent_folder: origin.folder.clone(),
            authority: origin.authority,
            confined: origin.confined,
            call: origin.call.clone(),
            status,
            results,
            started: self.started,
            ended,
            may_write_after: site.may_write_after,
            in_background: false,
            printed: self.printed,
            is_whole_line: false,
        }
    }
}

pub(super) enum Piece<'a> {
    Text(&'a [u8]),
    /// Its letter, its site and its value.
    Mark(u8, usize, &'a [u8]),
}

/// Finds marks in bytes that come in any pieces. A mark is `\x1e`, a random word, a letter, a site, a space, a value
/// and a NUL.
pub(super) struct MarkFinder {
    prefix: Vec<u8>,
    /// What may be the start of a mark.
    held: Vec<u8>,
}

impl MarkFinder {
    pub(super) fn new(word: &str) -> Self {
        Self { prefix: [&[MARK_START], word.as_bytes()].concat(), held: Vec::new() }
    }

    pub(super) fn split(&mut self, bytes: &[u8], is_last: bool, mut each: impl FnMut(Piece<'_>)) {
        self.held.extend_from_slice(bytes);
        let all = &self.held[..];
        let mut done = 0;
        let mut kept = all.len();
        for start in memchr::memchr_iter(MARK_START, all) {
            let rest = &all[start..];
            if start < done || !rest.starts_with(&self.prefix) && !self.prefix.starts_with(rest) {
                continue;
            }
            let Some(length) = memchr::memchr(0, &rest[..rest.len().min(LONGEST_MARK)]) else {
                if !is_last && rest.len() < LONGEST_MARK {
                    kept = start;
                    break;
                }
                continue;
            };
            if let Some(mark) = read_mark(&rest[self.prefix.len()..length]) {
                each(Piece::Text(&all[done..start]));
                each(mark);
                done = start + length + 1;
            }
        }
        each(Piece::Text(&all[done..kept]));
        self.held.drain(..kept);
    }
}

fn read_mark(body: &[u8]) -> Option<Piece<'_>> {
    let (letter, rest) = body.split_first()?;
    let space = memchr::memchr(b' ', rest)?;
    Some(Piece::Mark(*letter, str::from_utf8(&rest[..space]).ok()?.parse().ok()?, &rest[space + 1..]))
}
