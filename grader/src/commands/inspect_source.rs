//! `grader inspect-source`, which only `grader` itself calls.

use std::process::ExitCode;

use crate::checks::source::inspect;
use crate::render;
use crate::support::error::{Context, Result};
use crate::support::terminal::print;

/// The part of a source rule that runs in the sandbox
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let inspection = serde_json::from_reader(std::io::stdin().lock())
        .or_invalid("this command is for grader's own use")?;
    print(&render::line(&inspect::run(&inspection)?)).map(|()| ExitCode::SUCCESS)
}
