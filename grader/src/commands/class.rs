//! `grader class`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::class::{self, Choices};
use crate::support::error::{Context, Result};

/// Grade a whole class, and write its gradebook and leaderboard
///
/// The configuration file says where the submissions come from and how to grade them, on this machine or
/// on a SLURM cluster. Results are stored, so a second run grades only what has changed.
///
/// The exit status is 0 when the work is done, whatever the scores. It is 1 after a fault of the grader,
/// the machine or GitHub, and 2 if the configuration is not valid.
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// The YAML file that describes the class and its assignments
    #[arg(default_value = "grader-config.yaml")]
    config: PathBuf,
    /// Grade everything on this machine, even the tasks that are configured to run on SLURM
    #[arg(long)]
    local: bool,
    /// Grade every submission again, even if neither it nor the tests have changed
    #[arg(long)]
    regrade: bool,
    /// Grade only the student with this id or name, and print their results
    #[arg(long, value_name = "ID")]
    student: Option<String>,
    /// Also copy each student's own files into this folder, for the plagiarism checkers JPlag and Dolos
    #[arg(long, value_name = "DIR", conflicts_with = "student")]
    similarity: Option<PathBuf>,
    /// Grade this many students at a time on this machine. The default is one for each core
    #[arg(long, short, value_name = "N", value_parser = super::values::count, allow_negative_numbers = true)]
    jobs: Option<NonZeroUsize>,
    /// Grade one student of the batch that CONFIG then names. Not for users: a run starts its own workers.
    #[arg(long, hide = true, value_name = "INDEX")]
    worker: Option<usize>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.worker {
        Some(index) => class::work(&args.config, index).map(|()| ExitCode::SUCCESS),
        None => class::run(
            &args.config,
            &Choices {
                local: args.local,
                regrade: args.regrade,
                jobs: args.jobs,
                student: args.student,
                similarity: (args.similarity.map(std::path::absolute).transpose())
                    .or_invalid("--similarity")?,
            },
        ),
    }
}
