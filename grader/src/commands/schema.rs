//! `grader schema`.

use std::process::ExitCode;

use crate::load::schema::json_schema;
use crate::support::error::Result;
use crate::support::terminal::print;

/// Print the JSON Schema of assignment.toml, which editors use to complete and check its keys
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    print(&format!("{:#}\n", json_schema(false))).map(|()| ExitCode::SUCCESS)
}
