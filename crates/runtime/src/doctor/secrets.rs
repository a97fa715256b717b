//! All that must not be printed. A report is made to be pasted, so this hides far more than a session does.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use agent_core::Extension;
use agent_core::mask::{Mask, is_secret_name};
use cxagent_os::Spawner;

use crate::config::{Document, Entry};
use crate::folders::project_folders;
use crate::key_mask::Keys;
use crate::{Folders, Options};

const HIDDEN: &str = "[hidden]";
/// Hiding a shorter value, such as `true` or a port, would garble the report.
const SHORTEST: usize = 6;
/// A word this long with letters and digits is taken for a token, wherever it stands.
const SHORTEST_TOKEN: usize = 20;
/// Every value below one of these is hidden.
const PRIVATE_TABLES: [&str; 5] = ["env", "environment", "headers", "extraheaders", "settings"];
/// These hold no secret, whatever their values look like.
const PUBLIC: [&str; 6] = ["passenv", "model", "file", "defaultprovider", "classifier", "provider"];

#[derive(Default)]
pub(super) struct Secrets {
    all: BTreeSet<String>,
    /// Those of providers, also of one that is set aside for a fault.
    provider_keys: Vec<String>,
}

impl Secrets {
    pub(super) fn gather(options: &Options, folders: &Folders, folder: &Path) -> Self {
        let mut secrets = Self::default();
        let names = [".cxagent/config.json", ".mcp.json"];
        let own = project_folders(folder).flat_map(|above| names.map(|name| above.join(name)));
        let mut documents: Vec<_> = own.chain([folders.config_file()]).flat_map(|path| Document::load(&path)).collect();
        let users = documents.last().filter(|it| it.path == folders.config_file());
        for (_, provider) in users.and_then(|it| it.section("providers")?.members().ok()).unwrap_or_default() {
            secrets.provider_keys.extend(provider.get("apiKey").and_then(|key| key.text().ok()));
        }
        for given in &options.mcp_configs {
            documents.extend(Document::parse(folder, given).or_else(|_| Document::load(given.as_ref())));
        }
        documents.iter().for_each(|document| secrets.walk(&document.root(), false, &document.path));
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if is_secret_name(&name) {
                secrets.add_unless_path(&value);
            }
            value.split_whitespace().for_each(|word| secrets.add_credentials(word));
        }
        secrets
    }

    pub(super) fn keep_from_children(&self, spawner: &Spawner) {
        self.provider_keys.iter().filter(|key| key.len() >= SHORTEST_TOKEN).for_each(|key| spawner.hide_value(key));
    }

    /// `keys` knows those that came up meanwhile, such as a server's OAuth tokens.
    pub(super) fn hider(self, keys: Arc<Keys>) -> impl Fn(&str) -> String {
        let mask = Mask::of(self.all, HIDDEN);
        move |text| {
            let mut text = mask.hide(text);
            keys.redact(&mut text);
            mask.hide_cut(&text).split_inclusive(char::is_whitespace).map(without_login).collect()
        }
    }

    fn walk(&mut self, entry: &Entry<'_>, is_private: bool, file: &Path) {
        if let Ok(members) = entry.members() {
            for (name, member) in members {
                let name = name.to_lowercase().replace(['_', '-', ' '], "");
                // A provider or a server may well be named "github-auth".
                let is_table = member.members().is_ok();
                let is_named_so = is_secret_name(&name) && !is_table;
                if is_private || is_table || !PUBLIC.contains(&name.as_str()) {
                    self.walk(&member, is_private || is_named_so || PRIVATE_TABLES.contains(&name.as_str()), file);
                }
            }
            return;
        }
        let (json, mut follows_flag) = (entry.json(), false);
        for item in entry.items() {
            let Ok(written) = item.literal() else {
                if json.is_array() {
                    self.walk(&item, is_private, file);
                }
                continue;
            };
            let text = item.text().unwrap_or(written.into());
            for placeholder in placeholders(written) {
                let alone = Document::parse(file, &serde_json::json!({"it": placeholder}).to_string());
                let value = alone.ok().and_then(|alone| alone.section("it")?.text().ok());
                value.iter().for_each(|value| self.add_unless_path(value));
            }
            if is_private {
                self.add(&text);
            }
            for word in text.split_whitespace().map(|word| word.trim_matches(['"', '\'', ';'])) {
                if is_private || follows_flag {
                    word.split(['=', ':'])
                        .chain([word])
                        .filter(|part| *part != "Bearer")
                        .for_each(|part| self.add(part));
                }
                follows_flag = ["bearer", "-u", "--user"].iter().any(|flag| word.eq_ignore_ascii_case(flag))
                    || (is_secret_name(word) && !word.contains('=') && (word.starts_with('-') || word.ends_with(':')));
                self.add_from_word(word);
            }
        }
    }

    /// A word of a command line, or an address.
    fn add_from_word(&mut self, word: &str) {
        self.add_credentials(word);
        for part in word.split(['/', '?', '&', '#']).filter(|_| !word.starts_with(['/', '~', '.'])) {
            let (name, value) = part.split_once('=').unwrap_or(("", part));
            let is_mixed = value.contains(char::is_numeric) && value.contains(char::is_alphabetic);
            let is_token = value.len() >= SHORTEST_TOKEN && is_mixed && !value.contains(['.', ':']);
            if is_token || is_secret_name(name) {
                self.add(value);
            }
        }
    }

    fn add_credentials(&mut self, word: &str) {
        let Some((_, rest)) = word.split_once("://") else { return };
        if let Some((login, _)) = rest.rsplit_once('@') {
            let password = login.split_once(':').map_or(login, |(_, password)| password);
            [login, password, &percent_decoded(login), &percent_decoded(password)].iter().for_each(|it| self.add(it));
        }
        for pair in rest.split_once('?').into_iter().flat_map(|(_, query)| query.split('&')) {
            let value = pair.split_once('=').map_or(pair, |(_, value)| value);
            [value, &percent_decoded(value)].iter().for_each(|it| self.add(it));
        }
    }

    /// Such as `${HOME}`, which would take every path of the report with it.
    fn add_unless_path(&mut self, value: &str) {
        if !(value.starts_with('/') && Path::new(value).exists()) {
            self.add(value);
        }
    }

    fn add(&mut self, value: &str) {
        self.all.extend(Some(value.trim().to_owned()).filter(|value| value.len() >= SHORTEST));
    }
}

fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('}').filter(|piece| piece.ends_with('}')).filter_map(|piece| {
        let start = ["${", "{env:", "{file:"].into_iter().filter_map(|opening| piece.find(opening)).min()?;
        Some(&piece[start..])
    })
}

fn percent_decoded(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(b"%".iter().chain(piece.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Also for an address that is in no file of ours, and for a password that is too short to search for.
fn without_login(word: &str) -> String {
    let parts = word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
    parts.map_or(word.into(), |(scheme, place)| format!("{scheme}://{HIDDEN}@{place}"))
}

#[cfg(test)]
mod tests {
    use cxagent_testkit::fuzz::Fuzz;
    use serde_json::json;

    use super::*;
    use crate::config::Config;

    fn hider_for(config: &str) -> Option<impl Fn(&str) -> String + use<>> {
        let file = Path::new("/nonexistent/config.json");
        let mut secrets = Secrets::default();
        secrets.walk(&Document::parse(file, config).ok()?.root(), false, file);
        let empty = Config::read(Document::parse(file, "").unwrap(), Path::new("/")).unwrap();
        Some(secrets.hider(Keys::new(&empty)))
    }

    #[test]
    fn any_value_is_hidden_wherever_a_config_keeps_secrets() {
        let samples =
            ["sk-abc123XYZ", "pässw0rd with spaces", "a=b:c/d%41%zz", "http://me:pw@host/?q=1", "${A:-fallback}"];
        let tokens = ["%", "%e2", "@", "://", "?", "&", "=", "${", "{env:", "}", "…", "\"", "Bearer "];
        let mut checked = 0;
        Fuzz::new(samples).tokens(&tokens).rounds(300).text_with(|noise, random| {
            let noise = &noise[..noise.floor_char_boundary(200)];
            let secret = format!("TOP{noise}SECRET");
            let places = [
                json!({"providers": {"a": {"api_key": secret}}}),
                json!({"providers": {"a": {"extraHeaders": {"X-Team": secret}}}}),
                json!({"mcp": {"a": {"env": {"DATABASE": secret}}}}),
                json!({"plugins": {"a": {"settings": {"deep": [{"list": [secret]}]}}}}),
                json!({"webSearch": {"braveApiKey": secret}}),
            ];
            let config = random.choice(&places).unwrap().to_string();
            // What counts is the value as a server would get it.
            let value = Document::parse(Path::new("/nonexistent/it"), &json!({"it": secret}).to_string()).unwrap();
            let Ok(value) = value.section("it").unwrap().text() else { return };
            let shown = hider_for(&config).unwrap()(&format!("It answered: {value} is wrong"));
            assert!(!shown.contains("TOP") && !shown.contains("SECRET"), "{shown}");
            checked += 1;
        });
        assert!(checked > 200, "{checked}");
    }

    #[test]
    fn in_any_config_a_login_or_a_flags_value_that_survives_is_hidden() {
        let marks = ["\"http://me:SECRET1@host/\"", "\"--token\", \"SECRET2\"", "\"https://host/mcp?k=SECRET3\""];
        let [login, flag, query] = marks;
        let sample = format!(
            "{{providers: {{a: {{baseUrl: {login}}}}}, mcp: {{b: {{command: [\"x\", {flag}]}}, c: {{url: {query}}}}}, other: \"{}\"}}",
            "some words %41 ${A:-b} k=v ".repeat(12)
        );
        let mut checked = 0;
        Fuzz::new([sample]).tokens(&["%", "@", "://", "?", "=", "${", "é", "…"]).rounds(500).text(|config| {
            let Some(hide) = hider_for(&config[..config.floor_char_boundary(2_000)]) else { return };
            let values =
                Document::parse(Path::new("it"), config).map(|it| it.root().json().to_string()).unwrap_or_default();
            for (mark, secret) in marks.iter().zip(["SECRET1", "SECRET2", "SECRET3"]) {
                if values.contains(&mark.replace(", ", ",")) {
                    assert!(!hide(&format!("echo {secret}")).contains(secret));
                    checked += 1;
                }
            }
        });
        assert!(checked > 200, "{checked}");
    }
}
