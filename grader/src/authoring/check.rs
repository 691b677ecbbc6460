//! Grades the reference and the samples, to see whether an assignment is fit to release.

use std::collections::BTreeSet;
use std::path::Path;

use super::answers;
use crate::checks::diagnose::debug_flag;
use crate::checks::step::blank;
use crate::grade::{HandIn, Options, grade_hand_in};
use crate::load;
use crate::model::assignment::Assignment;
use crate::model::disclosure::UNRECORDED_STEPS;
use crate::model::policy::GRADESCOPE_BUDGET;
use crate::model::results::{Results, Status, Visibility};
use crate::model::test::Kind;
use crate::process::interrupt;
use crate::render::text::failures;
use crate::support::error::{Context, Result};
use crate::support::terminal::{print, wants_colour};
use crate::support::text::{count, out_of};

/// Scores are shown with two decimals, so that is how staff write them.
const PRECISION: f64 = 0.00501;

#[derive(Default)]
struct Tally {
    failures: usize,
    warnings: BTreeSet<String>,
}

/// Prints its findings as it goes.
pub fn check(dir: &Path, options: &Options) -> Result<bool> {
    let assignment = crate::grade::load(dir)?;
    for sample in &assignment.samples {
        let place = format!(
            "{}: [samples] names {}",
            dir.join(load::FILE_NAME).display(),
            sample.path.display()
        );
        assignment
            .dir
            .join(&sample.path)
            .metadata()
            .or_invalid(place)?;
    }
    interrupt::listen(interrupt::GRADING)?;
    let grade = |hand_in| grade_hand_in(&assignment, hand_in, options);
    let mut tally = Tally::default();

    let first = grade(HandIn::Reference)?;
    let is_full = |results: &Results| results.score >= results.max_score;
    if tally.demand(
        "the reference",
        &first,
        is_full(&first),
        "it must earn full marks",
    )? {
        let second = grade(HandIn::Reference)?;
        tally.demand(
            "the reference, again",
            &second,
            is_full(&second),
            "its results must not change from run to run",
        )?;
    }
    tally.warn_about(&first, &assignment);
    tally.warn_about_secrets(&assignment)?;
    let empty = grade(HandIn::Empty)?;
    tally.demand(
        "an empty submission",
        &empty,
        !is_full(&empty),
        "it must earn less than full marks",
    )?;
    for sample in &assignment.samples {
        let results = grade_hand_in(
            &assignment,
            HandIn::Path(&assignment.dir.join(&sample.path)),
            options,
        )?;
        let as_demanded = (results.score - sample.score).abs() < PRECISION
            && (sample.score != results.max_score || is_full(&results));
        tally.demand(
            &sample.path.display().to_string(),
            &results,
            as_demanded,
            &format!("[samples] demands {}", sample.score),
        )?;
    }

    tally
        .warnings
        .iter()
        .try_for_each(|warning| print(&format!("warning: {warning}\n")))?;
    print(&match tally.failures {
        0 => format!("{} is fit to release.\n", first.name),
        failures => format!(
            "{} is not fit to release: {} failed.\n",
            first.name,
            count(failures, "check")
        ),
    })?;
    Ok(tally.failures == 0)
}

impl Tally {
    /// Prints one line for a submission, and what it failed if its score is not as it must be.
    fn demand(&mut self, who: &str, results: &Results, holds: bool, rule: &str) -> Result<bool> {
        let score = out_of(results.score, results.max_score);
        if holds && !results.has_errors() {
            return print(&format!("ok    {who}: {score}\n")).map(|()| true);
        }
        self.failures += 1;
        let rule = if results.has_errors() {
            "a test could not be graded"
        } else {
            rule
        };
        print(&format!(
            "FAIL  {who}: {score}, but {rule}\n{}",
            failures(results, wants_colour())
        ))
        .map(|()| false)
    }

    fn warn_about_secrets(&mut self, assignment: &Assignment) -> Result<()> {
        self.warnings.extend(answers::warnings(assignment)?);
        for part in &assignment.parts {
            for test in part.steps().flat_map(|step| &step.tests) {
                let is_unrecorded = matches!(&test.kind, Kind::Reported(it) if it.cases.is_none());
                if is_unrecorded && test.visibility != Visibility::Visible {
                    self.warnings.insert(format!(
                        "\"{}\" is not visible, so its score has at most {UNRECORDED_STEPS} steps until `grader record` has counted its cases",
                        blank(test, part).name
                    ));
                }
            }
        }
        Ok(())
    }

    fn warn_about(&mut self, reference: &Results, assignment: &Assignment) {
        for test in &reference.tests {
            let near = test.near_limits.iter().map(|used| {
                format!(
                    "\"{}\" is near a limit: the reference used {used}",
                    test.name
                )
            });
            self.warnings.extend(near);
            if let Some(why) = test.weakness.filter(|_| test.status == Status::Passed) {
                self.warnings.insert(format!(
                    "a broken program may pass \"{}\": for the reference, {why}",
                    test.name
                ));
            }
            if test.status != Status::Passed && test.max_score == 0.0 {
                self.warnings.insert(format!(
                    "the reference does not pass \"{}\", which has no points",
                    test.name
                ));
            }
        }
        self.warnings.extend(
            assignment
                .parts
                .iter()
                .flat_map(|part| &part.warnings)
                .cloned(),
        );
        let advice = assignment.parts.iter().filter_map(debug_flag::advice);
        self.warnings.extend(advice.map(Into::into));
        self.warnings.extend(
            reference
                .notes
                .iter()
                .map(|note| format!("of the reference: {note}")),
        );
        self.warnings.extend(reference.warnings.iter().cloned());
        let budget = assignment
            .time_budget
            .map_or(Some(GRADESCOPE_BUDGET), |budget| budget.0);
        if let Some(budget) =
            budget.filter(|budget| reference.wall_ms * 2.0 > budget.as_secs_f64() * 1e3)
        {
            let (used, budget) = (reference.wall_ms / 1e3, runner::Time(Some(budget)));
            self.warnings.insert(format!(
                "the reference is near a limit: it used {used:.1}s of the time_budget of {budget}"
            ));
        }
    }
}
