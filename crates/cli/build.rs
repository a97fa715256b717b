//! Has the linker lay the program out so that a process touches little of it.

use std::env::var;
use std::process::Command;

const FIRST_GLIBC: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("HOST") == var("TARGET")
        && var("TARGET").is_ok_and(|it| it.ends_with("-linux-gnu"))
        && glibc() >= Some(FIRST_GLIBC)
    {
        // Unpacked, the relocations are megabytes that each process reads as it starts.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    // Linux maps 64 KB around each page that is used. With the functions that every run needs spread over the whole
    // program, that comes to most of it. Without LTO the linker would spend too long on the list.
    let is_dist = var("OPT_LEVEL").is_ok_and(|level| level == "s");
    if is_dist
        && var("TARGET").is_ok_and(|it| it.ends_with("-linux-gnu"))
        && let Ok(folder) = var("CARGO_MANIFEST_DIR")
    {
        println!("cargo::rerun-if-changed=hot-code.ld");
        println!("cargo::rustc-link-arg-bins=-T{folder}/hot-code.ld");
    }
}

fn glibc() -> Option<(u32, u32)> {
    let said = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = said.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
