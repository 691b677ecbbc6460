//! The value of `sbatch --time`.

use std::time::Duration;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;
/// Far longer could not be added to a clock's time.
const LONGEST: u64 = 365 * DAY;

/// `None` is no limit.
pub fn parse(text: &str) -> Result<Option<Duration>, String> {
    if ["-1", "infinite", "unlimited"].contains(&text.to_lowercase().as_str()) {
        return Ok(None);
    }
    let seconds = seconds(text).ok_or_else(|| {
        format!(
            "SLURM does not understand the time `{text}`; write MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS"
        )
    })?;
    Ok((seconds > 0).then(|| Duration::from_secs(seconds.min(LONGEST))))
}

fn seconds(text: &str) -> Option<u64> {
    let amount = |field: &str, unit: u64| {
        let is_digits = field.bytes().all(|byte| byte.is_ascii_digit());
        Some(u64::from(field.parse::<u32>().ok().filter(|_| is_digits)?) * unit)
    };
    let (days, clock, units): (_, _, &[u64]) = match text.split_once('-') {
        Some((days, "")) => return amount(days, DAY),
        Some((days, clock)) => (days, clock, &[HOUR, MINUTE, 1]),
        None if text.matches(':').count() == 2 => ("0", text, &[HOUR, MINUTE, 1]),
        None => ("0", text, &[MINUTE, 1]),
    };
    let fields = clock.split(':').enumerate();
    fields
        .map(|(index, field)| amount(field, *units.get(index)?))
        .chain([amount(days, DAY)])
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_that_sbatch_documents_is_read() {
        for day in [0, 1, 40] {
            for (hour, minute, second) in [(0, 1, 0), (2, 30, 9), (100, 90, 75)] {
                let (d, h, m) = (day * DAY, hour * HOUR, minute * MINUTE);
                for (text, expected) in [
                    (format!("{minute}"), m),
                    (format!("{minute}:{second:02}"), m + second),
                    (format!("{hour:02}:{minute}:{second}"), h + m + second),
                    (format!("{day}-{hour}"), d + h),
                    (format!("{day}-{hour}:{minute}"), d + h + m),
                    (
                        format!("{day}-{hour}:{minute}:{second}"),
                        d + h + m + second,
                    ),
                ] {
                    assert_eq!(seconds(&text), Some(expected), "{text}");
                }
            }
        }
    }

    #[test]
    fn no_limit_is_told_from_a_mistake() {
        for text in ["0", "0:00:00", "-1", "UNLIMITED", "infinite"] {
            assert_eq!(parse(text), Ok(None), "{text}");
        }
        for text in [
            "", "2h", "1.5", "+5", "-5", "1:", "1:2:3:4", "1-2-3", "1:2-3",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
