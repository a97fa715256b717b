//! Variables that a set-up gives to the session's commands, and to nothing else.

use std::sync::Mutex;

use agent_core::{Session, lock};

#[derive(Default)]
struct Variables(Mutex<Vec<(String, String)>>);

/// Gives every later shell command of the session these variables. Of two with one name, the later counts.
pub fn set_command_variables(session: &Session, variables: impl IntoIterator<Item = (String, String)>) {
    lock(&session.agent().local::<Variables>().0).extend(variables);
}

pub(super) fn of(session: &Session) -> Vec<(String, String)> {
    lock(&session.parent().unwrap_or(session).agent().local::<Variables>().0).clone()
}
