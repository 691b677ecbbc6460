//! `grader package`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::authoring::package::{Options, Platform, package};
use crate::process::launch::runner_path;
use crate::support::error::{Error, Result};

/// Pack an assignment for Gradescope, PrairieLearn or Classroom 50
///
/// The package holds the assignment and copies of runner and grader, so the platform does not need to
/// have them installed.
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// The platform that will grade the submissions
    #[arg(value_enum, ignore_case = true)]
    platform: Platform,
    /// The assignment, which is the folder that holds assignment.toml
    assignment: PathBuf,
    /// Write the package to this zip file or folder. An earlier package at that path is replaced
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Take runner and grader from this folder instead of grader's own. They must be static x86-64 builds
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Leave out runner and grader, because your Docker image has them. Gradescope cannot do without them
    #[arg(long, conflicts_with = "binaries")]
    no_binaries: bool,
    /// Grade the PrairieLearn question in this Docker image
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.no_binaries && args.platform == Platform::Gradescope {
        return Err(Error::Invalid(
            "Gradescope's base images have no grader: leave out --no-binaries".into(),
        ));
    }
    if args.image.is_some() && args.platform != Platform::Prairielearn {
        return Err(Error::Invalid("--image is for PrairieLearn only".into()));
    }
    let binaries = match args.binaries {
        None if !args.no_binaries => runner_path()?.parent().map(PathBuf::from),
        given => given,
    };
    let options = Options {
        platform: args.platform,
        output: args.output,
        binaries,
        image: args.image,
    };
    let notes = package(&args.assignment, &options)?;
    let next = match options.platform {
        Platform::Gradescope => {
            "Upload it under Configure Autograder, and try your solution with Test Autograder."
        }
        Platform::Prairielearn => {
            "Write the task in its question.html, commit the folder, and sync the course."
        }
        Platform::Classroom50 => {
            "Commit it to your classroom50 repository, as CLASSROOM/autograders/ASSIGNMENT."
        }
    };
    println!("Wrote {}. {next}", options.output.display());
    notes.iter().for_each(|note| eprintln!("note: {note}"));
    Ok(ExitCode::SUCCESS)
}
