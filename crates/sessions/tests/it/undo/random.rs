//! Any edits by tools and commands are undone to the byte, and redone.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::rig::{HOUR, Rig, run, shell, tree, write};

const SEEDS: u64 = 25;

/// Few names, so that files, folders and links keep taking each other's places.
fn path(random: &mut fastrand::Rng) -> String {
    let parts: Vec<_> = (0..random.usize(1..4)).map(|_| ["a", "b", "c d", "é"][random.usize(..4)]).collect();
    parts.join("/")
}

fn command(random: &mut fastrand::Rng) -> String {
    let (one, other, number) = (path(random), path(random), random.u8(..4));
    let room = format!("mkdir -p \"$(dirname '{one}')\"");
    match random.u8(..12) {
        0 | 1 => format!("{room}; echo {number} >'{one}'"),
        2 => format!("printf '\\0\\377\\r\\n' >>'{one}'"),
        3 => format!("rm -rf '{one}'"),
        4 => format!("{room}; mv '{other}' '{one}'"),
        5 => format!("mkdir -p '{one}'"),
        6 => format!("chmod {} '{one}'", ["700", "755", "770", "u+x"][usize::from(number)]),
        7 => format!("[ -f '{one}' ] && chmod 444 '{one}'"),
        8 => format!("{room}; rm -rf '{one}'; ln -s '{other}' '{one}'"),
        9 => format!("ln -f '{other}' '{one}'"),
        10 => format!("rm -rf '{one}'; mkdir -p '{one}'; echo {number} >'{one}/a'"),
        _ => format!("rm -rf '{one}'; : >'{one}'"),
    }
}

fn step(random: &mut fastrand::Rng, number: usize) -> Value {
    let mut step = match random.u8(..3) {
        0 => write(&path(random), &random.u8(..4).to_string()),
        _ => run(&command(random)),
    };
    // So that the loop does not take two equal steps for a model that is stuck.
    step["number"] = number.into();
    step
}

#[tokio::test]
async fn random_edits_by_tools_and_commands_are_undone_exactly() {
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new("true").await;
        shell(&rig.world.work, &(0..12).map(|_| command(&mut random)).collect::<Vec<_>>().join("\n"));
        let mut trees = vec![rig.tree()];
        for _ in 0..3 {
            rig.turn((0..random.usize(1..9)).map(|number| step(&mut random, number)).collect::<Vec<_>>()).await;
            trees.push(rig.tree());
        }
        trees.dedup();
        for expected in trees.iter().rev().skip(1) {
            let shown = rig.slash("undo").await.shown;
            assert_eq!(&rig.tree(), expected, "seed {seed}: {shown}");
        }
        assert_eq!(rig.slash("undo").await.shown, "There is nothing to undo.\n", "seed {seed}");
        for expected in &trees[1..] {
            let shown = rig.slash("redo").await.shown;
            assert_eq!(&rig.tree(), expected, "seed {seed}: {shown}");
        }
    }
}

const LARGEST_FILE: u64 = 200;

/// What is in the files of the project and of the folder beside it.
fn contents(rig: &Rig) -> BTreeSet<String> {
    let both = rig.tree().into_values().chain(tree(&rig.world.root.join("away")).into_values());
    both.filter_map(|it| Some(it.strip_prefix("100")?.split_once(' ')?.1.to_owned())).collect()
}

fn is_original(content: &str) -> bool {
    ["was ", "nested", "1\\n2"].iter().any(|start| content.starts_with(start))
}

/// Ordinary, ignored (also only by its folder's name), oversized, in a nested repository, or outside.
const FILES: [&str; 10] =
    ["a", "d/a", "d/db", "d/x.log", ".env", "build/o", "big", "lib/a", "../away/f", "../away/g/f"];
const OTHER_PLACES: [&str; 9] = ["d", "build", "lib", "../away/g", "e", "e/f", "n", "n.log", "../away/n"];

fn risky_command(random: &mut fastrand::Rng) -> String {
    let mut place = || random.choice([&FILES[..], &OTHER_PLACES[..]].concat()).unwrap();
    let one = place();
    let other = place();
    match random.u8(..9) {
        0..=3 => format!("mv {one} {other}"),
        // So that its text does not tell what it moves.
        4 => format!("sh -c 'mv {one} {other}'"),
        5 => format!("cp -r {one} {other} && rm -rf {one}"),
        6 => format!("rm -rf {one}"),
        7 => format!("echo made >{one}"),
        _ => format!("echo {one} >>.gitignore"),
    }
}

#[tokio::test]
async fn no_undo_loses_a_content_that_outlived_the_turn() {
    let mut exact = 0;
    let mut kept = 0;
    for seed in 0..2 * SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let fill = FILES.map(|name| format!("mkdir -p $(dirname {name}); echo 'was {name}' >{name}")).join("; ");
        let setup = format!(
            "{fill}; seq 100 >big; printf '/d/db\\n*.log\\n.env\\n/build\\n' >.gitignore; \
             mkdir lib/.git; echo nested >lib/.git/HEAD; {}",
            if seed % 2 == 0 {
                "git init -q --template=; git add a d; touch -d 2099-01-01T00:00:00 .git/index"
            } else {
                ":"
            },
        );
        let mut rig = Rig::with_limits(&setup, |limits| limits.file_bytes = LARGEST_FILE).await;
        let mut other = rig.second_session().await;
        for round in 0..2 {
            let before = contents(&rig);
            let tree_before = rig.tree();
            let commands: Vec<_> = (0..random.usize(1..5)).map(|_| risky_command(&mut random)).collect();
            let theirs = format!("theirs {round}");
            let is_shared = random.bool();
            let wait = json!({"run": "touch ../waiting", "await_file": "../done", "then": "rm ../waiting ../done"});
            let steps = commands.iter().enumerate().map(|(number, it)| json!({"run": it, "number": number}));
            let root = rig.world.root.clone();
            tokio::join!(rig.turn(steps.chain([wait])), async {
                while !root.join("waiting").exists() {
                    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
                }
                if is_shared {
                    other.turn([write(&theirs, &theirs)]).await;
                }
                std::fs::write(root.join("done"), "").unwrap();
            });
            let after = contents(&rig);
            let has_changed = rig.tree() != tree_before;
            if random.bool() {
                rig = rig.after_the_clock_jumped(random.i64(-2..=2) * HOUR).await;
            }

            let shown = rig.slash("undo").await.shown;
            let now = contents(&rig);
            // An undo may reach back to the round before, which made such files from nothing.
            let lost: Vec<_> = before.intersection(&after).filter(|it| !now.contains(*it) && is_original(it)).collect();
            assert!(lost.is_empty(), "seed {seed}, {commands:?}: lost {lost:?}: {shown}");
            assert_eq!(now.contains(&theirs), is_shared, "seed {seed}, {commands:?}: {shown}");
            exact += usize::from(has_changed && rig.tree() == tree_before);
            kept += usize::from(shown.contains("only copy") || shown.contains("back to"));
        }
    }
    assert!(exact >= 5 && kept >= 10, "{exact} were undone exactly, and {kept} had an only copy");
}
