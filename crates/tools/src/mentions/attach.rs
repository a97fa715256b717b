//! Attaching the files, symbols, folders and images that a message mentions.

use std::path::{Path, PathBuf};

use agent_core::text::headline;
use agent_core::{Agent, Attachment, Block, Effect, Field, FieldKind, Form, Input, Level};
use cxagent_os::Spawner;

use crate::files::read::{Extent, image_type, read};
use crate::paths::{self, LONGEST_PATH};
use crate::support::{body_limit, is_freely_readable, shown};

const MOST_ATTACHMENTS: usize = 20;
/// All that one message attaches may take as much room as this many results.
const RESULTS_OF_ROOM: usize = 2;
const LEAST_USEFUL_ROOM: usize = 200;
/// A pasted log can hold thousands of `@` signs, and each costs a look at the disk.
const MOST_EXAMINED: usize = 200;
const MOST_WARNINGS: usize = 3;
const IMAGE_ENDINGS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
const ATTACH: &str = "Attach it";
const LEAVE_OUT: &str = "Send without it";
const EDIT: &str = "Edit the message";

/// The user wants the message back, in place of sending it without one of its attachments.
pub(super) struct TakenBack;

/// `can_ask` says that the user typed this text and is there. Otherwise what cannot be attached is only a warning.
pub(super) async fn attach(
    agent: &Agent,
    input: &mut Input,
    spawner: &Spawner,
    can_ask: bool,
) -> Result<(), TakenBack> {
    let mut paths: Vec<(PathBuf, Option<&str>)> = Vec::new();
    let mut missing = Vec::new();
    for (mention, line) in mentions_with_their_lines(&input.text).take(MOST_EXAMINED) {
        let whole = || existing_path(agent, mention).or_else(|| with_more_words(agent, mention, line));
        match with_symbol(agent, mention).or_else(|| Some((whole()?, None))) {
            Some(path) if paths.contains(&path) => {}
            Some(path) => paths.push(path),
            None if is_meant_as_a_path(agent, mention) && !missing.contains(&mention) => missing.push(mention),
            None => {}
        }
    }
    let no_file = |mention: &&str| (headline(mention, 200), "there is no such file.".to_owned());
    let mut left_out: Vec<_> = missing.iter().take(MOST_WARNINGS).map(no_file).collect();
    let mut declined = Vec::new();
    let mut room = RESULTS_OF_ROOM * body_limit(agent);
    for (path, symbol) in paths {
        let name = shown(agent, &path) + &symbol.map(|symbol| format!("#{symbol}")).unwrap_or_default();
        if input.attachments.iter().any(|attachment| attachment.name == name) {
            continue;
        }
        let most_bytes = room.min(body_limit(agent));
        let attachment = if input.attachments.len() >= MOST_ATTACHMENTS || room < LEAST_USEFUL_ROOM {
            Err("the message has no room for more. The model can still read it.".to_owned())
        } else if is_freely_readable(agent, &path).await {
            attachment(agent, &name, path, symbol, most_bytes, spawner).await
        } else if !can_ask || !agent.might_allow("read_file", &[Effect::Read(path.clone())]).await {
            Err(if can_ask { "your permission settings forbid reading it." } else { "reading it needs permission." }
                .into())
        } else if is_image(&path) || may_attach(agent, &name).await? {
            attachment(agent, &name, path, symbol, most_bytes, spawner).await
        } else {
            declined.push((name, "you left it out.".to_owned()));
            continue;
        };
        match attachment {
            Ok(attachment) if can_ask && !attachment.images.is_empty() && agent.model().refuses_images => {
                left_out.push((name, "this model takes no images. /model changes it.".into()));
            }
            Ok(attachment) => {
                room = room.saturating_sub(attachment.text.len());
                input.attachments.push(attachment);
            }
            Err(why) => left_out.push((name, headline(&why, 200))),
        }
    }
    if can_ask && !left_out.is_empty() {
        confirm_leaving_out(agent, &left_out).await?;
    }
    for (name, why) in left_out.into_iter().chain(declined) {
        agent.notice(Level::Warning, format!("{name} was not attached: {why}"));
    }
    Ok(())
}

