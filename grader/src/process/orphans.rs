//! Ends what staff's commands leave running. A process group is not enough: `su -c` starts a new session.

use std::collections::HashSet;
use std::fs;

use nix::errno::Errno;
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::Pid;

use crate::support::error::{Context, Result};

/// From now on, an orphaned descendant becomes this process's child.
pub fn adopt() -> Result<()> {
    set_child_subreaper(true).or_fault("cannot become a subreaper")
}

pub fn children() -> HashSet<Pid> {
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    if waitid(Id::All, peek) == Err(Errno::ECHILD) {
        return HashSet::new();
    }
    let own = std::process::id().to_string();
    let child = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        // The line is `PID (NAME) STATE PARENT ...`, and NAME may hold anything.
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let parent = stat
            .rsplit(|byte| *byte == b')')
            .next()?
            .split(|byte| *byte == b' ')
            .nth(2)?;
        (parent == own.as_bytes()).then(|| Pid::from_raw(pid))
    };
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(child)
        .collect()
}

/// Kills every child but `spared`, and then their children, which become ours in turn.
pub fn end_all_but(spared: &HashSet<Pid>) {
    loop {
        let killed: Vec<Pid> = children()
            .difference(spared)
            .copied()
            .filter(|pid| kill(*pid, Signal::SIGKILL).is_ok())
            .collect();
        if killed.is_empty() {
            return;
        }
        for pid in killed {
            let _ = waitpid(pid, None);
        }
    }
}
