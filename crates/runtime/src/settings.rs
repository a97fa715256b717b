//! `/settings`: the config's simple values in a searchable list, each checked before it is saved.

use std::path::PathBuf;
use std::sync::Arc;

use agent_core::text::nearest;
use agent_core::{
    Block, Field, FieldKind, Form, Item, Level, Picker, Session, SessionBuilder, SlashCommand, SlashError, SlashSpec,
    Suggestion, View,
};
use async_trait::async_trait;
use serde_json::Value;

use crate::config::schema::{Key, Section, Takes};
use crate::config::{self, Config, Document, keys, whole_number_in};
use crate::models::Models;
use crate::project_file::show_warnings;
use crate::safeguards::Safeguards;
use crate::start::Parts;

/// Typed in place of a value, it removes the key.
const UNSET: &str = "default";

/// What the list calls each setting. A test holds it to the keys.
const LABELS: &[(&str, &str)] = &[
    ("classifier", "Model that approves commands"),
    ("defaultProvider", "Default model"),
    ("fallback", "Fallback model"),
    ("limits.hardTokens", "Token limit"),
    ("limits.softTokens", "Token warning"),
    ("limits.toolCalls", "Tool calls per turn"),
    ("limits.toolMinutes", "Tool minutes per turn"),
    ("notifications", "Notifications"),
    ("orchestrator.contextCompressThreshold", "Summarise at"),
    ("orchestrator.maxTurns", "Steps per turn"),
    ("sandbox.enabled", "Run commands in a sandbox"),
    ("sandbox.network", "Network in the sandbox"),
    ("theme", "Theme"),
    ("verify.command", "Check command"),
    ("verify.proof", "Test the old code too"),
    ("vimKeys", "Vim keys"),
];

struct Setting {
    /// Such as `limits.toolCalls`.
    path: String,
    section: Section,
    key: &'static Key,
}

fn settings() -> Vec<Setting> {
    let listed = keys::all().into_iter().filter_map(|(path, key)| Some(Setting { path, section: key.section?, key }));
    let mut settings: Vec<_> = listed.collect();
    settings.sort_by_key(|setting| setting.section);
    settings
}

pub(crate) fn equip(builder: SessionBuilder, parts: &Parts, safeguards: Safeguards) -> SessionBuilder {
    let (file, models) = (parts.folders.config_file(), parts.models.clone());
    builder.command(Arc::new(SettingsCommand { file, models, safeguards }))
}

struct SettingsCommand {
    file: PathBuf,
    models: Arc<Models>,
    safeguards: Safeguards,
}

#[async_trait]
impl SlashCommand for SettingsCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("settings", "[key [value]]", "Change and save settings")
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        match arguments.split_once(char::is_whitespace) {
            Some((key, value)) => {
                let setting = find(key)?;
                self.set(session, &setting, value.trim())?;
                // The app sends these here after it has applied them.
                if !["theme", "vimKeys"].contains(&setting.path.as_str()) {
                    session.show(View::text(saved(&setting)));
                }
            }
            None if arguments.is_empty() => self.browse(session).await?,
            None => drop(self.edit(session, &find(arguments)?).await?),
        }
        Ok(())
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        let matching =
            settings().into_iter().filter(|setting| setting.path.to_lowercase().contains(&typed.to_lowercase()));
        matching.map(|setting| Suggestion::new(&setting.path, setting.meaning())).collect()
    }
}

impl SettingsCommand {
    async fn browse(&self, session: &Session) -> Result<(), SlashError> {
        let mut picker = Picker::new("Settings", Vec::new());
        picker.hint = format!("Saved in {}", self.file.display());
        loop {
            let document = Document::load(&self.file)?;
            let item = |setting: &Setting| {
                let mut item = Item::new(&setting.path, setting.label(), setting.meaning());
                let key = format!("In config.json: {} (default: {})", setting.path, setting.key.default);
                item.details =
                    vec![Block::Heading(setting.label().into()), Block::Text(setting.meaning()), Block::Text(key)];
                item.badge = setting.written(&document).unwrap_or_else(|| setting.key.default.into());
                item.section = format!("{:?}", setting.section);
                item
            };
            picker.items = settings().iter().map(item).collect();
            let Some((key, _)) = session.pick(picker.clone()).await else { return Ok(()) };
            if self.edit(session, &find(&key)?).await? {
                picker.hint = saved(&find(&key)?);
            }
            picker.selected = Some(key);
        }
    }

    /// Asks until a value is saved, or the user gives up.
    async fn edit(&self, session: &Session, setting: &Setting) -> Result<bool, SlashError> {
        let mut value = setting.written(&Document::load(&self.file)?).unwrap_or_default();
        let mut complaint = None;
        loop {
            let mut form = Form::new(setting.label(), vec![self.field(setting).initial(&value)]);
            form.intro.extend(complaint.map(Block::Text));
            let Some(answers) = session.form(form).await else { return Ok(false) };
            value = answers[0].concat().trim().to_owned();
            match self.set(session, setting, &value) {
                Ok(()) => return Ok(true),
                Err(error) => complaint = Some(error.to_string()),
            }
        }
    }

