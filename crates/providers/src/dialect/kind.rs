//! The list of dialects.

use std::fmt;
use std::str::FromStr;

use agent_core::text::nearest;

use super::Dialect;
use crate::ConfigError;

/// Makes the enum, the list of its variants and the way to each one's [`Dialect`] from one list, so that none can be
/// missing from any of them.
macro_rules! kinds {
    ($($(#[$attribute:meta])* $kind:ident => $dialect:path,)*) => {
        /// The dialect that a server speaks.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Kind {
            $($(#[$attribute])* $kind,)*
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            pub(crate) fn dialect(self) -> &'static Dialect {
                match self {
                    $(Self::$kind => &$dialect,)*
                }
            }
        }
    };
}

kinds! {
    /// OpenAI Chat Completions, which nearly every server offers.
    #[default]
    OpenAiCompatible => super::chat::DIALECT,
    /// OpenAI Responses.
    OpenAiResponses => super::responses::DIALECT,
    /// Anthropic Messages.
    Anthropic => super::anthropic::DIALECT,
    /// Ollama's own API, the only one through which its window can be set.
    Ollama => super::ollama::DIALECT,
    /// Chat Completions, with a llama.cpp server that this process starts; see [`local`](crate::local).
    Local => super::chat::LOCAL,
}

impl Kind {
    /// Its spelling in a config file.
    pub fn name(self) -> &'static str {
        self.dialect().name
    }

    /// Where requests go when no base URL is given. A local model has no address until it runs.
    pub fn default_base_url(self) -> &'static str {
        self.dialect().default_base_url
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Kind {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        Self::ALL.iter().copied().find(|kind| kind.name().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|kind| kind.name()).collect();
            let hint = nearest(text, names.iter().copied()).map(|name| format!(" Did you mean \"{name}\"?"));
            let known = names.join(", ");
            ConfigError::new("kind", format!("{text:?} is not one of {known}.{}", hint.unwrap_or_default()))
        })
    }
}
