//! Passwords as the config holds them: plain, or `pbkdf2:sha256:ROUNDS:SALT:HASH`.

use std::num::NonZeroU32;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::pbkdf2::{self, PBKDF2_HMAC_SHA256};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

const PREFIX: &str = "pbkdf2:";
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).expect("it is not zero");
const FEWEST_ROUNDS: u32 = 100_000;
/// More would let each failed login keep a core busy for a long time.
const MOST_ROUNDS: u32 = 10_000_000;
const HASH_BYTES: usize = 32;

/// A password's hash, for `web.users` in the config. It takes a good part of a second.
///
/// # Errors
/// If the system gives no random numbers.
pub fn hash_password(password: &str) -> std::io::Result<String> {
    let salt = crate::random_bytes::<16>()?;
    let mut hash = [0; HASH_BYTES];
    pbkdf2::derive(PBKDF2_HMAC_SHA256, ROUNDS, &salt, password.as_bytes(), &mut hash);
    Ok(format!("{PREFIX}sha256:{ROUNDS}:{}:{}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(hash)))
}

fn read_hash(stored: &str) -> Option<(NonZeroU32, Vec<u8>, Vec<u8>)> {
    let [_, "sha256", rounds, salt, hash] = stored.split(':').collect::<Vec<_>>()[..] else { return None };
    let rounds = rounds.parse().ok().filter(|rounds| (FEWEST_ROUNDS..=MOST_ROUNDS).contains(rounds))?;
    let hash = BASE64_STANDARD.decode(hash).ok().filter(|hash| hash.len() == HASH_BYTES)?;
    Some((NonZeroU32::new(rounds)?, BASE64_STANDARD.decode(salt).ok()?, hash))
}

/// Whether any password can match it.
pub(super) fn is_usable(stored: &str) -> bool {
    !stored.starts_with(PREFIX) || read_hash(stored).is_some()
}

pub(super) fn matches(stored: &str, typed: &str) -> bool {
    if !stored.starts_with(PREFIX) {
        return is_same(stored, typed);
    }
    read_hash(stored).is_some_and(|(rounds, salt, hash)| {
        pbkdf2::verify(PBKDF2_HMAC_SHA256, rounds, &salt, typed.as_bytes(), &hash).is_ok()
    })
}

/// Its time says nothing of either text.
pub(super) fn is_same(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|text| digest(&SHA256, text.as_bytes()));
    verify_slices_are_equal(one.as_ref(), other.as_ref()).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Made with Python's `hashlib.pbkdf2_hmac`.
    const STRONG: &str = "pbkdf2:sha256:100000:MDEyMzQ1Njc4OWFiY2RlZg==:K5Qw/V/lBFxQUqkwnzUA5ZQF2SbQGzngAi1wraO6bmY=";
    const WEAK: &str = "pbkdf2:sha256:99999:MDEyMzQ1Njc4OWFiY2RlZg==:qCZ01ZDY8lM78tf1hAIYzLgpx2n0JwZ/WEMedqH0OfQ=";

    #[test]
    fn a_hash_from_another_program_matches_unless_it_has_too_few_rounds() {
        assert!(matches(STRONG, "pässword 1") && !matches(STRONG, "pässword 2") && !matches(STRONG, STRONG));
        assert!(!matches(WEAK, "pässword 1") && !matches(WEAK, WEAK) && !is_usable(WEAK));
        assert!(matches("plain", "plain") && !matches("plain", "plain "));
    }
}