/// By its content, so that no link or name can pass another file off as a screenshot.
fn is_image(path: &Path) -> bool {
    cxagent_os::read_start(path, 16).is_ok_and(|start| image_type(&start).is_some())
}

async fn may_attach(agent: &Agent, name: &str) -> Result<bool, TakenBack> {
    let field = Field::new(FieldKind::Single, "Attach", format!("Reading {name} needs your permission. Attach it?"))
        .option(ATTACH, "The model gets its content")
        .option(LEAVE_OUT, "")
        .option(EDIT, "");
    match choose(agent, Form::new("Attach a file", vec![field])).await.as_str() {
        ATTACH => Ok(true),
        LEAVE_OUT => Ok(false),
        _ => Err(TakenBack),
    }
}

async fn confirm_leaving_out(agent: &Agent, left_out: &[(String, String)]) -> Result<(), TakenBack> {
    let lines: String = left_out.iter().map(|(name, why)| format!("{name} cannot be attached: {why}\n")).collect();
    let field =
        Field::new(FieldKind::Single, "Send", "Send the message anyway?").option(EDIT, "").option(LEAVE_OUT, "");
    let form = Form::new("Missing attachment", vec![field]).intro(Block::Text(lines));
    if choose(agent, form).await == LEAVE_OUT { Ok(()) } else { Err(TakenBack) }
}

async fn choose(agent: &Agent, form: Form) -> String {
    agent.session().form(form).await.unwrap_or_default().concat().concat()
}

async fn attachment(
    agent: &Agent,
    name: &str,
    path: PathBuf,
    symbol: Option<&str>,
    most_bytes: usize,
    spawner: &Spawner,
) -> Result<Attachment, String> {
    let mut extent = Extent { leads_with_outline: true, ..Extent::whole(most_bytes) };
    if let Some(symbol) = symbol
        && extent.narrow_to(symbol, agent, &path, None).await.is_err()
    {
        // It may be the anchor of a link, as in `README.md#getting-started`.
        agent.notice(Level::Info, format!("{name}: the file declares no such symbol, so all of it is attached."));
    }
    match read(agent, &path, extent, spawner).await.map_err(|error| error.to_string())? {
        output if output.failed => Err(output.text),
        output => {
            let mut attachment = Attachment::new(name, output.text);
            attachment.images = output.images;
            Ok(attachment)
        }
    }
}

/// What follows each `@` that begins a word: up to the closing quote, or else to the next space that has no backslash
/// before it. With it comes the text from its start to the end of its line.
fn mentions_with_their_lines(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices('@').filter_map(|(at, _)| {
        let begins_word =
            text[..at].chars().next_back().is_none_or(|c| !c.is_ascii_alphanumeric() && !"_-.+/@\\".contains(c));
        if !begins_word {
            return None;
        }
        let rest = &text[at + 1..text.floor_char_boundary(at + 1 + LONGEST_PATH)];
        let mention = match rest.strip_prefix('"') {
            // Completion leaves the quote of a folder open.
            Some(quoted) => &quoted[..quoted.find('"').or_else(|| quoted.lines().next()?.rfind('/'))?],
            None if let Some((quoted, _)) =
                rest.strip_prefix('\'').and_then(|rest| rest.lines().next()?.split_once('\'')) =>
            {
                quoted
            }
            None => {
                // macOS puts a narrow no-break space in a screenshot's name, and no terminal escapes that.
                let ends_word = |(at, c): &(usize, char)| {
                    c.is_whitespace() && *c != '\u{202f}' && !(*c == ' ' && rest[..*at].ends_with('\\'))
                };
                &rest[..rest.char_indices().find(ends_word).map_or(rest.len(), |(at, _)| at)]
            }
        };
        Some((mention, rest.lines().next().unwrap_or_default()))
    })
}

