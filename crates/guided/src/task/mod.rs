//! A request as tasks. Where its verb settles what is wanted, the model is spared the question, which it gets wrong
//! more often than the verb does.

mod mentions;

use agent_core::Message;
use agent_core::text::clip;

use super::guide::{Guide, Interruption, Question, assistant};
use super::words::{Terms, has_any, is_in, names};
pub(super) use mentions::{Mention, is_path};

const POLITE: &str = "please can could would will you now also then next ok okay and but so just let s us i d like \
    want to hi hello hey thanks thank first finally actually";
const ASKING: &str = "what which who whom whose when where why how is are was were does did do should has have \
    explain describe summarize summarise tell show list find search locate review read look compare \
    continue resume";
const VERBS: [(Kind, &str); 6] = [
    (Kind::Run, "run rerun execute launch"),
    (Kind::Rename, "rename"),
    (Kind::Create, "create write generate"),
    (Kind::Add, "add append prepend insert"),
    (Kind::Remove, "remove delete drop strip erase"),
    (
        Kind::Edit,
        "change fix set update edit modify replace make use switch turn increase decrease raise lower reduce bump \
         correct repair refactor rewrite convert implement enable disable sort simplify move wrap handle document",
    ),
];
const REMOVING: &str = "remove delete drop strip erase without replace instead inline";
const ON_FILES: &str = "remove delete erase move copy rename";
/// A longer first paragraph is a text to work on rather than an instruction.
const LONGEST_INSTRUCTION: usize = 600;
const MOST_TASKS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Question,
    Run,
    Rename,
    /// A new file, or else an addition to one.
    Create,
    Add,
    Edit,
    Remove,
}

#[derive(Clone, Debug)]
pub(super) struct Task {
    /// All that the user wrote for it.
    pub(super) text: String,
    /// Its first paragraph, which says what to do.
    pub(super) instruction: String,
    /// The instruction without what it forbids.
    pub(super) ordered: String,
    /// The paragraph went on past the instruction.
    pub(super) is_cut: bool,
    /// The files that are named only in a prohibition.
    pub(super) spared: Vec<String>,
    pub(super) material: String,
    /// `None` if the wording does not tell.
    pub(super) kind: Option<Kind>,
    pub(super) mentions: Vec<Mention>,
    /// Its words, without the opening verb and the names of files.
    pub(super) subject: String,
    pub(super) terms: Terms,
}

impl Task {
    pub(super) fn new(text: &str) -> Self {
        let first = ["\n\n", "```"].into_iter().filter_map(|end| text.find(end)).filter(|end| *end > 0).min();
        let paragraph = &text[..first.unwrap_or(text.len())];
        let mut end = paragraph.floor_char_boundary(LONGEST_INSTRUCTION);
        // Half a command is another command.
        if paragraph[..end].matches('`').count() % 2 == 1 {
            end += paragraph[end..].find('`').map_or(0, |at| at + 1);
        }
        let instruction = &paragraph[..end];
        let ordered: String = orders(instruction).into_iter().map(|(_, clause)| clause).collect();
        let (named, mut mentions) = (mentions::read(instruction), mentions::read(&ordered));
        let paths = named.iter().map(|mention| mention.path.clone());
        let about = paths.clone().fold(instruction.to_owned(), |about, path| about.replace(&path, " "));
        let spared = paths.filter(|path| mentions.iter().all(|mention| mention.path != *path)).collect();
        let kind = kind_of(instruction, &about, &mentions);
        if kind == Some(Kind::Question) {
            mentions = named;
        }
        let opening = |word: &&str| is_in(POLITE, word);
        let mut words = names(&about).skip_while(opening).peekable();
        words.next_if(|word| kind_of_verb(word).is_some());
        let subject = words.collect::<Vec<_>>().join(" ");
        let terms = Terms::of(&subject);
        let (text, is_cut, instruction) = (text.into(), end < paragraph.len(), instruction.into());
        Self { text, instruction, ordered, is_cut, spared, material: String::new(), kind, mentions, subject, terms }
    }

    /// Whether the user said to leave this file alone.
    pub(super) fn spares(&self, path: &str) -> bool {
        self.spared.iter().any(|spared| path == spared || path.ends_with(&format!("/{spared}")))
    }

    /// Whether it wants all that fits its words taken out, and not just one.
    pub(super) fn removes_all(&self) -> bool {
        let removes = |clause: &str| has_any(REMOVING, clause) || clauses(&self.ordered).len() == 1;
        orders(&self.instruction).iter().any(|(_, clause)| removes(clause) && has_any("all every both each", clause))
    }

