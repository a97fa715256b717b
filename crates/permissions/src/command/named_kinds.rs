//! Commands for which a pattern would cover too much or too little: `curl` to a server on this machine, `gh`, and
//! git's subcommands that have flags to force, delete or run something.

use std::path::Path;

use url::{Host, Url};

use super::expand::Arg;
use super::table::{self, Arguments};
use super::{Kind, scripts};

pub(super) fn kind(name: &str, args: &[Arg], cwd: &Path) -> Option<Kind> {
    if name == "git" {
        return git(args, cwd).map(Kind::Named);
    }
    if let Some(rule) = gh_read(args).filter(|_| name == "gh") {
        return Some(Kind::Named(rule));
    }
    let arguments = table::program(&format!("request {name}"))?.read(args).ok()?;
    if name == "curl" { curl(&arguments) } else { gh_api(&arguments) }.map(Kind::Named)
}

/// Whether `git SUBCOMMAND *` would cover more than the everyday forms of it.
pub(super) fn has_risky_forms(git_subcommand: &str) -> bool {
    table::has(&format!("everyday git {git_subcommand}"))
}

/// A subcommand with one of these flags is a kind of its own, apart from its everyday forms.
const GIT_FORMS: &[(&str, &str)] = &[("push", "--force-with-lease"), ("reset", "--hard"), ("branch", "-D")];

fn git(args: &[Arg], cwd: &Path) -> Option<String> {
    let args = match args {
        [Arg::Known(flag), Arg::Known(folder), rest @ ..] if flag == "-C" && cwd.join(folder) == cwd => rest,
        _ => args,
    };
    let (subcommand, rest) = args.split_first()?;
    let subcommand = subcommand.known()?;
    if ["checkout", "restore"].contains(&subcommand) && restores_files(rest, cwd) {
        return Some("git(checkout FILE)".into());
    }
    let flag = GIT_FORMS.iter().find(|(name, _)| *name == subcommand).map(|(_, flag)| Arg::Known((*flag).into()));
    let flag = flag.filter(|flag| rest.contains(flag));
    let others: Vec<_> = rest.iter().filter(|arg| Some(*arg) != flag.as_ref()).cloned().collect();
    let operands = table::program(&format!("everyday git {subcommand}"))?.read(&others).ok()?.texts();
    let is_risky = |operand: &&str| match subcommand {
        // These refspecs force and delete.
        "push" | "fetch" | "pull" => operand.starts_with(['+', ':']) || operand.contains("::"),
        // Given a path, it throws that file's changes away.
        "checkout" => cwd.join(operand).exists() || is_pattern(operand),
        "restore" => !rest.iter().any(|arg| matches!(arg.known(), Some("--staged" | "-S"))),
        "stash" => ["drop", "clear"].contains(operand),
        _ => false,
    };
    let names_paths = subcommand == "checkout" && rest.iter().any(|arg| arg.known() == Some("--"));
    let name = [Some(subcommand), flag.as_ref().and_then(Arg::known)].into_iter().flatten().collect::<Vec<_>>();
    (!operands.iter().any(is_risky) && !names_paths).then(|| format!("git({})", name.join(" ")))
}

/// Whether these arguments of `git checkout` or `git restore` put back files that they name one by one.
fn restores_files(args: &[Arg], cwd: &Path) -> bool {
    let Some(words) = args.iter().map(Arg::known).collect::<Option<Vec<_>>>() else { return false };
    let is_file = |path: &&str| !is_pattern(path) && !path.starts_with('-') && !cwd.join(path).is_dir();
    match &words[..] {
        ["--ours" | "--theirs" | "HEAD", "--", paths @ ..] | ["--ours" | "--theirs" | "--", paths @ ..] => {
            !paths.is_empty() && paths.iter().all(is_file)
        }
        paths => !paths.is_empty() && paths.iter().all(|path| is_file(path) && cwd.join(path).exists()),
    }
}

fn is_pattern(pathspec: &str) -> bool {
    pathspec.contains(['*', '?', '[', ':'])
}

/// `gh pr view` and the like, unless a `--jq` filter might print the environment.
fn gh_read(args: &[Arg]) -> Option<String> {
    let words: Vec<_> = args.iter().map(Arg::known).collect::<Option<_>>()?;
    let shows_environment = |word: &&str| word.contains("env") || word.contains("ENV");
    match words[..] {
        [
            "pr" | "issue" | "run" | "repo" | "release" | "workflow",
            "view" | "list" | "status" | "diff" | "checks",
            ..,
        ] if !words.iter().any(shows_environment) => Some("gh(read)".into()),
        _ => None,
    }
}

fn curl(arguments: &Arguments<'_>) -> Option<String> {
    let names_a_file = |(flag, value): &(&str, &str)| match *flag {
        "o" | "output" => *value != "/dev/null",
        "b" | "cookie" => !value.contains('='),
        "data-urlencode" => value.split('=').next().is_some_and(|name| name.contains('@')),
        "w" | "write-out" if value.contains("%output") => true,
        _ => value.starts_with('@'),
    };
    let server = |text: &&str| {
        // curl and the URL standard differ about some spellings of a host, so only the plain ones count.
        let rest = text.strip_prefix("http://").or_else(|| text.strip_prefix("https://"));
        let authority = rest.unwrap_or(text).split(['/', '?']).next()?;
        let url = Url::parse(&rest.map_or(format!("http://{text}"), |_| (*text).into())).ok()?;
        let is_local = match url.host()? {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.octets() == [127, 0, 0, 1] || address.is_unspecified(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        let (host, port) = (url.host_str()?, url.port_or_known_default()?);
        (is_local && (authority == host || authority == format!("{host}:{port}"))).then_some(port)
    };
    let ports: Vec<_> = arguments.texts().iter().map(server).collect::<Option<_>>()?;
    let port = ports.first().filter(|first| ports.iter().all(|port| port == *first))?;
    (!arguments.flags.iter().any(names_a_file)).then(|| format!("curl(localhost:{port})"))
}

/// A read may be of anything. A write is told by its method and path, with `N` for the numbers in that.
fn gh_api(arguments: &Arguments<'_>) -> Option<String> {
    let ["api", path] = arguments.texts()[..] else { return None };
    let reads_a_file = arguments.values(&["F", "field"]).any(|field| field.contains("=@"));
    let overrides_method = arguments.values(&["H", "header"]).any(|header| header.to_lowercase().contains("method"));
    if reads_a_file
        || overrides_method
        || path.contains("://")
        || !arguments.values(&["q", "jq"]).all(scripts::jq_only_prints)
    {
        return None;
    }
    let usual = if arguments.has(&["f", "F", "raw-field", "field"]) { "POST" } else { "GET" };
    let method = arguments.values(&["X", "method"]).last().unwrap_or(usual).to_uppercase();
    let is_plain =
        |step: &&str| step.chars().all(|c| c.is_ascii_alphanumeric() || "-_.{}".contains(c)) && *step != "..";
    let steps: Vec<_> = path.trim_matches('/').split('/').collect();
    match method.as_str() {
        "GET" => Some("gh_api(GET)".into()),
        // What a GraphQL request does is not in its path.
        "POST" | "PATCH" if steps.iter().all(is_plain) && steps[0] == "repos" => {
            let general = |step: &&'_ str| {
                if step.bytes().all(|it| it.is_ascii_digit()) { "N".to_owned() } else { (*step).into() }
            };
            Some(format!("gh_api({method} {})", steps.iter().map(general).collect::<Vec<_>>().join("/")))
        }
        _ => None,
    }
}
