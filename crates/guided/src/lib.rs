//! Guided mode, which gets work out of a model that cannot drive a tool loop.
