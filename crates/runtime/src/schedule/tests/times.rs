use cxagent_testkit::fuzz::Fuzz;

use super::{CENTRAL_EUROPE, When, Zone, moment, zone};

/// Each by its name and by its rule. The third moves by half an hour, and the fourth at midnight.
const ZONES: [(&str, &str); 4] = [
    ("Europe/Berlin", CENTRAL_EUROPE),
    ("America/New_York", "EST5EDT,M3.2.0,M11.1.0"),
    ("Australia/Lord_Howe", "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0"),
    ("America/Santiago", "<-04>4<-03>,M9.1.6/24,M4.1.6/24"),
];

fn check_clock_changes([berlin, new_york, lord_howe, santiago]: [Zone; 4]) {
    for (zone, pattern, times) in [
        (&berlin, "30 2 * * *", ["2025-03-29T02:30+01", "2025-03-30T03:00+02", "2025-03-31T02:30+02"]),
        (&berlin, "30 2 * * *", ["2025-10-25T02:30+02", "2025-10-26T02:30+02", "2025-10-27T02:30+01"]),
        (&berlin, "0 9 * * *", ["2025-03-29T09:00+01", "2025-03-30T09:00+02", "2025-03-31T09:00+02"]),
        (&berlin, "0 2,14 * * *", ["2025-10-25T14:00+02", "2025-10-26T02:00+02", "2025-10-26T14:00+01"]),
        (&berlin, "0,30 2 * * *", ["2025-03-29T02:30+01", "2025-03-30T03:00+02", "2025-03-31T02:00+02"]),
        (&berlin, "0 * * * *", ["2025-10-26T02:00+02", "2025-10-26T02:00+01", "2025-10-26T03:00+01"]),
        (&berlin, "*/30 * * * *", ["2025-03-30T01:30+01", "2025-03-30T03:00+02", "2025-03-30T03:30+02"]),
        (&new_york, "15 2 * * 0", ["2025-03-02T02:15-05", "2025-03-09T03:00-04", "2025-03-16T02:15-04"]),
        (&new_york, "30 1 * * *", ["2025-11-01T01:30-04", "2025-11-02T01:30-04", "2025-11-03T01:30-05"]),
        (&lord_howe, "15 2 * * *", ["2025-10-04T02:15+10:30", "2025-10-05T02:30+11", "2025-10-06T02:15+11"]),
        (&lord_howe, "45 1 * * *", ["2025-04-05T01:45+11", "2025-04-06T01:45+11", "2025-04-07T01:45+10:30"]),
        (&santiago, "@daily", ["2025-09-06T00:00-04", "2025-09-07T01:00-03", "2025-09-08T00:00-03"]),
        (&santiago, "30 23 * * *", ["2025-04-04T23:30-03", "2025-04-05T23:30-03", "2025-04-06T23:30-04"]),
    ] {
        for pair in times.map(moment).windows(2) {
            // A run may end at any time before the next, also in the second pass of a repeated hour.
            for since in (pair[0]..pair[1]).step_by(10 * 60 * 1000).chain([pair[1] - 1]) {
                let next = When::Cron(pattern.into()).next(since, zone).unwrap();
                assert_eq!(zone.words(next), zone.words(pair[1]), "{pattern} after {}", zone.words(since));
            }
        }
    }
    let now = moment("2025-03-01T00:00Z");
    for (text, fires) in [("2025-03-30 02:30", "2025-03-30T03:00+02"), ("2025-10-26 02:30", "2025-10-26T02:30+02")] {
        assert_eq!(When::at(text, now, &berlin), Ok(When::Once(moment(fires))));
    }
}

#[test]
fn a_repeated_time_fires_once_and_a_skipped_time_right_after_the_gap() {
    check_clock_changes(ZONES.map(|(_, rule)| zone(rule)));
}

#[test]
#[ignore = "needs tzdata"]
fn so_it_is_in_the_zones_of_the_systems_database() {
    check_clock_changes(ZONES.map(|(name, _)| zone(name)));
}

