use super::*;

const JS: &str = "// Loud.\nfunction shout(s) {\n  log(s);\n  return up(s);\n}\n\nfunction calm(s) {\n  return s;\n}\n";
const JSON: &str = "{\n  \"web\": {\n    \"host\": \"a\",\n    \"size\": 1\n  },\n  \"mode\": 2\n}\n";

fn merged(request: &str, old: &str, new: &str) -> Option<String> {
    let kind = match names(request).next() {
        Some("Add") => Kind::Add,
        Some("Remove" | "Drop") => Kind::Remove,
        _ => Kind::Change,
    };
    merge(old, new, kind, &Terms::of(request))
}

#[track_caller]
fn gives(request: &str, old: &str, new: &str, wanted: &str) {
    assert_eq!(merged(request, old, new).as_deref(), Some(wanted), "{request}");
}

#[test]
fn a_faithful_rewrite_is_taken_as_it_is() {
    let wrapped = "  try {\n    log(s);\n  } catch (e) {\n    quit();\n  }\n";
    let cases = [
        ("Fix the bug", JS, JS.replace("return s;", "throw Error();")),
        ("Make shout quiet", JS, JS.replace("  log(s);\n  return up(s);\n", "  s.hush;\n")),
        ("Handle errors in shout", JS, JS.replace("  log(s);\n", wrapped)),
        ("Add an import", JS, format!("import x;\n\n{JS}")),
        ("Remove shout", JS, "function calm(s) {\n  return s;\n}\n".into()),
        ("Drop the log call in shout", JS, JS.replace("  log(s);\n", "")),
        ("Set the web size to 9", JSON, JSON.replace('1', "9")),
        ("Add a depth of 3", JSON, JSON.replace("2\n", "2,\n  \"depth\": 3\n")),
        ("Fix the typos", "# Top\n\nHelo wrld\n", "# Top\n\nHello world\n".into()),
        ("Convert calm to an arrow", JS, JS.replace("function calm(s) {", "const calm = (s) => {")),
        ("Sort the lines", "pear\nfig\napple\n", "apple\nfig\npear\n".into()),
    ];
    for (request, old, new) in cases {
        gives(request, old, &new, &new);
    }
}

#[test]
fn what_the_request_does_not_account_for_is_put_back() {
    let shout = "function shout(s) {\n  log(s);\n  return big(s);\n}\n";
    let fixed = JS.replace("up(", "big(");
    gives("Fix shout", JS, shout, &fixed);
    gives("Make shout work like calm", JS, shout, &fixed);
    gives("Set the web size to 9", JSON, "{\n  \"web\": {\n    \"size\": 9\n  }\n}\n", &JSON.replace('1', "9"));
    gives("Remove the log call", JS, "", JS);
    gives("Fix it", JS, "", JS);

    gives("Make shout use calm instead of up", JS, shout, &fixed);
    let only_depth = "{\n  \"web\": {\n    \"depth\": 3\n  }\n}\n";
    gives("Set the web depth to 3", JSON, only_depth, &JSON.replace("1\n", "1\n    \"depth\": 3\n"));
    let class = "class Box:\n    def get(self):\n        pass\n";
    gives(
        "Make Box able to put",
        class,
        &class.replace("get", "put"),
        &format!("{class}\n    def put(self):\n        pass\n"),
    );

    let mute = "function mute(s) {\n  return s;\n}\n";
    gives("Add mute, like calm", JS, mute, &format!("{JS}\n{mute}"));
    gives("Add fig to the list", "- pear\n- plum\n", "- fig\n", "- pear\n- plum\n- fig\n");
}

#[test]
fn a_change_beside_the_one_that_was_asked_for_is_left_out_but_one_that_it_needs_is_not() {
    let ini = "cache_size = 1\nqueue_size = 1\n";
    gives("Set the cache size to 9", ini, &ini.replace('1', "9"), &ini.replacen('1', "9", 1));
    gives("Set every size to 9", ini, &ini.replace('1', "9"), &ini.replace('1', "9"));
    let code = "from a import b\n\ndef load(path):\n    b(path)\n\nload(1)\n";
    let new = "from a import b, c\n\ndef load(path, mode):\n    c(path)\n\nload(1, 2)\n";
    gives("Give load a mode after its path", code, new, new);
}

#[test]
fn a_marker_in_the_place_of_code_voids_the_rewrite_and_a_spread_does_not() {
    let markers = [
        "...",
        "# ... rest of the code unchanged",
        "# … same as before",
        "pass  // existing code",
        "[... more]",
        "# rest of the function",
        "// remaining lines",
    ];
    for marker in markers {
        assert_eq!(merged("Fix shout", JS, &JS.replace("log(s);", marker)), None, "{marker}");
    }
    let spread = JSON.replace("    \"host", "    ...rest,\n    \"host");
    gives("Add the rest to web", JSON, &spread, &spread);
}

#[test]
fn a_removal_takes_only_what_the_rewrite_singles_out() {
    let lookup = "def get_user(id):\n    return find(id)\n";
    gives("Replace the user lookup in get_user with a dict", lookup, "", lookup);
    gives("Remove the user lookup in get_user", lookup, "", lookup);
    gives("Replace the user lookup with a dict", lookup, "D = {}\n", &format!("{lookup}D = {{}}\n"));

    let users = format!("{lookup}\ndef delete_user(id):\n    drop(id)\n\ndef total():\n    pass\n");
    gives("Remove delete_user", &users, "def total():\n    pass\n", &users);
    gives("Remove get_user and delete_user", &users, "def total():\n    pass\n", "def total():\n    pass\n");

    let imports = "import os\nimport re\nimport sys\n";
    gives("Remove the unused import", imports, "import re\nimport sys\n", "import re\nimport sys\n");
    gives("Remove all unused imports", imports, "import sys\n", "import sys\n");
    let prints = "print(1)\nwork()\nprint(2)\nrest()\n";
    gives("Remove the first print", prints, "print(1)\nwork()\n", prints);
}

#[test]
fn an_excerpt_keeps_its_indentation_and_its_trailing_spaces() {
    gives("Fix go", "\tdef go():  \n\t\tstop()\n", "def go():\n\tstart()\n", "\tdef go():  \n\t\tstart()\n");
}

#[test]
fn whichever_lines_a_model_leaves_out_none_is_lost() {
    let mut random = fastrand::Rng::with_seed(3);
    // Were two lines alike, leaving out all between them would be the same as editing the first.
    let code = JS.replace("return s;", "wait();");
    for old in [&code, JSON].repeat(300) {
        let new: String = old.split_inclusive('\n').filter(|_| random.u8(..4) > 0).collect();
        let merged = merged("Fix the typo", old, &new).unwrap();
        let is_kept = |line: &str| merged.lines().any(|kept| kept.trim() == line.trim());
        assert!(old.lines().all(|line| names(line).next().is_none() || is_kept(line)), "{new}\n=>\n{merged}");
    }
}
