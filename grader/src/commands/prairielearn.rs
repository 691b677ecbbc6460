//! `grader prairielearn`.

use std::process::ExitCode;

use crate::platforms::prairielearn;
use crate::support::error::{Error, Result};

/// Grade the submission in PrairieLearn's container
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    if !std::path::Path::new("/grade").is_dir() {
        return Err(Error::Invalid(
            "there is no /grade: outside PrairieLearn, use `grader run --format prairielearn`"
                .into(),
        ));
    }
    prairielearn::run().map(|()| ExitCode::SUCCESS)
}
