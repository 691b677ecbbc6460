//! `grader autograd`.

use std::process::ExitCode;

use crate::autograd::{Root, job};
use crate::support::error::Result;

/// Grade jobs by the autograd protocol, in the folder that $AUTOGRAD_ROOT names
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Grade the job on standard input with _grader/configuration.yml, and print the result message
    Job,
    #[cfg(feature = "amqp")]
    /// Fetch the grader repository, then grade jobs from the AMQP queue in _conf/configuration.yml
    Serve,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let root = Root::from_environment()?;
    match args.action {
        Action::Job => job::run(&root),
        #[cfg(feature = "amqp")]
        Action::Serve => crate::autograd::serve::run(&root).map(|()| ExitCode::SUCCESS),
    }
}
