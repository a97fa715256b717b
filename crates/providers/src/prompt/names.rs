//! Tool names and call ids in the form that an API takes. The same input always gives the same output.

use std::borrow::Cow;

use agent_core::Request;

const LONGEST_NAME: usize = 64;
const LONGEST_ID: usize = 40;
const TAG_LENGTH: usize = 9;
/// What some models put before a tool's name.
const NAMESPACES: [&str; 4] = ["functions.", "default_api.", "default_api:", "tools."];

fn is_legal(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Nine letters and digits that stand for `text`.
fn tag(text: &str) -> String {
    const DIGITS: &[u8; 62] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let places = std::iter::successors(Some(crate::fingerprint(text.bytes())), |rest| Some(rest / 62));
    places.take(TAG_LENGTH).map(|place| char::from(DIGITS[(place % 62) as usize])).collect()
}

pub(crate) fn wire_name(name: &str) -> Cow<'_, str> {
    if is_legal_name(name) {
        return name.into();
    }
    let readable = name.chars().map(|c| if is_legal(c) { c } else { '_' }).take(LONGEST_NAME - TAG_LENGTH - 1);
    format!("{}_{}", readable.collect::<String>(), tag(name)).into()
}

/// The tool that the model means by `name`: undoes [`wire_name`], and the decorations that some models add.
pub(crate) fn own_name(name: &str, request: Request<'_>) -> String {
    let name = name.trim();
    if request.tools.iter().any(|tool| tool.name == name) {
        return name.to_owned();
    }
    let called = request.messages.iter().flat_map(|message| message.calls()).map(|call| &call.name);
    let mut known = request.tools.iter().map(|tool| &tool.name).chain(called);
    // Only a name that ends in a tag is worth a search of the whole conversation.
    let has_tag = name.len() <= LONGEST_NAME && name.rsplit_once('_').is_some_and(|(_, end)| end.len() == TAG_LENGTH);
    if has_tag && let Some(own) = known.find(|own| *own != name && wire_name(own) == name) {
        return own.clone();
    }
    let bare = NAMESPACES.iter().find_map(|namespace| name.strip_prefix(namespace)).unwrap_or(name);
    let bare = bare.split("<|").next().unwrap_or(bare);
    let bare = bare.rsplit_once(':').filter(|(_, serial)| serial.parse::<u32>().is_ok()).map_or(bare, |(bare, _)| bare);
    if bare != name && (request.find_tool)(bare).is_some() { bare } else { name }.to_owned()
}

/// Whether every API takes it as a tool's name. The strict ones ask the same of a call's id.
pub(crate) fn is_legal_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_legal)
}

/// Any characters will do, since some models write ids such as `functions.read_file:0` and expect them back.
pub(crate) fn is_short_id(id: &str) -> bool {
    (1..=LONGEST_ID).contains(&id.len())
}

pub(crate) fn wire_id(id: &str, is_taken: fn(&str) -> bool, only_tags: bool) -> Cow<'_, str> {
    let is_tag = || id.len() == TAG_LENGTH && id.chars().all(|c| c.is_ascii_alphanumeric());
    let fits = if only_tags { is_tag() } else { is_taken(id) };
    if fits { id.into() } else { tag(id).into() }
}
