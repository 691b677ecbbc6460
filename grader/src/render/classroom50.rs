//! Classroom 50's result.json, whose scores are whole numbers, and the text of its release.

use serde_json::{Value, json};

use super::{cut, fit, text};
use crate::model::results::{Results, Status, TestResult};

/// GitHub refuses a release whose text has more than 125,000 characters.
const MAX_BODY_BYTES: usize = 100_000;

/// `release-body.md`, from results that are the student's already.
pub fn release_body(results: &Results) -> String {
    let heading = match (results.has_errors(), whole_total(results)) {
        (true, _) => "Not graded".into(),
        (false, (score, max_score)) => format!("Score: {score}/{max_score}"),
    };
    let notes = cut(&results.notes.join("\n"), 5_000);
    let body = fit(MAX_BODY_BYTES, &results.tests, |allowance, tests| {
        let shorten = |test: &TestResult| {
            let output = test.output.to_string();
            TestResult {
                message: cut(&test.message, allowance * 4),
                output: match output.len() > allowance {
                    true => cut(&output, allowance).into(),
                    false => test.output.clone(),
                },
                ..test.clone()
            }
        };
        let shown = Results {
            message: results.message.as_ref().map(|it| cut(it, 5_000)),
            notes: notes.lines().map(String::from).collect(),
            tests: tests.iter().map(shorten).collect(),
            score: results.score,
            max_score: results.max_score,
            ..Results::new(&results.name)
        };
        // Unlike a fence, an indented block cannot be ended by its content.
        let block: String = text::render(&shown, false)
            .lines()
            .map(|line| format!("    {line}\n"))
            .collect();
        format!("### {heading}\n\n{block}").into()
    });
    body.as_str().expect("it was built as text").into()
}

/// The score and the maximum. Only full marks are rounded to full marks.
fn whole_total(results: &Results) -> (i64, i64) {
    let max_score = results.max_score.round() as i64;
    let score = match results.score < results.max_score {
        true => (results.score.round() as i64).min(max_score - 1).max(0),
        false => max_score,
    };
    (score, max_score)
}

/// `variable` reads the environment, in which Classroom 50 says whose result this is.
pub(super) fn render(
    results: &Results,
    variable: impl Fn(&str) -> Option<String>,
    now: jiff::Timestamp,
) -> Value {
    let variable = |name| variable(name).unwrap_or_default();
    let (score, max_score) = whole_total(results);
    let maxima = apportion(
        max_score,
        results
            .tests
            .iter()
            .map(|test| (test.max_score, i64::MAX))
            .collect(),
    );
    let scores = apportion(
        score,
        results
            .tests
            .iter()
            .map(|test| test.score)
            .zip(maxima.iter().copied())
            .collect(),
    );
    let entry = |(test, (score, max_score)): (&TestResult, (i64, i64))| json!({ "test-name": test.name, "passed": test.status == Status::Passed, "score": score, "max-score": max_score });
    let tests: Value = results
        .tests
        .iter()
        .zip(scores.into_iter().zip(maxima))
        .map(entry)
        .collect();
    json!({
        "schema": "classroom50/result/v1",
        "classroom": variable("CLASSROOM"),
        "assignment": variable("ASSIGNMENT"),
        "submission": variable("SUBMISSION_TAG"),
        "commit": variable("COMMIT_URL"),
        "release": variable("RELEASE_URL"),
        "review": variable("REVIEW_URL"),
        "datetime": now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "score": score,
        "max-score": max_score,
        "tests": tests,
    })
}

/// Whole numbers that add up to `total`, each near its exact share and within its ceiling: the largest remainders
/// are rounded up.
fn apportion(total: i64, shares: Vec<(f64, i64)>) -> Vec<i64> {
    let mut whole: Vec<i64> = shares
        .iter()
        .map(|(exact, ceiling)| (exact.floor() as i64).clamp(0, *ceiling))
        .collect();
    let mut order: Vec<usize> = (0..shares.len()).collect();
    order.sort_by(|&a, &b| {
        (shares[b].0 - whole[b] as f64).total_cmp(&(shares[a].0 - whole[a] as f64))
    });
    let mut left = total - whole.iter().sum::<i64>();
    for step in [1, i64::MAX] {
        for &index in &order {
            let change = left
                .min(step)
                .clamp(-whole[index], shares[index].1 - whole[index]);
            (whole[index], left) = (whole[index] + change, left - change);
        }
    }
    whole
}