/// The file and the symbol of `src/cart.py#Cart.total`. `#L10` and `#10` point to lines, and are no symbols.
fn with_symbol<'a>(agent: &Agent, mention: &'a str) -> Option<(PathBuf, Option<&'a str>)> {
    let (name, symbol) = mention.split_once('#')?;
    let symbol = symbol.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '(', ']', '`']);
    let symbol = symbol.strip_suffix("'s").unwrap_or(symbol);
    let is_line = symbol.trim_start_matches('L').starts_with(|c: char| c.is_ascii_digit());
    let file = paths::absolute(agent, &paths::meant(agent, name).ok()?);
    let is_one_name = || paths::absolute(agent, &mention[..name.len() + 1 + symbol.len()]).exists();
    (!symbol.is_empty() && !is_line && file.is_file() && !is_one_name()).then_some((file, Some(symbol)))
}

/// For a name whose spaces were typed as they are, as in `@trip notes.txt`.
fn with_more_words(agent: &Agent, mention: &str, line: &str) -> Option<PathBuf> {
    const MOST_WORDS: usize = 6;
    let rest = line.strip_prefix(mention).filter(|_| !mention.is_empty())?;
    let ends = rest.match_indices(' ').map(|(at, _)| at).skip(1).chain([rest.len()]).take(MOST_WORDS);
    let names = ends.map(|end| line[..mention.len() + end].trim_end_matches(|c: char| c.is_ascii_punctuation()));
    names.filter(|name| name.len() > mention.len()).map(|name| paths::absolute(agent, name)).find(|path| path.exists())
}

/// A decorator, a person or a package's scope also follows an `@`, and is worth no warning.
fn is_meant_as_a_path(agent: &Agent, mention: &str) -> bool {
    let has_its_folder = mention.split_once('/').is_some_and(|(first, _)| paths::absolute(agent, first).is_dir());
    let ending = mention.trim_end_matches(|c: char| c.is_ascii_punctuation()).rsplit_once('.');
    let names_image = ending.is_some_and(|(_, ending)| IMAGE_ENDINGS.iter().any(|it| ending.eq_ignore_ascii_case(it)));
    has_its_folder || names_image || mention.contains("\\ ") || mention.starts_with("file://")
}

/// The longest start of `mention` that names something and is followed by punctuation, as in `a.rs,` or `a.rs:12`.
fn existing_path(agent: &Agent, mention: &str) -> Option<PathBuf> {
    const MOST_TRIES: usize = 12;
    let ends_path = |(at, c): &(usize, char)| match c {
        // Not the dot of `a.rs`, which would leave `a`.
        '.' => !mention[at + 1..].starts_with(char::is_alphanumeric),
        _ => !c.is_alphanumeric() && !"/_-~ \\\u{202f}".contains(*c),
    };
    let shorter = mention.char_indices().rev().filter(ends_path).map(|(at, _)| &mention[..at]);
    let candidates = std::iter::once(mention).chain(shorter).filter(|path| !path.is_empty()).take(MOST_TRIES);
    let meant = candidates.filter_map(|path| paths::meant(agent, path).ok()).filter(|path| !path.is_empty());
    meant.map(|path| paths::absolute(agent, &path)).find(|path| path.exists())
}

#[cfg(test)]
mod tests {
    use cxagent_testkit::fuzz::Fuzz;

    use super::*;

    #[test]
    fn fuzzed_text_before_a_mention_does_not_hide_it() {
        Fuzz::new(["see @a.rs, (@\"b c\") and @\"d/ e me@f"]).tokens(&["@", "\"", "/", " @\""]).text(|text| {
            let text = format!("{} @last.rs", &text[..text.floor_char_boundary(2000)]);
            assert_eq!(mentions_with_their_lines(&text).last().map(|(mention, _)| mention), Some("last.rs"));
        });
    }
}
