//! The platforms that run `grader` on a machine of theirs. Whatever happens, each learns of it in its own way.

pub mod classroom50;
pub mod gradescope;
pub mod policy;
pub mod prairielearn;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::grade::{HandIn, Options, grade_saving};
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

/// `save` writes the results, as they grow and at the end. A fault that comes back has not been written.
fn grade_within(
    assignment: &Assignment,
    submission: &str,
    root: &str,
    time_budget: Option<Duration>,
    save: impl Fn(&Results) -> Result<()> + Sync,
) -> Result<()> {
    interrupt::listen(interrupt::GRADING)?;
    let options = Options {
        sandbox: Settings {
            time_budget,
            hide: vec![root.into()],
            ..Settings::default()
        },
        ..Options::default()
    };
    let has_saved = AtomicBool::new(false);
    // A save that fails now, as on a disk that a test has filled, is made up for by the next.
    let save_so_far =
        |results: &Results| _ = has_saved.fetch_or(save(results).is_ok(), Ordering::Relaxed);
    let hand_in = HandIn::Path(Path::new(submission));
    let graded = catch_unwind(AssertUnwindSafe(|| {
        grade_saving(assignment, hand_in, &options, Some(&save_so_far))
    }));
    match graded.unwrap_or_else(|_| Err(Error::Fault("grader crashed".into()))) {
        Err(_) if interrupt::requested() && has_saved.into_inner() => Ok(()),
        graded => save(&graded.inspect(tell_staff)?),
    }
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
