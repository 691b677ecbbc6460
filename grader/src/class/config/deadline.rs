//! Deadlines as people write them.

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;

/// The last instant that is on time. A deadline without an offset or a zone is in `local`.
pub fn parse(text: &str, local: &TimeZone) -> Result<Timestamp, String> {
    let expected = |_| {
        format!(
            "`{text}` is not a deadline; write year-month-day, as in 2026-10-31, 2026-10-31 23:59, \
             2026-10-31 23:59-07:00 or 2026-10-31 23:59[America/Los_Angeles]"
        )
    };
    let compact = text
        .trim()
        .replace(" UTC", "Z")
        .replace(" Z", "Z")
        .replace(" +", "+")
        .replace(" -", "-");
    let compact = compact.replace(" [", "[");
    let pieces = Pieces::parse(&compact).map_err(expected)?;
    let end_of_day = Time::constant(23, 59, 59, 0);
    let mut time = pieces.time().unwrap_or(end_of_day);
    // "Due at 23:59" includes that whole minute.
    if time == Time::constant(23, 59, 0, 0) && !compact.contains("23:59:00") {
        time = end_of_day;
    }
    let zone = match (
        pieces.to_numeric_offset(),
        pieces.to_time_zone().map_err(|error| error.to_string())?,
    ) {
        (Some(offset), _) => offset.to_time_zone(),
        (None, Some(zone)) => zone,
        (None, None) => local.clone(),
    };
    DateTime::from_parts(pieces.date(), time)
        .to_zoned_datetime(zone)
        .map(|local| local.timestamp())
        .map_err(|e| e.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_utc(text: &str) -> Result<String, String> {
        parse(text, &TimeZone::fixed(jiff::tz::offset(2))).map(|instant| instant.to_string())
    }

    #[test]
    fn usual_spellings_are_understood() {
        for (written, meant) in [
            ("2026-10-31", "2026-10-31T21:59:59Z"),
            ("2026-10-31 23:59", "2026-10-31T21:59:59Z"),
            ("2026-10-31 23:59:00", "2026-10-31T21:59:00Z"),
            ("2026-10-31 17:00", "2026-10-31T15:00:00Z"),
            ("2026-10-31T17:00:00Z", "2026-10-31T17:00:00Z"),
            ("2026-10-31 17:00 UTC", "2026-10-31T17:00:00Z"),
            ("2026-10-31T17:00:00-07:00", "2026-11-01T00:00:00Z"),
            ("2026-10-31 17:00:00 -0700", "2026-11-01T00:00:00Z"),
        ] {
            assert_eq!(in_utc(written).as_deref(), Ok(meant), "{written}");
        }
    }

    #[test]
    fn ambiguous_ones_are_refused() {
        for written in [
            "01/02/2026",
            "tomorrow",
            "2026-02-30",
            "2026-10-31 5pm",
            "2026-10-31 17:00 CST",
            "",
        ] {
            assert!(
                in_utc(written).unwrap_err().contains("year-month-day"),
                "{written}"
            );
        }
    }
}
