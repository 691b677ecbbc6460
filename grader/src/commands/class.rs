//! `grader class`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::class::{self, Choices};
use crate::support::error::{Context, Result};

/// Grade a whole class, on this machine or SLURM, and write its leaderboard and gradebook
#[derive(clap::Args)]
pub struct Args {
    /// The class's configuration
    #[arg(default_value = "grader-config.yaml")]
    config: PathBuf,
    /// Grade on this machine, even the tasks that have a slurm_backend
    #[arg(long)]
    local: bool,
    /// Grade again what has not changed
    #[arg(long)]
    regrade: bool,
    /// Grade only the student with this id or name, and print their results
    #[arg(long, value_name = "ID")]
    student: Option<String>,
    /// Also write each student's own files into DIR, in the layout that JPlag and Dolos read
    #[arg(long, value_name = "DIR", conflicts_with = "student")]
    similarity: Option<PathBuf>,
    /// How many students this machine grades at once [default: its cores]
    #[arg(long, short, value_name = "N")]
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
