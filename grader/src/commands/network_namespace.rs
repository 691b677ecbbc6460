//! `grader network-namespace`, which only `grader` itself calls.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::process::network::namespace;
use crate::support::error::{Context, Result};

/// Holds a network namespace, or starts a program in the one that another process holds
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    #[arg(long)]
    of: Option<u32>,
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.of.zip(args.command.split_first()) {
        Some((holder, (program, arguments))) => namespace::enter(holder, program, arguments),
        None => namespace::hold(),
    }
    .or_fault("cannot use a network namespace")
    .map(|()| ExitCode::SUCCESS)
}
