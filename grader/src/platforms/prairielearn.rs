//! Inside PrairieLearn's container.

use std::path::Path;
use std::time::{Duration, Instant};

use super::{UNFINISHED, grade_within, report, time_left, write};
use crate::error::{Context, Result};
use crate::load::load;
use crate::render::prairielearn::{fault, render};

const RESULTS: &str = "/grade/results/results.json";
const SUBMISSION: &str = "/grade/student";
/// At thirty seconds, by default, PrairieLearn discards the results.
pub const TIME_BUDGET: Duration = Duration::from_secs(25);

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
            time_left(&assignment, TIME_BUDGET, began),
        )
    });
    write(
        RESULTS,
        &graded.map_or_else(
            |error| fault(&report(&error)),
            |results| render(&results.for_student()),
        ),
    )
}