#[test]
fn one_time_is_read_as_people_and_models_write_it() {
    let (now, here) = (moment("2025-03-29T14:00:00+01"), zone(CENTRAL_EUROPE));
    for (text, fires) in [
        ("15:30", "2025-03-29T15:30+01"),
        ("14:00", "2025-03-30T14:00+02"),
        (" 9:05 ", "2025-03-30T09:05+02"),
        ("3pm", "2025-03-29T15:00+01"),
        ("3:15 PM", "2025-03-29T15:15+01"),
        ("2025-04-01 08:00", "2025-04-01T08:00+02"),
        ("2025-04-01T08:00:00Z", "2025-04-01T10:00+02"),
    ] {
        assert_eq!(When::at(text, now, &here), Ok(When::Once(moment(fires))), "{text}");
    }
    for (text, fires) in [
        ("20m", "2025-03-29T14:20+01"),
        ("in 2 hours", "2025-03-29T16:00+01"),
        ("1h 30m", "2025-03-29T15:30+01"),
        ("1d", "2025-03-30T14:00+02"),
        ("24h", "2025-03-30T15:00+02"),
    ] {
        assert_eq!(When::after(text, now, &here), Ok(When::Once(moment(fires))), "{text}");
    }
}

#[test]
fn a_time_that_cannot_be_is_refused_with_the_way_out() {
    let (now, here) = (moment("2025-03-29T14:00:00+01"), zone(CENTRAL_EUROPE));
    for (result, says) in [
        (When::at("2025-03-01 09:00", now, &here), "has passed. It is Sat 2025-03-29 14:00 CET now."),
        (When::at("teatime", now, &here), "such as \"15:30\""),
        (When::at("25:00", now, &here), "such as \"15:30\""),
        (When::after("20", now, &here), "with its unit"),
        (When::after("5m ago", now, &here), "with its unit"),
        (When::after("19000 years", now, &here), "with its unit"),
        (When::cron("* * * * * *", now, &here), "Give five fields"),
        (When::cron("61 * * * *", now, &here), "Give five fields"),
        (When::cron("@reboot", now, &here), "Give five fields"),
        (When::cron("*/0 é * * *", now, &here), "Give five fields"),
        (When::cron("0 0 30 2 *", now, &here), "No date fits"),
        (When::cron("0 0 * * *", now, &zone("Nowhere/Land")), "Nowhere/Land is unknown"),
        (When::cron("0 0 * * *", u64::MAX, &here), "out of range"),
    ] {
        assert!(result.as_ref().is_err_and(|error| error.contains(says)), "{says}: {result:?}");
    }
}

#[test]
fn a_schedule_is_put_in_words() {
    for (pattern, words) in [
        ("30 9 * * 1-5", "At 09:30, on Monday to Friday"),
        ("0 14 * * *", "At 14:00 every day"),
        ("*/15 * * * *", "Every 15 minutes"),
        ("0 * * * *", "At minute 0 past every hour"),
        ("0 12 L * *", "At 12:00, on the last day of the month"),
    ] {
        assert_eq!(When::Cron(pattern.into()).words(&zone("UTC0")), format!("{words} (UTC0)"));
    }
}

#[test]
fn whatever_a_model_writes_is_refused_or_lies_in_the_future() {
    let (now, here) = (moment("2025-03-29T14:00:00+01"), zone(CENTRAL_EUROPE));
    let samples = ["30 9 * * 1-5", "*/5 1,2 L JAN FRI#2", "0 0 15W * +5L", "2030-01-31 09:00", "3:15 PM", "1h 30m"];
    let mut accepted = 0;
    Fuzz::new(samples).tokens(&["*", "/", "-", ",", "#", "L", "W", "?", "0", "99999999999", "@", " "]).text(|text| {
        for when in [When::cron, When::at, When::after].into_iter().flat_map(|read| read(text, now, &here)) {
            assert!(when.next(now, &here).unwrap() >= now && !when.words(&here).is_empty());
            accepted += 1;
        }
    });
    assert!(accepted > 40, "{accepted}");
}
