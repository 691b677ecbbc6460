//! Another tool's Gradescope results, for `--merge`.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::results::{Ranking, Results, Status, TestResult, Visibility};
use crate::support::error::{Context, Result};
use crate::support::files::read_staff_text;
use crate::support::text;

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
                output = String::from_utf8_lossy(&text::without_colour(output.as_bytes())).into();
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
