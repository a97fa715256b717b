//! One man page for the program and all its subcommands.

use std::io;

use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::flags::{Usage, usages};
use crate::flags::Cli;

const FILES: [(&str, &str); 3] = [
    ("~/.config/cxagent/config.json", "Your settings. XDG_CONFIG_HOME moves them."),
    ("~/.local/share/cxagent", "Sessions, trust, saved rules and logs. XDG_DATA_HOME moves them."),
    (".cxagent/config.json", "A project's own settings."),
];
const SEE_ALSO: [(&str, &str); 2] = [
    ("cxagent reference config", "Every key of config.json."),
    ("cxagent reference keys", "Every action of the app, with its keys."),
];

pub(super) fn page() -> io::Result<String> {
    let (mut title, mut roff) = (Vec::new(), Roff::new());
    Man::new(Cli::command()).title("CXAGENT").date("\"\"").manual("User Commands").render_title(&mut title)?;
    roff.control("SH", ["NAME"]).text([roman("cxagent - a coding agent for the terminal")]);

    let usages = usages();
    for (index, usage) in usages.iter().enumerate() {
        match index {
            0 => program(&mut roff, usage),
            _ => subcommand(&mut roff, usage),
        }
    }
    for (heading, entries) in [("FILES", FILES.as_slice()), ("SEE ALSO", &SEE_ALSO)] {
        roff.control("SH", [heading]);
        entries.iter().for_each(|(term, meaning)| define(&mut roff, term, meaning));
    }
    // troff reads no UTF-8.
    let escaped = |c: char| if c.is_ascii() { c.into() } else { format!("\\[u{:04X}]", u32::from(c)) };
    Ok(String::from_utf8_lossy(&title).chars().chain(roff.render().chars()).map(escaped).collect())
}

fn program(roff: &mut Roff, usage: &Usage) {
    roff.control("SH", ["SYNOPSIS"]).text([roman(&usage.synopsis)]);
    roff.control("SH", ["DESCRIPTION"]).text([roman(&usage.about)]);
    roff.control("SH", ["OPTIONS"]);
    for (heading, flags) in &usage.groups {
        if let Some(heading) = heading {
            roff.control("SS", [heading.as_str()]);
        }
        flags.iter().for_each(|flag| define(roff, &flag.spelling, &flag.meaning));
    }
    if let Some(codes) = &usage.afterword {
        roff.control("SH", ["EXIT STATUS"]).text([roman(codes)]);
    }
    roff.control("SH", ["COMMANDS"]);
}

fn subcommand(roff: &mut Roff, usage: &Usage) {
    roff.control("SS", []).text([roman(usage.synopsis.lines().next().unwrap_or_default())]).text([roman(&usage.about)]);
    usage.groups.iter().flat_map(|(_, flags)| flags).for_each(|flag| define(roff, &flag.spelling, &flag.meaning));
    if let Some(text) = &usage.afterword {
        roff.control("PP", []).text([roman(text)]);
    }
}

fn define(roff: &mut Roff, term: &str, meaning: &str) {
    roff.control("TP", []).text([bold(term)]).text([roman(meaning)]);
}
