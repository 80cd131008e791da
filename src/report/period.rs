//! Times and periods as people write them, and as a report says them.

use std::ops::Range;

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use crate::config::units;

pub type Period = Range<Timestamp>;

/// A time without an offset is in the zone of `now`.
pub fn parse_time(text: &str, now: &ZonedDateTime) -> Result<Timestamp, String> {
    let text = text.trim();
    let in_zone = |time: DateTime| now.time_zone().to_timestamp(time).ok();
    let lowercase = text.to_lowercase();
    let time = match lowercase.as_str() {
        "now" => Some(now.timestamp()),
        "today" => in_zone(now.date().into()),
        "yesterday" => now.date().yesterday().ok().and_then(|date| in_zone(date.into())),
        _ => (text.parse().ok())
            .or_else(|| in_zone(text.parse().ok()?))
            .or_else(|| in_zone(now.date().to_datetime(text.parse::<Time>().ok().filter(|_| text.contains(':'))?)))
            .or_else(|| now.timestamp().checked_sub(units::duration(text.trim_end_matches("ago")).ok()?).ok()),
    };
    time.ok_or_else(|| {
        format!(
            "{text:?} is not a time. Write how long ago (90min, 2h, 7d), a date (2026-03-01), a date and time \
             (2026-03-01T14:00, with or without an offset), a time today (14:00), today or yesterday"
        )
    })
}

/// The two periods that `--compare text` means, the baseline first. `chosen` is what `--since` and `--until` say.
pub fn parse_comparison(text: &str, chosen: &Period, now: &ZonedDateTime) -> Result<[Period; 2], String> {
    let has_since = chosen.start != Timestamp::MIN;
    let periods = if text == "previous" {
        let length = chosen.end.min(now.timestamp()).duration_since(chosen.start);
        let start = chosen.start.checked_sub(length).ok().filter(|_| has_since);
        [start.ok_or("`previous` needs --since, which gives the periods their length")?..chosen.start, chosen.clone()]
    } else if let Some((from, to)) = text.split_once("..") {
        let baseline = parse_time(from, now)?..parse_time(to, now)?;
        let start = if has_since { chosen.start } else { baseline.end };
        [baseline, start..chosen.end]
    } else {
        let split = parse_time(text, now)?;
        [chosen.start..split, split..chosen.end]
    };
    let [before, after] = &periods;
    if before.is_empty() || after.is_empty() {
        return Err("one period would end before it starts. Check the order of the times, --since and --until".into());
    }
    if before.start < after.end && after.start < before.end {
        return Err("the two periods overlap. End the baseline at or before --since".into());
    }
    Ok(periods)
}

pub fn show_time(time: Timestamp, zone: &TimeZone) -> String {
    time.to_zoned_datetime(zone.clone()).strftime("%F %T %Z").to_string()
}

/// How many records there were, and the times of the first and the last.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    pub count: u64,
    pub span: Option<(Timestamp, Timestamp)>,
}

impl Coverage {
    pub fn add(&mut self, time: Timestamp) {
        self.count += 1;
        self.span = Some(self.span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
    }

    pub fn describe(&self, zone: &TimeZone) -> String {
        let Some((first, last)) = self.span else { return "no requests".into() };
        let seconds = last.duration_since(first).as_secs();
        let length = match seconds {
            ..120 => format!("{seconds} s"),
            120..7_200 => format!("{} min", (seconds + 30) / 60),
            7_200..172_800 => format!("{:.1} hours", seconds as f64 / 3_600.0),
            _ => format!("{:.1} days", seconds as f64 / 86_400.0),
        };
        let (requests, from) = (super::document::counted(self.count, "request"), zone.to_datetime(first));
        format!("{requests} from {} to {} ({length})", from.strftime("%F %T"), show_time(last, zone))
    }

    pub fn to_json(self) -> serde_json::Value {
        let (first, last) = self.span.unzip();
        serde_json::json!({ "requests": self.count, "first": first, "last": last })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::ALL_TIME;

    fn at(text: &str) -> Timestamp {
        format!("2026-03-{text}:00Z").parse().unwrap()
    }

    fn now() -> ZonedDateTime {
        at("10T12:00").to_zoned_datetime(TimeZone::fixed(jiff::tz::offset(2)))
    }

    #[test]
    fn times_are_read_in_the_forms_people_write() {
        for (text, expected) in [
            ("90m", "10T10:30"),
            ("2 days ago", "08T12:00"),
            ("Yesterday", "08T22:00"),
            ("09:15", "10T07:15"),
            ("2026-03-05", "04T22:00"),
            ("2026-03-05 14:00", "05T12:00"),
            ("2026-03-05T14:00:00-01:00", "05T15:00"),
        ] {
            assert_eq!(parse_time(text, &now()), Ok(at(expected)), "{text}");
        }
        for ambiguous in ["12", "01/02/2026", "3M", ""] {
            assert!(parse_time(ambiguous, &now()).unwrap_err().contains("is not a time"), "{ambiguous}");
        }
    }

    #[test]
    fn a_baseline_is_a_split_a_period_or_the_previous_one() {
        let (today, end) = (at("10T00:00")..Timestamp::MAX, Timestamp::MAX);
        let parse = |text, chosen: &Period| parse_comparison(text, chosen, &now());
        assert_eq!(parse("previous", &today), Ok([at("09T12:00")..at("10T00:00"), today.clone()]));
        assert_eq!(parse("2h", &today), Ok([at("10T00:00")..at("10T10:00"), at("10T10:00")..end]));
        assert_eq!(parse("3d..2d", &ALL_TIME), Ok([at("07T12:00")..at("08T12:00"), at("08T12:00")..end]));
        assert!(parse("previous", &ALL_TIME).unwrap_err().contains("--since"));
        assert!(parse("3d..1h", &today).unwrap_err().contains("overlap"));
        assert!(parse("2d..3d", &today).unwrap_err().contains("before it starts"));
    }
}
