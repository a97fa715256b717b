//! The goal, from the command line and standard input.

use std::io::{self, IsTerminal, Read};

use cxagent_os::Text;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};

use crate::failure::Failure;
use crate::output::remark;

const LARGEST_INPUT: u64 = 16 << 20;
const QUIET_WAIT: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

pub(crate) fn read(argument: Option<String>) -> Result<String, Failure> {
    let piped = read_piped(argument.is_some())?;
    match (argument, Some(piped.trim_end()).filter(|text| !text.is_empty())) {
        (Some(goal), Some(piped)) => Ok(format!("{goal}\n\n{piped}")),
        (Some(goal), None) => Ok(goal),
        (None, Some(piped)) => Ok(piped.into()),
        (None, None) => Err(Failure::usage("There is no goal. Give one, as in: cxagent -p \"fix the failing test\"")),
    }
}

fn read_piped(has_goal: bool) -> Result<String, Failure> {
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return Ok(String::new());
    }
    if has_goal && poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&QUIET_WAIT)) == Ok(0) {
        // Node and sshd hand a child a socket that they never close. A shell's pipe may just be slow.
        if fstat(&stdin).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Socket) {
            remark("cxagent: Standard input is silent, so it is not used. Add </dev/null to skip this wait.");
            return Ok(String::new());
        }
        remark("cxagent: Waiting for piped input. If there is none, add </dev/null.");
    }
    let mut bytes = Vec::new();
    let unreadable = |error| Failure::usage(format!("Standard input cannot be read: {error}"));
    stdin.lock().take(LARGEST_INPUT + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > LARGEST_INPUT {
        return Err(Failure::usage(
            "The piped input is over 16 MiB. Save it in a file, and name the file in the goal.",
        ));
    }
    let text = Text::decode(&bytes).map(|text| Text::readable(&text.content).into_owned());
    text.ok_or_else(|| Failure::usage("The piped input is not text. Save it in a file, and name the file in the goal."))
}
