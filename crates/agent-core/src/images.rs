//! Telling what sort of image some bytes are.
