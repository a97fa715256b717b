//! Taking secrets out of text.
