//! `grader gradescope`.

use std::process::ExitCode;

use crate::platforms::gradescope;
use crate::support::error::{Error, Result};

/// Grade the submission in Gradescope's container
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    if !std::path::Path::new("/autograder").is_dir() {
        return Err(Error::Invalid(
            "there is no /autograder: outside Gradescope, use `grader run --format gradescope`"
                .into(),
        ));
    }
    gradescope::run().map(|()| ExitCode::SUCCESS)
}
