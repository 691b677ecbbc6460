//! Inside PrairieLearn's container.

use std::path::Path;
use std::time::Instant;

use super::{UNFINISHED, grade_within, report, time_left, write};
use crate::grade::load;
use crate::model::policy::PRAIRIELEARN_BUDGET;
use crate::render::prairielearn::{fault, render};
use crate::support::error::{Context, Result};

const RESULTS: &str = "/grade/results/results.json";
const SUBMISSION: &str = "/grade/student";
/// Fails only if the results cannot be written.
pub fn run() -> Result<()> {
    let began = Instant::now();
    write(RESULTS, &fault(UNFINISHED))?;
    let graded = load(Path::new("/grade/tests")).and_then(|assignment| {
        // With no file handed in, there may be no folder.
        std::fs::create_dir_all(SUBMISSION).or_fault(SUBMISSION)?;
        grade_within(
            &assignment,
            SUBMISSION,
            "/grade",
            time_left(&assignment, PRAIRIELEARN_BUDGET, began),
            |results| write(RESULTS, &render(&results.for_student())),
        )
    });
    graded.or_else(|error| write(RESULTS, &fault(&report(&error))))
}
