//! `grader prairielearn`.

use std::process::ExitCode;

use crate::platforms::prairielearn;
use crate::support::error::{Error, Result};

/// Grade a submission inside PrairieLearn (the package runs this for you)
///
/// It reads the assignment and the submission under /grade, and writes PrairieLearn's results.json.
/// To see those results on your own machine, use: grader run --format prairielearn
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    if !std::path::Path::new("/grade").is_dir() {
        return Err(Error::Invalid(
            "this command works only on PrairieLearn, and this machine has no /grade folder. Use `grader run --format prairielearn`"
                .into(),
        ));
    }
    prairielearn::run().map(|()| ExitCode::SUCCESS)
}
