//! What a run's threads are doing at this moment, from the system call that each is blocked in.

use std::fs;
use std::os::unix::fs::MetadataExt;

use libc::*;
use nix::unistd::Pid;

use crate::confine::identity::with_file_rights;
use crate::confine::seccomp::abi::{SYS_epoll_wait, SYS_pause, SYS_poll, SYS_select};
use crate::host::account::Identity;
use crate::node::NodeId;
use crate::procfs::{self, Process};

/// In a run that does several things, the first of them here is the likeliest reason why it has not ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Computing,
    ReadingStdin,
    Stopped,
    Asleep,
    /// All threads of a process wait for locks, with no time limit.
    Locked,
    Writing,
    /// Reading a pipe or a socket, or waiting for one of several.
    Listening,
    /// Waiting for a lock with a time limit, which is also how Java sleeps.
    Dozing,
    AwaitingSignal,
    AwaitingChild,
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Doing {
    pub activity: Activity,
    /// The process that does this has a parent that waits for it.
    pub in_child: bool,
}

pub fn of_run(identity: &Identity, stdin: NodeId) -> Doing {
    let processes = procfs::descendants();
    let each = |process: &Process| Some((of_process(process, stdin)?, process.pid, process.parent));
    let all: Vec<(Activity, Pid, Pid)> =
        with_file_rights(identity, || processes.iter().filter_map(each).collect());
    let Some(&(activity, _, parent)) = all.iter().min() else {
        return Doing {
            activity: Activity::Unknown,
            in_child: false,
        };
    };
    // A shell's `wait` waits for the signal that a child sends.
    let waits = |its| matches!(its, Activity::AwaitingChild | Activity::AwaitingSignal);
    Doing {
        activity,
        in_child: all.iter().any(|&(its, pid, _)| pid == parent && waits(its)),
    }
}

fn of_process(process: &Process, stdin: NodeId) -> Option<Activity> {
    let threads: Vec<Activity> = process
        .thread_ids()
        .filter_map(|id| of_thread(process, id, stdin))
        .collect();
    // One that waits for a lock only waits for the others, unless they all do.
    threads
        .iter()
        .copied()
        .filter(|its| *its != Activity::Locked)
        .min()
        .or(threads.first().copied())
}

/// `None` if it has ended.
fn of_thread(process: &Process, id: Pid, stdin: NodeId) -> Option<Activity> {
    let directory = format!("/proc/{}/task/{id}", process.pid);
    let call = match process.thread(id)?.state {
        'Z' | 'X' => return None,
        'R' | 'D' => return Some(Activity::Computing),
        'T' | 't' => return Some(Activity::Stopped),
        _ => procfs::read(format!("{directory}/syscall")).unwrap_or_default(),
    };
    let is_stdin = |fd| {
        fs::metadata(format!("{directory}/fd/{fd}")).is_ok_and(|it| (it.dev(), it.ino()) == stdin)
    };
    Some(classify(&call, is_stdin))
}

/// A thread's `syscall` in `/proc`: the call's number, or -1 if it is in none, and its arguments.
pub fn parse_call(call: &str) -> (c_long, [u64; 6]) {
    let mut words = call.split_whitespace();
    let number = words.next().and_then(|number| number.parse().ok());
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    (
        number.unwrap_or(-1),
        std::array::from_fn(|_| argument().unwrap_or(0)),
    )
}

#[allow(non_upper_case_globals)]
fn classify(call: &str, is_stdin: impl Fn(u64) -> bool) -> Activity {
    if call.starts_with("running") {
        return Activity::Computing;
    }
    let (number, arguments) = parse_call(call);
    let argument = |index: usize| arguments[index];
    match number {
        SYS_read | SYS_readv | SYS_splice if is_stdin(argument(0)) => Activity::ReadingStdin,
        SYS_nanosleep | SYS_clock_nanosleep => Activity::Asleep,
        SYS_select | SYS_pselect6 if argument(0) == 0 => Activity::Asleep,
        SYS_poll | SYS_ppoll if argument(1) == 0 => Activity::Asleep,
        SYS_futex | SYS_semtimedop if argument(3) != 0 => Activity::Dozing,
        SYS_futex | SYS_semop | SYS_semtimedop | SYS_flock | SYS_fcntl => Activity::Locked,
        SYS_write | SYS_writev | SYS_sendto | SYS_sendmsg | SYS_msgsnd | SYS_mq_timedsend => {
            Activity::Writing
        }
        SYS_read | SYS_readv | SYS_recvfrom | SYS_recvmsg | SYS_accept | SYS_accept4
        | SYS_openat | SYS_msgrcv | SYS_mq_timedreceive | SYS_select | SYS_pselect6 | SYS_poll
        | SYS_ppoll | SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2 => Activity::Listening,
        SYS_pause | SYS_rt_sigsuspend | SYS_rt_sigtimedwait => Activity::AwaitingSignal,
        SYS_wait4 | SYS_waitid => Activity::AwaitingChild,
        _ => Activity::Unknown,
    }
}
