//! `grader class`.

use std::process::ExitCode;

use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    Err(Error::Fault("grader class is not built yet".into()))
}
