//! `grader inspect-source`, which only `grader` itself calls.

use std::process::ExitCode;

use crate::checks::source::inspect;
use crate::error::{Context, Result};
use crate::render;

/// The part of a source rule that runs in the sandbox
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let inspection = serde_json::from_reader(std::io::stdin().lock())
        .or_invalid("this command is for grader's own use")?;
    super::run::print(&render::line(&inspect::run(&inspection)?)).map(|()| ExitCode::SUCCESS)
}
