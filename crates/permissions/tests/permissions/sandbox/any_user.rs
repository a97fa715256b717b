//! What must hold for root and for an ordinary user alike.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Stdio;

use cxagent_os::Confinement;
use cxagent_permissions::Overlay;
use rustix::fs::{CWD, FileType, Mode, mknodat};

use super::{Confined, seen};
use crate::Scratch;
use crate::failures::descend;

#[test]
fn writes_go_only_to_the_folder_the_temporary_folder_and_what_is_named() {
    let scratch = Scratch::new();
    scratch.write("../home/cache/x", "");
    let confined = Confined::with(&scratch, scratch.options(), |config| config.writable.push("~/cache".into()));
    confined.works(
        "set -e; mkdir -p a/b; echo 1 > a/b/c; mv a/b/c src/c; chmod +x src/c; echo 2 > ~/cache/y; echo 3 > $TMPDIR/z",
    );
    assert_eq!(
        confined.works("cat src/c ~/cache/y $TMPDIR/z ../outside/../home/.bashrc 2>/dev/null > /dev/stdout"),
        "1\n2\n3\n\n"
    );
    confined.blocks(&[
        "echo x > ../outside/new",
        "echo x >> links/file",
        "rm ../outside/file.txt",
        "chmod 600 ../outside/file.txt",
        "touch ../outside/file.txt",
        "echo x >> ~/.bashrc",
        "mkdir ../new",
        "echo x > $TMPDIR/../new",
    ]);
    assert!(!confined.run("ln ../outside/file.txt hard").0);
    assert_eq!(fs::read_to_string(scratch.path("../outside/file.txt")).unwrap(), "SECRET\n");
    let temporary = confined.works("printf %s $TMPDIR");
    drop(confined);
    assert!(!fs::exists(temporary).unwrap());
}

#[test]
fn secrets_cannot_be_read() {
    let scratch = Scratch::new();
    for path in ["../data/log", "src/deep/.env.local", "private/plan", "src/a.secret", "../diary/day"] {
        scratch.write(path, "SECRET");
    }
    scratch.write("../data/spill/out", "spilled");
    let options = scratch.trusted("", "", "Read(private/**) Read(*.secret)");
    let confined = Confined::with(&scratch, options, |config| config.hidden.push(scratch.root.join("diary")));
    confined.policy.allow_reading(scratch.root.join("data/spill"));
    let absolute = [
        "home/.ssh/id_ed25519",
        "home/.aws/credentials",
        "config/config.json",
        "data/log",
        "diary/day",
        "project/private/plan",
    ];
    absolute.iter().for_each(|path| confined.blocks(&[&format!("cat {}", scratch.root.join(path).display())]));
    confined.blocks(&[
        "cat .env",
        "cat links/env",
        "cat keys/server.key",
        "cat src/deep/.env.local",
        "cat src/a.secret",
    ]);
    confined.blocks(&["mv .env plain", "mv keys node_modules", "echo x > .env", "echo x > ../data/spill/out"]);
    confined.blocks(&[
        &format!("wc -c /proc/{}/environ", std::process::id()),
        &format!("cat /proc/{}/root/$PWD/.env", std::process::id()),
    ]);
    assert!(!confined.run("umount .env; ln .env hard; cat .env hard; grep -r SECRE[T] . ~").1.contains("SECRET"));
    assert_eq!(confined.works("cat .env.example ../data/spill/out"), "KEY=\nspilled");

    scratch.write("src/deep/later.key", "SECRET");
    confined.blocks(&["cat src/deep/later.key"]);
    confined.works("touch src/CACHEDIR.TAG");
    confined.blocks(&["cat src/deep/later.key"]);
}

#[test]
fn a_file_can_move_out_of_a_folder_that_holds_a_secret() {
    let scratch = Scratch::repository();
    scratch.write("src/.env", "SECRET");
    Confined::new(&scratch).works("git mv src/lib.rs lib.rs");
}

