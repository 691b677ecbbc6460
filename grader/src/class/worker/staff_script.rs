//! Runs a test script outside the sandbox, within the task's time and output limits.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use runner::{Report, Request, Status};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::class::batch::{shell_words, write_program};
use crate::error::{Context, Result};
use crate::execute;
use crate::staff::{self, Ending};

/// How long output may take to arrive after the script's end. Only a process that it left behind takes this long.
const LAST_OUTPUT: Duration = Duration::from_secs(5);

/// `request` has the script as its command, and the options for the script's own calls of `runner`.
pub fn run(request: &Request, work: &Path, calls_runner: bool) -> Result<Report> {
    let mut command = Command::new(&request.command[0]);
    command
        .args(&request.command[1..])
        .current_dir(work)
        .env("PWD", work)
        .stdin(Stdio::null());
    command.envs(
        request
            .env
            .iter()
            .filter_map(|variable| variable.to_str()?.split_once('=')),
    );
    if calls_runner {
        // Inside the script, a refusal would pass for the student's failure.
        let mut trial = request.clone();
        (trial.command, trial.workdir, trial.mpi) = (vec!["true".into()], Some(work.into()), false);
        execute::run(&trial, Stdio::null())?;
    }
    let programs = work.with_file_name("bin");
    write_program(&programs.join("runner"), &wrapper(request)?)?;
    let own_path = command
        .get_envs()
        .find(|(name, _)| *name == "PATH")
        .and_then(|(_, value)| value.map(OsString::from));
    let mut path = programs.into_os_string();
    path.push(":");
    path.push(
        own_path
            .or_else(|| std::env::var_os("PATH"))
            .unwrap_or("/usr/bin:/bin".into()),
    );
    let faults = work.with_file_name("faults");
    command
        .env("PATH", path)
        .env(runner::FAULT_FILE_VARIABLE, &faults);
    let report = supervise(command, request).or_fault("cannot run the test script")?;
    execute::check_fault_file(&faults, "the test script").map(|()| report)
}

/// The `runner` on the script's `PATH`: the real one, with the task's options before the script's own.
fn wrapper(request: &Request) -> Result<Vec<u8>> {
    let mut words = vec![execute::runner_path()?.into_os_string()];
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

fn supervise(mut command: Command, request: &Request) -> io::Result<Report> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    stop.fetch_or(execute::check_interrupted().is_err(), Ordering::SeqCst);
    let limit = request.max_output.0.unwrap_or(u64::MAX);
    let (stdout, stderr) = (io::pipe()?, io::pipe()?);
    command.stdout(stdout.1).stderr(stderr.1);
    let (reading, all_read) = mpsc::channel::<()>();
    let streams =
        [stdout.0, stderr.0].map(|pipe| collect(pipe, limit, stop.clone(), reading.clone()));
    let ending = staff::run_until(
        &mut command,
        request.timeout.0.unwrap_or(Duration::MAX),
        &stop,
    )?;
    drop((command, reading));
    let _ = all_read.recv_timeout(LAST_OUTPUT);

    let overflowed = || {
        streams
            .iter()
            .any(|kept| kept.lock().expect("readers do not panic").len() as u64 == limit)
    };
    let mut report = match ending {
        Ending::TimedOut => Report::new(
            Status::Timeout,
            format!(
                "The test script ran past its time limit of {}.",
                request.timeout
            ),
        ),
        Ending::Finished(status) if !stop.load(Ordering::SeqCst) => match status.signal() {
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
        _ if !overflowed() => return Err(io::Error::other("it was interrupted")),
        _ => Report::new(
            Status::OutputLimit,
            format!(
                "The test script printed more than its limit of {}.",
                request.max_output
            ),
        ),
    };
    [report.stdout.0, report.stderr.0] =
        streams.map(|kept| std::mem::take(&mut *kept.lock().expect("readers do not panic")));
    Ok(report)
}

/// Keeps the first `limit` bytes, and sets `stop` if there are more. `reading` is dropped at the end.
fn collect(
    mut pipe: PipeReader,
    limit: u64,
    stop: Arc<AtomicBool>,
    reading: mpsc::Sender<()>,
) -> Arc<Mutex<Vec<u8>>> {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let shared = kept.clone();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = pipe.read(&mut buffer) {
            let mut kept = shared.lock().expect("readers do not panic");
            let room = usize::try_from(limit - kept.len() as u64).unwrap_or(usize::MAX);
            kept.extend(&buffer[..count.min(room)]);
            if count > room {
                stop.store(true, Ordering::SeqCst);
                break;
            }
        }
        drop(reading);
    });
    kept
}
