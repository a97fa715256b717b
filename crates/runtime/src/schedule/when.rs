//! When a job fires. Times are milliseconds since the Unix epoch, as everywhere in the records.

use agent_core::text::headline;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::civil::{DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Span, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum When {
    Once(u64),
    Cron(String),
}

/// A time zone by its name, so that every process reads a job alike, whatever its own `TZ`.
/// `None` is the system's, where that has no name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Zone(pub(super) Option<String>);

impl Zone {
    pub(super) fn local() -> Self {
        let rule = || std::env::var("TZ").ok().filter(|rule| TimeZone::posix(rule).is_ok());
        Self(TimeZone::system().iana_name().map(String::from).or_else(rule))
    }

    fn rules(&self) -> Result<TimeZone, String> {
        let Some(name) = &self.0 else { return Ok(TimeZone::system()) };
        let unknown = |_| format!("The time zone {} is unknown here. Install tzdata.", headline(name, 60));
        TimeZone::get(name).or_else(|_| TimeZone::posix(name)).map_err(unknown)
    }

    fn at(&self, millis: u64) -> Result<ZonedDateTime, String> {
        let at = i64::try_from(millis / 1000).ok().and_then(|seconds| Timestamp::from_second(seconds).ok());
        Ok(at.ok_or("Its time is out of range.")?.to_zoned_datetime(self.rules()?))
    }

    /// Such as `Mon 2026-03-02 09:00 CET`.
    pub(super) fn words(&self, millis: u64) -> String {
        let at = self.at(millis).or_else(|_| Self(None).at(millis));
        at.map_or_else(|_| "an unknown time".into(), |at| at.strftime("%a %Y-%m-%d %H:%M %Z").to_string())
    }
}

impl When {
    pub(super) fn cron(pattern: &str, now: u64, zone: &Zone) -> Result<Self, String> {
        let when = Self::Cron(pattern.split_whitespace().collect::<Vec<_>>().join(" "));
        when.next(now, zone).map(|_| when)
    }

    /// A time of day stands for the next such time.
    pub(super) fn at(text: &str, now: u64, zone: &Zone) -> Result<Self, String> {
        let (text, present) = (text.trim(), zone.at(now)?);
        let local = |time: DateTime| first_moment(time, present.time_zone());
        let clock_time = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p", "%I %p", "%I%p"]
            .into_iter()
            .find_map(|format| Time::strptime(format, text).ok());
        let at = match clock_time {
            Some(time) => (present.date().series(Span::new().days(1)).take(2))
                .filter_map(|day| local(day.to_datetime(time)))
                .find(|at| *at > present.timestamp()),
            None => text.parse().ok().or_else(|| local(text.parse().ok()?)),
        };
        let now_is = format!("It is {} now.", zone.words(now));
        match at {
            Some(at) if at > present.timestamp() => Ok(Self::Once(millis(at))),
            Some(_) => Err(format!("That time has passed. {now_is}")),
            None => Err(format!("`at` must be a time such as \"15:30\" or \"2030-01-31 09:00\". {now_is}")),
        }
    }

    pub(super) fn after(delay: &str, now: u64, zone: &Zone) -> Result<Self, String> {
        let present = zone.at(now)?;
        let span = delay.trim().trim_start_matches("in ").parse::<Span>().ok().filter(|span| span.is_positive());
        let at = span.and_then(|span| present.checked_add(span).ok());
        let at = at.ok_or("`delay` must be a length of time with its unit, such as \"20m\", \"1h 30m\" or \"2d\".")?;
        Ok(Self::Once(millis(at.timestamp())))
    }

    /// A repeating job's first time after `since`; a one-time job's only one.
    pub(super) fn next(&self, since: u64, zone: &Zone) -> Result<u64, String> {
        match self {
            Self::Once(at) => Ok(*at),
            Self::Cron(pattern) => match parse(pattern)?.find_next_occurrence(&zone.at(since)?, false) {
                Ok(next) => Ok(millis(next.timestamp())),
                Err(_) => Err(format!("No date fits \"{pattern}\". Check its day and month.")),
            },
        }
    }

    pub(super) fn words(&self, zone: &Zone) -> String {
        match self {
            Self::Once(at) => format!("Once, on {}", zone.words(*at)),
            Self::Cron(pattern) => {
                let words = parse(pattern).map_or_else(|_| pattern.clone(), |cron| cron.describe());
                let words = words.trim_end_matches('.').replacen("At every", "Every", 1);
                let words = words.replace("Monday, Tuesday, Wednesday, Thursday, and Friday", "Monday to Friday");
                let is_daily = pattern.ends_with(" * * *") && words.starts_with("At ") && words.contains(':');
                let (daily, zone) = (if is_daily { " every day" } else { "" }, zone.0.as_deref());
                format!("{words}{daily} ({})", zone.unwrap_or("local time"))
            }
        }
    }
}

fn parse(pattern: &str) -> Result<Cron, String> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    // As in cron itself, a list of hours is a list of fixed times, each of which fires once in a clock change.
    parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(pattern).map_err(|error| {
        format!(
            "\"{}\" is not a cron pattern ({}). Give five fields: minute, hour, day of month, month and day of week, \
             such as \"30 9 * * 1-5\".",
            headline(pattern, 60),
            headline(error.to_string().trim_end_matches('.'), 120)
        )
    })
}

/// A local time that comes twice is its first; one that is skipped is the end of the gap.
fn first_moment(time: DateTime, zone: &TimeZone) -> Option<Timestamp> {
    let candidates = zone.to_ambiguous_timestamp(time);
    let earlier = candidates.earlier().ok()?;
    match candidates.offset() {
        AmbiguousOffset::Gap { .. } => zone.following(earlier).next().map(|change| change.timestamp()),
        _ => Some(earlier),
    }
}

fn millis(at: Timestamp) -> u64 {
    u64::try_from(at.as_millisecond()).unwrap_or(0)
}
