//! The platforms' time budgets, the `[late]` and `[submission_limit]` tables, and their arithmetic.

use std::collections::VecDeque;
use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;

/// At ten minutes, by default, Gradescope replaces the results with a zero.
pub const GRADESCOPE_BUDGET: Duration = Duration::from_secs(9 * 60);
/// At thirty seconds, by default, PrairieLearn discards the results.
pub const PRAIRIELEARN_BUDGET: Duration = Duration::from_secs(25);
/// At fifteen minutes, with the checkout and installs, Classroom 50 stops the job and publishes nothing.
pub const CLASSROOM50_BUDGET: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub late: Option<Late>,
    pub submission_limit: Option<SubmissionLimit>,
}

/// A penalty for late work, on Gradescope or in a class from Canvas's or Gradescope's download.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Late {
    /// The percentage of its score that a late submission loses, from 0 to 100.
    #[schemars(with = "f64")]
    percent: Percent,
    /// Take `percent` for each period of this length that has begun. `"1d"` is 24 hours, also across a change of the
    /// clocks. Default: `percent` is taken once.
    per: Option<Period>,
    /// Time that is added to the due date, such as `"10m"`. Default: none.
    grace: Option<Period>,
    /// The largest penalty, as a percentage. Default: 100.
    #[schemars(with = "Option<f64>")]
    max_percent: Option<Percent>,
}

impl Late {
    /// `lateness` is negative for an early submission.
    pub fn percent_off(&self, lateness: SignedDuration) -> f64 {
        // Gradescope shows whole seconds, so a fraction of one makes nobody late.
        let seconds = lateness.as_secs() - self.grace.map_or(0, |grace| grace.0.as_secs());
        if seconds <= 0 {
            return 0.0;
        }
        let periods = self.per.map_or(1, |per| {
            seconds
                .unsigned_abs()
                .div_ceil(per.0.as_secs().unsigned_abs())
        });
        self.for_periods(periods)
    }

    pub fn for_periods(&self, periods: u64) -> f64 {
        rounded(self.percent.0 * periods as f64).min(self.max_percent.map_or(100.0, |most| most.0))
    }

    /// Whether it matters how late the work is.
    pub fn needs_a_time(&self) -> bool {
        self.per.is_some() || self.grace.is_some()
    }
}

/// The penalty takes nothing that an earlier submission had already earned.
pub fn late_score(earned: f64, percent_off: f64, best_earlier: f64) -> f64 {
    rounded(earned * (100.0 - percent_off) / 100.0)
        .max(best_earlier)
        .min(earned)
}

fn rounded(number: f64) -> f64 {
    (number * 1e6).round() / 1e6
}

/// A limit on how often a student is graded on Gradescope.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubmissionLimit {
    /// How many of a student's submissions are graded.
    count: NonZeroU32,
    /// The length of time in which `count` applies, such as `"24h"`. Default: it applies to all their submissions
    /// together.
    per: Option<Period>,
}

impl SubmissionLimit {
    /// Those of the `earlier` attempts, in order, that were graded and still count at `now`.
    pub fn counted(&self, earlier: &[Timestamp], now: Timestamp) -> VecDeque<Timestamp> {
        let mut counted = VecDeque::new();
        for &time in earlier {
            self.expire(&mut counted, time);
            if counted.len() < self.count.get() as usize {
                counted.push_back(time);
            }
        }
        self.expire(&mut counted, now);
        counted
    }

    fn expire(&self, counted: &mut VecDeque<Timestamp>, now: Timestamp) {
        while counted
            .front()
            .zip(self.per)
            .is_some_and(|(&time, per)| now.duration_since(time) >= per.0)
        {
            counted.pop_front();
        }
    }

    /// `None` if a submission at `now` is graded. Otherwise when the next one will be, if ever.
    pub fn next_allowed(&self, earlier: &[Timestamp], now: Timestamp) -> Option<Option<Timestamp>> {
        let counted = self.counted(earlier, now);
        // A second more, since the student is shown the time without its fraction.
        let reopens = |per: Period| {
            counted[0]
                .checked_add(per.0 + SignedDuration::from_secs(1))
                .ok()
        };
        (counted.len() >= self.count.get() as usize).then(|| self.per.and_then(reopens))
    }
}

impl fmt::Display for SubmissionLimit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let plural = if self.count.get() == 1 { "" } else { "s" };
        write!(out, "the limit is {} submission{plural} in ", self.count)?;
        match self.per {
            Some(per) => write!(out, "any {:#}", per.0),
            None => out.write_str("all"),
        }
    }
}

/// A length of time such as "10m", "12h", "1 day" or "1w".
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Period(SignedDuration);

impl TryFrom<String> for Period {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let span = text.trim().to_lowercase().parse::<Span>();
        match span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
            Ok(length) if length.as_secs() >= 1 => Ok(Self(length)),
            Ok(_) => Err("a period must be at least a second; for none, leave the key out"),
            Err(_) => Err("expected a period such as \"10m\", \"12h\", \"1d\" or \"1w\""),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Percent(f64);

impl TryFrom<f64> for Percent {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        (0.0..=100.0)
            .contains(&number)
            .then_some(Self(number))
            .ok_or("expected a percentage from 0 to 100")
    }
}
