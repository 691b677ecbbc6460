//! The results of grading one submission, apart from any format. All text in them is already safe to show.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::disclosure;
use crate::model::feedback::{Body, Feedback};
use crate::model::last_line::LastLine;
use crate::model::leaderboard::Usage;
use crate::support::code_spans::CodeSpans;
use crate::support::text;

pub const VERSION: u32 = 1;

/// When students see more of a test than its name and score. The most open comes first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    #[default]
    Visible,
    AfterDueDate,
    AfterPublished,
    Hidden,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    #[default]
    Skipped,
    /// The grader's or the assignment's fault.
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub version: u32,
    pub name: String,
    /// The assignment's `message`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub score: f64,
    pub max_score: f64,
    /// For the student, about the submission as a whole.
    pub notes: Vec<String>,
    /// Those of the notes that kept the submission from being graded, such as a missing file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub format_errors: Vec<String>,
    /// For staff alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub tests: Vec<TestResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaderboard: Vec<Ranking>,
    /// How long the grading took.
    pub wall_ms: f64,
    /// Which backticks in its names and sentences enclose code.
    #[serde(skip)]
    pub code_spans: CodeSpans,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub name: String,
    pub status: Status,
    pub score: f64,
    pub max_score: f64,
    pub visibility: Visibility,
    /// One sentence.
    pub message: String,
    pub output: Feedback,
    pub wall_ms: f64,
    /// The cause of an `error`, where that could give an answer away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staff_output: Option<String>,
    /// What a `results = "last_line"` command said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_line: Option<LastLine>,
    /// The cases that passed and their total, as they count for a last line.
    #[serde(skip)]
    pub counted: Option<(u32, u32)>,
    /// The name for students, where the real one quotes a hidden input.
    #[serde(skip)]
    pub public_name: Option<String>,
    /// Whether `wall_ms` is the time of the student's program, and not of a compiler or valgrind.
    #[serde(skip)]
    pub timed: bool,
    /// What the command's whole run used. Of several runs, the least.
    #[serde(skip)]
    pub usage: Usage,
    /// Named figures for the leaderboard, such as a checker's. Their visibility is taken from this result.
    #[serde(skip)]
    pub figures: Vec<Ranking>,
    /// It failed in a way that the machine could have caused.
    #[serde(skip)]
    pub is_doubtful: bool,
    /// Limits of which the run used more than half.
    #[serde(skip)]
    pub near_limits: Vec<String>,
    /// Why passing as this run did would prove little.
    #[serde(skip)]
    pub weakness: Option<&'static str>,
    /// Gradescope's further fields, of a test that came from `--merge`.
    #[serde(skip)]
    pub merged: Map<String, Value>,
}

/// An entry of Gradescope's leaderboard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    pub name: String,
    /// A number, or text that a checker or `--merge` gave.
    pub value: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<String>,
    /// That of its test.
    #[serde(skip)]
    pub visibility: Visibility,
}

impl Results {
    pub fn new(name: &str) -> Self {
        Self {
            version: VERSION,
            name: text::one_line(name),
            ..Self::default()
        }
    }

    /// Takes the marks of code spans out of all its text, into `code_spans`.
    pub fn settle_code_spans(&mut self) {
        let mut spans = std::mem::take(&mut self.code_spans);
        self.texts().for_each(|text| spans.settle(text));
        self.code_spans = spans;
    }

    /// With those marks put back, for a format that shows code as code.
    pub fn with_code_spans(&self) -> Self {
        let mut marked = self.clone();
        marked
            .texts()
            .for_each(|text| *text = self.code_spans.marked(text));
        marked
    }

    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let of_tests = self.tests.iter_mut().flat_map(|test| {
            let sections = test.output.0.iter_mut().flat_map(|section| {
                let body = match &mut section.body {
                    Body::Prose(text) | Body::Code(text) => Some(text),
                    Body::Diff(_) => None,
                };
                body.into_iter().chain([&mut section.title])
            });
            let own = [&mut test.name, &mut test.message];
            sections.chain(own).chain(&mut test.staff_output)
        });
        (of_tests.chain(&mut self.message))
            .chain(&mut self.notes)
            .chain(&mut self.format_errors)
    }

    /// Brings the totals up to date.
    pub fn add_up(&mut self) {
        let sum = |field: fn(&TestResult) -> f64| self.tests.iter().map(field).sum::<f64>();
        let (score, max_score) = (sum(|test| test.score), sum(|test| test.max_score));
        // Without rounding, thirty thirds are not ten. With it, a near miss must not become full marks.
        let (mut millionths, most) = ((score * 1e6).round(), (max_score * 1e6).round());
        if score < max_score * (1.0 - 1e-12) && most > 0.0 {
            millionths = millionths.min(most - 1.0);
        }
        (self.score, self.max_score) = (millionths / 1e6 + 0.0, most / 1e6 + 0.0);
    }

    /// How long the grading took, as students may know it: a test that is not visible could sleep to tell its input.
    pub fn public_wall_ms(&self) -> f64 {
        let is_visible = |test: &&TestResult| test.visibility == Visibility::Visible;
        if self.tests.iter().all(|test| is_visible(&test)) {
            return self.wall_ms;
        }
        let visible = self.tests.iter().filter(is_visible);
        visible.map(|test| test.wall_ms).sum::<f64>().round() + 0.0
    }

    /// Whether a fault of the grader or the assignment makes the score meaningless.
    pub fn has_errors(&self) -> bool {
        self.tests.iter().any(|test| test.status == Status::Error)
    }

    /// Without what only staff may see.
    pub fn for_student(&self) -> Self {
        let tests = self.tests.iter().map(|test| match test.visibility {
            Visibility::Visible => TestResult {
                staff_output: None,
                ..test.clone()
            },
            _ => TestResult {
                status: test.status,
                score: test.score,
                ..TestResult::new(
                    test.public_name.as_ref().unwrap_or(&test.name),
                    test.max_score,
                    test.visibility,
                )
            },
        });
        let leaderboard = self
            .leaderboard
            .iter()
            .filter(|entry| entry.visibility == Visibility::Visible);
        Self {
            tests: tests.collect(),
            leaderboard: leaderboard.cloned().collect(),
            warnings: Vec::new(),
            wall_ms: self.public_wall_ms(),
            ..self.clone()
        }
    }

    /// Each result counts once, but one that read a last line counts as that line did. Its times are taken from the
    /// line only if it is visible.
    pub fn last_line(&self) -> LastLine {
        let mut sum = LastLine::default();
        for test in &self.tests {
            let once = ((test.status == Status::Passed).into(), 1);
            let (passed, total) = test.counted.unwrap_or(once);
            sum.passed = sum.passed.saturating_add(passed);
            sum.total = sum.total.saturating_add(total);
            match &test.last_line {
                Some(line) if test.visibility == Visibility::Visible => {
                    sum.times.extend(&line.times)
                }
                _ if test.timed => sum
                    .times
                    .push(disclosure::time(test.wall_ms, test.visibility)),
                _ => {}
            }
        }
        sum
    }
}

impl TestResult {
    /// A test that has not run.
    pub fn new(name: &str, max_score: f64, visibility: Visibility) -> Self {
        Self {
            name: text::one_line(name),
            max_score,
            visibility,
            ..Self::default()
        }
    }

    /// With this verdict, and all of its points or none.
    pub fn with(self, status: Status, message: impl AsRef<str>) -> Self {
        let score = if status == Status::Passed {
            self.max_score
        } else {
            0.0
        };
        Self {
            status,
            score,
            message: text::brief(message.as_ref(), 1000),
            ..self
        }
    }
}
