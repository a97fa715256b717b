//! Lists, pipelines and commands, by recursive descent.

use agent_core::text::headline;

use super::layout::Layout;
use super::redirects::PendingHeredoc;
use super::syntax::{Body, Chain, Command, List, Piece, Pipeline, Redirect, Word};
use super::words::{ends_word, is_name};
use super::{Operator, ParseError};

const LONGEST: usize = 256 << 10;
const DEEPEST: usize = 32;
const CLOSERS: &[&str] = &["then", "elif", "else", "fi", "do", "done", "esac", "}"];

pub(super) type Parsed<T> = Result<T, ParseError>;

pub(super) struct Parser<'a> {
    text: &'a str,
    pub(super) at: usize,
    pub(super) depth: usize,
    /// Those whose text begins on the next line.
    pub(super) heredocs: Vec<PendingHeredoc>,
    pub(super) in_substitution: bool,
    /// Whether `text` is the whole line, and not the inside of backticks or of a heredoc.
    is_whole_line: bool,
}

pub(crate) fn parse_list(line: &str) -> Parsed<List> {
    if line.len() > LONGEST {
        return refuse("it is longer than 256 KiB");
    }
    if line.contains('\0') {
        return refuse("it holds a NUL");
    }
    Parser::new(line, 0).whole()
}

