//! `grader run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use crate::grade::keep::Keeper;
use crate::grade::{Options, grade, load};
use crate::load::foreign::Foreign;
use crate::platforms;
use crate::process::interrupt;
use crate::process::sandbox::Settings;
use crate::render::{Format, Style, render};
use crate::support::error::{Context, Error, Result};
use crate::support::files::write_atomically;
use crate::support::terminal::{print, tell, wants_colour};

/// Grade one submission and print the results
///
/// The exit status is 0 if the submission was graded, whatever its score. It is 1 if a fault of the
/// grader, the assignment or the machine prevented that, and 2 if the command line or the assignment
/// is not valid.
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// The assignment, which is the folder that holds assignment.toml
    assignment: PathBuf,
    /// The student's work, as a folder, a zip file or a tar archive
    submission: PathBuf,
    /// Write the results in this format
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write the results to this file instead of standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add the tests and the score from a Gradescope results.json that another tool wrote
    #[arg(long, value_name = "FILE")]
    merge: Option<PathBuf>,
    /// Show what a student would see, which for a hidden test is only its name and score
    #[arg(long)]
    student: bool,
    /// Run this many tests at a time. The default is the assignment's `jobs`, or else one for each core
    #[arg(long, value_name = "N", value_parser = super::values::count, allow_negative_numbers = true)]
    jobs: Option<NonZeroUsize>,
    /// Run only the tests whose names contain this text
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Also hide this file or folder from the student's code. You can give this option more than once
    #[arg(long, value_name = "PATH")]
    hide: Vec<PathBuf>,
    /// Print each command as it starts, with its limits, on standard error
    #[arg(long, short)]
    verbose: bool,
    /// Keep each failed test's files in this folder, and print the runner command that repeats it
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let assignment = load(&args.assignment)?;
    let foreign = args.merge.as_deref().map(Foreign::read).transpose()?;
    for path in &args.hide {
        path.metadata()
            .or_invalid(format_args!("--hide {}", path.display()))?;
    }
    if let Some(output) = &args.output {
        let folder = std::path::absolute(output)
            .ok()
            .and_then(|path| Some(path.parent()?.is_dir()));
        if output.is_dir() || folder != Some(true) {
            return Err(Error::Invalid(format!(
                "--output {}: this must be the name of a file, in a folder that already exists",
                output.display()
            )));
        }
    }
    let needed = [&*args.assignment, &args.submission, &std::env::temp_dir()];
    let keeper = args.keep.as_ref().map(|dir| Keeper::new(dir, &needed));
    let keeper = keeper.transpose()?.map(Arc::new);
    let mut hide = [
        &args.hide[..],
        args.output.as_slice(),
        args.merge.as_slice(),
    ]
    .concat();
    hide.extend(keeper.iter().map(|keeper| keeper.dir().into()));
    let sandbox = Settings {
        hide,
        verbose: args.verbose,
        ..Settings::default()
    };
    let options = Options {
        jobs: args.jobs.map_or(0, Into::into),
        only: args.only,
        sandbox,
        controls: None,
        keeper,
    };
    interrupt::listen(interrupt::GRADING)?;
    let mut results = grade(&assignment, &args.submission, &options)?;
    if let Some(foreign) = foreign {
        foreign.add_to(&mut results);
    }

    let colour = args.output.is_none() && wants_colour();
    let text = render(
        &results,
        args.format,
        Style {
            student: args.student,
            colour,
        },
    );
    match &args.output {
        // Such as /dev/stdout, which must not be replaced.
        Some(path) if path.exists() && (!path.is_file() || path.starts_with("/dev")) => {
            std::fs::write(path, text).or_fault(path.display())?
        }
        Some(path) => write_atomically(path, text.as_bytes())?,
        None => print(&text)?,
    }
    if args.format != Format::Text || args.student || args.output.is_some() {
        platforms::tell_staff(&results);
    }
    if let Some(keeper) = &options.keeper {
        tell(&keeper.account());
    }
    Ok(if results.has_errors() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}
