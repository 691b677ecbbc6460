//! Inside Gradescope's container.

use std::path::Path;
use std::time::Instant;

use serde_json::Value;

use super::policy::Attempt;
use super::{UNFINISHED, grade_within, report, time_left, write};
use crate::grade::load;
use crate::model::policy::GRADESCOPE_BUDGET;
use crate::model::policy::Policy;
use crate::model::results::Results;
use crate::render::gradescope::{fault, render};
use crate::support::error::Result;

const RESULTS: &str = "/autograder/results/results.json";
/// Fails only if the results cannot be written.
pub fn run() -> Result<()> {
    let began = Instant::now();
    let attempt = Attempt::read(Path::new("/autograder/submission_metadata.json"));
    let finish = |policy: &Policy, mut json: Value, is_fault: bool| {
        attempt.finish(policy, &mut json, is_fault);
        write(RESULTS, &json)
    };
    finish(&Policy::default(), fault(UNFINISHED), true)?;
    let assignment = match load(Path::new("/autograder/source")) {
        Ok(assignment) => assignment,
        Err(error) => return finish(&Policy::default(), fault(&report(&error)), true),
    };
    if let Some(refusal) = attempt.refusal(&assignment.policy) {
        return write(RESULTS, &refusal);
    }
    let budget = time_left(&assignment, GRADESCOPE_BUDGET, began);
    let save =
        |results: &Results| finish(&assignment.policy, render(results), results.has_errors());
    grade_within(
        &assignment,
        "/autograder/submission",
        "/autograder",
        budget,
        save,
    )
    .or_else(|error| finish(&assignment.policy, fault(&report(&error)), true))
}
