//! Gradescope's results.json. Gradescope applies `visibility` itself.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{FAULT, cut, fit, headlines};
use crate::error::{Context, Result};
use crate::files::read_staff_text;
use crate::results::{Ranking, Results, Status, TestResult, Visibility};
use crate::text;

/// Gradescope states no limit for the file. It cuts each `output` at 100,000 characters, which `fit` stays below.
const MAX_BYTES: usize = 2 << 20;

pub fn render(results: &Results) -> Value {
    fit(MAX_BYTES, &results.tests, |allowance, tests| {
        let mut json = page(&cut(&headlines(results).join("\n\n"), 50_000));
        json["score"] = results.score.into();
        json["execution_time"] = (results.wall_ms / 1e3).into();
        json["tests"] = tests.iter().map(|test| entry(test, allowance)).collect();
        if !results.leaderboard.is_empty() {
            json["leaderboard"] = json!(results.leaderboard);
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

/// Another tool's results file.
#[derive(Deserialize)]
pub struct Foreign {
    score: Option<f64>,
    output: Option<String>,
    visibility: Option<Visibility>,
    test_output_format: Option<Value>,
    tests: Option<Vec<ForeignTest>>,
    #[serde(default)]
    leaderboard: Vec<Ranking>,
}

#[derive(Default, Deserialize)]
struct ForeignTest {
    name: Option<String>,
    score: Option<f64>,
    max_score: Option<f64>,
    status: Option<Status>,
    visibility: Option<Visibility>,
    output: Option<String>,
    #[serde(flatten)]
    more: Map<String, Value>,
}

impl Foreign {
    pub fn read(path: &Path) -> Result<Self> {
        let what = format!("{} is not a Gradescope results file", path.display());
        // Gradescope cannot store a NUL, wherever it stands.
        let text = read_staff_text(path)?
            .split(r"\\")
            .map(|piece| piece.replace(r"\u0000", "␀"))
            .collect::<Vec<_>>()
            .join(r"\\");
        let foreign: Self = serde_json::from_str(&text).or_invalid(&what)?;
        (foreign.tests.is_some() || foreign.score.is_some())
            .then_some(foreign)
            .ok_or("it has neither `tests` nor `score`")
            .or_invalid(what)
    }

    pub fn add_to(self, results: &mut Results) {
        let colours = regex::Regex::new("\x1b\\[[0-9;]*m").expect("it is valid");
        let whole = || {
            vec![ForeignTest {
                score: self.score,
                output: self.output,
                ..ForeignTest::default()
            }]
        };
        for mut test in self
            .tests
            .filter(|tests| !tests.is_empty() || self.score.is_none())
            .unwrap_or_else(whole)
        {
            let score = test.score.unwrap_or(0.0);
            let max_score = test.max_score.unwrap_or(score.max(0.0));
            if let Some(format) = &self.test_output_format {
                test.more.entry("output_format").or_insert(format.clone());
            }
            let visibility = test.visibility.or(self.visibility).unwrap_or_default();
            let status = test.status.unwrap_or(if score >= max_score {
                Status::Passed
            } else {
                Status::Failed
            });
            let mut output = test.output.unwrap_or_default();
            if test
                .more
                .get("output_format")
                .is_some_and(|format| format == "ansi")
            {
                output = colours.replace_all(&output, "").into();
            }
            let blank = TestResult::new(
                test.name.as_deref().unwrap_or("other tests"),
                max_score,
                visibility,
            );
            results.tests.push(TestResult {
                status,
                score,
                output: output.into(),
                merged: test.more,
                ..blank
            });
        }
        results
            .leaderboard
            .extend(self.leaderboard.into_iter().map(|it| Ranking {
                name: text::one_line(it.name),
                ..it
            }));
        results.add_up();
    }
}
