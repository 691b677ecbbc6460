//! `grader classroom50`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::platforms::classroom50;
use crate::support::error::Result;

/// Grade a submission inside Classroom 50 (the package runs this for you)
///
/// It grades the current folder, and replaces the files result.json and release-body.md there.
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// The assignment, which is the folder that holds assignment.toml
    assignment: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // After any status but 0, Classroom 50 reports an error in place of the score.
    Ok(match classroom50::run(&args.assignment)?.has_errors() {
        true => ExitCode::FAILURE,
        false => ExitCode::SUCCESS,
    })
}
