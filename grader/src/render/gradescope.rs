//! Gradescope's results.json. Gradescope applies `visibility` itself.

use serde_json::{Value, json};

use super::{FAULT, cut, fit, headlines};
use crate::model::disclosure;
use crate::model::results::{Ranking, Results, Status, TestResult, Visibility};

/// Gradescope states no limit for the file. It cuts each `output` at 100,000 characters, which `fit` stays below.
const MAX_BYTES: usize = 2 << 20;

pub fn render(results: &Results) -> Value {
    fit(MAX_BYTES, &results.tests, |allowance, tests| {
        let mut json = page(&cut(&headlines(results).join("\n\n"), 50_000));
        json["score"] = results.score.into();
        json["execution_time"] = (results.public_wall_ms() / 1e3).into();
        json["tests"] = tests.iter().map(|test| entry(test, allowance)).collect();
        if !results.leaderboard.is_empty() {
            json["leaderboard"] = results.leaderboard.iter().map(ranking).collect();
        }
        json
    })
}

/// The file for when nothing could be graded.
pub fn fault(detail: &str) -> Value {
    page(&format!("{FAULT}\n\n{detail}"))
}

/// The default format of the top-level output interprets HTML, so each is named.
fn page(output: &str) -> Value {
    json!({
        "score": 0,
        "output": output,
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "stdout_visibility": "hidden",
        "tests": [],
    })
}

/// Gradescope shows the leaderboard to students, whatever the test's visibility.
fn ranking(entry: &Ranking) -> Value {
    let mut json = json!(entry);
    if let Some(seconds) = entry
        .value
        .as_f64()
        .filter(|_| entry.visibility != Visibility::Visible)
    {
        json["value"] = disclosure::time(seconds, entry.visibility).into();
    }
    json
}

fn entry(test: &TestResult, allowance: usize) -> Value {
    let output = format!("{}\n\n{}", test.message, test.output);
    let mut json = json!({
        "name": test.name,
        "name_format": "text",
        "score": test.score,
        "max_score": test.max_score,
        "status": if test.status == Status::Passed { "passed" } else { "failed" },
        "visibility": test.visibility,
        "output": cut(output.trim(), allowance),
        "output_format": "text",
    });
    test.merged
        .iter()
        .for_each(|(key, value)| json[key] = value.clone());
    json
}
