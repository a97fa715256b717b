//! Markdown as rows. Any start of a document can be drawn, so a reply looks right while it arrives.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;

use super::table::Table;
use super::{Break, Look, Row, cells, code};

/// A place between two blocks, in the text and in its rows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seam {
    pub(crate) offset: usize,
    pub(crate) row: usize,
}

pub(crate) fn rows(text: &str, width: usize, look: &Look) -> Vec<Row> {
    growing(text, width, look).0
}

/// The rows, and the seam before which more text would change nothing.
pub(crate) fn growing(text: &str, width: usize, look: &Look) -> (Vec<Row>, Seam) {
    let mut writer = Writer { look, width, state: State::default() };
    // The last block may yet turn out to be part of the one before it.
    let (mut seams, mut depth) = ([Seam::default(); 2], 0_usize);
    for (event, range) in parser(text).into_offset_iter() {
        if depth == 0 {
            writer.end_line();
            writer.gap();
            let offset = text[..range.start].rfind(['\n', '\r']).map_or(0, |end| end + 1);
            seams = [seams[1], Seam { offset, row: writer.state.rows.len() }];
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        writer.take(event);
    }
    writer.end_line();
    (writer.state.rows, seams[0])
}

/// The code of each fenced or indented block.
pub(crate) fn code_blocks(text: &str) -> Vec<String> {
    let (mut blocks, mut open) = (Vec::new(), None);
    for event in parser(text) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => open = Some(String::new()),
            Event::Text(text) => open.iter_mut().for_each(|code| code.push_str(&text)),
            Event::End(TagEnd::CodeBlock) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS)
}

enum Margin {
    Quote,
    /// A list's item, with its bullet until a row has shown it.
    Item {
        bullet: Option<String>,
        width: usize,
    },
}

struct Writer<'a> {
    look: &'a Look,
    width: usize,
    state: State,
}

#[derive(Default)]
struct State {
    rows: Vec<Row>,
    line: Row,
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    /// Each open link's address, and what `written` was at its start.
    links: Vec<(String, usize)>,
    /// The bytes of text so far.
    written: usize,
    /// The open code block's language and text.
    code: Option<(String, String)>,
    table: Option<(Table, Vec<Row>)>,
    wants_gap: bool,
}

