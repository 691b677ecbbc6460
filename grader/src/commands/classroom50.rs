//! `grader classroom50`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::platforms::classroom50;
use crate::support::error::Result;

/// Grade the current folder in Classroom 50's job, replacing its result.json and release-body.md
#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds assignment.toml
    assignment: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // After any status but 0, Classroom 50 reports an error in place of the score.
    Ok(match classroom50::run(&args.assignment)?.has_errors() {
        true => ExitCode::FAILURE,
        false => ExitCode::SUCCESS,
    })
}
