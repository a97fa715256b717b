//! A PDF's text. It is read in a process of its own, because a crafted file can exhaust a reader's stack, memory or
//! time, and none of those can be caught in this one.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cxagent_os::{RunOptions, Spawner};
use pdf_extract::{Document, PlainTextOutput, output_doc_page};
use rustix::process::{Resource, Rlimit, setrlimit};

use super::body::LARGEST_BODY;

const FLAG: &str = "--internal-pdf-text";
const TIMEOUT: Duration = Duration::from_secs(30);
const MOST_MEMORY: u64 = 1 << 30;
const LOCKED: i32 = 3;
const NO_TEXT: i32 = 4;

static CAN_BE_READER: AtomicBool = AtomicBool::new(false);

/// Prints the text of the PDF on standard input and exits, if this process was started for that; otherwise returns
/// at once. Call it at the start of `main`. A program that does not has its PDFs read by the `cxagent` on the `PATH`.
pub fn read_pdf_if_asked() {
    CAN_BE_READER.store(true, Ordering::Relaxed);
    if std::env::args_os().nth(1).is_some_and(|first| first == FLAG) {
        for (resource, most) in [(Resource::Data, MOST_MEMORY), (Resource::Core, 0)] {
            let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
        }
        std::process::exit(print_text().unwrap_or(1));
    }
}

/// Each page is printed as it is read, so that a crash or a timeout keeps those before it.
fn print_text() -> io::Result<i32> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let mut document = Document::load_mem(&bytes).map_err(io::Error::other)?;
    if document.is_encrypted() && document.decrypt("").is_err() {
        return Ok(LOCKED);
    }
    let (pages, mut has_text) = (document.get_pages(), false);
    for number in pages.keys() {
        let mut text = String::new();
        let read = || output_doc_page(&document, &mut PlainTextOutput::new(&mut text), *number);
        let is_whole = matches!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(read)), Ok(Ok(())));
        has_text |= !text.trim().is_empty();
        let fault = if is_whole { "" } else { "; not all of it could be read" };
        writeln!(io::stdout(), "[Sheet {number} of {}{fault}]\n{}\n", pages.len(), text.trim())?;
    }
    Ok(if has_text { 0 } else { NO_TEXT })
}

/// Its text, and a remark on what is missing from that.
pub(crate) async fn read_pdf(bytes: Vec<u8>, spawner: &Spawner) -> (String, Option<String>) {
    let missing = |why: String| (String::new(), Some(why));
    let run = async {
        let mut command = Command::new(reader()?);
        command.arg(FLAG);
        spawner.run(command, RunOptions::new(TIMEOUT).stdin(bytes).output_limit(LARGEST_BODY)).await
    };
    let finished = match run.await {
        Ok(finished) => finished,
        Err(error) => return missing(format!("The PDF reader, cxagent, cannot be started: {error}.")),
    };
    let text = String::from_utf8_lossy(&finished.stdout).trim().to_owned();
    let remark = match finished.code() {
        Some(0) => (finished.stdout.len() >= LARGEST_BODY).then_some("The PDF's text is cut at 16 MiB."),
        Some(LOCKED) => Some("This PDF needs a password."),
        Some(NO_TEXT) => return missing("This PDF has no text that can be read. It may be a scan.".into()),
        _ if finished.timed_out() => Some("Reading this PDF took too long, and was stopped."),
        _ if text.is_empty() => Some("This PDF is damaged, and cannot be read."),
        _ => Some("The rest of this PDF is damaged, and cannot be read."),
    };
    (text, remark.map(Into::into))
}

fn reader() -> io::Result<PathBuf> {
    if CAN_BE_READER.load(Ordering::Relaxed) { cxagent_os::own_program() } else { Ok("cxagent".into()) }
}