pub(super) fn refuse<T>(why: impl Into<String>) -> Parsed<T> {
    Err(ParseError(why.into()))
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, depth: usize) -> Self {
        Self { text, at: 0, depth, heredocs: Vec::new(), in_substitution: false, is_whole_line: depth == 0 }
    }

    pub(super) fn whole(mut self) -> Parsed<List> {
        let list = self.list()?;
        match (self.rest(), self.heredocs.is_empty()) {
            ("", true) => Ok(list),
            ("", false) => refuse("a heredoc has no end"),
            _ => self.unexpected(),
        }
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub(super) fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub(super) fn bump(&mut self) -> Option<char> {
        self.peek().inspect(|c| self.at += c.len_utf8())
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub(super) fn unexpected<T>(&self) -> Parsed<T> {
        match self.rest().trim() {
            "" => refuse("it ends too early"),
            rest => refuse(format!("`{}` is not expected there", headline(rest, 20))),
        }
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= DEEPEST {
            return refuse("it is nested too deeply");
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Whether a line is continued here between two tokens. One within a token is refused.
    pub(super) fn at_continuation(&self) -> bool {
        let (blank, before) = ([' ', '\t'], self.since(0));
        let is_line_start = before.is_empty() || (before.ends_with('\n') && !before.ends_with("\\\n"));
        self.rest()
            .strip_prefix("\\\n")
            .is_some_and(|next| next.starts_with(blank) || before.ends_with(blank) || is_line_start)
    }

    /// Skips blanks and a comment.
    pub(super) fn blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || (self.at_continuation() && self.eat("\\\n")) {}
        if self.rest().starts_with('#') {
            self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        }
    }

    /// Skips new lines too, and reads the heredocs that begin after them.
    fn blank_lines(&mut self) -> Parsed<()> {
        self.blanks();
        while self.eat("\n") {
            self.read_heredocs()?;
            self.blanks();
        }
        Ok(())
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        self.rest().strip_prefix(keyword).is_some_and(|rest| rest.chars().next().is_none_or(ends_word))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.at_keyword(keyword) && self.eat(keyword)
    }

    pub(super) fn list(&mut self) -> Parsed<List> {
        self.nested(|parser| {
            let mut list = List::new();
            loop {
                parser.blank_lines()?;
                if parser.at_list_end() {
                    return Ok(list);
                }
                let pipelines = parser.chain()?;
                let background = parser.eat("&");
                list.push(Chain { pipelines, background });
                if !(background || parser.at_list_end() || parser.eat(";") || parser.peek() == Some('\n')) {
                    return parser.unexpected();
                }
            }
        })
    }

    fn at_list_end(&self) -> bool {
        matches!(self.peek(), None | Some(')'))
            || self.rest().starts_with(";;")
            || CLOSERS.iter().any(|closer| self.at_keyword(closer))
    }

    /// A list that is not empty, up to one of these words, which is given too.
    fn list_until(&mut self, closers: &[&'static str]) -> Parsed<(List, &'static str)> {
        let list = self.list()?;
        let mut closes = |closer: &&&str| if **closer == ")" { self.eat(")") } else { self.keyword(closer) };
        match closers.iter().find(|closer| !list.is_empty() && closes(closer)) {
            Some(closer) => Ok((list, closer)),
            None => self.unexpected(),
        }
    }

    fn chain(&mut self) -> Parsed<Vec<(Operator, Pipeline)>> {
        let mut pipelines = vec![(Operator::Sequence, self.pipeline()?)];
        while let Some((_, operator)) =
            [("&&", Operator::And), ("||", Operator::Or)].iter().find(|(op, _)| self.eat(op))
        {
            self.blank_lines()?;
            pipelines.push((*operator, self.pipeline()?));
        }
        Ok(pipelines)
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let mut negated = false;
        while self.keyword("!") {
            negated = !negated;
            self.blanks();
        }
        let mut commands = vec![self.command()?];
        while !self.rest().starts_with("||") && self.eat("|") {
            if let Some(last) = commands.last_mut().filter(|_| self.eat("&")) {
                last.redirects.push(Redirect::Duplicate(Word(vec![Piece::Bare("1".into())])));
                last.layout.pipes_errors = true;
            }
            self.blank_lines()?;
            commands.push(self.command()?);
        }
        Ok(Pipeline { negated, commands })
    }

    fn command(&mut self) -> Parsed<Command> {
        let start = self.at;
        let mut redirects = Vec::new();
        let mut layout = Layout::default();
        let body = match self.compound()? {
            Some(body) => body,
            None => self.simple(&mut redirects, &mut layout)?,
        };
        let mut end = self.at;
        self.blanks();
        while let Some(redirect) = self.redirect(&mut layout)? {
            redirects.push(redirect);
            end = self.at;
            self.blanks();
        }
        layout.span = self.is_whole_line.then_some(start..end);
        Ok(Command { body, redirects, source: self.text[start..end].trim().to_owned(), layout })
    }

    fn compound(&mut self) -> Parsed<Option<Body>> {
        Ok(Some(if self.eat("((") {
            Body::Arithmetic(self.arithmetic()?)
        } else if self.eat("(") {
            Body::Subshell(self.list_until(&[")"])?.0)
        } else if self.keyword("{") {
            Body::Group(self.list_until(&["}"])?.0)
        } else if self.keyword("if") {
            self.conditional()?
        } else if self.keyword("while") || self.keyword("until") {
            Body::Loop(self.list_until(&["do"])?.0, self.list_until(&["done"])?.0)
        } else if self.keyword("for") {
            self.for_loop()?
        } else if self.keyword("case") {
            self.case()?
        } else if self.at_keyword("[[") {
            self.double_bracket()?
        } else if self.at_list_end() || ["function", "select", "coproc", "!"].iter().any(|word| self.at_keyword(word)) {
            return self.unexpected();
        } else {
            return Ok(None);
        }))
    }

    fn conditional(&mut self) -> Parsed<Body> {
        let mut arms = Vec::new();
        loop {
            let test = self.list_until(&["then"])?.0;
            let (branch, closer) = self.list_until(&["elif", "else", "fi"])?;
            arms.push((test, branch));
            match closer {
                "else" => return Ok(Body::If(arms, self.list_until(&["fi"])?.0)),
                "fi" => return Ok(Body::If(arms, List::new())),
                _ => {}
            }
        }
    }

    /// A word, and the `in` after it.
    fn word_in(&mut self) -> Parsed<Word> {
        let word = self.needed_word()?;
        self.blank_lines()?;
        if self.keyword("in") { Ok(word) } else { self.unexpected() }
    }

    fn for_loop(&mut self) -> Parsed<Body> {
        let Some(name) = self.word_in()?.bare().filter(|name| is_name(name)).map(str::to_owned) else {
            return refuse("a for loop has no variable");
        };
        let mut values = Vec::new();
        while let Some(word) = self.next_word()? {
            values.push(word);
        }
        self.eat(";");
        self.blank_lines()?;
        if !self.keyword("do") {
            return self.unexpected();
        }
        Ok(Body::For { name, values, body: self.list_until(&["done"])?.0 })
    }

    fn case(&mut self) -> Parsed<Body> {
        let (mut words, mut branches) = (vec![self.word_in()?], Vec::new());
        loop {
            self.blank_lines()?;
            if self.keyword("esac") {
                return Ok(Body::Case(words, branches));
            }
            self.eat("(");
            loop {
                words.push(self.needed_word()?);
                self.blanks();
                if self.eat(")") {
                    break;
                } else if !self.eat("|") {
                    return self.unexpected();
                }
            }
            branches.push(self.list()?);
            if !self.eat(";;") && !self.at_keyword("esac") {
                return self.unexpected();
            }
        }
    }

    /// `[[ … ]]`, as a simple command. A shell without it would run what follows `||`, so that must be an option.
    fn double_bracket(&mut self) -> Parsed<Body> {
        let mut words: Vec<Word> = Vec::new();
        while words.last().and_then(Word::bare) != Some("]]") {
            self.blanks();
            match ["&& -", "|| -"].into_iter().find(|joint| self.rest().starts_with(joint)) {
                Some(joint) => {
                    self.at += 2;
                    words.push(Word(vec![Piece::Bare(joint[..2].into())]));
                }
                None => words.push(self.needed_word()?),
            }
        }
        Ok(Body::Simple { assignments: Vec::new(), words })
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>, layout: &mut Layout) -> Parsed<Body> {
        let (mut assignments, mut words) = (Vec::new(), Vec::new());
        // Without bash, `&>` ends the command, and a word after it begins another.
        let mut ambiguous = false;
        loop {
            let before = self.at;
            self.blanks();
            ambiguous |= self.rest().starts_with("&>");
            if let Some(redirect) = self.redirect(layout)? {
                redirects.push(redirect);
                continue;
            }
            let start = self.at;
            let rest = self.rest();
            let (name, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(0));
            let may_assign = words.is_empty() && is_name(name);
            if may_assign && (after.starts_with("+=") || after.starts_with('[')) {
                return refuse("it uses an array or `+=`");
            } else if may_assign && after.starts_with('=') {
                self.at += name.len() + 1;
                assignments.push((name.to_owned(), self.word()?.unwrap_or_default()));
            } else if let Some(word) = self.word()? {
                words.push(word);
            } else if words.len() == 1 && assignments.is_empty() && redirects.is_empty() && self.eat("()") {
                self.blank_lines()?;
                let body = self.nested(Self::command)?;
                return if matches!(body.body, Body::Simple { .. }) {
                    self.unexpected()
                } else {
                    Ok(Body::Function(body.into()))
                };
            } else if words.is_empty() && assignments.is_empty() && redirects.is_empty() {
                return self.unexpected();
            } else {
                self.at = before;
                return Ok(Body::Simple { assignments, words });
            }
            layout.words.push(start..self.at);
            if ambiguous {
                return refuse("a word follows `&>`");
            }
        }
    }
}
