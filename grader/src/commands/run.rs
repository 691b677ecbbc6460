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

/// Grade one submission
#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds assignment.toml
    assignment: PathBuf,
    /// A folder, a zip or a tar archive
    submission: PathBuf,
    /// The form of the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write the results here, atomically, and not to stdout
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add the tests and the score of another tool's Gradescope results
    #[arg(long, value_name = "FILE")]
    merge: Option<PathBuf>,
    /// Show only the name and score of tests that are not visible
    #[arg(long)]
    student: bool,
    /// How many tests run at a time [default: the assignment's `jobs`, or one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run only the tests whose name contains this
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Hide this path from the student's code too, such as the other submissions (repeatable)
    #[arg(long, value_name = "PATH")]
    hide: Vec<PathBuf>,
    /// Print each command as it starts, with its limits, on standard error
    #[arg(long, short)]
    verbose: bool,
    /// Keep the files of each failed build or test in this folder, and print the runner command that repeats it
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
                "--output {}: name a file in a folder that exists",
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
