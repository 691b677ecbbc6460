//! `grader package`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::authoring::package::{Options, Platform, package};
use crate::process::launch::runner_path;
use crate::support::error::{Error, Result};

/// Write what a platform needs to grade an assignment, both binaries included
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_enum, ignore_case = true)]
    platform: Platform,
    /// The assignment's folder
    assignment: PathBuf,
    /// The zip or folder to write. An earlier package there is replaced
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Take static x86-64 runner and grader from here [default: grader's own folder]
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Leave the binaries out, because the image has them (not for Gradescope)
    #[arg(long, conflicts_with = "binaries")]
    no_binaries: bool,
    /// The question's Docker image (PrairieLearn only)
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
