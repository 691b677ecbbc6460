//! PrairieLearn's results.json. It has no hidden tests, so the results must be the student's already.

use serde_json::{Value, json};

use super::{FAULT, cut, fit, headlines, secrecy};
use crate::model::results::{Results, TestResult};

/// Above 1 MiB the job fails.
const MAX_BYTES: usize = 1_000_000;

pub fn render(results: &Results) -> Value {
    let message = cut(&headlines(results).join("\n\n"), 50_000);
    // Neither of these costs the student an attempt.
    if results.has_errors() {
        return fault("");
    } else if !results.format_errors.is_empty() {
        return json!({ "gradable": false, "format_errors": results.format_errors, "message": message });
    }
    let all_passed = results
        .tests
        .iter()
        .all(|test| test.status == crate::model::results::Status::Passed);
    let score = if results.max_score > 0.0 {
        (results.score / results.max_score).clamp(0.0, 1.0)
    } else {
        f64::from(u8::from(all_passed))
    };
    fit(MAX_BYTES, &results.tests, |allowance, tests| {
        let entry = |test: &TestResult| {
            json!({
                "name": test.name,
                "description": secrecy(test).map_or("", |_| "The details of this test are hidden."),
                "points": test.score,
                "max_points": test.max_score,
                "message": cut(&test.message, allowance),
                "output": cut(&test.output.to_string(), allowance.saturating_sub(test.message.len())),
            })
        };
        json!({ "gradable": true, "score": score, "message": message, "tests": tests.iter().map(entry).collect::<Value>() })
    })
}

/// The file for when nothing could be graded.
pub fn fault(detail: &str) -> Value {
    let message = format!("{FAULT}\n\n{detail}");
    json!({ "gradable": false, "format_errors": [FAULT], "message": message.trim_end() })
}
