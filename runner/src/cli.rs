//! The whole command line, from which help, completions and the man page are made.

use clap::{Arg, ArgAction, Args, Command};

use crate::Request;

const EXAMPLES: &str = "\
Examples:
  runner -- ./student < input.txt
  runner --timeout 2s --memory 256M -- python3 solution.py
  runner --ro /course/data --hide /course/data/answers -- make test
  srun runner --mpi --passthrough --report rank%t.json -- ./student
  runner doctor

Exit status: the command's own; 128 + n after signal n; 124 after a limit; 126 or 127 if it could not
start; 125 if runner refused or failed.";

pub fn command() -> Command {
    let doctor = Command::new("doctor")
        .about("Try to break each promise on this host, and say what holds")
        .arg(Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print the findings as JSON"));
    Request::augment_args(Command::new("runner"))
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs one command that nobody trusts, and prints one JSON report")
        .long_about(None)
        .override_usage("runner [OPTIONS] -- <COMMAND>...\n       runner doctor [--json]")
        .after_help(EXAMPLES)
        .args_override_self(true)
        .subcommand(doctor)
        .subcommand_help_heading("Checking a host")
        .disable_help_subcommand(true)
        .subcommand_negates_reqs(true)
        .args_conflicts_with_subcommands(true)
}
