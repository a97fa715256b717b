//! How a key is defined. Its one line in [`keys`](super::keys) gives the method that reads and checks it, the warning
//! about unknown keys, its row in the reference and its entry in `/settings`.

use std::marker::PhantomData;

use super::{ConfigError, Entry};

/// Defines a table of the config: a type with a method for each key, which reads it as its [`Kind`] says. The compiler
/// reports a method that nothing calls, so no key can be documented and then ignored.
macro_rules! table {
    ($table:ident { $($method:ident: $kind:ty = $key:expr,)* } $(tolerates $($other:literal),+)?) => {
        pub(crate) struct $table<'a>(pub(crate) Entry<'a>);

        impl<'a> $table<'a> {
            pub(crate) const KEYS: &'static [Key] =
                &[$($key.of::<$kind>(),)* $($(key($other, "", ""),)+)?];

            /// Checks that it is a table, and warns of unknown keys.
            pub(crate) fn of(entry: &Entry<'a>) -> Result<Self, ConfigError> {
                entry.check_keys(Self::KEYS).map(|()| Self(entry.clone()))
            }

            $(pub(crate) fn $method(&self) -> <$kind as Kind<'a>>::Read {
                <$kind>::read(self.0.get($key.name))
            })*
        }

        impl<'a> Kind<'a> for $table<'a> {
            type Read = Result<Option<Self>, ConfigError>;
            const INSIDE: &'static [Key] = Self::KEYS;
            fn read(entry: Option<Entry<'a>>) -> Self::Read {
                entry.as_ref().map(Self::of).transpose()
            }
        }
    };
}
pub(super) use table;

/// Its texts are Markdown.
pub(crate) struct Key {
    pub(crate) name: &'static str,
    pub(crate) default: &'static str,
    /// Empty for a key that is accepted only because other programs write it.
    pub(crate) meaning: &'static str,
    pub(crate) takes: Takes,
    /// Where `/settings` lists it, if it does.
    pub(crate) section: Option<Section>,
    /// What stands between its name and those `inside` it, in a path.
    joint: &'static str,
    inside: &'static [Key],
}

pub(super) const fn key(name: &'static str, default: &'static str, meaning: &'static str) -> Key {
    Key { name, default, meaning, takes: Takes::Text, section: None, joint: ".", inside: &[] }
}

impl Key {
    pub(super) const fn in_settings(self, section: Section) -> Self {
        Self { section: Some(section), ..self }
    }

    /// For a value that holds tables, each of which its reader checks.
    pub(super) const fn holds(self, joint: &'static str, inside: &'static [Key]) -> Self {
        Self { joint, inside, ..self }
    }

    pub(super) const fn of<'a, K: Kind<'a>>(self) -> Self {
        Self { takes: K::TAKES, inside: if self.inside.is_empty() { K::INSIDE } else { self.inside }, ..self }
    }
}

/// The headings of `/settings`, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Section {
    Models,
    Turns,
    Limits,
    Check,
    Sandbox,
    Screen,
}

/// What `/settings` lets the user enter.
#[derive(Clone, Copy)]
pub(crate) enum Takes {
    /// A number if it reads as one.
    Text,
    Literal,
    Flag,
    Provider,
    Whole(u64, u64),
    OneOf(fn() -> Vec<&'static str>),
}

/// What a key's value must be, and what reading it gives.
pub(crate) trait Kind<'a> {
    type Read;
    const TAKES: Takes = Takes::Text;
    const INSIDE: &'static [Key] = &[];

    fn read(entry: Option<Entry<'a>>) -> Self::Read;
}

macro_rules! simple_kinds {
    ($($(#[$doc:meta])* $kind:ident: $value:ty = $read:path, $takes:ident;)*) => {$(
        $(#[$doc])*
        pub(crate) struct $kind;

        impl<'a> Kind<'a> for $kind {
            type Read = Result<Option<$value>, ConfigError>;
            const TAKES: Takes = Takes::$takes;
            fn read(entry: Option<Entry<'a>>) -> Self::Read {
                entry.as_ref().map($read).transpose()
            }
        }
    )*};
}

simple_kinds! {
    Flag: bool = Entry::flag, Flag;
    /// 0 or more.
    Number: f64 = Entry::number, Text;
    /// A string with its placeholders filled in.
    Text: String = Entry::text, Text;
    Texts: Vec<String> = Entry::texts, Text;
    /// A string as it is written, such as a command whose variables are for the shell.
    Literal: &'a str = Entry::literal, Literal;
}

pub(crate) struct Whole<const LEAST: u64, const MOST: u64 = { u64::MAX }>;

impl<'a, const LEAST: u64, const MOST: u64> Kind<'a> for Whole<LEAST, MOST> {
    type Read = Result<Option<u64>, ConfigError>;
    const TAKES: Takes = Takes::Whole(LEAST, MOST);
    fn read(entry: Option<Entry<'a>>) -> Self::Read {
        entry.map(|entry| entry.whole(LEAST..=MOST)).transpose()
    }
}

/// A value that is written as one of a few words.
pub(crate) trait Choice: Copy + 'static {
    const WORDS: &'static [(&'static str, Self)];
}

