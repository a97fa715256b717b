//! The words for a grant.

use cxagent_client::permission::{grant_sentence, saved_rule};

#[test]
fn rules_are_put_in_words() {
    let cases: [(&[&str], &str); 10] = [
        (&["shell_write(./**)"], "Always allow commands that only write files in this project"),
        (&["git(push)"], "Always allow `git push`, without forcing or deleting"),
        (&["git(reset --hard)"], "Always allow `git reset --hard`"),
        (&["run_shell(mv *)", "write_file(./**)"], "Always allow `mv`, and writing any file in this project"),
        (&["run_shell(make test)"], "Always allow exactly `make test`"),
        (&["run_shell(echo `id`)"], "Always allow exactly ``echo `id```"),
        (&["read_file(/srv/**)", "read_file(./a)"], "Always allow reading any file in `/srv/`, and reading `./a`"),
        (&["connect(example.com)"], "Always allow connecting to `example.com`"),
        (&["browse(example.com)"], "Always allow `browse` for `example.com`"),
        (&["task_input(job-1)"], "Allow all typing into job-1"),
    ];
    for (rules, words) in cases {
        let rules: Vec<_> = rules.iter().map(ToString::to_string).collect();
        assert_eq!(grant_sentence(&rules), words);
        assert_eq!(saved_rule(&rules).is_some(), words.starts_with("Always"));
    }
}
