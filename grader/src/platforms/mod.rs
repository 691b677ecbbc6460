//! The platforms that run `grader` in a container of theirs. Whatever happens, each gets a valid results file.

pub mod gradescope;
pub mod policy;
pub mod prairielearn;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::grade::{Options, grade};
use crate::model::assignment::Assignment;
use crate::model::results::Results;
use crate::process::interrupt;
use crate::process::sandbox::Settings;
use crate::render;
use crate::support::error::{Context, Error, Result};
use crate::support::files::write_atomically;
use crate::support::text;

const UNFINISHED: &str =
    "The grader was stopped before it could finish, perhaps for lack of time or memory.";

/// Prints what students' formats leave out.
pub fn tell_staff(results: &Results) {
    for warning in &results.warnings {
        eprintln!("grader: warning: {warning}");
    }
    for (test, cause) in results
        .tests
        .iter()
        .filter_map(|test| Some((test, test.staff_output.as_ref()?)))
        .take(20)
    {
        eprintln!("grader: {}: {cause}", test.name);
    }
}

/// What is left of the budget, which counts from `began`.
fn time_left(assignment: &Assignment, default: Duration, began: Instant) -> Option<Duration> {
    assignment
        .time_budget
        .map_or(Some(default), |budget| budget.0)
        .map(|budget| budget.saturating_sub(began.elapsed()))
}

fn grade_within(
    assignment: &Assignment,
    submission: &str,
    root: &str,
    time_budget: Option<Duration>,
) -> Result<Results> {
    interrupt::listen(interrupt::GRADING)?;
    let options = Options {
        sandbox: Settings {
            time_budget,
            hide: vec![root.into()],
            ..Settings::default()
        },
        ..Options::default()
    };
    let graded = catch_unwind(AssertUnwindSafe(|| {
        grade(assignment, Path::new(submission), &options)
    }));
    graded
        .unwrap_or_else(|_| Err(Error::Fault("grader crashed".into())))
        .inspect(tell_staff)
}

/// Logs a fault, and says as much of it as students may read: an assignment's error quotes its lines.
fn report(error: &Error) -> String {
    eprintln!("grader: {error}");
    match error {
        Error::Invalid(_) => {
            "For staff: the assignment, or the way it is set up, is not valid. The grader's log has the details, and so does `grader check`."
                .into()
        }
        Error::Fault(cause) => format!("For staff: {}", text::excerpt(cause, 30)),
    }
}

fn write(path: &str, json: &Value) -> Result<()> {
    let path = Path::new(path);
    std::fs::create_dir_all(path.parent().unwrap_or(path))
        .or_fault(format_args!("cannot write {}", path.display()))?;
    write_atomically(path, render::line(json).as_bytes())
}