pub(crate) struct OneOf<T>(PhantomData<T>);

impl<T: Choice> OneOf<T> {
    fn words() -> Vec<&'static str> {
        T::WORDS.iter().map(|(word, _)| *word).collect()
    }
}

impl<'a, T: Choice> Kind<'a> for OneOf<T> {
    type Read = Result<Option<T>, ConfigError>;
    const TAKES: Takes = Takes::OneOf(Self::words);
    fn read(entry: Option<Entry<'a>>) -> Self::Read {
        let Some(entry) = entry else { return Ok(None) };
        let text = if entry.literal().is_ok() { entry.text()? } else { String::new() };
        match T::WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim())) {
            Some((_, value)) => Ok(Some(*value)),
            None => Err(entry.error(format!("This must be one of: {}.", Self::words().join(", ")))),
        }
    }
}

/// A table whose keys are names that the user chose.
pub(crate) struct Members;

impl<'a> Kind<'a> for Members {
    type Read = Result<Vec<(&'a str, Entry<'a>)>, ConfigError>;
    fn read(entry: Option<Entry<'a>>) -> Self::Read {
        entry.map_or(Ok(Vec::new()), |entry| entry.members())
    }
}

/// A value with rules of its own, which its reader checks. `/settings` takes for it what it takes for `Like`.
pub(crate) struct Custom<Like = Text>(PhantomData<Like>);

impl<'a, Like: Kind<'a>> Kind<'a> for Custom<Like> {
    type Read = Option<Entry<'a>>;
    const TAKES: Takes = Like::TAKES;
    const INSIDE: &'static [Key] = Like::INSIDE;
    fn read(entry: Option<Entry<'a>>) -> Self::Read {
        entry
    }
}

/// Its reader checks it against `providers`.
pub(crate) struct ProviderName;

impl<'a> Kind<'a> for ProviderName {
    type Read = Option<Entry<'a>>;
    const TAKES: Takes = Takes::Provider;
    fn read(entry: Option<Entry<'a>>) -> Self::Read {
        entry
    }
}

/// Every key in `keys` or below them, with its path, such as `limits.toolCalls`.
pub(super) fn with_paths(keys: &'static [Key]) -> Vec<(String, &'static Key)> {
    let mut all = Vec::new();
    for key in keys {
        all.push((key.name.to_owned(), key));
        let inside = with_paths(key.inside).into_iter();
        all.extend(inside.map(|(path, inner)| (format!("{}{}{path}", key.name, key.joint), inner)));
    }
    all
}

/// `base_url` and `Base-URL` are `baseUrl`. To ignore one of them would send the API key to another server.
pub(crate) fn same_key(one: &str, other: &str) -> bool {
    fn bare(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    bare(one).eq(bare(other))
}

/// A key of `config.json`, as the reference describes it. Its texts are Markdown.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConfigKey {
    /// The way to it from the top of the file, such as `providers.<name>.kind`.
    pub path: String,
    /// What holds without it; empty if that says nothing.
    pub default: &'static str,
    /// What it sets.
    pub meaning: &'static str,
    /// The keys that its value may hold.
    pub inside: Vec<ConfigKey>,
}

/// The keys at the top of `config.json`.
pub fn config_keys() -> Vec<ConfigKey> {
    described("", super::keys::Top::KEYS)
}

fn described(prefix: &str, keys: &[Key]) -> Vec<ConfigKey> {
    let describe = |key: &Key| {
        let path = format!("{prefix}{}", key.name);
        let inside = described(&format!("{path}{}", key.joint), key.inside);
        ConfigKey { path, default: key.default, meaning: key.meaning, inside }
    };
    keys.iter().filter(|key| !key.meaning.is_empty()).map(describe).collect()
}
