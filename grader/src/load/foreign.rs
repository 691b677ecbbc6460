//! Another tool's Gradescope results, for `--merge`.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::results::{Ranking, Results, Status, TestResult, Visibility};
use crate::support::error::{Context, Result};
use crate::support::files::read_staff_text;
use crate::support::text;

/// A smaller difference between a total and its tests comes from rounding.
const LEAST_DIFFERENCE: f64 = 2e-6;

/// Another tool's results file.
#[derive(Deserialize)]
pub struct Foreign {
    score: Option<f64>,
    output: Option<String>,
    output_format: Option<Value>,
    #[serde(default)]
    extra_data: Value,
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

    /// The tool's own total stands, as it does on Gradescope: its difference from the tests becomes one more result.
    pub fn add_to(mut self, results: &mut Results) {
        let visibility = self.visibility.unwrap_or_default();
        let given = self.tests.take().unwrap_or_default();
        let has_points = given.iter().any(|it| it.score.or(it.max_score).is_some());
        let mut tests: Vec<_> = given
            .into_iter()
            .map(|test| test.into_result(visibility, &self.test_output_format))
            .collect();
        // The file as a whole, as one test.
        let whole = |name: &str, score, max_score, output| {
            let test = ForeignTest {
                name: Some(name.into()),
                score: Some(score),
                max_score,
                output,
                ..ForeignTest::default()
            };
            test.into_result(visibility, &self.output_format)
        };

        if self.extra_data["grader"]["fault"] == true {
            let fault = whole("other tests: fault", 0.0, None, self.output.take());
            tests.push(fault.with(
                Status::Error,
                "The merged results come from a run that met a fault.",
            ));
        }
        let difference = self
            .score
            .map(|score| score - tests.iter().map(|it| it.score).sum::<f64>());
        match difference {
            Some(score) if tests.is_empty() => {
                tests.push(whole("other tests", score, None, self.output.take()))
            }
            Some(difference) if difference.abs() >= LEAST_DIFFERENCE => {
                let max_score = has_points.then_some(0.0);
                let change = whole(
                    "other tests: change to their total",
                    difference,
                    max_score,
                    None,
                );
                tests.push(TestResult {
                    message: "The total of these tests is not the sum of their scores. This is the difference.".into(),
                    // It could tell what a test that is not visible earned.
                    visibility: tests.iter().map(|it| it.visibility).fold(visibility, Ord::max),
                    counted: Some((0, 0)),
                    ..change
                });
            }
            _ => {}
        }
        if let Some(output) = self.output.filter(|it| !it.trim().is_empty()) {
            let message = whole("other tests: message", 0.0, None, Some(output));
            let is_marked_up = self
                .output_format
                .as_ref()
                .is_some_and(|it| it == "html" || it == "md");
            // Notes are plain text, and everyone sees them.
            match visibility == Visibility::Visible && !is_marked_up {
                true => results.notes.push(message.output.to_string().trim().into()),
                false => tests.push(TestResult {
                    counted: Some((0, 0)),
                    ..message
                }),
            }
        }
        results.tests.extend(tests);
        results
            .leaderboard
            .extend(self.leaderboard.into_iter().map(|it| Ranking {
                name: text::one_line(it.name),
                ..it
            }));
        results.add_up();
    }
}

impl ForeignTest {
    /// `visibility` and `format` are the file's defaults.
    fn into_result(mut self, visibility: Visibility, format: &Option<Value>) -> TestResult {
        let score = self.score.unwrap_or(0.0);
        let max_score = self.max_score.unwrap_or(score.max(0.0));
        if let Some(format) = format {
            self.more.entry("output_format").or_insert(format.clone());
        }
        let status = self.status.unwrap_or(if score >= max_score {
            Status::Passed
        } else {
            Status::Failed
        });
        let mut output = self.output.unwrap_or_default();
        if self
            .more
            .get("output_format")
            .is_some_and(|format| format == "ansi")
        {
            output = String::from_utf8_lossy(&text::without_colour(output.as_bytes())).into();
        }
        let blank = TestResult::new(
            self.name.as_deref().unwrap_or("other tests"),
            max_score,
            self.visibility.unwrap_or(visibility),
        );
        TestResult {
            status,
            score,
            output: output.into(),
            merged: self.more,
            ..blank
        }
    }
}
