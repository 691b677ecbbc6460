//! The processes of a world, as `/proc` shows them.

use std::collections::BTreeSet;
use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// PF_KTHREAD, among the flags in `/proc/PID/stat`.
const KERNEL_THREAD: u64 = 0x0020_0000;

/// A living process.
#[derive(Clone, Debug)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    /// Its arguments, joined by spaces.
    pub command: String,
}

impl Process {
    fn read(pid: i32) -> Option<Self> {
        let stat =
            String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let (state, parent, flags, threads) = (fields[0], fields[1], fields[6], fields[17]);
        // A process whose first thread has ended looks like a zombie while the others run.
        let dead = matches!(state, "Z" | "X") && matches!(threads, "0" | "1");
        if dead || flags.parse::<u64>().ok()? & KERNEL_THREAD != 0 {
            return None;
        }
        let arguments = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let command = String::from_utf8_lossy(&arguments)
            .trim_end_matches('\0')
            .replace('\0', " ");
        Some(Self {
            pid,
            parent: parent.parse().ok()?,
            command,
        })
    }

    /// One value of `/proc/PID/status`, such as `Uid`, while the process lasts.
    pub fn status(&self, name: &str) -> Option<String> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid)).ok()?;
        status.lines().find_map(|line| {
            Some(
                line.strip_prefix(name)?
                    .strip_prefix(':')?
                    .trim()
                    .to_owned(),
            )
        })
    }

    /// Does nothing if the process has gone.
    pub fn signal(&self, signal: Signal) {
        let _ = kill(Pid::from_raw(self.pid), signal);
    }
}

pub(crate) fn ids() -> BTreeSet<i32> {
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect()
}

pub(crate) fn living_except(old: &BTreeSet<i32>) -> Vec<Process> {
    ids()
        .difference(old)
        .filter_map(|&pid| Process::read(pid))
        .collect()
}
