//! `grader init`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::authoring::init::{Language, init};
use crate::authoring::init_suite::init_suite;
use crate::model::suite::Tool;
use crate::support::error::Result;
use crate::support::shell::quoted;

/// Write a small working assignment that you can change into your own
///
/// The new folder has an assignment.toml, a correct solution in reference/, and a submission with a
/// mistake in samples/.
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// The folder to create. grader never overwrites a file that exists
    dir: PathBuf,
    /// The language that students write in. The default is C, or the language of --framework
    #[arg(long, value_enum, ignore_case = true)]
    language: Option<Language>,
    /// Test with a suite of unit tests for this framework, instead of comparing output
    #[arg(long, value_enum, ignore_case = true)]
    framework: Option<Tool>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.framework {
        Some(tool) => init_suite(&args.dir, tool, args.language)?,
        None => init(&args.dir, args.language.unwrap_or(Language::C))?,
    }
    let (dir, sample) = (
        quoted(&args.dir),
        quoted(args.dir.join("samples/starts-at-zero")),
    );
    let record = args
        .framework
        .map(|_| format!("grader record {dir}\n  "))
        .unwrap_or_default();
    println!(
        "Wrote {}. Next:\n  {record}grader run {dir} {sample}\n  grader check {dir}\n  \
         grader package gradescope {dir} --output autograder.zip",
        args.dir.join("assignment.toml").display()
    );
    Ok(ExitCode::SUCCESS)
}
