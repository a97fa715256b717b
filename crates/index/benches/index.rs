//! The cost of an index: `cargo bench -p cxagent-index -- FOLDER`, for a git checkout.
//!
//! Without a folder it indexes this repository. `COPIES=10` indexes that many copies side by side.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{fs, io};

use cxagent_index::{History, Index};

const REPORT: &str = "Printing a matrix with no columns raises an IndexError\n\
    When I call `pretty(Matrix(2, 0, []))` or convert the result to a string, I get \"list index out of range\". \
    It worked before the parser for expressions was changed, and simplify gives the right value for other shapes.";

fn git(folder: &Path, arguments: &[&str]) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&Command::new("git").args(arguments).current_dir(folder).output()?.stdout).into_owned())
}

/// The processor time of all threads so far, in milliseconds. Linux counts it in hundredths of a second.
fn processor_time() -> u64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<u64>().ok()).sum::<u64>() * 10
}

fn timed<T>(what: &str, rounds: u32, mut work: impl FnMut() -> T) -> T {
    let (start, processor) = (Instant::now(), processor_time());
    (1..rounds).for_each(|_| drop(work()));
    let result = work();
    let wall = start.elapsed().as_secs_f64() * 1000.0 / f64::from(rounds);
    println!("{what:<36}{wall:8.0} ms, processor {:6} ms", (processor_time() - processor) / u64::from(rounds));
    result
}

fn main() -> io::Result<()> {
    let given = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let source = Path::new(given.as_deref().unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))).canonicalize()?;
    let copies = std::env::var("COPIES").ok().and_then(|copies| copies.parse().ok()).unwrap_or(1);
    let scratch = tempfile::tempdir()?;
    let (root, cache) = (scratch.path().join("work"), scratch.path().join("cache"));
    let names = git(&source, &["ls-files", "-z"])?;
    let mut files: Vec<PathBuf> = Vec::new();
    for copy in 0..copies {
        for name in names.split('\0').filter(|name| source.join(name).is_file()) {
            let file = if copy == 0 { root.join(name) } else { root.join(format!("copy{copy}")).join(name) };
            fs::create_dir_all(file.parent().unwrap_or(&root))?;
            fs::copy(source.join(name), &file)?;
            files.push(file);
        }
    }
    println!("{} files", files.len());
    let log = timed("git's history", 1, || git(&source, &History::GIT_ARGUMENTS))?;
    let history = History::parse(&log);
    let search = |index: &mut Index, query: &str| index.refresh(&root, &files, &|| false).search(query, &history, 10);

    let mut index = Index::new(&root, Some(&cache));
    timed("first index", 1, || index.refresh(&root, &files, &|| false));
    timed("a later query, a name", 10, || search(&mut index, "simplify"));
    timed("a later query, a report", 10, || search(&mut index, REPORT));
    timed("a map", 3, || index.refresh(&root, &files, &|| false).map(&[], 8192));
    drop(index);
    timed("a query in a new process", 3, || search(&mut Index::new(&root, Some(&cache)), REPORT));
    let size: u64 = cache.read_dir()?.flatten().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    println!(
        "cache {} kB, peak memory {}",
        size / 1000,
        status.lines().find_map(|it| it.strip_prefix("VmHWM:")).unwrap_or("?").trim()
    );
    Ok(())
}
