//! The one signal handler. A signal sets a flag that every wait looks at, so that the caller can clean up.

use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::support::error::{Context, Error, Result};

/// How often a wait looks at the flag.
pub const CHECK: Duration = Duration::from_millis(50);

/// Which signals a command stops for.
pub struct Signals {
    caught: &'static [i32],
    /// Those that end the process at once if they come after another.
    insisting: &'static [i32],
}

pub const GRADING: Signals = Signals {
    caught: &[SIGINT, SIGTERM, SIGHUP],
    insisting: &[SIGINT],
};
/// For a process that must get to clean up. A lost terminal simply ends a class, and leaves SLURM's jobs to its next run.
pub const PATIENT: Signals = Signals {
    caught: &[SIGINT, SIGTERM],
    insisting: &[],
};
/// For a worker, which finishes its job after the first signal.
pub const SERVING: Signals = Signals {
    caught: &[SIGINT, SIGTERM],
    insisting: &[SIGINT, SIGTERM],
};

static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// The runners, which a signal is passed on to. Each is taken out before it is waited for, so that its number is
/// never another process's.
pub(super) fn runners() -> MutexGuard<'static, Vec<Pid>> {
    static RUNNERS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
    RUNNERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A signal that was ignored at the start, as SIGHUP is under `nohup`, stays ignored.
pub fn listen(Signals { caught, insisting }: Signals) -> Result<()> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let heeded = caught
        .iter()
        .filter(|signal| mask.unwrap_or(0) >> (**signal - 1) & 1 == 0);
    let mut signals =
        signal_hook::iterator::Signals::new(heeded).or_fault("cannot handle signals")?;
    thread::spawn(move || {
        for signal in signals.forever() {
            if RECEIVED.swap(signal, Ordering::SeqCst) != 0 && insisting.contains(&signal) {
                std::process::exit(exit_status().into());
            }
            runners()
                .iter()
                .for_each(|runner| _ = kill(*runner, Signal::SIGTERM));
        }
    });
    Ok(())
}

pub fn requested() -> bool {
    RECEIVED.load(Ordering::SeqCst) != 0
}

pub fn check() -> Result<()> {
    if requested() {
        Err(Error::Fault("interrupted".into()))
    } else {
        Ok(())
    }
}

/// What a shell reports for a program that the signal ended.
pub fn exit_status() -> u8 {
    128 + RECEIVED.load(Ordering::SeqCst) as u8
}

pub fn sleep(time: Duration) -> Result<()> {
    let began = Instant::now();
    while let Some(left) = time.checked_sub(began.elapsed()) {
        check()?;
        thread::sleep(left.min(CHECK));
    }
    check()
}