    fn field(&self, setting: &Setting) -> Field {
        let choices = match setting.key.takes {
            Takes::Flag => vec!["true".to_owned(), "false".to_owned()],
            Takes::OneOf(words) => words().into_iter().map(String::from).collect(),
            Takes::Provider => self.models.entries().into_iter().map(|entry| entry.name).collect(),
            Takes::Text | Takes::Literal | Takes::Whole(..) => {
                return Field::new(
                    FieldKind::Text,
                    "Value",
                    format!("{}. Leave it empty for the default: {}", setting.meaning(), setting.key.default),
                );
            }
        };
        let field = Field::new(FieldKind::Single, "Value", setting.meaning());
        choices.into_iter().fold(field, |field, choice| field.option(choice, "")).option(UNSET, setting.key.default)
    }

    fn set(&self, session: &Session, setting: &Setting, text: &str) -> Result<(), SlashError> {
        let keys: Vec<_> = setting.path.split('.').collect();
        config::save(&self.file, &[(&keys, setting.parse(text)?)])?;
        let config = Config::load(&self.file, session.folder())?;
        match setting.section {
            Section::Limits | Section::Check => {
                // The start of the session has told of the rest of the file.
                config.document.take_warnings();
                self.safeguards.follow(&config.document)?;
                show_warnings(&config.document, session);
                if setting.path == "verify.command" && self.safeguards.is_check_overruled() {
                    let text = "This project keeps its own check. /verify COMMAND changes that.";
                    session.passing_notice(Level::Info, text);
                }
            }
            Section::Turns => {
                let mut settings = config.settings;
                // --max-turns holds until that very key is set.
                if setting.path != "orchestrator.maxTurns" {
                    settings.max_steps = session.settings().max_steps;
                }
                session.set_settings(settings);
            }
            Section::Models | Section::Sandbox | Section::Screen => {}
        }
        Ok(())
    }
}

impl Setting {
    fn label(&self) -> &str {
        LABELS.iter().find(|(path, _)| *path == self.path).map_or(&self.path, |(_, label)| label)
    }

    /// Without the links that it has in the manual.
    fn meaning(&self) -> String {
        let mut pieces = self.key.meaning.split("](");
        let start = pieces.next().unwrap_or_default();
        let rest = pieces.map(|piece| piece.split_once(')').map_or(piece, |(_, after)| after));
        [start].into_iter().chain(rest).collect::<String>().replace('[', "")
    }

    fn written(&self, document: &Document) -> Option<String> {
        let value = self.path.split('.').try_fold(document.root(), |entry, key| entry.get(key))?.json();
        Some(value.as_str().map_or_else(|| value.to_string(), String::from))
    }

    /// `None` removes the key.
    fn parse(&self, text: &str) -> Result<Option<Value>, String> {
        if text.is_empty()
            || text == UNSET
            || (text == "none" && self.key.default == "none" && !matches!(self.key.takes, Takes::Provider))
        {
            return Ok(None);
        }
        let number = text.replace([',', '_'], "").parse::<u64>().ok();
        let value = match self.key.takes {
            Takes::Text => Ok(number.map_or_else(|| text.into(), Value::from)),
            Takes::Provider | Takes::Literal => Ok(text.into()),
            Takes::Flag => text.to_lowercase().parse::<bool>().map(Value::from).map_err(|_| "true or false".to_owned()),
            Takes::OneOf(words) => {
                let word = words().into_iter().find(|word| word.eq_ignore_ascii_case(text));
                word.map(Value::from).ok_or_else(|| format!("one of: {}", words().join(", ")))
            }
            Takes::Whole(least, most) => {
                let number = number.filter(|number| (least..=most).contains(number));
                number.map(Value::from).ok_or_else(|| whole_number_in(least..=most))
            }
        };
        value.map(Some).map_err(|wanted| format!("{} must be {wanted}.", self.path))
    }
}

fn find(path: &str) -> Result<Setting, String> {
    settings().into_iter().find(|setting| setting.path.eq_ignore_ascii_case(path)).ok_or_else(|| {
        let settings = settings();
        let near = nearest(path, settings.iter().map(|setting| setting.path.as_str()));
        let hint = near.map_or("/settings lists them.".into(), |near| format!("Did you mean {near}?"));
        format!("There is no setting '{path}'. {hint}")
    })
}

fn saved(setting: &Setting) -> String {
    let when = match setting.section {
        Section::Turns | Section::Limits | Section::Check => "",
        Section::Models | Section::Sandbox | Section::Screen => " It takes effect in the next session.",
    };
    format!("Saved “{}”.{when}", setting.label())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_setting_is_a_key_of_the_config() {
        for setting in super::settings() {
            assert!(!setting.key.meaning.is_empty() && !setting.key.default.is_empty(), "{}", setting.path);
            assert_ne!(setting.label(), setting.path, "Add a label to LABELS");
            assert!(!setting.meaning().contains(".md"), "{}", setting.meaning());
        }
    }

    #[test]
    fn a_setting_takes_what_its_key_does() {
        let parse = |path, text| super::find(path).unwrap().parse(text);
        assert_eq!(parse("verify.proof", "Always"), Ok(Some("always".into())));
        assert_eq!(parse("verify.proof", "yes").unwrap_err(), "verify.proof must be one of: auto, always, never.");
        assert_eq!(
            parse("limits.toolCalls", "0").unwrap_err(),
            "limits.toolCalls must be a whole number from 1 to 500."
        );
    }
}
