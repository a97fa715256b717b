//! Taking secrets out of text, whole or as it arrives in pieces.

mod spellings;

use std::sync::Arc;

use spellings::{Spelling, spellings};

/// A shorter piece of a secret gives nothing away, and may be ordinary text.
const SHORTEST_PIECE: usize = 6;
const LONGEST_GAP: usize = 4;
const LONGEST_COLOUR_CODE: usize = 32;

/// Finds secrets in text: as they are, with colour codes inside, escaped for a URL, JSON, HTML or a shell, and in
/// Base64 or hex. It is not `Debug`, since it holds them.
///
/// ```
/// let mut mask = agent_core::mask::Mask::default();
/// mask.add("open sesame", "[hidden]");
/// assert_eq!(mask.hide("GET /?word=open%20sesame"), "GET /?word=[hidden]");
/// ```
#[derive(Clone, Default)]
pub struct Mask {
    /// Each secret, with what takes its place.
    secrets: Vec<(String, String)>,
    /// For each byte, the spellings that may begin with it, each with the index of its secret.
    by_first_byte: Vec<Vec<(Arc<Spelling>, usize)>>,
}

impl Mask {
    /// A mask that puts `replacement` for each of `values`.
    pub fn of(values: impl IntoIterator<Item = impl AsRef<str>>, replacement: &str) -> Self {
        let mut mask = Self::default();
        values.into_iter().for_each(|value| mask.add(value.as_ref(), replacement));
        mask
    }

    /// Puts `replacement` for `value` from now on. A value of a few characters would garble ordinary text.
    pub fn add(&mut self, value: &str, replacement: &str) {
        if value.trim().is_empty() || self.secrets.iter().any(|(known, shown)| known == value && shown == replacement) {
            return;
        }
        self.by_first_byte.resize(256, Vec::new());
        for spelling in spellings(value).into_iter().map(Arc::new) {
            let mut firsts: Vec<_> = spelling.places.iter().take(1).flatten().map(|text| text[0]).collect();
            firsts.sort_unstable();
            firsts.dedup();
            for first in firsts {
                self.by_first_byte[usize::from(first)].push((spelling.clone(), self.secrets.len()));
            }
        }
        self.secrets.push((value.into(), replacement.into()));
    }

    /// Whether it has no secret.
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// The secrets, in the order in which they were added.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(|(value, _)| value.as_str())
    }

    /// `text` without the secrets.
    pub fn hide(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.apply(text.as_bytes(), true).0).into_owned()
    }

    /// As [`hide`](Self::hide), in place.
    pub fn redact(&self, text: &mut String) {
        if !self.is_empty() {
            *text = self.hide(text);
        }
    }

    /// `text` without what is left of a secret that [`headline`](crate::text::headline) or
    /// [`clip`](crate::text::clip) cut in two. Where you can, hide before you cut.
    pub fn hide_cut(&self, text: &str) -> String {
        let mut text = text.to_owned();
        if !text.contains('…') {
            return text;
        }
        for (secret, replacement) in &self.secrets {
            let lengths = || (SHORTEST_PIECE..secret.len()).rev();
            let is_cut = |start: &&str| text.contains(&format!("{start}…")) || text.contains(&format!("{start}\n[…"));
            let start = lengths().filter_map(|length| secret.get(..length)).find(is_cut);
            let mut ends = lengths().filter_map(|length| secret.get(secret.len() - length..));
            let end = ends.find(|end| text.contains(&format!("…]\n{end}")));
            for piece in start.into_iter().chain(end) {
                text = text.replace(piece, replacement);
            }
        }
        text
    }

    /// The masked text, and how much of `text` it stands for. Unless `is_whole`, it stops where a secret may be
    /// beginning; give the rest again with the next piece.
    pub fn apply(&self, text: &[u8], is_whole: bool) -> (Vec<u8>, usize) {
        if self.is_empty() {
            return (text.into(), text.len());
        }
        let mut masked = Vec::with_capacity(text.len());
        let mut search = Search::default();
        let mut copied = 0;
        let mut at = 0;
        while at < text.len() {
            let candidates = &self.by_first_byte[usize::from(text[at])];
            if candidates.is_empty() {
                at += 1;
                continue;
            }
            search.ran_out = false;
            let found = |(spelling, secret): &(Arc<Spelling>, usize)| {
                Some((search.length(spelling, &text[at..])?, &self.secrets[*secret].1))
            };
            match candidates.iter().filter_map(found).max() {
                _ if search.ran_out && !is_whole => break,
                Some((length, replacement)) => {
                    masked.extend_from_slice(&text[copied..at]);
                    masked.extend_from_slice(replacement.as_bytes());
                    at += length;
                    copied = at;
                }
                None => at += 1,
            }
        }
        masked.extend_from_slice(&text[copied..at]);
        (masked, at)
    }
}

/// Whether a header, variable, flag or parameter with this name is likely to hold a credential.
pub fn is_secret_name(name: &str) -> bool {
    const PARTS: [&str; 9] =
        ["auth", "key", "token", "secret", "credential", "cookie", "passw", "passphrase", "signature"];
    let name = name.to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    PARTS.iter().any(|part| name.contains(part)) || words.any(|word| word == "sig" || word.ends_with("pass"))
}

#[derive(Default)]
struct Search {
    /// The text ended while a spelling still fitted.
    ran_out: bool,
    /// Where the places so far may end, and the same for the next place. They are kept for their memory.
    ends: Vec<usize>,
    next: Vec<usize>,
}

