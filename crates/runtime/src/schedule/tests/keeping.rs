use std::fs;

use super::super::environment;
use super::{FIXTURE, Rig, hourly};

fn with_file(text: &str) -> Rig {
    let rig = Rig::at("2026-03-02T09:00Z");
    cxagent_os::write_private(&rig.timetable.store.path, text.as_bytes()).unwrap();
    rig
}

#[test]
fn version_1_opens_and_is_written_back_as_it_was() {
    let rig = with_file(FIXTURE);
    let shown = rig.timetable.view().unwrap().to_string();
    let expected = "\
k7m2p · goal · Run the tests and fix what fails.
When     At 09:30, on Monday to Friday (CET-1CEST,M3.5.0,M10.5.0/3)
Next     Tue 2026-03-03 09:30 CET
Folder   /home/user/project
Mode     accept-edits, in a trusted folder; whatever would ask is refused
Allowed  run_shell(cargo test *)
Refused  read_file(**/.env)
Sandbox  on, no network; may write /home/user/.cache
Model    local (coder)
Limits   for each run, 300 steps, 500 tool calls, 60 minutes in tools, 200,000 tokens

x4c9d · reminder · Push the branch.
When    Once, on Mon 2026-03-02 15:00 CET
Next    Mon 2026-03-02 15:00 CET
Folder  /home/user/project

Latest runs
Job    Started                   State  Session  Result
k7m2p  Mon 2026-03-02 09:30 CET  done   QQEQXA   All tests pass.
";
    assert_eq!(shown, expected);
    rig.timetable.remove(&rig.reminder(hourly())).unwrap();
    assert_eq!(fs::read_to_string(&rig.timetable.store.path).unwrap(), FIXTURE);
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_left_as_it_is() {
    for (text, says) in [
        (FIXTURE[..300].to_owned(), "is damaged"),
        (FIXTURE.replace("accept-edits", "anything"), "is damaged"),
        (FIXTURE.replace("x4c9d", "../x"), "letters and digits"),
        (FIXTURE.replace("\"version\": 1", "\"version\": 2"), "from a newer cxagent"),
    ] {
        let rig = with_file(&text);
        let error = rig.timetable.add(rig.job(hourly())).unwrap_err().to_string();
        assert!(error.contains("jobs.json") && error.contains(says), "{error}");
        assert_eq!(fs::read_to_string(&rig.timetable.store.path).unwrap(), text);
    }
}

#[test]
fn a_job_that_can_never_fire_says_why_and_holds_up_no_other() {
    let rig = with_file(&FIXTURE.replace("30 9 * * 1-5", "often"));
    assert!(rig.timetable.view().unwrap().to_string().contains("never. \"often\" is not a cron pattern"));
    rig.set_clock("2026-04-01T00:00Z");
    let round = rig.timetable.round().unwrap();
    assert_eq!((round.ended.len(), round.due.len()), (1, 0));
}

#[test]
fn looking_at_no_jobs_makes_no_file() {
    let rig = Rig::at("2026-03-02T09:00Z");
    rig.timetable.round().unwrap();
    rig.timetable.view().unwrap();
    assert_eq!(rig.timetable.remove("abc").unwrap_err().to_string(), "There is no job 'abc', and no other.");
    assert_eq!(fs::read_dir(rig.folder.path()).unwrap().count(), 0);
}

#[test]
fn a_run_gets_its_makers_tools_and_its_firers_keys_and_nothing_else() {
    let variables = |text: &'static str| {
        text.split(' ').filter_map(|pair| pair.split_once('=')).map(|(name, value)| (name.into(), value.into()))
    };
    let stored = environment::to_store(variables(
        "PATH=/a/bin LC_ALL=C OPENAI_API_KEY=a DATABASE_URL=a OPENAI_BASE_URL=http://a XAI_BASE_URL=http://me:pw@a",
    ));
    assert_eq!(stored.keys().collect::<Vec<_>>(), ["LC_ALL", "OPENAI_BASE_URL", "PATH"]);

    let firer = variables(
        "PATH=/b/bin VIRTUAL_ENV=/b OPENAI_API_KEY=b OPENAI_BASE_URL=http://b AWS_PROFILE=b MY_KEY=b KEY=b HOME=/h",
    );
    let all = environment::for_run("abc", &stored, firer, r#"{"apiKey": "${MY_KEY}"}"#);
    let all: Vec<_> = all.iter().map(|(name, value)| format!("{}={}", name.display(), value.display())).collect();
    let expected = "CXAGENT_JOB=abc HOME=/h LC_ALL=C MY_KEY=b OPENAI_API_KEY=b OPENAI_BASE_URL=http://a PATH=/a/bin";
    assert_eq!(all.join(" "), expected);
}

#[test]
fn a_job_in_a_folder_that_is_not_utf8_is_kept_and_listed() {
    use std::os::unix::ffi::OsStrExt;

    let rig = Rig::at("2026-03-02T09:00Z");
    let mut job = rig.job(hourly());
    job.folder.push(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    fs::create_dir(&job.folder).unwrap();
    rig.timetable.add(job.clone()).unwrap();
    assert_eq!(rig.timetable.contents().unwrap().jobs[0].folder, job.folder);
    assert!(rig.timetable.json().unwrap()["jobs"][0]["folder"].as_str().unwrap().ends_with("caf\u{fffd}"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_reminder_fires_once_whichever_call_fails() {
    use cxagent_testkit::faults;
    let mut test = |trial: &mut faults::Trial| {
        let rig = Rig::at("2026-03-02T09:30Z");
        rig.reminder(hourly());
        rig.set_clock("2026-03-02T10:00Z");
        let first = trial.run(rig.folder.path(), || rig.timetable.round()).map_or(0, |round| round.ended.len());
        assert_eq!(first + rig.timetable.round().unwrap().ended.len(), 1, "{trial}");
        assert_eq!(rig.timetable.contents().unwrap().jobs.len(), 1, "{trial}");
    };
    faults::each(&mut test);
    faults::each_lasting(&mut test);
}
