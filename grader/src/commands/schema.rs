//! `grader schema`.

use std::process::ExitCode;

use crate::error::Result;
use crate::load::schema::json_schema;

/// Print the JSON Schema of assignment.toml, for editors
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    super::run::print(&format!("{:#}\n", json_schema(false))).map(|()| ExitCode::SUCCESS)
}
