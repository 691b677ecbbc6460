//! Classroom 50's result.json, whose scores are whole numbers.

use serde_json::{Value, json};

use crate::results::{Results, Status};

/// `variable` reads the environment, in which Classroom 50 says whose result this is.
pub(super) fn render(results: &Results, variable: impl Fn(&str) -> Option<String>, now: jiff::Timestamp) -> Value {
    let variable = |name| variable(name).unwrap_or_default();
    // Each test gets what it adds to the rounded running totals, so that fractions neither vanish nor pile up.
    let (mut exact, mut whole) = ([0.0; 2], [0; 2]);
    let tests: Vec<Value> = (results.tests.iter())
        .map(|test| {
            exact = [exact[0] + test.score, exact[1] + test.max_score];
            let max_score = (exact[1] + 1e-6).round() as i64 - whole[1];
            let lost = ((exact[1] - exact[0] - 1e-6).ceil() as i64 - (whole[1] - whole[0])).clamp(0, max_score.max(0));
            whole = [whole[0] + max_score - lost, whole[1] + max_score];
            json!({
                "test-name": test.name,
                "passed": test.status == Status::Passed,
                "score": max_score - lost,
                "max-score": max_score,
            })
        })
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
        "score": whole[0],
        "max-score": whole[1],
        "tests": tests,
    })
}
