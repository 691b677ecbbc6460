//! `grader autograd`.

use std::process::ExitCode;

use crate::autograd::{Root, job};
use crate::support::error::Result;

/// Take the place of a worker of autograd, the RabbitMQ-based grading system
///
/// The environment variable AUTOGRAD_ROOT must name autograd's folder, such as /opt/autograd. The paths
/// in the help of these commands are inside that folder.
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Read one job from standard input, grade it as _grader/configuration.yml says, and print the result
    Job {
        /// No effect. The first release took it
        #[arg(long, hide = true)]
        for_worker: bool,
    },
    /// Fetch the repository of tests, and keep grading jobs from the queue named in _conf/configuration.yml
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
