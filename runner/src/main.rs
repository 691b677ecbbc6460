//! The sandbox. Data moves one way: request, plan, confine, supervise, tear down, report.

mod confine;
mod delivery;
mod doctor;
mod failure;
mod front;
mod host;
mod node;
mod objects;
mod plan;
mod procfs;
mod supervise;
mod sys;
mod walk;

use std::io::Write;
use std::process::ExitCode;

use runner::cli::{self, Call};

/// The exit status when runner refused or failed, or was called wrongly.
const FAILED: u8 = 125;

fn main() -> ExitCode {
    run().into()
}

/// Returns the exit status.
fn run() -> u8 {
    let arguments: Vec<_> = std::env::args_os().collect();
    if let Some(status) = doctor::attempt::run_if_asked(&arguments) {
        return status;
    }
    match cli::parse(arguments.get(1..).unwrap_or_default()) {
        Ok(Call::Run(request)) => front::run(&request),
        Ok(Call::Doctor { json }) => doctor::run(json),
        Ok(Call::Print(text)) => writeln!(std::io::stdout(), "{text}").map_or(FAILED, |()| 0),
        Err(cause) => {
            delivery::tell(format_args!("{cause} (see runner --help)"));
            delivery::record_fault(cause);
            FAILED
        }
    }
}

/// Property tests are quick, and the same on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
