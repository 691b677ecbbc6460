//! Processes, as `/proc` shows them.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::{Pid, SysconfVar, sysconf};

use crate::node::NodeId;

/// `PF_FORKNOEXEC`, among a process's flags.
const NOT_EXECUTED: i64 = 0x40;

/// A file of `/proc`, in which a process's name can be any bytes.
pub fn read(path: impl AsRef<Path>) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into())
}

/// The numbered entries of a directory: processes, threads or descriptors.
pub fn numbers(directory: impl AsRef<Path>) -> impl Iterator<Item = i32> {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

#[derive(Debug, PartialEq)]
pub struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub group: Pid,
    /// As `ps` shows it: `R`, `S`, `Z` and so on.
    pub state: char,
    /// It has executed a program since it was forked.
    pub has_executed: bool,
    pub threads: u32,
    /// Its own, and that of the children that it has waited for.
    pub cpu: Duration,
    pub own_cpu: Duration,
    pub nice: i64,
    /// Such as `SCHED_IDLE`.
    pub policy: i64,
    pub resident: u64,
    /// A thread that is still alive, which the first need not be.
    live_thread: Pid,
}

impl Process {
    pub fn read(pid: Pid) -> Option<Self> {
        let mut process = Self::parse(pid, &read(format!("/proc/{pid}/stat")).ok()?)?;
        if process.resident == 0 && process.threads > 1 {
            let thread = process.thread_ids().find(|thread| *thread != pid)?;
            process.resident = process.thread(thread).map_or(0, |thread| thread.resident);
            process.live_thread = thread;
        }
        Some(process)
    }

    fn parse(pid: Pid, stat: &str) -> Option<Self> {
        // The name comes before the last parenthesis, and can hold anything. proc(5) numbers the next field 3.
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').take(39).collect();
        let field = |number: usize| fields.get(number - 3)?.trim().parse::<i64>().ok();
        let constant = |name| sysconf(name).ok().flatten();
        let time = |ticks: i64| {
            Some(Duration::from_millis(
                (ticks * 1000 / constant(SysconfVar::CLK_TCK)?) as u64,
            ))
        };
        let own_ticks = field(14)? + field(15)?;
        Some(Self {
            pid,
            parent: Pid::from_raw(field(4)? as i32),
            group: Pid::from_raw(field(5)? as i32),
            state: fields.first()?.chars().next()?,
            has_executed: field(9)? & NOT_EXECUTED == 0,
            threads: field(20)?.max(1) as u32,
            cpu: time(own_ticks + field(16)? + field(17)?)?,
            own_cpu: time(own_ticks)?,
            nice: field(19)?,
            policy: field(41).unwrap_or_default(),
            resident: (field(24)?.max(0) * constant(SysconfVar::PAGE_SIZE)?) as u64,
            live_thread: pid,
        })
    }

    pub fn thread_ids(&self) -> impl Iterator<Item = Pid> + use<> {
        numbers(format!("/proc/{}/task", self.pid)).map(Pid::from_raw)
    }

    pub fn thread(&self, id: Pid) -> Option<Self> {
        Self::parse(
            id,
            &read(format!("/proc/{}/task/{id}/stat", self.pid)).ok()?,
        )
    }

    /// One of its entries in `/proc`.
    pub fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/{}/task/{}/{name}", self.pid, self.live_thread).into()
    }

    /// The bytes that it, and the children that it has waited for, have written.
    pub fn written(&self) -> u64 {
        let counts = read(format!("/proc/{}/io", self.pid)).unwrap_or_default();
        counts
            .lines()
            .find_map(|line| line.strip_prefix("wchar: ")?.parse().ok())
            .unwrap_or(0)
    }

    /// Its memory, with each shared page divided among the processes that map it, less the pages of what
    /// `is_counted` elsewhere. A process that has made itself untraceable is charged in full.
    pub fn proportional_memory(&self, is_counted: Option<&dyn Fn(Mapped) -> bool>) -> u64 {
        let rollup = is_counted
            .is_none()
            .then(|| File::open(self.entry("smaps_rollup")).ok())
            .flatten();
        let maps = rollup.map_or_else(|| File::open(self.entry("smaps")), Ok);
        match maps.and_then(|maps| add_up(BufReader::new(maps), is_counted.unwrap_or(&|_| false))) {
            Ok(bytes) => bytes,
            Err(_) => Self::read(self.pid).map_or(0, |process| process.resident),
        }
    }
}