#[test]
fn protected_paths_are_read_only_and_git_commit_works() {
    let scratch = Scratch::repository();
    scratch.sh("mkdir .cxagent .claude; echo {} | tee .cxagent/config.json .claude/settings.json real.json; ln -s real.json .mcp.json
        mkdir src/.cxagent; rm -r .git/hooks; git init -q sub; git -C sub commit -q --allow-empty -m a; echo SECRET > unignored.key");
    let confined = Confined::with(&scratch, scratch.trusted("", "", "Edit(Cargo.toml)"), |_| {});
    confined.blocks(&[
        "echo x > .git/hooks/pre-commit",
        "echo x >> .git/config",
        "git config core.fsmonitor x",
        "mv .git old",
        "rmdir .git/hooks",
        "echo x >> sub/.git/config",
        "echo x > .cxagent/config.json",
        "echo x > src/.cxagent/config.json",
        "mv .claude old",
        "echo x > .mcp.json",
        "rm .mcp.json",
        "echo x >> Cargo.toml",
    ]);
    let committed = confined.works("set -e; echo x >> README.md; git checkout -qb topic; git add -A 2>/dev/null; git commit -qm second; git ls-files");
    assert!(committed.contains("notes.txt") && !committed.contains("unignored.key"), "{committed}");
    scratch.sh("git log --format=%s topic | grep -qx second");
}

#[test]
fn git_commit_works_in_a_worktree_and_a_subfolder_but_not_through_a_planted_pointer() {
    let scratch = Scratch::repository();
    scratch.sh("git worktree add -q ../data/tree; echo \"gitdir: $PWD/.git\" > ../outside/.git");
    let confined = Confined::new(&scratch);
    for (folder, commits) in [("../data/tree", true), ("src", true), ("../outside", false)] {
        let run = |script: &str| {
            let mut command = scratch.command(script);
            command.current_dir(scratch.path(folder));
            seen(confined.confine(command).output().unwrap())
        };
        let (committed, output) = run("echo x > new && git add new && git commit -qm new");
        assert_eq!(committed, commits, "{folder}: {output}");
        assert!(
            !run("git config core.fsmonitor x").0 && !run(&format!("touch {}", scratch.path("README.md").display())).0
        );
    }
}

#[test]
fn the_machines_loopback_is_reached_only_if_the_network_is_allowed() {
    let scratch = Scratch::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
    Confined::new(&scratch).blocks(&[&connect]);
    Confined::with(&scratch, scratch.options(), |config| config.network = true).works(&connect);
}

/// `socket serve` listens on the loopback and prints its port; `socket PATH` and `socket @NAME` connect.
const SOCKET_TOOL: &str = r#"
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
int main(int count, char **arguments) {
    if (!strcmp(arguments[1], "serve")) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        socklen_t size = sizeof address;
        int server = socket(AF_INET, SOCK_STREAM, 0);
        if (bind(server, (void *)&address, size) || listen(server, 1) || getsockname(server, (void *)&address, &size)) return 1;
        printf("%d\n", ntohs(address.sin_port));
        fflush(stdout);
        return accept(server, 0, 0) < 0;
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strcpy(address.sun_path, arguments[1]);
    if (address.sun_path[0] == '@') address.sun_path[0] = 0;
    int client = socket(AF_UNIX, SOCK_STREAM, 0);
    if (client >= 0 && !connect(client, (void *)&address, sizeof address.sun_family + strlen(arguments[1]))) return 0;
    perror("connect");
    return 1;
}
"#;

fn with_socket_tool() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("socket.c", SOCKET_TOOL);
    scratch.sh("cc -o socket socket.c");
    scratch
}

#[test]
fn the_commands_of_a_session_share_a_loopback() {
    let scratch = with_socket_tool();
    let confined = Confined::new(&scratch);
    let mut server = confined.confine(scratch.command("exec ./socket serve")).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let (connected, output) = confined.run(&format!("exec 3<>/dev/tcp/127.0.0.1/{port}"));
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(connected, "{output}");
}

#[test]
fn unix_sockets_outside_cannot_be_reached_even_with_the_network() {
    let scratch = with_socket_tool();
    let name = scratch.root.join("abstract").display().to_string();
    let _by_path = UnixListener::bind(scratch.root.join("outside/socket")).unwrap();
    let _by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let scripts = ["./socket ../outside/socket", &format!("./socket @{name}")];
    scripts.iter().for_each(|script| scratch.sh(script));
    Confined::with(&scratch, scratch.options(), |config| config.network = true).blocks(&scripts);
}

