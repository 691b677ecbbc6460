//! The sandbox. Data moves one way: request, plan, confine, supervise, tear down, report.

mod confine;
mod delivery;
mod doctor;
mod failure;
mod front;
mod host;
mod node;
mod plan;
mod procfs;
mod supervise;
mod sys;
mod walk;

use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use clap::FromArgMatches;
use clap::error::ErrorKind;
use runner::Request;

/// The exit status when runner refused or failed, or was called wrongly.
const FAILED: u8 = 125;

fn main() -> ExitCode {
    ExitCode::from(run())
}

fn run() -> u8 {
    let arguments: Vec<_> = std::env::args_os().collect();
    if let Some(status) = doctor::attempt::run_if_asked(&arguments) {
        return status;
    }
    let parsed =
        runner::cli::command().try_get_matches_from(arguments).and_then(|mut matches| match matches.subcommand() {
            Some((_, doctor)) => Ok(Err(doctor.get_flag("json"))),
            None => Request::from_arg_matches_mut(&mut matches).map(Ok),
        });
    match parsed {
        Ok(Ok(request)) if request.env.iter().any(|variable| matches!(variable.as_bytes(), [] | [b'=', ..])) => {
            usage_error("--env needs a name, as in --env NAME or --env NAME=VALUE")
        }
        Ok(Ok(request)) => front::run(&request),
        Ok(Err(json)) => doctor::run(json),
        Err(error) if !error.use_stderr() => error.print().map_or(FAILED, |()| 0),
        Err(error) => usage_error(&describe(&error)),
    }
}

/// clap's paragraphs, as one line.
fn describe(error: &clap::Error) -> String {
    let text = error.to_string();
    let is_option = text.split('\'').nth(1).is_some_and(|argument| argument.starts_with('-'));
    match error.kind() {
        ErrorKind::MissingRequiredArgument => "no command to run: put it after --, as in runner -- ./student".into(),
        ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument | ErrorKind::ArgumentConflict if !is_option => {
            "the command must come after --, as in runner --timeout 2s -- ./student".into()
        }
        _ => {
            let lines = text
                .lines()
                .map(str::trim)
                .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
            let useful = lines.filter(|line| !line.is_empty() && !line.starts_with("tip: to pass"));
            useful
                .map(|line| line.trim_start_matches("error: ").trim_start_matches("tip: "))
                .collect::<Vec<_>>()
                .join("; ")
        }
    }
}

fn usage_error(cause: &str) -> u8 {
    delivery::tell(format_args!("{cause} (see runner --help)"));
    FAILED
}

/// Property tests are quick, and the same on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
