//! One student's results in all tasks, as one set of results to show.

use std::io;

use super::standing::{Entry, Part};
use crate::class::record::{Details, Summary, Whole};
use crate::model::results::{Results, Status, TestResult, Visibility};
use crate::support::code_spans::trusted;
use crate::support::text;

#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    /// Only the visible tests, and no total that would give the others away.
    Visible,
    /// Every test, as if it were visible.
    Released,
    /// Also what only staff may see.
    ForStaff,
}

/// Without `is_personal`, it leaves out the adjustment, which is not a teammate's to read.
pub fn results(
    assignment: &str,
    entry: &Entry,
    shown: Shown,
    is_personal: bool,
) -> io::Result<Results> {
    let (mut all, mut held) = (Results::new(assignment), 0);
    for part in &entry.parts {
        all.notes.extend(
            part.warning()
                .filter(|_| shown == Shown::ForStaff)
                .map(text::one_line),
        );
        let Some(summary) = &part.result else {
            let why = part.error().filter(|_| shown == Shown::ForStaff);
            all.notes.extend(why.map(text::one_line));
            continue;
        };
        let mut results = match Whole::read(&part.path)? {
            Some(results) => results.with_code_spans(),
            None => from_summary(part, summary, shown)?,
        };
        if shown == Shown::Visible {
            held += summary.tests.iter().filter(|mark| !mark.visible).count();
            results
                .tests
                .retain(|test| test.visibility == Visibility::Visible);
        }
        for mut test in results.tests {
            if shown != Shown::ForStaff {
                (test.visibility, test.staff_output) = (Visibility::Visible, None);
            }
            if entry.parts.len() > 1 && test.name != part.task {
                test.name = format!("{}: {}", text::one_line(&part.task), test.name);
            }
            all.tests.push(test);
        }
        all.message = all.message.or(results.message);
        results.notes.retain(|note| !all.notes.contains(note));
        all.notes.extend(results.notes);
        all.warnings.extend(
            results
                .warnings
                .into_iter()
                .filter(|_| shown == Shown::ForStaff),
        );
    }
    all.add_up();

    let remarks = if is_personal {
        entry.remarks()
    } else {
        entry.late_remarks()
    };
    let is_whole =
        (is_personal || entry.adjustment.is_none()) && (held == 0 || entry.has_set_score());
    match entry.score().zip(entry.max_score()).filter(|_| is_whole) {
        Some(total) => {
            if total != (all.score, all.max_score) && !remarks.is_empty() && held == 0 && !all.tests.is_empty() {
                all.notes.push(format!("The tests gave {}.", text::out_of(all.score, all.max_score)));
            }
            (all.score, all.max_score) = total;
        }
        None if held > 0 => all.notes.push(format!(
            "The score here counts only the visible tests{}. Your grade also counts {}, whose results are held back.",
            if remarks.is_empty() { "" } else { ", before any penalty or change" },
            text::count(held, "hidden test")
        )),
        None if entry.score().is_some() => all.notes.push("The score here is what the tests gave, before any changes.".into()),
        None => {}
    }
    all.notes.extend(remarks.iter().map(|it| trusted(it)));
    all.settle_code_spans();
    Ok(all)
}

/// A test script's result is one test with its output. So is an assignment's that was stored only as text.
fn from_summary(part: &Part, summary: &Summary, shown: Shown) -> io::Result<Results> {
    let mut output = Details::read(&part.path)?.stdout;
    let mut tally = summary.all;
    if shown == Shown::Visible && summary.tests.iter().any(|mark| !mark.visible) {
        // That text has the scores of the hidden tests.
        let marks = summary.tests.iter().filter(|mark| mark.visible);
        output = marks
            .map(|mark| {
                format!(
                    "{} {}\n",
                    if mark.passed { "PASS" } else { "FAIL" },
                    mark.name
                )
            })
            .collect();
        tally = summary.visible;
    }
    let is_passed = summary.error.is_none() && tally.passed == tally.total;
    let mut test = TestResult {
        status: if is_passed {
            Status::Passed
        } else {
            Status::Failed
        },
        score: tally.score,
        message: summary.error.as_ref().map_or(
            format!("{} of {} passed.", tally.passed, tally.total),
            text::one_line,
        ),
        ..TestResult::new(&part.task, tally.max_score, Visibility::Visible)
    };
    test.output.code("Output", output, 1000);
    Ok(Results {
        tests: vec![test],
        ..Results::default()
    })
}
