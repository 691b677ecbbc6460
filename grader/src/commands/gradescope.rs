//! `grader gradescope`.

use std::process::ExitCode;

use crate::platforms::gradescope;
use crate::support::error::{Error, Result};

/// Grade a submission inside Gradescope (the package runs this for you)
///
/// It reads the assignment and the submission under /autograder, and writes Gradescope's results.json.
/// To see those results on your own machine, use: grader run --format gradescope
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    if !std::path::Path::new("/autograder").is_dir() {
        return Err(Error::Invalid(
            "this command works only on Gradescope, and this machine has no /autograder folder. Use `grader run --format gradescope`"
                .into(),
        ));
    }
    gradescope::run().map(|()| ExitCode::SUCCESS)
}
