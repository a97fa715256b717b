//! What a session may do beyond its mode, so that a later session can be held to it.

use crate::{Policy, Rules};

/// What a [`Policy`] passes without a question depends on these and on the mode.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Rights {
    /// Every rule, wherever it comes from.
    pub rules: Rules,
    /// The user trusts the folder.
    pub trusted: bool,
    /// Commands pass because they run confined.
    pub sandboxed: bool,
}

impl Policy {
    /// The rights as they are now.
    pub fn rights(&self) -> Rights {
        let state = self.state();
        Rights { rules: (*state.rules).clone(), trusted: state.trust == Some(true), sandboxed: state.is_sandboxed() }
    }

    /// From now on no trust, allow rule or sandbox counts that `rights` lacks, and no extension can vouch for a call.
    /// Its ask and deny rules are added. It grants nothing.
    pub fn keep_within(&self, rights: Rights) {
        let narrowing = Rules { allow: Vec::new(), ..rights.rules.clone() };
        self.state().ceiling = Some(rights);
        self.add_rules(narrowing);
    }
}
