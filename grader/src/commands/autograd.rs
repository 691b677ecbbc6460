//! `grader autograd`.

use std::process::ExitCode;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;

use crate::autograd::{Root, job, serve};
use crate::error::{Context, Result};

/// Grade jobs by the autograd protocol, in the folder that $AUTOGRAD_ROOT names
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Grade the job on standard input with _grader/configuration.yml, and print the result message
    Job {
        /// End the job if the worker that started it dies
        #[arg(long, hide = true)]
        for_worker: bool,
    },
    /// Fetch the grader repository, then grade jobs from the AMQP queue in _conf/configuration.yml
    Serve,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let root = Root::from_environment()?;
    match args.action {
        Action::Job { for_worker } => {
            if for_worker {
                set_pdeathsig(Signal::SIGTERM).or_fault("cannot follow the worker")?;
            }
            job::run(&root)?;
        }
        Action::Serve => serve::run(&root)?,
    }
    Ok(ExitCode::SUCCESS)
}
