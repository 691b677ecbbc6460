//! `grader check`.

use std::process::ExitCode;

use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    Err(Error::Fault("grader check is not built yet".into()))
}
