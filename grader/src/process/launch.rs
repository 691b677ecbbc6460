//! Executes `runner`, once for each command.

use std::io::{BufReader, PipeWriter, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::OnceLock;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use runner::{Report, Request, Status};

use super::interrupt;
use crate::support::error::{Context, Error, Result};
use crate::support::heavy::{LIGHT, heavy_if};

/// The `runner` that is installed beside this binary.
pub fn runner_path() -> Result<PathBuf> {
    static FOUND: OnceLock<Result<PathBuf>> = OnceLock::new();
    FOUND.get_or_init(find_runner).clone()
}

fn find_runner() -> Result<PathBuf> {
    let path = std::env::current_exe()
        .or_fault("cannot find grader's own file")?
        .with_file_name("runner");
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
    run_then(request, None, stdin, |report| report)
}

/// Like [`run`]. A large report is read and consumed while no other is, so memory does not grow with the workers.
/// The folder `programs` comes first on `PATH`.
pub fn run_then<T: Send>(
    request: &Request,
    programs: Option<&Path>,
    stdin: impl Into<Stdio>,
    consume: impl FnOnce(Report) -> T + Send,
) -> Result<T> {
    let mut child = start(
        request,
        programs,
        [stdin.into(), Stdio::piped(), Stdio::inherit()],
    )?;
    let mut stdout = child.stdout.take().expect("stdout is piped");
    let mut start = Vec::with_capacity(4096);
    // A failure to read shows below, as a report that ends early.
    _ = stdout.by_ref().take(LIGHT + 1).read_to_end(&mut start);
    heavy_if(start.len() as u64, move || {
        let report = match start.len() as u64 > LIGHT {
            true => serde_json::from_reader(BufReader::with_capacity(1 << 16, start.chain(stdout))),
            false => serde_json::from_slice(&start),
        };
        accept(report, wait(child)?).map(consume)
    })
}

/// Like [`run`], with both of the command's streams going to `output` as it writes them. `private` is for the report.
pub fn run_live(request: &Request, output: PipeWriter, private: &Path) -> Result<Report> {
    let (mut request, path) = (request.clone(), private.join("report.json"));
    (request.passthrough, request.report) = (true, Some(path.clone()));
    let copy = output.try_clone().or_fault("cannot start runner")?;
    let exit = wait(start(
        &request,
        None,
        [Stdio::null(), copy.into(), output.into()],
    )?)?;
    accept(
        serde_json::from_slice(&std::fs::read(path).unwrap_or_default()),
        exit,
    )
}

fn start(
    request: &Request,
    programs: Option<&Path>,
    [stdin, stdout, stderr]: [Stdio; 3],
) -> Result<Child> {
    interrupt::check()?;
    let mut command = Command::new(runner_path()?);
    // In a group of its own, it gets only the signals that grader heeds.
    command
        .arg(format!("--parent={}", std::process::id()))
        .args(request.to_args())
        .process_group(0);
    if let Some(first) = programs {
        let rest = std::env::var_os("PATH").unwrap_or_default();
        command.env("PATH", [first.as_os_str(), &rest].join(":".as_ref()));
    }
    let child = command
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr)
        .spawn()
        .or_fault("cannot start runner")?;
    interrupt::runners().push(pid(&child));
    if interrupt::requested() {
        _ = kill(pid(&child), Signal::SIGTERM);
    }
    Ok(child)
}

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

fn wait(mut child: Child) -> Result<ExitStatus> {
    _ = waitid(
        Id::Pid(pid(&child)),
        WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT,
    );
    interrupt::runners().retain(|other| *other != pid(&child));
    child.wait().or_fault("cannot wait for runner")
}

fn accept(report: serde_json::Result<Report>, exit: ExitStatus) -> Result<Report> {
    let report = report.or_fault(format_args!("runner gave no report ({exit})"))?;
    match report.status {
        Status::SandboxError | Status::Cancelled => Err(Error::Fault(report.message)),
        _ => Ok(report),
    }
}

/// A fault, if a `runner` that staff's `script` called has written one to this `$RUNNER_FAULT_FILE`.
pub fn check_fault_file(path: &Path, script: &str) -> Result<()> {
    let faults = std::fs::read_to_string(path).unwrap_or_default();
    faults.lines().next().map_or(Ok(()), |fault| {
        Err(Error::Fault(format!("in {script}, {fault}")))
    })
}
