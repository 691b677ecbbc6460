//! Executes `runner`, once for each command.

use std::cell::Cell;
use std::io::{BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use runner::{Report, Request, Status};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::{Context, Error, Result};

/// Work on more bytes than this waits its turn.
const LIGHT: u64 = 256 << 10;

/// Set by a signal, once [`stop_on_signals`] has been called.
pub static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// Each is taken out before it is waited for, so its number is never another process's.
static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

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

/// From now on SIGINT, SIGTERM and SIGHUP end the runs and fail all later ones, so that the caller can clean up.
pub fn stop_on_signals() -> Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])
        .or_fault("cannot handle signals")?;
    thread::spawn(move || {
        for signal in signals.forever() {
            if INTERRUPTED.swap(true, Ordering::SeqCst) && signal == SIGINT {
                std::process::exit(1);
            }
            lock(&RUNNING)
                .iter()
                .for_each(|runner| _ = kill(*runner, Signal::SIGTERM));
        }
    });
    Ok(())
}

pub fn check_interrupted() -> Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) {
        Err(Error::Fault("interrupted".into()))
    } else {
        Ok(())
    }
}

/// Runs `request`. A refusal or a cancelled run says nothing about the student, so it is an error.
pub fn run(request: &Request, stdin: impl Into<Stdio>) -> Result<Report> {
    run_then(request, stdin, |report| report)
}

/// Like [`run`]. A large report is read and consumed while no other is, so memory does not grow with the workers.
pub fn run_then<T: Send>(
    request: &Request,
    stdin: impl Into<Stdio>,
    consume: impl FnOnce(Report) -> T + Send,
) -> Result<T> {
    check_interrupted()?;
    let mut child = Command::new(runner_path()?)
        .args(request.to_args())
        .stdin(stdin)
        .stdout(Stdio::piped())
        .spawn()
        .or_fault("cannot start runner")?;
    let pid = Pid::from_raw(child.id().cast_signed());
    lock(&RUNNING).push(pid);
    if check_interrupted().is_err() {
        _ = kill(pid, Signal::SIGTERM);
    }
    let mut stdout = child.stdout.take().expect("stdout is piped");
    let mut start = Vec::with_capacity(4096);
    // A failure to read shows below, as a report that ends early.
    _ = stdout.by_ref().take(LIGHT + 1).read_to_end(&mut start);
    heavy_if(start.len() as u64, move || {
        let report = match start.len() as u64 > LIGHT {
            true => serde_json::from_reader(BufReader::with_capacity(1 << 16, start.chain(stdout))),
            false => serde_json::from_slice(&start),
        };
        lock(&RUNNING).retain(|other| *other != pid);
        let exit = child.wait().or_fault("cannot wait for runner")?;
        let report: Report = report.or_fault(format_args!("runner gave no report ({exit})"))?;
        match report.status {
            Status::SandboxError | Status::Cancelled => Err(Error::Fault(report.message)),
            _ => Ok(consume(report)),
        }
    })
}

/// Does `work`, which handles this many `bytes`. If they are many, no other such work runs meanwhile.
pub fn heavy_if<T: Send>(bytes: u64, work: impl FnOnce() -> T + Send) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    thread_local!(static HAS_TURN: Cell<bool> = const { Cell::new(false) });
    if bytes <= LIGHT || HAS_TURN.get() {
        return work();
    }
    let _turn = lock(&TURN);
    // The C library keeps freed memory in the arena of the thread that used it. A thread that ends hands its arena to
    // the next one, so all large work shares one.
    thread::scope(|scope| {
        let thread = scope.spawn(|| {
            HAS_TURN.set(true);
            work()
        });
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// A fault, if a `runner` that staff's `script` called has written one to this `$RUNNER_FAULT_FILE`.
pub fn check_fault_file(path: &std::path::Path, script: &str) -> Result<()> {
    let faults = std::fs::read_to_string(path).unwrap_or_default();
    faults.lines().next().map_or(Ok(()), |fault| {
        Err(Error::Fault(format!("in {script}, {fault}")))
    })
}
