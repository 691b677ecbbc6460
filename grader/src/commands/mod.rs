//! The command line. Each command's arguments and entry point are in its own file.

use std::process::ExitCode;

use crate::support::error::Result;

mod autograd;
mod check;
mod class;
mod classroom50;
mod completions;
mod gradescope;
mod import;
mod init;
mod inspect_source;
mod man;
mod network_namespace;
mod package;
mod prairielearn;
mod record;
mod run;
mod schema;
mod trace;
mod values;

const FIRST_STEPS: &str = "\
To get started, write an example assignment and grade its sample submission:
  grader init hw --language python
  grader run hw hw/samples/starts-at-zero

To learn more about a command, add --help to it, as in: grader run --help";

/// Grade student code, for one submission or for a whole class
///
/// An assignment is a folder with a file named assignment.toml, which lists its tests. grader builds and
/// tests each submission inside a sandbox, which hides the tests and enforces limits. The sandbox is the
/// program runner, which must be installed in the same folder as grader.
#[derive(clap::Parser)]
#[command(verbatim_doc_comment)]
#[command(name = "grader", version, after_help = FIRST_STEPS)]
pub enum Command {
    Run(run::Args),
    Init(init::Args),
    Record(record::Args),
    Check(check::Args),
    Import(import::Args),
    Package(package::Args),
    Gradescope(gradescope::Args),
    Prairielearn(prairielearn::Args),
    Classroom50(classroom50::Args),
    Class(class::Args),
    Autograd(autograd::Args),
    Completions(completions::Args),
    Man(man::Args),
    Schema(schema::Args),
    InspectSource(inspect_source::Args),
    NetworkNamespace(network_namespace::Args),
    Trace(trace::Args),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Init(args) => init::run(args),
            Self::Record(args) => record::run(args),
            Self::Check(args) => check::run(args),
            Self::Import(args) => import::run(args),
            Self::Package(args) => package::run(args),
            Self::Gradescope(args) => gradescope::run(args),
            Self::Prairielearn(args) => prairielearn::run(args),
            Self::Classroom50(args) => classroom50::run(args),
            Self::Class(args) => class::run(args),
            Self::Autograd(args) => autograd::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
            Self::NetworkNamespace(args) => network_namespace::run(args),
            Self::Schema(args) => schema::run(args),
            Self::InspectSource(args) => inspect_source::run(args),
            Self::Trace(args) => trace::run(args),
        }
    }
}
