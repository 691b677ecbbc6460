//! Runs a test script outside the sandbox, within the task's time and output limits.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::Duration;

use runner::{Report, Request, Status};

use crate::class::batch::write_program;
use crate::process::collect::Collector;
use crate::process::launch;
use crate::process::program::{Ending, Program};
use crate::support::error::{Context, Result};

/// `request` has the script as its command, and the options for the script's own calls of `runner`.
pub fn run(request: &Request, work: &Path, calls_runner: bool) -> Result<Report> {
    let variables = || {
        request
            .env
            .iter()
            .filter_map(|variable| variable.to_str()?.split_once('='))
    };
    if calls_runner {
        // Inside the script, a refusal would pass for the student's failure.
        let mut trial = request.clone();
        (trial.command, trial.workdir, trial.mpi) = (vec!["true".into()], Some(work.into()), false);
        launch::run(&trial)?;
    }
    let programs = work.with_file_name("bin");
    write_program(&programs.join("runner"), &launch::wrapper(request)?)?;
    let own_path = variables()
        .rfind(|(name, _)| *name == "PATH")
        .map(|(_, value)| OsString::from(value));
    let mut path = programs.into_os_string();
    path.push(":");
    path.push(
        own_path
            .or_else(|| std::env::var_os("PATH"))
            .unwrap_or("/usr/bin:/bin".into()),
    );
    let faults = work.with_file_name("faults");
    let command = Program::new(&request.command[0])
        .args(&request.command[1..])
        .dir(work)
        .envs([("PWD", work)])
        .envs(variables())
        .envs([
            ("PATH", path),
            (runner::FAULT_FILE_VARIABLE, faults.clone().into()),
        ]);
    let report = supervise(command, request).or_fault("cannot run the test script")?;
    launch::check_fault_file(&faults, "the test script").map(|()| report)
}

fn supervise(script: Program, request: &Request) -> io::Result<Report> {
    let room = [
        request
            .max_output
            .0
            .and_then(|bytes| bytes.try_into().ok())
            .unwrap_or(usize::MAX),
        0,
    ];
    let ((stdout, to_stdout), (stderr, to_stderr)) =
        (Collector::start(room)?, Collector::start(room)?);
    let script = script
        .streams(to_stdout, to_stderr)
        .timeout(request.timeout.0.unwrap_or(Duration::MAX));
    let ending = script.run_until(|| stdout.has_overflowed() || stderr.has_overflowed())?;
    let ((stdout, cut_stdout), (stderr, cut_stderr)) = (stdout.finish(), stderr.finish());
    let mut report = match ending {
        Ending::TimedOut => Report::new(
            Status::Timeout,
            format!(
                "The test script ran past its time limit of {}.",
                request.timeout
            ),
        ),
        _ if cut_stdout || cut_stderr => Report::new(
            Status::OutputLimit,
            format!(
                "The test script printed more than its limit of {}.",
                request.max_output
            ),
        ),
        Ending::Cancelled => return Err(io::Error::other("it was interrupted")),
        Ending::Finished(status) => match status.signal() {
            Some(signal) => Report::new(
                Status::Signaled,
                format!("The test script was ended by signal {signal}."),
            ),
            None => {
                let mut report = Report::new(Status::Exited, "");
                report.exit_code = status.code();
                report
            }
        },
    };
    (report.stdout.0, report.stderr.0) = (stdout, stderr);
    Ok(report)
}
