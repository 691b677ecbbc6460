//! Ends every process of the run.

use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use crate::failure::{Result, refuse};
use crate::procfs;
use crate::sys::process::{Reaped, reap};

/// Long enough for the kernel to free a large process's memory on a busy host.
const PATIENCE: Duration = Duration::from_secs(30);

/// The children that this process has already, as when a shell with background jobs executes it.
pub fn living_children() -> Vec<Pid> {
    let mut children = Vec::new();
    if waitid(
        Id::All,
        WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT,
    ) != Err(Errno::ECHILD)
    {
        procfs::visit_descendants(|child| {
            children.push(child.pid);
            false
        });
    }
    children
}

/// Kills all descendants of this subreaper but `spared` and theirs, and shows each to `account` as it is reaped.
pub fn kill_descendants(spared: &[Pid], account: impl FnMut(Reaped)) -> Result<()> {
    kill_until_none(account, || {
        let mut found = false;
        // Parents die first, so they can neither fork again nor reap a child and free its id for a stranger.
        procfs::visit_descendants(|process| {
            let is_ours = !spared.contains(&process.pid);
            found |= is_ours && kill(process.pid, Signal::SIGKILL).is_ok();
            is_ours
        });
        // A process that forks and exits can slip between two looks, so only ECHILD proves that none is left.
        found || spared.is_empty()
    })
}

/// Only for PID 1 of the run's own namespace, where -1 reaches the run and nothing else.
pub fn kill_namespace(account: impl FnMut(Reaped)) -> Result<()> {
    assert_eq!(Pid::this().as_raw(), 1);
    kill_until_none(account, || {
        let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
        true
    })
}

/// `strike` returns false if it knows that nobody is left.
fn kill_until_none(
    mut account: impl FnMut(Reaped),
    mut strike: impl FnMut() -> bool,
) -> Result<()> {
    let began = Instant::now();
    loop {
        let mut any_ended = false;
        loop {
            match reap(None, false) {
                Ok(Some(child)) => account(child),
                Ok(None) => break,
                Err(_) => return Ok(()),
            }
            any_ended = true;
        }
        if !strike() {
            return Ok(());
        }
        if began.elapsed() > PATIENCE {
            refuse!(
                "A process of the run cannot be killed. It is probably waiting for a file system or device that hangs."
            );
        }
        if !any_ended {
            std::thread::sleep(
                (began.elapsed() / 4).clamp(Duration::from_micros(100), Duration::from_millis(10)),
            );
        }
    }
}
