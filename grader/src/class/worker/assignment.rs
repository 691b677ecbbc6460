//! A task whose tests are an assignment folder.

use crate::model::feedback::{Body, Side};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::class::batch::Batch;
use crate::class::record::{Details, Mark, Record, Summary, Tally, Whole};
use crate::grade;
use crate::model::disclosure::FOR_STAFF;
use crate::model::results::{Results, Status, TestResult, Visibility};
use crate::process::sandbox::Settings;
use crate::render::{Format, Style, render};
use crate::support::error::{Context, Error, Result};
use crate::support::text;

pub fn grade(batch: &Batch, folder: &Path, files: &Path, scratch: &Path) -> Result<Record> {
    let assignment = grade::load(folder)?;
    let own_budget = assignment.time_budget.and_then(|budget| budget.0);
    let sandbox = Settings {
        time_budget: own_budget.into_iter().chain(batch.timeout().0).min(),
        scratch: Some(scratch.into()),
        overrides: batch.overrides(),
        company: batch.company.clone(),
        ..Settings::default()
    };
    // One test at a time, so that run times can be compared.
    let options = grade::Options {
        jobs: 1,
        only: None,
        sandbox,
        controls: Some(batch.folder.clone()),
        keeper: None,
    };
    let results = grade::grade(&assignment, files, &options)?;
    if let Some(test) = results
        .tests
        .iter()
        .find(|test| test.status == Status::Error)
    {
        // What a checker printed could give an answer away, and this message can reach grades_file.
        let cause = test
            .staff_output
            .as_deref()
            .and_then(|cause| cause.lines().next());
        let cause = cause.unwrap_or(&test.message);
        return Err(Error::Fault(match test.visibility {
            Visibility::Visible => format!("{}: {cause}", test.name),
            // Even its first line can quote what the student's code printed. It is cut, since only a log's end is kept.
            _ => format!(
                "{}: it could not be graded.{FOR_STAFF}{}",
                test.name,
                text::brief(cause, 600)
            ),
        }));
    }
    let mut visible = results.clone();
    visible
        .tests
        .retain(|test| test.visibility == Visibility::Visible);
    visible.add_up();

    let as_text = |results, student| {
        render(
            results,
            Format::Text,
            Style {
                student,
                colour: false,
            },
        )
    };
    let mut data = serde_json::to_value(results.last_line()).or_fault("cannot store the result")?;
    data["score"] = results.score.into();
    data["max_score"] = results.max_score.into();
    let mut failures = results.with_code_spans();
    let marks = failures.tests.iter().map(|test| Mark {
        name: test.name.clone(),
        passed: test.status == Status::Passed,
        visible: test.visibility == Visibility::Visible,
        failure: failure(test),
    });
    let tests = marks.collect();
    failures.tests.retain(|test| test.status != Status::Passed);
    let mut summary = Summary {
        all: tally(&results),
        visible: tally(&visible),
        tests,
        excerpt: if failures.tests.is_empty() {
            String::new()
        } else {
            text::excerpt(as_text(&failures, false), 200)
        },
        ..Summary::default()
    };
    let of_tests = (summary.tests.iter_mut()).flat_map(|it| [&mut it.name, &mut it.failure]);
    for text in of_tests.chain([&mut summary.excerpt]) {
        summary.code_spans.settle(text);
    }
    // grades_file often ends up on a web site, so it gets what the student may see.
    Ok(Record {
        summary,
        details: Details {
            stdout: as_text(&results, true),
            data,
        },
        whole: Some(Whole::new(results)),
    })
}

/// The message, and the first wrong line of output or the compiler's first error, less the places in the student's own code.
fn failure(test: &TestResult) -> String {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\.[A-Za-z+]+)(?::[0-9]+)+").expect("the pattern is valid"));
    if test.status != Status::Failed {
        return String::new();
    }
    let detail = test
        .output
        .0
        .iter()
        .find_map(|section| match &section.body {
            Body::Diff(rows) => (rows.iter().find(|row| row.side == Side::Actual))
                .map(|row| format!("{}{}{}", row.before, row.changed, row.after))
                .map(|line| match test.message.contains(&line) {
                    true => String::new(),
                    false => format!(" Their line: {line}"),
                }),
            Body::Code(text) => (text.lines().find(|line| line.contains(": error"))).map(|line| {
                match test.message.contains(": error") {
                    true => String::new(),
                    false => format!(" {}", line.trim()),
                }
            }),
            Body::Prose(_) => None,
        });
    let words = test.message.clone() + &detail.unwrap_or_default();
    text::brief(&*PLACE.replace_all(&words, "$1"), 300)
}

fn tally(results: &Results) -> Tally {
    Tally {
        score: results.score,
        max_score: results.max_score,
        ..Tally::new(&results.last_line())
    }
}
