//! Executes `runner`, once for each command.

use std::io::BufReader;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use runner::{Report, Request, Status};

use crate::error::{Context, Error, Result};

/// The `runner` that is installed beside this binary.
pub fn runner_path() -> Result<PathBuf> {
    let path = std::env::current_exe().or_fault("cannot find grader's own file")?.with_file_name("runner");
    if !path.is_file() {
        return Err(Error::Fault(format!(
            "{} is missing: install runner in the same folder as grader",
            path.display()
        )));
    }
    Ok(path)
}

/// Runs `request`. A refusal or a cancelled run says nothing about the student, so it is an error.
pub fn run(request: &Request, stdin: impl Into<Stdio>) -> Result<Report> {
    let mut child = Command::new(runner_path()?)
        .args(request.to_args())
        .stdin(stdin)
        .stdout(Stdio::piped())
        .spawn()
        .or_fault("cannot start runner")?;
    let stdout = child.stdout.take().expect("stdout is piped");
    let report = serde_json::from_reader(BufReader::new(stdout));
    let exit = child.wait().or_fault("cannot wait for runner")?;
    let report: Report = report.or_fault(format_args!("runner gave no report ({exit})"))?;
    match report.status {
        Status::SandboxError | Status::Cancelled => Err(Error::Fault(report.message)),
        _ => Ok(report),
    }
}
