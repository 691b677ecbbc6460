//! `grader check`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::authoring::check::check;
use crate::grade::Options;
use crate::support::error::Result;

/// Check that an assignment is ready to give to students
///
/// Your solution in reference/ must earn full marks twice, an empty submission must earn less, and each
/// sample submission must earn the score that assignment.toml gives for it. The exit status is 0 if all
/// of that holds, 1 if a check fails, and 2 if the assignment is not valid.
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
