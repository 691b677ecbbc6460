//! `grader completions`.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

use crate::support::error::{Context, Result};

/// Print a script that lets your shell complete the options of grader or runner
///
/// To try it in bash, run: source <(grader completions bash)
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// The shell that you use
    #[arg(value_enum, ignore_case = true)]
    shell: clap_complete::Shell,
    /// The program whose options are completed
    #[arg(value_enum, default_value = "grader")]
    program: Program,
}

/// runner's are made here too, to keep that binary small.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Program {
    Grader,
    Runner,
}

impl Program {
    pub(super) fn command(self) -> clap::Command {
        match self {
            Self::Grader => super::Command::command(),
            Self::Runner => runner::cli::command(),
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (mut command, mut script) = (args.program.command(), Vec::new());
    let name = command.get_name().to_owned();
    clap_complete::generate(args.shell, &mut command, name, &mut script);
    std::io::stdout()
        .write_all(&script)
        .or_fault("cannot print the completions")?;
    Ok(ExitCode::SUCCESS)
}
