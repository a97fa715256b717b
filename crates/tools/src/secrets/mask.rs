//! Masking a command's output as it arrives.

use std::borrow::Cow;
use std::sync::Arc;

use agent_core::Session;
use agent_core::mask::Mask;

use super::Vault;

/// A function that puts `replacement` for each of `values` in a text, also where one is escaped or in Base64 or hex.
pub fn mask_values(values: &[String], replacement: &str) -> impl Fn(&str) -> String + use<> {
    let mask = Mask::of(values, replacement);
    move |text| mask.hide(text)
}

/// Masks a command's output before anything cuts, shows or saves it.
pub(crate) struct StreamMask {
    vault: Arc<Vault>,
    held: Vec<u8>,
}

impl StreamMask {
    pub(crate) fn new(session: &Session) -> Self {
        Self { vault: Vault::of(session), held: Vec::new() }
    }

    /// What may be passed on by now. The rest comes with a later piece, or the last.
    pub(crate) fn push<'a>(&mut self, piece: &'a [u8], is_last: bool) -> Cow<'a, [u8]> {
        let Some(mask) = self.vault.mask() else { return piece.into() };
        self.held.extend_from_slice(piece);
        let (masked, taken) = mask.apply(&self.held, is_last);
        self.held.drain(..taken);
        masked.into()
    }
}
