//! What `/proc` says about the threads below this process.

use std::collections::BTreeMap;
use std::fs;

use nix::libc;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Activity {
    #[default]
    Running,
    /// It reads its standard input.
    Reading,
    Sleeping,
    /// It is in some other call, which may end by itself.
    Waiting,
    /// Only another process can wake it: it waits for a child or a pipe.
    Joining,
    /// It waits for a lock, a condition or a thread, with no time limit.
    Locked,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State {
    pub activity: Activity,
    /// How often it has left a core. While that stays the same, a waiting thread has not woken.
    switches: u64,
}

/// The threads of each process, by their ids.
pub type Census = BTreeMap<i32, BTreeMap<i32, State>>;

pub fn census() -> Census {
    let mut children = BTreeMap::<u64, Vec<i32>>::new();
    for pid in numbers_in("/proc") {
        if let Some(parent) = field(&status(pid), "PPid:") {
            children.entry(parent).or_default().push(pid);
        }
    }
    let (mut census, mut parents) = (Census::new(), vec![u64::from(std::process::id())]);
    while let Some(parent) = parents.pop() {
        for pid in children.remove(&parent).unwrap_or_default() {
            let threads = numbers_in(&format!("/proc/{pid}/task"));
            let states = threads.filter_map(|tid| Some((tid, state(tid)?)));
            census.insert(pid, states.collect());
            parents.push(pid as u64);
        }
    }
    census
}

/// The name of the program that a thread runs.
pub fn program(tid: i32) -> String {
    let path = fs::read_link(format!("/proc/{tid}/exe")).unwrap_or_default();
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// The number and the arguments of the system call that a thread is in.
pub fn call(tid: i32) -> Option<(libc::c_long, [u64; 6])> {
    let text = fs::read_to_string(format!("/proc/{tid}/syscall")).ok()?;
    let mut words = text.split_whitespace();
    let number = words.next()?.parse().ok()?;
    let arguments = words.map_while(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let arguments: Vec<u64> = arguments.take(6).collect();
    Some((number, arguments.try_into().ok()?))
}

/// `None` for a thread that has ended.
fn state(tid: i32) -> Option<State> {
    const FUTEX_WAITS: [i32; 3] = [
        libc::FUTEX_WAIT,
        libc::FUTEX_WAIT_BITSET,
        libc::FUTEX_LOCK_PI,
    ];
    let status = status(tid);
    if status.contains("\nState:\tZ") {
        return None;
    }
    let activity = match call(tid) {
        None => Activity::Running,
        Some((libc::SYS_futex, [_, operation, _, 0, ..]))
            if FUTEX_WAITS.contains(&(operation as i32 & libc::FUTEX_CMD_MASK)) =>
        {
            Activity::Locked
        }
        Some((libc::SYS_read, [0, ..])) => Activity::Reading,
        Some((libc::SYS_read | libc::SYS_write | libc::SYS_wait4 | libc::SYS_waitid, _)) => {
            Activity::Joining
        }
        Some((libc::SYS_nanosleep | libc::SYS_clock_nanosleep, _)) => Activity::Sleeping,
        Some(_) => Activity::Waiting,
    };
    let switches = field(&status, "voluntary_ctxt_switches:")?
        + field(&status, "nonvoluntary_ctxt_switches:")?;
    Some(State { activity, switches })
}

fn status(tid: i32) -> String {
    let bytes = fs::read(format!("/proc/{tid}/status")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn field(status: &str, name: &str) -> Option<u64> {
    let value = status.lines().find_map(|line| line.strip_prefix(name))?;
    value.trim().parse().ok()
}

fn numbers_in(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
