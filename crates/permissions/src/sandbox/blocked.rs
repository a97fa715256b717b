//! Telling from a command's output that the sandbox stood in its way. The kernel does not say so itself.

use std::path::PathBuf;

use super::SandboxConfig;

const READ_ONLY: &[&str] = &["read-only file system", "erofs", "device or resource busy", "readonly database"];
const FORBIDDEN: &[&str] = &["permission denied", "eacces", "operation not permitted", "can only add regular files"];
const OFFLINE: &[&str] = &[
    "network is unreachable",
    "enetunreach",
    "could not resolve",
    "couldn't resolve",
    "failure in name resolution",
    "name or service not known",
    "failed to lookup address",
    "eai_again",
    "enotfound",
    "connection refused",
    "econnrefused",
    "failed to connect",
    "address family not supported",
];

pub(super) fn explain(output: &str, config: &SandboxConfig, hidden: &[PathBuf]) -> Option<String> {
    let lower = output.to_lowercase();
    // A sign must begin a word: `ModuleNotFoundError` is no `ENOTFOUND`.
    let begins_word = |(at, _): (usize, &str)| !lower[..at].ends_with(char::is_alphabetic);
    let shows = |signs: &[&str]| signs.iter().any(|sign| lower.match_indices(sign).any(begins_word));
    // To root, a hidden folder looks empty.
    let misses_hidden = || {
        let mut misses = output.lines().filter(|line| line.contains("No such file"));
        misses.any(|line| hidden.iter().any(|path| line.contains(&*path.to_string_lossy())))
    };
    let cause = if shows(READ_ONLY) {
        "commands can write only to the working folder, /tmp and $TMPDIR, and not to git's config and hooks or agent settings"
    } else if config.has_proxy() && shows(OFFLINE) {
        "commands have a loopback of their own, and reach other hosts only through the proxy in $HTTPS_PROXY"
    } else if !config.network && shows(OFFLINE) {
        "commands have no network, only a loopback of their own"
    } else if shows(FORBIDDEN) || misses_hidden() {
        "secret files, credentials, and the sockets and processes of other programs are out of reach"
    } else {
        return None;
    };
    Some(format!(
        "The sandbox probably blocked this: {cause}. If the task needs that, retry with `unsandboxed`, which asks the user."
    ))
}

#[cfg(test)]
mod tests {
    use super::explain;

    #[test]
    fn an_ordinary_error_is_not_blamed_on_the_sandbox() {
        let cause = |output: &str| explain(output, &Default::default(), &["/home/me/.ssh".into()]);
        for output in ["ModuleNotFoundError: No module named 'x'", "FileNotFoundError: 'a'", "no fileAccess", "zeroFs"]
        {
            assert_eq!(cause(output), None, "{output}");
        }
        assert!(cause("getaddrinfo ENOTFOUND example.com").unwrap().contains("no network"));
        assert!(cause("FileNotFoundError: No such file: '/home/me/.ssh/key'").unwrap().contains("credentials"));
    }
}
