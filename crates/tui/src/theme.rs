//! Colours by their role. Plain text keeps the terminal's own colours. Whatever sets a background sets a foreground
//! too, so that a theme can be read on any terminal.

use ratatui::style::{Color, Style};

use crate::draw::Token;

/// The names of the themes.
pub const THEMES: &[&str] = &["auto", "dark", "light", "ansi", "mono"];

pub(crate) fn describe(name: &str) -> &'static str {
    match name {
        "dark" => "For a dark background",
        "light" => "For a light background",
        "ansi" => "The terminal's own 16 colours",
        "mono" => "No colour",
        _ => "Dark or light, as the terminal's background is",
    }
}

pub(crate) fn named(name: &str) -> Option<&'static str> {
    THEMES.iter().copied().find(|theme| theme.eq_ignore_ascii_case(name.trim()))
}

/// How many colours the terminal has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    None,
    Sixteen,
    Indexed,
    Full,
}

/// What is known of the terminal's colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Colours {
    pub(crate) depth: Depth,
    pub(crate) light: bool,
}

impl Colours {
    pub(crate) fn detect(variable: impl Fn(&str) -> String) -> Self {
        let term = variable("TERM");
        let depth = if !variable("NO_COLOR").is_empty() || term == "dumb" || term.starts_with("vt") {
            Depth::None
        } else if matches!(&*variable("COLORTERM"), "truecolor" | "24bit") || term.ends_with("-direct") {
            Depth::Full
        } else if ["256", "kitty", "ghostty", "alacritty", "foot", "wezterm"].iter().any(|part| term.contains(part)) {
            Depth::Indexed
        } else {
            Depth::Sixteen
        };
        Self { depth, light: matches!(variable("COLORFGBG").rsplit(';').next(), Some("7" | "15")) }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Theme {
    pub(crate) text: Style,
    pub(crate) strong: Style,
    pub(crate) muted: Style,
    /// Rules and borders.
    pub(crate) faint: Style,
    pub(crate) accent: Style,
    pub(crate) good: Style,
    pub(crate) bad: Style,
    pub(crate) warning: Style,
    pub(crate) code: Style,
    /// Behind code and the user's messages. Plain where there are too few colours.
    pub(crate) surface: Style,
    pub(crate) selected: Style,
    /// Behind a changed line, and behind the part of it that changed.
    pub(crate) added: [Style; 2],
    pub(crate) removed: [Style; 2],
    syntax: [Style; 6],
}

/// A colour, and its stand-in among the 256.
type Shade = (u32, u8);

struct Palette {
    /// Text on any of the `grounds`.
    text: Shade,
    /// Muted, faint, accent, good, bad, warning, code.
    inks: [Shade; 7],
    /// Surface, selected, added and its words, removed and its words.
    grounds: [Shade; 6],
    /// In the order of [`Token`].
    syntax: [Shade; 6],
}

#[rustfmt::skip]
const DARK: Palette = Palette {
    text: (0xd7dae0, 253),
    inks: [(0x8b93a3, 246), (0x474d5a, 239), (0x6cb6ff, 75), (0x7fcf8b, 114), (0xf47c7c, 210), (0xe5b863, 179), (0x9ecbf5, 153)],
    grounds: [(0x23272f, 235), (0x2f3b52, 238), (0x17301f, 22), (0x245c35, 28), (0x3a1d21, 52), (0x742c33, 88)],
    syntax: [(0x7f8898, 245), (0xa5d6a0, 151), (0xf0a875, 216), (0xc9a0f5, 183), (0x82b8f7, 111), (0x6fd0c8, 80)],
};

#[rustfmt::skip]
const LIGHT: Palette = Palette {
    text: (0x1f2328, 235),
    inks: [(0x636b78, 242), (0xc2c7d0, 250), (0x0b62c4, 26), (0x1a7a35, 28), (0xc62a32, 160), (0x8f6200, 130), (0x1d4f91, 25)],
    grounds: [(0xeff1f5, 255), (0xd6e4f8, 153), (0xe0f6e4, 194), (0xabe7b8, 157), (0xfde7e7, 224), (0xf8bcbc, 217)],
    syntax: [(0x6e7683, 243), (0x24702f, 28), (0xa64b00, 130), (0x7d35c2, 91), (0x1559b7, 26), (0x0a7075, 30)],
};

impl Theme {
    pub(crate) fn new(name: &str, colours: Colours) -> Self {
        match (name, colours.depth) {
            ("mono", _) | (_, Depth::None) => Self::mono(),
            ("ansi", _) | (_, Depth::Sixteen) => Self::ansi(name == "light" || (name != "dark" && colours.light)),
            ("dark", depth) => Self::of(&DARK, depth),
            ("light", depth) => Self::of(&LIGHT, depth),
            (_, depth) => Self::of(if colours.light { &LIGHT } else { &DARK }, depth),
        }
    }

    pub(crate) fn token(&self, token: Token) -> Style {
        self.syntax[token as usize]
    }

    /// Whether there are enough colours to tint a background.
    pub(crate) fn has_grounds(&self) -> bool {
        self.surface.bg.is_some()
    }

    fn mono() -> Self {
        let (plain, bold, dim) = (Style::new(), Style::new().bold(), Style::new().dim());
        Self {
            strong: bold,
            muted: dim,
            faint: dim,
            accent: bold,
            bad: bold,
            warning: bold,
            selected: plain.reversed(),
            syntax: [dim, plain, plain, bold, plain, plain],
            ..Self::default()
        }
    }

    fn ansi(light: bool) -> Self {
        let ink = |colour| Style::new().fg(colour);
        let (accent, warning) = if light { (Color::Blue, Color::Magenta) } else { (Color::Cyan, Color::Yellow) };
        let [accent, warning, good, bad] = [accent, warning, Color::Green, Color::Red].map(ink);
        let syntax = [Style::new().dim(), good, warning, ink(Color::Magenta), accent, accent];
        Self { accent, good, bad, warning, code: accent, syntax, ..Self::mono() }
    }

    fn of(palette: &Palette, depth: Depth) -> Self {
        let colour =
            |(rgb, index): Shade| if depth == Depth::Full { Color::from_u32(rgb) } else { Color::Indexed(index) };
        let ink = |shade| Style::new().fg(colour(shade));
        let [muted, faint, accent, good, bad, warning, code] = palette.inks.map(ink);
        let [surface, selected, added, added_words, removed, removed_words] =
            palette.grounds.map(|shade| ink(palette.text).bg(colour(shade)));
        let (added, removed, syntax) = ([added, added_words], [removed, removed_words], palette.syntax.map(ink));
        Self {
            muted,
            faint,
            accent,
            good,
            bad,
            warning,
            code,
            surface,
            selected,
            added,
            removed,
            syntax,
            ..Self::mono()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_background_has_a_foreground() {
        for (name, depth) in
            THEMES.iter().flat_map(|name| [Depth::Sixteen, Depth::Indexed, Depth::Full].map(|depth| (name, depth)))
        {
            let theme = Theme::new(name, Colours { depth, light: false });
            let grounds = [[theme.surface, theme.selected], theme.added, theme.removed].concat();
            assert!(grounds.iter().all(|style| style.bg.is_some() == style.fg.is_some()), "{name} {depth:?}");
        }
    }
}
