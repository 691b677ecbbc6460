//! `grader record`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::grade::{Options, record::record};
use crate::load;
use crate::process::interrupt;
use crate::support::code_spans::plain;
use crate::support::error::Result;
use crate::support::terminal::print;
use crate::support::text;

/// Run your solution, and store its output as the expected results
///
/// Your solution is in the assignment's reference/ folder, and the results are stored in expected/. This
/// is needed for tests that have `record`, `framework` or `results`, and for a [[script]]. Run it again
/// after you change such a test or your solution.
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// The assignment, which is the folder that holds assignment.toml
    assignment: PathBuf,
    /// Run this many tests at a time. The default is the assignment's `jobs`, or else one for each core
    #[arg(long, value_name = "N", value_parser = super::values::count, allow_negative_numbers = true)]
    jobs: Option<NonZeroUsize>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let assignment = load::load_unrecorded(&args.assignment)?;
    interrupt::listen(interrupt::GRADING)?;
    let recording = record(
        &assignment,
        &Options {
            jobs: args.jobs.map_or(0, Into::into),
            ..Options::default()
        },
    )?;
    for warning in &recording.warnings {
        eprintln!("grader: warning: {}", text::visible(plain(warning)));
    }
    print(&match recording.runs {
        0 => "Nothing to record: no test has `record`, `framework` or `results`, and there is no [[script]].\n"
            .into(),
        runs => format!(
            "Recorded {} in expected/. Read them over, and keep them with the assignment.\n",
            text::count(runs, "run")
        ),
    })?;
    Ok(ExitCode::SUCCESS)
}
