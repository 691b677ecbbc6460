//! `grader trace`, which only `grader` itself calls.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use crate::checks::diagnose::tracer;
use crate::process::trace;
use crate::support::error::{Context, Result};

/// Finds out where a command crashes or hangs, inside the sandbox
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    /// Stop the command after this many milliseconds, and do not wait for a crash
    #[arg(long)]
    stop_after: Option<u64>,
    /// Wait for the tracer, and then become the command
    #[arg(long)]
    traced: bool,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.stop_after.map(Duration::from_millis) {
        _ if args.traced => Err(trace::become_when_traced(&args.command)),
        Some(patience) => tracer::find_hang(&args.command, patience),
        None => tracer::find_crashes(&args.command),
    }
    .or_fault("cannot trace the command")
    .map(|()| ExitCode::SUCCESS)
}