impl Search {
    /// How long the longest occurrence of `spelling` at the start of `text` is.
    fn length(&mut self, spelling: &Spelling, text: &[u8]) -> Option<usize> {
        self.ends.clear();
        self.ends.push(0);
        for place in &spelling.places {
            self.next.clear();
            for &end in &self.ends {
                let skipped = if end == 0 { 0 } else { filler(&text[end..], spelling.gaps) };
                // What looks like filler may be a part of the secret.
                for start in std::iter::once(end).chain((skipped > 0).then_some(end + skipped)) {
                    let rest = &text[start..];
                    for form in place {
                        if rest.starts_with(form) && !self.next.contains(&(start + form.len())) {
                            self.next.push(start + form.len());
                        }
                        self.ran_out |= rest.len() < form.len() && form.starts_with(rest);
                    }
                }
            }
            std::mem::swap(&mut self.ends, &mut self.next);
            self.ends.first()?;
        }
        self.ends.iter().copied().max()
    }
}

/// How many bytes at the start of `text` are gaps, or the colour codes with which a search marks what it found.
fn filler(text: &[u8], gaps: &[u8]) -> usize {
    let mut at = text.iter().take(LONGEST_GAP).take_while(|byte| gaps.contains(byte)).count();
    for _ in 0..LONGEST_GAP {
        let [0x1b, code @ ..] = &text[at..] else { break };
        let parameters =
            code.iter().take(LONGEST_COLOUR_CODE).take_while(|byte| b"[0123456789;".contains(byte)).count();
        at = (at + parameters + 2).min(text.len());
    }
    at
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};

    use super::*;

    const VALUE: &str = "p@ss w/o'rd\"é>>>?&\\9";

    fn masked(value: &str, pieces: &[&[u8]]) -> String {
        let mut mask = Mask::default();
        mask.add(value, "█");
        let (mut held, mut out) = (Vec::new(), Vec::new());
        for (index, piece) in pieces.iter().enumerate() {
            held.extend_from_slice(piece);
            let (masked, taken) = mask.apply(&held, index + 1 == pieces.len());
            held.drain(..taken);
            out.extend(masked);
        }
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn each_usual_encoding_is_masked_wherever_the_text_is_split() {
        let hex: Vec<_> = VALUE.bytes().map(|byte| format!("{byte:02x}")).collect();
        let base64 = STANDARD.encode(VALUE);
        for form in [
            VALUE.into(),
            VALUE.replace("ss", "\x1b[01;31m\x1b[Kss\x1b[m\x1b[K"),
            "p%40ss%20w%2Fo%27rd%22%C3%A9%3E%3E%3E%3F%26%5C9".into(),
            "p%40ss+w/o'rd%22%c3%a9%3e%3e%3e%3f%26%5c9".into(),
            r#"p@ss w\/o'rd\"\u00e9\u003E\u003e>?&\\9"#.into(),
            "p@ss w/o&#x27;rd&quot;é&gt;&gt;&gt;?&amp;\\9".into(),
            VALUE.replace('\'', r"'\''"),
            format!("{}\n{}", &base64[..9], &base64[9..]),
            URL_SAFE_NO_PAD.encode(VALUE),
            hex.concat().to_uppercase(),
            hex.join(" "),
        ] {
            let text = format!("p@ss {form} {form}.p@").into_bytes();
            for cut in 0..=text.len() {
                assert_eq!(masked(VALUE, &[&text[..cut], &text[cut..]]), "p@ss █ █.p@", "{form} at {cut}");
            }
            assert_eq!(masked(VALUE, &text.chunks(1).collect::<Vec<_>>()), "p@ss █ █.p@");
        }
    }

    #[test]
    fn base64_of_a_longer_text_is_masked_at_every_offset() {
        for user in ["ab:", "abc:", "abcd:"] {
            let left = masked(VALUE, &[STANDARD.encode(format!("{user}{VALUE}\n")).as_bytes()]);
            assert!(left.contains('█') && left.chars().count() <= 13, "{left}");
        }
    }

    #[test]
    fn a_secret_that_holds_a_colour_code_is_masked() {
        assert_eq!(masked("top\x1b[1msecret", &[b"a top\x1b[1msecret."]), "a █.");
    }

    #[test]
    fn one_line_of_a_key_is_masked_too() {
        let key = "first-line-of-the-key\nsecond-line-of-the-key";
        assert_eq!(masked(key, &[b"2:second-line-of-the-key\n", key.replace('\n', "\r\n").as_bytes()]), "2:█\n█");
    }

    #[test]
    fn the_longer_of_two_secrets_goes_whole_and_a_blank_one_hides_nothing() {
        let mask = Mask::of(["sk-12345", "sk-12345-and-more", "", " "], "█");
        assert_eq!(mask.hide("a sk-12345-and-more, sk-12345"), "a █, █");
    }

    #[test]
    fn a_secret_that_was_cut_in_two_leaves_neither_half() {
        let secret = "sk-0123456789-abcdefghij";
        let mask = Mask::of([secret], "█");
        assert_eq!(mask.hide_cut(&crate::text::headline(&format!("key {secret}"), 16)), "key █…");
        let clipped = mask.hide_cut(&crate::text::clip(&[secret; 9].join(" "), 70));
        assert!(clipped.starts_with("█\n[…") && clipped.ends_with("…]\n█"), "{clipped}");
    }

    #[test]
    fn names_of_credentials_are_told_from_others() {
        assert!(
            ["Authorization", "X-Api-Key", "DB_PASS", "password", "sig", "Cookie"].map(is_secret_name) == [true; 6]
        );
        assert!(["Accept", "api-version", "DESIGN", "X-Title"].map(is_secret_name) == [false; 4]);
    }
}
