//! `grader check`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::authoring::check::check;
use crate::grade::Options;
use crate::support::error::Result;

/// Check that an assignment is fit to release
#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds assignment.toml
    assignment: PathBuf,
    /// How many tests run at a time [default: the assignment's `jobs`, or one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let is_fit = check(
        &args.assignment,
        &Options {
            jobs: args.jobs.map_or(0, Into::into),
            ..Options::default()
        },
    )?;
    Ok(if is_fit {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