/// What a range of a process's memory shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mapped {
    File(NodeId),
    /// A System V segment, by its id.
    Segment(i32),
}

impl Mapped {
    /// From the line that starts a range: addresses, permissions, offset, device, inode and name.
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split_ascii_whitespace().skip(3);
        let ((major, minor), inode) = (fields.next()?.split_once(':')?, fields.next()?);
        if fields.next().is_some_and(|name| name.starts_with("/SYSV")) {
            return inode.parse().ok().map(Self::Segment);
        }
        let hex = |number| u32::from_str_radix(number, 16).ok();
        Some(Self::File((
            libc::makedev(hex(major)?, hex(minor)?),
            inode.parse().ok()?,
        )))
    }
}

fn add_up(smaps: impl BufRead, is_counted: &dyn Fn(Mapped) -> bool) -> io::Result<u64> {
    let (mut kibibytes, mut field) = (0, "Pss:");
    for line in smaps.split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        if let Some(amount) = line.strip_prefix(field) {
            kibibytes += amount.trim_end_matches("kB").trim().parse().unwrap_or(0);
        } else if !line.starts_with(char::is_uppercase) {
            // The pages that it changed in a private mapping are no longer the file's.
            field = if Mapped::parse(&line).is_some_and(is_counted) {
                "Anonymous:"
            } else {
                "Pss:"
            };
        }
    }
    Ok(kibibytes * 1024)
}

pub fn all_processes() -> impl Iterator<Item = Process> {
    numbers("/proc").filter_map(|pid| Process::read(Pid::from_raw(pid)))
}

fn children(pid: Pid, thread: Pid) -> io::Result<Vec<Pid>> {
    let list = read(format!("/proc/{pid}/task/{thread}/children"))?;
    Ok(list
        .split_whitespace()
        .filter_map(|child| child.parse().ok())
        .map(Pid::from_raw)
        .collect())
}

/// Shows each descendant of this process to `visit`, parents first, and goes on to its children if that returns true.
pub fn visit_descendants(mut visit: impl FnMut(Process) -> bool) {
    let me = Pid::this();
    let Ok(mut pending) = children(me, me) else {
        // The kernel was built without those lists.
        let mut everyone: Vec<Process> = all_processes().collect();
        let mut parents = vec![me];
        while let Some(parent) = parents.pop() {
            let children = everyone.extract_if(.., |process| process.parent == parent);
            parents.extend(children.filter_map(|child| Some(child.pid).filter(|_| visit(child))));
        }
        return;
    };
    // A process whose parent dies during the walk could be met twice.
    let mut seen = std::collections::BTreeSet::new();
    while let Some(pid) = pending.pop() {
        let Some(process) = seen.insert(pid).then(|| Process::read(pid)).flatten() else {
            continue;
        };
        let threads: Vec<Pid> = if process.threads == 1 {
            vec![pid]
        } else {
            process.thread_ids().collect()
        };
        if visit(process) {
            pending.extend(
                threads
                    .into_iter()
                    .flat_map(|thread| children(pid, thread).unwrap_or_default()),
            );
        }
    }
}

pub fn descendants() -> Vec<Process> {
    let mut all = Vec::new();
    visit_descendants(|process| {
        all.push(process);
        true
    });
    all
}

/// The number after `name` in a process's or thread's `status`.
pub fn status_number(pid: Pid, name: &str) -> Option<u32> {
    let status = read(format!("/proc/{pid}/status")).ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix(name))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}