    /// What it wants taken out: the objects of its verbs of removal.
    pub(super) fn unwanted(&self) -> Terms {
        let (mut objects, mut is_object) = (Vec::new(), false);
        for word in orders(&self.instruction).into_iter().flat_map(|(_, clause)| names(clause)) {
            let ends_it =
                is_in("from in with by but so because", word) || VERBS.iter().any(|(_, verbs)| is_in(verbs, word));
            objects.extend((is_object && !ends_it).then_some(word));
            is_object = is_in(REMOVING, word) || (is_object && !ends_it);
        }
        match objects.is_empty() && self.kind == Some(Kind::Remove) {
            true => self.terms.clone(),
            false => Terms::of(&objects.join(" ")),
        }
    }

    /// Whether it leans on what was said before.
    pub(super) fn refers_back(&self) -> bool {
        has_any("it that them those this too also again same there instead back", &self.instruction)
    }

    /// The request as the model gets it.
    pub(super) fn prompt(&self, room: usize) -> String {
        format!("{}\n{}", self.material, clip(&self.text, room)).trim().to_owned()
    }
}

/// The first word that is not mere politeness.
fn verb_of(clause: &str) -> Option<&str> {
    names(clause).find(|word| !is_in(POLITE, word) && word.parse::<u8>().is_err())
}

fn kind_of_verb(verb: &str) -> Option<Kind> {
    let asks = is_in(ASKING, verb).then_some(Kind::Question);
    VERBS.iter().find(|(_, verbs)| is_in(verbs, verb)).map(|(kind, _)| *kind).or(asks)
}

fn kind_of(instruction: &str, without_paths: &str, mentions: &[Mention]) -> Option<Kind> {
    let Some(first) = verb_of(instruction) else { return Some(Kind::Question) };
    let is_a_request = names(instruction).next().is_some_and(|word| is_in("can could would will please", word));
    if instruction.trim_end().ends_with('?') && !is_a_request {
        return Some(Kind::Question);
    }
    let others = || names(without_paths).filter(|word| *word != first && !is_in(POLITE, word));
    let says_no_more = others().all(|word| is_in("the file files folder into as", word))
        && !mentions.is_empty()
        && mentions.iter().all(|mention| mention.lead != "from");
    if is_in(ON_FILES, first) && says_no_more {
        return Some(Kind::Run);
    }
    let orders = orders(instruction);
    let forbids = orders.len() < clauses(instruction).len();
    let verbs = orders.into_iter().filter_map(|(_, clause)| verb_of(clause));
    let mut known = verbs.filter_map(|verb| Some((verb, kind_of_verb(verb)?)));
    let Some((verb, kind)) = known.next() else { return forbids.then_some(Kind::Question) };
    // As in "find the leak and fix it".
    let only_leads_up = is_in("find search locate look read review", verb);
    known.map(|(_, kind)| kind).find(|kind| only_leads_up && *kind != Kind::Question).or(Some(kind))
}

/// The clauses, but for those from a prohibition to the end of its sentence.
fn orders(text: &str) -> Vec<(usize, &str)> {
    let (mut clauses, mut is_forbidden) = (clauses(text), false);
    clauses.retain(|(_, clause)| {
        let mut words = names(clause).skip_while(|word| is_in(POLITE, word)).peekable();
        let is_a_command = words.next_if(|word| is_in("do must should", word)).is_some();
        let first = words.next().unwrap_or_default();
        let forbids = is_in("don dont never", first) || (is_a_command && is_in("not", first));
        // In "use tabs, not spaces, in a.py" the sentence goes on as an order.
        let is_order = !(is_forbidden || forbids || is_in("not without", first));
        is_forbidden = (is_forbidden || forbids) && !clause.trim_end_matches(' ').ends_with(['.', '!', '?', ';', '\n']);
        is_order
    });
    clauses
}

/// Each clause with its place in `text`. Nothing is divided inside quotes.
fn clauses(text: &str) -> Vec<(usize, &str)> {
    let (mut starts, mut quote) = (vec![0], None);
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        match (quote, c) {
            (Some(open), _) => quote = Some(open).filter(|open| *open != c),
            (None, '`' | '"') => quote = Some(c),
            (None, '\'') if before.ends_with(' ') => quote = Some(c),
            // What follows is a text to use, as in "with the content: run home".
            (None, ':') if after.starts_with(' ') => break,
            (None, '\n') => starts.push(at + 1),
            (None, ' ') if before.ends_with(['.', ',', ';', '!', '?']) => starts.push(at + 1),
            (None, ' ') if after.starts_with("and ") || after.starts_with("but ") => starts.push(at + 1),
            (None, ' ') if after.starts_with("then ") && !before.ends_with(" and") => starts.push(at + 1),
            _ => {}
        }
    }
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    starts.iter().zip(ends).map(|(start, end)| (*start, &text[*start..end])).collect()
}

