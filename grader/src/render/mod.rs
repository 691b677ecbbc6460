//! Results in each format. These are pure functions, and each keeps students' text as text.

pub mod classroom50;
pub mod gradescope;
pub mod html;
mod junit;
pub mod prairielearn;
#[cfg(test)]
mod tests;
pub mod text;

use serde_json::Value;

use crate::model::results::{Results, Status, TestResult, Visibility};

pub const FAULT: &str = "The grader itself had a fault, so this score does not count. The fault is not in your submission: please tell the course staff.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Format {
    /// Text for a person to read in a terminal
    #[default]
    Text,
    /// All the details as JSON, for other programs
    Json,
    /// The results.json that Gradescope reads
    Gradescope,
    /// The results.json that PrairieLearn reads
    Prairielearn,
    /// The result.json that Classroom 50 reads
    Classroom50,
    /// JUnit XML, which continuous integration services read
    Junit,
    /// A single web page that you can send to the student
    Html,
    /// The one line of JSON that `grader class` expects at the end of a test script's output
    LastLine,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// Leave out what only staff may see, even in the formats that would show it.
    pub student: bool,
    pub colour: bool,
}

pub fn render(results: &Results, format: Format, style: Style) -> String {
    let is_for_staff =
        !style.student && matches!(format, Format::Text | Format::Json | Format::Gradescope);
    let censored = (!is_for_staff).then(|| results.for_student());
    let results = censored.as_ref().unwrap_or(results);
    match format {
        Format::Text => text::render(results, style.colour),
        Format::Json => line(results),
        Format::Gradescope => line(&gradescope::render(results)),
        Format::Prairielearn => line(&prairielearn::render(results)),
        Format::Classroom50 => line(&classroom50::render(
            results,
            |name| std::env::var(name).ok(),
            jiff::Timestamp::now(),
        )),
        Format::Junit => junit::render(results),
        Format::Html => html::render(results),
        Format::LastLine => line(&results.last_line()),
    }
}

pub fn line(json: &impl serde::Serialize) -> String {
    serde_json::to_string(json).expect("results have only text for keys") + "\n"
}

/// What stands above the tests, one paragraph each.
fn headlines(results: &Results) -> Vec<&str> {
    let fault = results.has_errors().then_some(FAULT);
    fault
        .into_iter()
        .chain(results.message.as_deref())
        .chain(results.notes.iter().map(String::as_str))
        .collect()
}

fn secrecy(test: &TestResult) -> Option<&'static str> {
    match test.visibility {
        Visibility::Visible => None,
        Visibility::AfterDueDate => Some("hidden until the due date"),
        Visibility::AfterPublished => Some("hidden until grades are published"),
        Visibility::Hidden => Some("hidden"),
    }
}

fn status_word(status: Status) -> &'static str {
    match status {
        Status::Passed => "passed",
        Status::Failed => "failed",
        Status::Skipped => "skipped",
        Status::Error => "error",
    }
}

/// `3 passed, 1 failed`.
fn tally(results: &Results) -> String {
    let counts = [
        Status::Passed,
        Status::Failed,
        Status::Skipped,
        Status::Error,
    ]
    .into_iter()
    .filter_map(|status| {
        let count = results
            .tests
            .iter()
            .filter(|test| test.status == status)
            .count();
        let word = if status == Status::Error {
            "not graded"
        } else {
            status_word(status)
        };
        (count > 0).then(|| format!("{count} {word}"))
    });
    counts.collect::<Vec<_>>().join(", ")
}

/// The start of `text`, in at most about `bytes`.
fn cut(text: &str, bytes: usize) -> String {
    match crate::support::text::boundary(text.as_bytes(), bytes) {
        end if end == text.len() => text.into(),
        0 => String::new(),
        end => format!(
            "{}\n[… cut, to fit the platform's size limit]",
            &text[..end]
        ),
    }
}

/// The fullest document that takes at most `limit` bytes as JSON. `build` gets the bytes that it may spend on each
/// test's text, and the tests to list.
fn fit(limit: usize, tests: &[TestResult], build: impl Fn(usize, &[TestResult]) -> Value) -> Value {
    let fits = |json: &Value| line(json).len() <= limit;
    let allowances = std::iter::successors(Some(90_000), |bytes| {
        (*bytes > 0).then(|| if *bytes > 100 { bytes * 2 / 3 } else { 0 })
    });
    let shorter = allowances
        .filter(|bytes| bytes * tests.len() <= limit * 100)
        .map(|bytes| build(bytes, tests));
    // If even the names are too much, the last tests become one.
    let fewer = std::iter::successors(Some(tests.len() / 2), |kept| (*kept > 0).then(|| kept / 2))
        .map(|kept| {
            let (listed, rest) = tests.split_at(kept);
            let visibility = rest
                .iter()
                .map(|test| test.visibility)
                .max()
                .unwrap_or_default();
            let sum = TestResult {
                status: if rest.iter().all(|test| test.status == Status::Passed) {
                    Status::Passed
                } else {
                    Status::Failed
                },
                score: rest.iter().map(|test| test.score).sum(),
                ..TestResult::new(
                    &format!("{} more tests", rest.len()),
                    rest.iter().map(|test| test.max_score).sum(),
                    visibility,
                )
            };
            build(0, &[listed, &[sum]].concat())
        });
    shorter
        .chain(fewer)
        .find(fits)
        .unwrap_or_else(|| build(0, &[]))
}
