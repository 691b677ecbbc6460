//! Executes `runner`, once for each command.

use std::ffi::OsString;
use std::io::{BufReader, PipeWriter, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use runner::{Report, Request, Status};

use super::interrupt;
use super::network::Network;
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

/// How `runner` is started, beyond its options.
#[derive(Default)]
pub struct Launch<'a> {
    pub stdin: Option<OwnedFd>,
    /// Gets the command's output as it is written. The report has it too.
    pub stdout: Option<PipeWriter>,
    /// Folders that come first on `PATH`.
    pub programs: &'a [PathBuf],
    pub network: Option<&'a Network>,
    pub handle: Option<&'a Handle>,
}

/// Lets another thread end a run, which then has the status `cancelled` and is no error.
#[derive(Default)]
pub struct Handle(Mutex<(Option<Pid>, bool)>);

impl Handle {
    pub fn cancel(&self) {
        self.change(|(_, is_cancelled)| *is_cancelled = true);
    }

    /// Returns whether it is cancelled.
    fn change(&self, change: impl FnOnce(&mut (Option<Pid>, bool))) -> bool {
        let mut state = self.0.lock().expect("nothing panics here");
        change(&mut state);
        if let (Some(runner), true) = *state {
            _ = kill(runner, Signal::SIGTERM);
        }
        state.1
    }
}

/// Runs `request`. A refusal or a cancelled run says nothing about the student, so it is an error.
pub fn run(request: &Request) -> Result<Report> {
    run_then(request, Launch::default(), |report| report)
}

/// Like [`run`]. A large report is read and consumed while no other is, so memory does not grow with the workers.
pub fn run_then<T: Send>(
    request: &Request,
    mut launch: Launch,
    consume: impl FnOnce(Report) -> T + Send,
) -> Result<T> {
    if let Some(output) = launch.stdout.take() {
        let private = request
            .workdir
            .as_deref()
            .and_then(Path::parent)
            .expect("a work directory is in a private one");
        let folder = tempfile::tempdir_in(private).or_fault("cannot make a folder for a report")?;
        return run_forwarding(
            request,
            launch,
            [output.into(), Stdio::null()],
            folder.path(),
        )
        .map(consume);
    }
    let handle = launch.handle;
    let mut child = start(request, launch, [Stdio::piped(), Stdio::inherit()])?;
    let mut stdout = child.stdout.take().expect("stdout is piped");
    let mut start = Vec::with_capacity(4096);
    // A failure to read shows below, as a report that ends early.
    _ = stdout.by_ref().take(LIGHT + 1).read_to_end(&mut start);
    heavy_if(start.len() as u64, move || {
        let report = match start.len() as u64 > LIGHT {
            true => serde_json::from_reader(BufReader::with_capacity(1 << 16, start.chain(stdout))),
            false => serde_json::from_slice(&start),
        };
        finish(child, handle, || report).map(consume)
    })
}

/// Like [`run`], with both of the command's streams going to `output` as it writes them. `private` is for the report.
pub fn run_live(request: &Request, output: PipeWriter, private: &Path) -> Result<Report> {
    let copy = output.try_clone().or_fault("cannot start runner")?;
    run_forwarding(
        request,
        Launch::default(),
        [copy.into(), output.into()],
        private,
    )
}

fn run_forwarding(
    request: &Request,
    launch: Launch,
    streams: [Stdio; 2],
    private: &Path,
) -> Result<Report> {
    let (mut request, path, handle) = (request.clone(), private.join("report.json"), launch.handle);
    (request.passthrough, request.report) = (true, Some(path.clone()));
    finish(start(&request, launch, streams)?, handle, || {
        serde_json::from_slice(&std::fs::read(path).unwrap_or_default())
    })
}

fn start(request: &Request, launch: Launch, [stdout, stderr]: [Stdio; 2]) -> Result<Child> {
    interrupt::check()?;
    let Launch {
        stdin,
        programs,
        network,
        handle,
        ..
    } = launch;
    let mut command = match network {
        Some(network) => network.command(runner_path()?),
        None => Command::new(runner_path()?),
    };
    // In a group of its own, it gets only the signals that grader heeds.
    command
        .arg(format!("--parent={}", std::process::id()))
        .args(request.to_args())
        .process_group(0);
    if !programs.is_empty() {
        command.env("PATH", search_path(programs));
    }
    let child = command
        .stdin(stdin.map_or(Stdio::null(), Into::into))
        .stdout(stdout)
        .stderr(stderr)
        .spawn()
        .or_fault("cannot start runner")?;
    interrupt::runners().push(pid(&child));
    handle.map(|handle| handle.change(|(runner, _)| *runner = Some(pid(&child))));
    if interrupt::requested() {
        _ = kill(pid(&child), Signal::SIGTERM);
    }
    Ok(child)
}

/// `grader`'s own `PATH`, with the folders `programs` first.
pub fn search_path(programs: &[PathBuf]) -> OsString {
    let rest = std::env::var_os("PATH").unwrap_or_default();
    let folders = programs.iter().map(|folder| folder.as_os_str());
    Vec::from_iter(folders.chain([&*rest])).join(":".as_ref())
}

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

/// Waits for `runner` to end, and then reads its `report`.
fn finish(
    mut child: Child,
    handle: Option<&Handle>,
    report: impl FnOnce() -> serde_json::Result<Report>,
) -> Result<Report> {
    _ = waitid(
        Id::Pid(pid(&child)),
        WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT,
    );
    interrupt::runners().retain(|other| *other != pid(&child));
    let was_cancelled = handle.is_some_and(|handle| handle.change(|(runner, _)| *runner = None));
    let exit = child.wait().or_fault("cannot wait for runner")?;
    let report = match report() {
        // It had not come as far as catching the signal.
        Err(_) if was_cancelled => Report::new(Status::Cancelled, ""),
        report => report.or_fault(format_args!("runner gave no report ({exit})"))?,
    };
    match report.status {
        Status::Cancelled if was_cancelled && !interrupt::requested() => Ok(report),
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

/// A script to put on a staff command's `PATH` as `runner`: the real one, with the options of `request` before its own.
pub fn wrapper(request: &Request) -> Result<Vec<u8>> {
    let mut words = vec![runner_path()?.into_os_string()];
    let real = shell_words(&words)?;
    words.extend(
        request
            .to_args()
            .into_iter()
            .take_while(|word| word != "--"),
    );
    let doctor = [
        b"[ \"$1\" != doctor ] || exec ".as_slice(),
        &real,
        b" \"$@\"\n",
    ]
    .concat();
    Ok([
        b"#!/bin/sh\n".as_slice(),
        &doctor,
        b"exec ",
        &shell_words(&words)?,
        b" \"$@\"\n",
    ]
    .concat())
}

/// Words as a shell reads them back.
pub fn shell_words(words: &[OsString]) -> Result<Vec<u8>> {
    shlex::bytes::try_join(words.iter().map(|word| word.as_encoded_bytes()))
        .or_fault("cannot quote a command")
}