/// The tasks of a request, in order. Changes to one file stay together, as one rewrite can make them all.
pub(super) fn split(goal: &str) -> Vec<Task> {
    let whole = Task::new(goal);
    if whole.instruction.len() < goal.len() || whole.kind == Some(Kind::Question) {
        return vec![whole];
    }
    let changes = |task: &Task| !matches!(task.kind, None | Some(Kind::Question | Kind::Run));
    let (mut tasks, mut start) = (Vec::new(), 0);
    for (at, clause) in orders(goal).into_iter().skip(1) {
        let (so_far, next) = (Task::new(goal[start..at].trim_end_matches([' ', ',', ';', '\n'])), Task::new(clause));
        let is_named_anew = |mention: &Mention| so_far.mentions.iter().all(|known| known.path != mention.path);
        // In "add a step to build and run the image", the running is part of the change.
        let is_an_order = !clause.starts_with("and ") || has_any("then it them tests", clause);
        let stands_alone = match (so_far.kind, next.kind) {
            (Some(Kind::Run), Some(Kind::Run)) => true,
            (Some(Kind::Run), _) => changes(&next),
            (_, Some(Kind::Run)) => changes(&so_far) && is_an_order,
            _ => {
                changes(&so_far)
                    && changes(&next)
                    && !so_far.mentions.is_empty()
                    && next.mentions.iter().any(is_named_anew)
            }
        };
        if stands_alone && tasks.len() + 1 < MOST_TASKS {
            tasks.push(so_far);
            start = at;
        }
    }
    tasks.push(Task::new(goal[start..].trim_start_matches("and ").trim_start_matches("then ")));
    tasks.iter_mut().for_each(|task| task.spared.clone_from(&whole.spared));
    tasks
}

impl Guide<'_> {
    /// An answer that names no kind is taken for a question, which changes nothing.
    pub(super) async fn classify(&mut self, task: &Task) -> Result<Kind, Interruption> {
        let ask = |request: &str| Message::user(format!("Request: {request}"));
        let examples = include_str!("../prompts/kind_examples.txt").lines().filter_map(|line| line.split_once(": "));
        let mut messages: Vec<_> = examples.flat_map(|(kind, request)| [ask(request), assistant(kind)]).collect();
        messages.push(ask(&task.instruction));
        let system = include_str!("../prompts/kind.txt");
        let said = self.ask(Question { system, messages, most_tokens: 4, ..Question::default() }).await?;
        Ok(names(&said.text).find_map(kind_of_verb).unwrap_or(Kind::Question))
    }
}

#[cfg(test)]
mod tests {
    use super::Kind::*;
    use super::*;

    #[test]
    fn the_wording_gives_the_tasks_and_their_kinds() {
        let cases: [(&str, &[Option<Kind>]); 23] = [
            ("Review a.py but do not fix, change or rewrite anything.", &[Some(Question)]),
            ("Review a.py. Do not fix, change or rewrite anything.", &[Some(Question)]),
            ("Fix a.py. Never build, run or push it.", &[Some(Edit)]),
            ("Don't add tests. Fix a.py", &[Some(Edit)]),
            ("It does not work, fix it", &[Some(Edit)]),
            ("Update fails, but why?", &[Some(Question)]),
            ("Don't run `make`", &[Some(Question)]),
            ("hi, thanks!", &[Some(Question)]),
            ("How do I delete a.txt?", &[Some(Question)]),
            ("Could you make the button blue?", &[Some(Edit)]),
            ("The parser crashes, fix it", &[Some(Edit)]),
            ("It is slow. Find the leak and fix it", &[Some(Edit)]),
            ("Der Knopf soll blau sein", &[None]),
            ("Delete the file old.log", &[Some(Run)]),
            ("Delete the banner in a.html", &[Some(Remove)]),
            ("Remove a.log from .gitignore", &[Some(Remove)]),
            ("Rename a.c to b.c", &[Some(Run)]),
            ("Write hi.sh and then run it", &[Some(Create), Some(Run)]),
            ("Add a step to ci.yml to build and run `deploy`", &[Some(Add)]),
            ("Write a.txt with the text: sit, then run home", &[Some(Create)]),
            ("Run `make` and fix what fails", &[Some(Run), Some(Edit)]),
            ("- set x to 1 in a.ini\n- remove y from b.ini", &[Some(Edit), Some(Remove)]),
            ("Explain this\n\nrun a. delete b.txt", &[Some(Question)]),
        ];
        for (goal, kinds) in cases {
            assert_eq!(split(goal).iter().map(|task| task.kind).collect::<Vec<_>>(), kinds, "{goal}");
        }
    }

    #[test]
    fn a_file_that_only_a_prohibition_names_is_spared() {
        for (goal, named, is_spared) in [
            ("Fix the crash. Do not change b.py.", "", true),
            ("Fix a.py and run it. Don't change anything in b.py.", "a.py", true),
            ("Fix a.py, not b.py", "a.py", true),
            ("Use tabs, not spaces, in b.py", "b.py", false),
            ("Fix b.py. Never print in b.py.", "b.py", false),
        ] {
            let task = split(goal).remove(0);
            let paths: String = task.mentions.iter().map(|mention| mention.path.as_str()).collect();
            assert_eq!((&*paths, task.spares("src/b.py")), (named, is_spared), "{goal}");
        }
    }
}
