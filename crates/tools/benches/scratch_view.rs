//! Making a scratch view of 20,000 files, of which a turn changed 100, and starting a command in it.

use std::fs;
use std::io;
use std::process::Command;
use std::time::Instant;

use cxagent_os::Confinement;
use cxagent_tools::{FileState, ScratchView};

const ROUNDS: usize = 11;

fn main() -> io::Result<()> {
    let base = tempfile::tempdir()?;
    let root = base.path().canonicalize()?.join("project");
    let mut earlier = Vec::new();
    for package in 0..200 {
        let folder = root.join(format!("package_{package}/src"));
        fs::create_dir_all(&folder)?;
        for module in 0..100 {
            fs::write(folder.join(format!("module_{module}.rs")), "let value = compute(input);\n".repeat(50))?;
        }
        if package < 50 {
            earlier.push((folder.join("module_0.rs"), FileState::File { bytes: "old\n".into(), mode: 0o644 }));
            earlier.push((folder.join("module_1.rs"), FileState::Absent));
        }
    }

    let mut millis = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let view = ScratchView::mount(&base.path().join("views"), &root, &[], &earlier).map_err(io::Error::other)?;
        let mut command = Command::new("cat");
        command.args(["package_7/src/module_0.rs", "package_7/src/module_1.rs"]).current_dir(&root);
        view.overlay().into_iter().try_for_each(|overlay| overlay.confine(&mut command, &root))?;
        let output = command.output()?;
        millis.push(start.elapsed().as_secs_f64() * 1000.0);
        assert_eq!(output.stdout, b"old\n");
    }
    millis.sort_by(f64::total_cmp);
    let [least, median, most] = [0, ROUNDS / 2, ROUNDS - 1].map(|index| millis[index]);
    println!("view made and a command run in it: median {median:.1} ms, from {least:.1} to {most:.1} ms");
    Ok(())
}
