#![forbid(unsafe_code)]

use std::process::ExitCode;

use clap::Parser;
use grader::commands::Command;

fn main() -> ExitCode {
    Command::parse().run().unwrap_or_else(|error| {
        eprintln!("grader: {error}");
        error.exit_code()
    })
}
