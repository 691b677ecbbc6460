//! Classroom 50's result.json, whose scores are whole numbers.

use serde_json::{Value, json};

use crate::model::results::{Results, Status, TestResult};

/// `variable` reads the environment, in which Classroom 50 says whose result this is.
pub(super) fn render(
    results: &Results,
    variable: impl Fn(&str) -> Option<String>,
    now: jiff::Timestamp,
) -> Value {
    let variable = |name| variable(name).unwrap_or_default();
    let max_score = results.max_score.round() as i64;
    let score = match results.score < results.max_score {
        true => (results.score.round() as i64).min(max_score - 1).max(0),
        false => max_score,
    };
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