impl Writer<'_> {
    fn take(&mut self, event: Event<'_>) {
        let theme = &self.look.theme;
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) => match &mut self.state.code {
                Some((_, code)) => code.push_str(&text),
                None => self.write(&text, theme.text),
            },
            Event::Code(text) if theme.code == theme.text => self.write(&format!("`{text}`"), theme.text),
            Event::Code(text) => self.write(&text, theme.code),
            Event::InlineHtml(tag) if tag.starts_with("<br") && self.state.table.is_some() => {
                self.write(" ", theme.text)
            }
            Event::Html(text) | Event::InlineHtml(text) => {
                for line in text.split_inclusive('\n') {
                    self.write(line.trim_end_matches(['\r', '\n']), theme.text);
                    if line.ends_with('\n') {
                        self.end_line();
                    }
                }
            }
            // Models break lines where they mean to.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.end_line();
                self.emit(vec![Row::default().behind("─".repeat(self.room()), theme.faint)]);
                self.state.wants_gap = true;
            }
            Event::TaskListMarker(true) => self.write("[✓] ", theme.good),
            Event::TaskListMarker(false) => self.write("[ ] ", theme.muted),
            Event::InlineMath(text) | Event::DisplayMath(text) | Event::FootnoteReference(text) => {
                self.write(&text, theme.text);
            }
        }
    }

    fn open(&mut self, tag: Tag<'_>) {
        let theme = &self.look.theme;
        let is_inline =
            matches!(tag, Tag::Emphasis | Tag::Strong | Tag::Strikethrough | Tag::Link { .. } | Tag::Image { .. });
        if !is_inline {
            self.end_line();
            self.gap();
        }
        let state = &mut self.state;
        let style = match &tag {
            Tag::Heading { level: HeadingLevel::H1, .. } => theme.accent.bold().underlined(),
            Tag::Heading { level: HeadingLevel::H2, .. } => theme.accent.bold(),
            Tag::Heading { .. } | Tag::Strong => theme.strong,
            Tag::Emphasis | Tag::BlockQuote(_) => theme.text.italic(),
            Tag::Strikethrough => theme.text.crossed_out(),
            Tag::Link { .. } | Tag::Image { .. } => theme.text.underlined(),
            _ => theme.text,
        };
        state.styles.push(state.styles.last().copied().unwrap_or_default().patch(style));
        match tag {
            Tag::BlockQuote(_) => state.margins.push(Margin::Quote),
            Tag::List(first) => state.lists.push(first),
            Tag::Item => {
                let depth = state.lists.len();
                let bullet = match state.lists.last_mut() {
                    Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => if depth % 2 == 1 { "• " } else { "◦ " }.into(),
                };
                state.margins.push(Margin::Item { width: cells(&bullet), bullet: Some(bullet) });
            }
            Tag::CodeBlock(kind) => {
                let language =
                    if let CodeBlockKind::Fenced(info) = &kind { info.split([' ', ',', ':']).next() } else { None };
                state.code = Some((language.unwrap_or_default().to_lowercase(), String::new()));
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                state.links.push((dest_url.into_string(), state.written));
            }
            Tag::Table(alignments) => state.table = Some((Table { alignments, ..Table::default() }, Vec::new())),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        self.state.styles.pop();
        match (tag, &mut self.state.table) {
            (TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough, _) => {}
            (TagEnd::Link | TagEnd::Image, _) => {
                // Where a link leads is never hidden.
                let (address, start) = self.state.links.pop().unwrap_or_default();
                let is_its_text = self.state.written - start == address.len() && self.state.line.ends_with(&address);
                if !address.is_empty() && !is_its_text {
                    self.write(&format!(" ({address})"), self.look.theme.muted);
                }
            }
            (TagEnd::TableCell, Some((_, cells))) => cells.push(std::mem::take(&mut self.state.line)),
            (TagEnd::TableHead, Some((table, cells))) => table.header = std::mem::take(cells),
            (TagEnd::TableRow, Some((table, cells))) => table.body.push(std::mem::take(cells)),
            _ => self.close_block(tag),
        }
    }

    fn close_block(&mut self, tag: TagEnd) {
        self.end_line();
        if let Some((language, text)) = self.state.code.take() {
            self.emit(code::block(&language, &text, self.room(), self.look));
        }
        if let Some((table, _)) = self.state.table.take() {
            self.emit(table.rows(self.room(), self.look));
        }
        if tag == TagEnd::Item && matches!(self.state.margins.last(), Some(Margin::Item { bullet: Some(_), .. })) {
            self.emit(vec![Row::default()]);
        }
        let state = &mut self.state;
        match tag {
            TagEnd::Item | TagEnd::BlockQuote(_) => drop(state.margins.pop()),
            TagEnd::List(_) => {
                state.lists.pop();
                state.wants_gap |= state.lists.is_empty();
            }
            _ => state.wants_gap = true,
        }
    }

    fn write(&mut self, text: &str, style: Style) {
        let around = self.state.styles.last().copied().unwrap_or_default();
        self.state.written += text.len();
        self.state.line.push(text, around.patch(style));
    }

    /// Margins nested deeper than this would leave no room for text.
    fn shown_margins(&self) -> usize {
        self.state.margins.len().min(self.width / 6)
    }

    fn room(&self) -> usize {
        let width = |margin: &Margin| if let Margin::Item { width, .. } = margin { *width } else { 2 };
        self.width.saturating_sub(self.state.margins[..self.shown_margins()].iter().map(width).sum())
    }

    fn end_line(&mut self) {
        if !self.state.line.is_empty() {
            let line = std::mem::take(&mut self.state.line);
            self.emit(line.wrap(self.room(), Break::Words));
        }
    }

    fn gap(&mut self) {
        if std::mem::take(&mut self.state.wants_gap) && self.state.rows.last().is_some_and(|row| row.width() > 0) {
            let quotes = self.state.margins.iter().take_while(|margin| matches!(margin, Margin::Quote)).count();
            self.state.rows.push(Row::default().behind("▎ ".repeat(quotes), self.look.theme.muted));
        }
    }

    fn emit(&mut self, rows: Vec<Row>) {
        self.gap();
        let (theme, shown) = (&self.look.theme, self.shown_margins());
        for row in rows {
            let row = self.state.margins[..shown].iter_mut().rev().fold(row, |row, margin| match margin {
                Margin::Quote => row.behind("▎ ", theme.muted),
                Margin::Item { bullet, width } => match bullet.take() {
                    Some(bullet) => row.led_by(bullet, theme.muted),
                    None => row.indented(*width),
                },
            });
            self.state.rows.push(row);
        }
    }
}