#[test]
fn a_command_keeps_its_user_and_loses_the_power_to_undo_the_sandbox() {
    let scratch = Scratch::new();
    let confined = Confined::new(&scratch);
    assert_eq!(confined.works("id -u").trim(), rustix::process::geteuid().as_raw().to_string());
    let status = confined.works("cat /proc/self/status");
    let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
    assert_eq!([field("NoNewPrivs:"), field("Seccomp:")], ["1", "2"]);
    assert_eq!(u64::from_str_radix(field("CapPrm:"), 16).unwrap() & !0x40b, 0);
    assert_eq!(confined.sandbox.explain(&confined.run("cat missing").1), None);
}

#[test]
fn what_cannot_be_searched_is_hidden() {
    let scratch = Scratch::new();
    for (top, levels, length) in [("long", 25, 200), ("deep", 150, 1)] {
        scratch.sh(&format!("mkdir {top}; cd {top}; {}; echo SECRET > .env", descend(levels, length)));
    }
    scratch.sh("mkdir closed listed; echo SECRET | tee closed/.env listed/.env; chmod 0 closed; chmod 400 listed");
    let confined = Confined::new(&scratch);
    let (_, output) = confined.run("chmod 700 closed listed; grep -rh SECRE[T] long deep closed listed; cat README.md");
    scratch.sh("chmod 700 closed listed");
    assert!(output.contains("Title") && !output.contains("SECRET"), "{output}");
    assert!(confined.policy.take_warnings()[0].contains("so the sandbox hides it"));
}

/// A view of the project in which `notes.txt` is older, `README.md` is absent, and a key is back.
fn overlay(scratch: &Scratch) -> Overlay {
    let store = scratch.root.join("data/a:b,c\\d");
    for folder in ["upper", "work", "build-upper", "build-work"] {
        fs::create_dir_all(store.join(folder)).unwrap();
    }
    fs::write(store.join("upper/notes.txt"), "old\n").unwrap();
    fs::write(store.join("upper/removed.key"), "SECRET\n").unwrap();
    mknodat(CWD, store.join("upper/README.md"), FileType::CharacterDevice, Mode::empty(), 0).unwrap();
    scratch.write("../build/binary", "new");
    let build = scratch.root.join("build");
    let overlay = Overlay::new(&scratch.project, store.join("upper"), store.join("work"));
    overlay.and(build, store.join("build-upper"), store.join("build-work"))
}

#[test]
fn an_overlay_shows_other_files_at_the_same_path_and_keeps_every_write() {
    let scratch = Scratch::repository();
    let overlay = overlay(&scratch);
    assert_eq!(overlay.check(), Ok(()));
    let confined = Confined::with(&scratch, scratch.options(), |config| config.writable.push("../build".into()));
    let sandboxed = confined.policy.confinement_with(overlay.clone()).unwrap();
    let run = |view: &dyn Confinement, script: &str| {
        let mut command = scratch.command(script);
        view.confine(&mut command, &scratch.project).unwrap();
        seen(command.output().unwrap())
    };
    let script =
        "set -e; cat notes.txt $PWD/notes.txt; test ! -e README.md; echo x | tee -a src/lib.rs made ../build/binary";
    for view in [&overlay, &*sandboxed] {
        assert_eq!(run(view, script), (true, "old\nold\nx\n".into()));
    }
    assert_eq!(run(&overlay, "cat made"), (true, "x\nx\n".into()));
    for script in ["cat .env", "cat removed.key", "echo >> .git/config", "touch ../outside/new"] {
        assert!(run(&overlay, script).0 && !run(&*sandboxed, script).0, "{script}");
    }
    let real = seen(scratch.command("cat notes.txt src/lib.rs ../build/binary; test ! -e made").output().unwrap());
    assert_eq!(real, (true, "b 2\na 1\npub fn foo() {}\nnew".into()));

    let missing = Overlay::new(&scratch.project, scratch.root.join("none"), scratch.root.join("neither"));
    assert!(missing.check().unwrap_err().contains("overlay mount"));
    // The kernel leaves a closed folder in each work folder.
    scratch.sh("chmod -R u+rwx ../data");
}
