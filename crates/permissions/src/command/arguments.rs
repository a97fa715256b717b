//! What the words and redirects of a command come to, in one state of the shell.

use super::expand::{self, Arg, Letter};
use super::walk::{MOST_STEPS, ShellState, Walker};
use super::{Nature, Part, PathUse, short, variables};
use crate::shell::syntax::{Expansion, Piece, Redirect, Word};

const LONGEST_VALUE: usize = 4_096;
/// So many arguments, or letters, from one word cost as much as a command.
const ARGUMENTS_A_STEP: usize = 20;
const LETTERS_A_STEP: usize = 2_048;
/// What these name is no file.
const NO_FILES: &[&str] = &["/dev/null", "/dev/stdout", "/dev/stderr"];

impl Walker<'_> {
    pub(super) fn redirect(&mut self, redirect: &Redirect, state: &ShellState, part: &mut Part) {
        let (word, writes) = match redirect {
            Redirect::HereString(_) | Redirect::Heredoc(_) => {
                redirect.word().map(|word| self.value(word, state, part));
                return;
            }
            // Not 0: the input may be a file, which `>/dev/stdout` would then overwrite.
            Redirect::Duplicate(word) if matches!(word.text().as_bytes(), [b'-' | b'1' | b'2']) => return,
            Redirect::Duplicate(word) => {
                part.worsen(Nature::Unclear("it redirects to an unusual descriptor".into()));
                (word, true)
            }
            Redirect::Read(word) => (word, false),
            Redirect::Write(word) => (word, true),
        };
        for target in self.arguments(word, state, part) {
            let path = target.text().and_then(|target| Some(state.cwd.as_ref()?.join(target)));
            match (path, target.text()) {
                (_, Some(target)) if NO_FILES.contains(&target) && (writes || target == NO_FILES[0]) => {}
                (_, Some(target)) if target.starts_with("/dev/tcp/") || target.starts_with("/dev/udp/") => {
                    part.hosts.extend(target.split('/').nth(3).map(str::to_lowercase));
                    part.worsen(Nature::Unclear("it opens a network connection".into()));
                }
                (Some(path), _) if writes => part.path_uses.push(PathUse::Writes(self.situation.resolve(&path))),
                (Some(path), _) => part.path_uses.push(PathUse::Reads(self.situation.resolve(&path))),
                (None, _) => part.worsen(Nature::Unclear("it is not known where its redirect leads".into())),
            }
        }
    }

    /// The one value of a word that is neither split nor globbed, as in an assignment.
    pub(super) fn value(&mut self, word: &Word, state: &ShellState, part: &mut Part) -> Option<String> {
        let letters = self.letters(word, state, part, false)?;
        let has_late_tilde = letters.windows(2).any(|pair| pair == [(':', true), ('~', true)]);
        let letters = expand::tilde(letters, self.situation.places.home.as_deref())?;
        (!has_late_tilde && letters.len() <= LONGEST_VALUE).then(|| expand::text_of(&letters))
    }

    pub(super) fn arguments(&mut self, word: &Word, state: &ShellState, part: &mut Part) -> Vec<Arg> {
        let has_time = self.steps <= MOST_STEPS;
        let arguments = self.letters(word, state, part, true).filter(|_| has_time).and_then(|letters| {
            let words = expand::braces(&letters)?;
            // Braces act first, so they can make a variable's name, or a variable of a lone `$`.
            if words != [letters.as_slice()] && (self.posix || word.has_expansion() || letters.contains(&('$', true))) {
                return None;
            }
            let mut arguments = Vec::new();
            for letters in words {
                let letters = expand::tilde(letters, self.situation.places.home.as_deref())?;
                arguments.extend(self.globber.expand(&self.situation.disk, &letters, state.cwd.as_deref())?);
            }
            Some(arguments)
        });
        self.steps += arguments.as_ref().map_or(0, Vec::len) / ARGUMENTS_A_STEP;
        let listed = self.globber.listed.drain(..).map(|folder| self.situation.resolve(&folder));
        part.path_uses
            .extend(listed.filter(|resolved| !self.situation.places.is_inside(&resolved.real)).map(PathUse::Names));
        arguments.unwrap_or_else(|| vec![Arg::Unknown])
    }

    /// Puts in the values of variables, and judges the substitutions. `None` if something is not known.
    fn letters(&mut self, word: &Word, state: &ShellState, part: &mut Part, splits: bool) -> Option<Vec<Letter>> {
        let (mut letters, mut known) = (Vec::new(), true);
        for piece in &word.0 {
            match piece {
                Piece::Bare(text) => letters.extend(text.chars().map(|c| (c, true))),
                Piece::Quoted(text) => letters.extend(text.chars().map(|c| (c, false))),
                Piece::Expansion { kind, quoted, .. } => {
                    let stays_whole = |value: &String| {
                        *quoted
                            || !splits
                            || !(value.is_empty() || value.contains([' ', '\t', '\n', '*', '?', '[', ']', '\\']))
                    };
                    match self.expansion(kind, state, part).filter(stays_whole) {
                        Some(value) if letters.len() <= LONGEST_VALUE => {
                            letters.extend(value.chars().map(|c| (c, false)))
                        }
                        _ => known = false,
                    }
                    // The name of a pipe is not known, but alone in its word it is as harmless as this one.
                    known &= !matches!(kind, Expansion::Process(_)) || word.0.len() == 1;
                }
            }
        }
        self.steps += letters.len() / LETTERS_A_STEP;
        known.then_some(letters)
    }

    fn expansion(&mut self, kind: &Expansion, state: &ShellState, part: &mut Part) -> Option<String> {
        let cwd = || Some(state.cwd.as_ref()?.to_str()?.to_owned());
        match kind {
            Expansion::Variable(name) => match (state.variables.get(name), name.as_str()) {
                (Some(value), _) => value.clone(),
                (None, "PWD") => cwd(),
                (None, "HOME") => Some(self.situation.places.home.as_ref()?.to_str()?.to_owned()),
                (None, _) => {
                    if !variables::is_public(name) && !variables::is_scratch(name) {
                        part.worsen(Nature::LooksSomewhere(format!("${} may hold a secret", short(name))));
                    }
                    None
                }
            },
            Expansion::Output(list) => {
                self.list(list, vec![state.clone()]);
                let pipelines = list.iter().flat_map(|chain| &chain.pipelines);
                match pipelines.flat_map(|(_, pipeline)| &pipeline.commands).collect::<Vec<_>>()[..] {
                    [command] if command.source == "pwd" => cwd(),
                    [command] => Some(command.printed_heredoc()?.trim_end_matches('\n').into()),
                    _ => None,
                }
            }
            Expansion::Process(list) => {
                self.list(list, vec![state.clone()]);
                Some(NO_FILES[0].into())
            }
            Expansion::Computed(inside) => {
                self.letters(inside, state, part, false);
                part.worsen(Nature::Unclear("arithmetic and `${…}` with an operator can assign and execute".into()));
                None
            }
        }
    }
}
