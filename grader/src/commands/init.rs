//! `grader init`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::authoring::init::{Language, init};
use crate::support::error::Result;
use crate::support::shell::quoted;

/// Write a working assignment to start from
#[derive(clap::Args)]
pub struct Args {
    /// The folder to make. No file is ever overwritten
    dir: PathBuf,
    /// The language that students write in
    #[arg(long, value_enum, ignore_case = true, default_value = "c")]
    language: Language,
}

pub fn run(args: Args) -> Result<ExitCode> {
    init(&args.dir, args.language)?;
    let (dir, sample) = (
        quoted(&args.dir),
        quoted(args.dir.join("samples/starts-at-zero")),
    );
    println!(
        "Wrote {}. Next:\n  grader run {dir} {sample}\n  grader check {dir}\n  \
         grader package gradescope {dir} --output autograder.zip",
        args.dir.join("assignment.toml").display()
    );
    Ok(ExitCode::SUCCESS)
}
