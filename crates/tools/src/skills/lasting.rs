//! Giving an agent its skills again, once compaction has taken their text out of its conversation.

use std::sync::{Arc, Mutex};

use agent_core::{Agent, Note, Part, ToolResult, Topic, lock};

use super::Skill;

/// The name and the text of each skill that one agent has loaded, the latest last.
#[derive(Default)]
struct LoadedTexts(Mutex<Vec<(String, String)>>);

pub(super) fn remember(agent: &Agent, skill: &Skill, text: &str) {
    let texts = agent.local::<LoadedTexts>();
    let mut texts = lock(&texts.0);
    texts.retain(|(name, _)| *name != skill.file.name);
    texts.push((skill.file.name.clone(), text.to_owned()));
}

/// The latest skills in full, as far as they fit in half a result, and the names of the others. `loaded` is every
/// skill that the session has loaded.
pub(super) fn notes(agent: &Agent, loaded: &[Arc<Skill>]) -> Vec<Note> {
    let mut texts = lock(&agent.local::<LoadedTexts>().0).clone();
    texts.retain(|(name, _)| loaded.iter().any(|skill| skill.file.name == *name));
    // Those from before a resume are given as their files have them: a summary must not run their commands.
    let is_from_before =
        |skill: &&Arc<Skill>| agent.worker().is_none() && texts.iter().all(|(name, _)| *name != skill.file.name);
    let as_written = |skill: &Arc<Skill>| (skill.file.name.clone(), skill.introduction(agent) + &skill.file.body);
    let from_before: Vec<_> = loaded.iter().filter(is_from_before).map(as_written).collect();

    let mut room = agent.result_limit() / 2;
    let mut notes = Vec::new();
    let mut too_long = Vec::new();
    for (name, text) in from_before.into_iter().chain(texts).rev().filter(|(_, text)| !is_in_conversation(agent, text))
    {
        match room.checked_sub(text.len()) {
            Some(left) => {
                room = left;
                notes.insert(0, text);
            }
            None => too_long.insert(0, name),
        }
    }
    if !too_long.is_empty() {
        notes.push(format!(
            "You had loaded these skills. Load one again if you still need it: {}.",
            too_long.join(", ")
        ));
    }
    notes.into_iter().map(|text| Note::new(text).about(Topic::Guidance)).collect()
}

fn is_in_conversation(agent: &Agent, wanted: &str) -> bool {
    agent.messages().iter().flat_map(|message| &message.parts).any(|part| match part {
        Part::Text(text) | Part::Result(ToolResult { text, .. }) => text.contains(wanted),
        _ => false,
    })
}
