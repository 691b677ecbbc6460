//! Gradescope's `submission_metadata.json`, and the ledger that we pass from each results file to the next.

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Deserialize)]
struct Metadata {
    created_at: Moment,
    assignment: Option<Dates>,
    users: Option<Vec<User>>,
    previous_submissions: Option<Vec<Previous>>,
}

#[derive(Deserialize)]
struct User {
    /// This student's own dates, with any extension.
    assignment: Option<Dates>,
}

#[derive(Deserialize)]
struct Dates {
    due_date: Option<Moment>,
}

#[derive(Deserialize)]
struct Previous {
    submission_time: Moment,
    /// A number, or a number in quotes.
    #[serde(default)]
    score: Value,
    autograder_error: Option<bool>,
    /// Only the newest submission has them, and only once it has been graded.
    results: Option<Map<String, Value>>,
}

impl Previous {
    fn failed(&self) -> bool {
        self.autograder_error == Some(true)
    }

    fn score(&self) -> Option<f64> {
        let score = self
            .score
            .as_f64()
            .or_else(|| self.score.as_str()?.trim().parse().ok());
        score.filter(|score| score.is_finite() && !self.failed())
    }

    fn results(&self) -> Option<&Map<String, Value>> {
        self.results.as_ref().filter(|results| !results.is_empty())
    }

    fn ledger(&self) -> Option<Ledger> {
        Ledger::deserialize(self.results()?.get("extra_data")?.get("grader")?).ok()
    }
}

/// An instant, and the offset from UTC that the course lives in.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Moment {
    pub instant: Timestamp,
    offset: Offset,
}

impl Moment {
    /// Writes `instant` as a clock in the same place shows it.
    pub fn show(&self, instant: Timestamp) -> String {
        instant
            .to_zoned_datetime(self.offset.to_time_zone())
            .strftime("%Y-%m-%d %H:%M:%S (UTC%:z)")
            .to_string()
    }
}

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = || -> Result<Self, jiff::Error> {
            let offset = Pieces::parse(text.trim())?
                .to_numeric_offset()
                .unwrap_or(Offset::UTC);
            Ok(Self {
                instant: text.trim().parse()?,
                offset,
            })
        };
        parse().map_err(|_| format!("{text:?} is not an ISO 8601 time with an offset"))
    }
}

/// Which submissions met a fault of ours. Gradescope marks only those that left no results, and ours always do.
#[derive(Deserialize, Serialize)]
pub struct Ledger {
    version: u32,
    /// Whether the submission that carries this ledger did.
    fault: bool,
    /// When the earlier ones that did were submitted, in microseconds since 1970. `None` if that is unknown.
    earlier_faults: Option<Vec<i64>>,
}

impl Ledger {
    pub fn without_history(fault: bool) -> Self {
        Self {
            version: 1,
            fault,
            earlier_faults: None,
        }
    }

    pub fn store(&self, results: &mut Value) {
        results["extra_data"]["grader"] = json!(self);
    }
}

pub struct History {
    pub submitted: Moment,
    pub due: Option<Timestamp>,
    /// Oldest first.
    earlier: Vec<Previous>,
    /// Sorted.
    faults: Vec<i64>,
}

impl History {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        let metadata: Metadata = serde_json::from_str(text)?;
        let due = |dates: Option<Dates>| Some(dates?.due_date?.instant);
        let for_all = due(metadata.assignment);
        // A group gets the latest date that any of its members has.
        let own = metadata
            .users
            .into_iter()
            .flatten()
            .filter_map(|user| due(user.assignment).or(for_all))
            .max();

        let mut earlier = metadata.previous_submissions.unwrap_or_default();
        earlier.sort_by_key(|previous| previous.submission_time.instant);
        let mut faults = faults_among(&earlier);
        faults.sort_unstable();
        // When an old submission is graded again, those after it are none of its business.
        earlier.retain(|previous| previous.submission_time.instant < metadata.created_at.instant);
        Ok(Self {
            submitted: metadata.created_at,
            due: own.or(for_all),
            earlier,
            faults,
        })
    }

    /// When the earlier submissions were made, less those that met a fault.
    pub fn attempts(&self) -> Vec<Timestamp> {
        let times = self
            .earlier
            .iter()
            .filter(|previous| !previous.failed())
            .map(|it| it.submission_time.instant);
        times
            .filter(|time| self.faults.binary_search(&time.as_microsecond()).is_err())
            .collect()
    }

    pub fn best_score(&self) -> f64 {
        self.earlier
            .iter()
            .filter_map(Previous::score)
            .fold(0.0, f64::max)
    }

    fn standing(&self) -> Option<&Previous> {
        self.earlier
            .iter()
            .rfind(|previous| previous.score().is_some())
    }

    /// The score that the student had before this submission.
    pub fn standing_score(&self) -> Option<f64> {
        self.standing()?.score()
    }

    pub fn standing_results(&self) -> Option<&Map<String, Value>> {
        self.standing()?.results()
    }

    pub fn ledger(&self, fault: bool) -> Ledger {
        Ledger {
            earlier_faults: Some(self.faults.clone()),
            ..Ledger::without_history(fault)
        }
    }
}

/// Where a failure has broken the chain of ledgers, any submission before it may have met a fault, so none counts.
fn faults_among(earlier: &[Previous]) -> Vec<i64> {
    let time = |previous: &Previous| previous.submission_time.instant.as_microsecond();
    let all = || earlier.iter().map(time).collect();
    let Some(newest) = earlier.last() else {
        return Vec::new();
    };
    match newest.ledger() {
        Some(Ledger {
            fault,
            earlier_faults: Some(mut faults),
            ..
        }) => {
            faults.extend(fault.then(|| time(newest)));
            faults
        }
        Some(_) => all(),
        // The second is how Gradescope records a run that it had to stop.
        None if newest.failed() || (newest.results().is_some() && newest.score() == Some(0.0)) => {
            all()
        }
        // Still being graded. To forgive here would let anyone past the limit by submitting quickly.
        None => Vec::new(),
    }
}
