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

/// Store the expected results, from the reference solution
#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds assignment.toml
    assignment: PathBuf,
    /// How many tests run at a time [default: the assignment's `jobs`, or one for each core]
    #[arg(long, value_name = "N")]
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
