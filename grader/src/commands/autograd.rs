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
    Job {
        /// No effect. The first release took it
        #[arg(long, hide = true)]
        for_worker: bool,
    },
    /// Fetch the grader repository, then grade jobs from the AMQP queue in _conf/configuration.yml
    Serve,
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.action {
        Action::Job { .. } => job::run(&Root::from_environment()?),
        #[cfg(feature = "amqp")]
        Action::Serve => crate::autograd::serve::run(&Root::from_environment()?).map(|()| ExitCode::SUCCESS),
        #[cfg(not(feature = "amqp"))]
        Action::Serve => Err(crate::support::error::Error::Invalid(
            "this grader was built without the cargo feature `amqp`, which `autograd serve` needs: \
             build it with the default features".into(),
        )),
    }
}
