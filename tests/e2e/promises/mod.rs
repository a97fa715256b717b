//! What was released keeps working: the wire forms, and every stored format.

mod protocol;
mod stored;
