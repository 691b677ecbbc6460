//! Whether a run waits for its terminal: some thread is blocked on it, and no thread has anything else to do.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::{Duration, Instant};

use libc::{EPOLLIN, POLLIN, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_ppoll, SYS_pselect6, pollfd};
use nix::unistd::Pid;

use super::activity::parse_call;
use crate::confine::identity::with_file_rights;
use crate::confine::seccomp::abi::{SYS_epoll_wait, SYS_poll, SYS_select};
use crate::host::account::Identity;
use crate::procfs;

/// A timer that is further off is housekeeping, such as Node's garbage collection, and no pause in a dialogue.
pub const LONGEST_TIMER: Duration = Duration::from_secs(2);
/// Only this many descriptors of a `poll` or the like are considered, so that a program cannot make the search slow.
const MOST_WATCHED: usize = 64;
/// Nor can it with many threads that each watch a huge epoll instance. A search that is given up is tried again.
const LONGEST_SEARCH: Duration = Duration::from_millis(250);
/// `/dev/tty`, which stands for the controlling terminal.
const OWN_TERMINAL: u64 = libc::makedev(5, 0);

#[derive(Clone, Copy)]
pub enum Wait {
    ForInput,
    /// An event loop that has a timer running too. `sleeps` changes each time that it wakes.
    WithTimer {
        sleeps: u64,
    },
}

#[derive(PartialEq)]
struct Sleeper {
    process: Pid,
    thread: Pid,
    /// How often it has left a core.
    sleeps: u64,
}

pub fn find(identity: &Identity, terminal: &File) -> Option<Wait> {
    let before = all_asleep()?;
    let wait = if has_blocked_reader(terminal) {
        Wait::ForInput
    } else {
        let terminal = terminal.metadata().ok()?;
        let began = Instant::now();
        let in_time = |_: &&Sleeper| began.elapsed() < LONGEST_SEARCH;
        with_file_rights(identity, || {
            before
                .iter()
                .take_while(in_time)
                .find_map(|it| it.watches(&terminal))
        })?
    };
    // Threads are seen one after another, and one may have woken another meanwhile. Two equal views rule that out.
    (all_asleep()? == before).then_some(wait)
}

/// Linux's `n_tty_read` holds a lock while it waits, and fails with EAGAIN if it may not block and that lock is
/// taken. Otherwise a read of no bytes succeeds. This finds 32-bit and untraceable readers too.
fn has_blocked_reader(mut terminal: &File) -> bool {
    terminal
        .read(&mut [])
        .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

/// Every thread of the run, unless one of them is at work.
fn all_asleep() -> Option<Vec<Sleeper>> {
    let mut all = Some(Vec::new());
    procfs::visit_descendants(|process| {
        all = all.take().and_then(|mut all| {
            if process.threads == 1 {
                all.push(Sleeper::read(process.pid, process.pid)?);
            } else {
                for thread in process.thread_ids() {
                    all.push(Sleeper::read(process.pid, thread)?);
                }
            }
            Some(all)
        });
        all.is_some()
    });
    all
}

impl Sleeper {
    fn read(process: Pid, thread: Pid) -> Option<Self> {
        let status = procfs::read(format!("/proc/{process}/task/{thread}/status")).ok()?;
        let field = |name| {
            let mut lines = status.lines();
            lines.find_map(|line| Some(line.strip_prefix(name)?.trim()))
        };
        let count = |name| field(name)?.parse::<u64>().ok();
        if field("State:")?.starts_with(['R', 'D']) {
            return None;
        }
        Some(Self {
            process,
            thread,
            sleeps: count("voluntary_ctxt_switches:")? + count("nonvoluntary_ctxt_switches:")?,
        })
    }

    fn entry(&self, name: &str) -> String {
        format!("/proc/{}/task/{}/{name}", self.process, self.thread)
    }

    fn memory(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let memory = File::open(self.entry("mem")).ok()?;
        memory.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }

    /// Its wait, if it is in `select`, `poll` or `epoll_wait` for input from the terminal.
    #[allow(non_upper_case_globals)]
    fn watches(&self, terminal: &fs::Metadata) -> Option<Wait> {
        let (number, arguments) = parse_call(&procfs::read(self.entry("syscall")).ok()?);
        let mut wait = Wait::ForInput;
        let watched = match number {
            SYS_select | SYS_pselect6 => {
                let set = self.memory(arguments[1], MOST_WATCHED / 8)?;
                let considered = 0..(arguments[0] as usize).min(MOST_WATCHED);
                let members = considered.filter(|fd| set[fd / 8] >> (fd % 8) & 1 == 1);
                members.map(|fd| fd as i32).collect()
            }
            SYS_poll | SYS_ppoll => {
                let count = (arguments[1] as usize).min(MOST_WATCHED);
                polled(&self.memory(arguments[0], count * size_of::<pollfd>())?)
            }
            SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2 => {
                // No limit is -1. The last of these calls has a pointer there instead.
                let limit = Duration::from_millis((arguments[3] as u32).into());
                if number != SYS_epoll_pwait2 && limit <= LONGEST_TIMER {
                    let sleeps = self.sleeps;
                    wait = Wait::WithTimer { sleeps };
                }
                let list = self.entry(&format!("fdinfo/{}", arguments[0] as i32));
                registered(&procfs::read(list).ok()?)
            }
            _ => return None,
        };
        let is_terminal = |fd: &i32| {
            fs::metadata(self.entry(&format!("fd/{fd}"))).is_ok_and(|it| {
                (it.dev(), it.ino()) == (terminal.dev(), terminal.ino())
                    || it.rdev() == OWN_TERMINAL
            })
        };
        watched.iter().any(is_terminal).then_some(wait)
    }
}

/// The descriptors that an array of `pollfd` wants to read.
fn polled(array: &[u8]) -> Vec<i32> {
    let wanted = |entry: &[u8]| {
        let (fd, rest) = entry.split_first_chunk()?;
        let events = i16::from_ne_bytes(*rest.first_chunk()?);
        (events & (POLLIN | libc::POLLRDNORM) != 0).then_some(i32::from_ne_bytes(*fd))
    };
    array
        .chunks(size_of::<pollfd>())
        .filter_map(wanted)
        .collect()
}

/// The descriptors that an epoll instance wants to read. proc(5) gives each a line, `tfd: 5 events: 19 data: ...`.
fn registered(fdinfo: &str) -> Vec<i32> {
    let wanted = |line: &str| {
        let mut words = line.strip_prefix("tfd:")?.split_whitespace();
        let fd = words.next()?.parse().ok()?;
        let events = u32::from_str_radix(words.nth(1)?, 16).ok()?;
        (events & EPOLLIN as u32 != 0).then_some(fd)
    };
    fdinfo
        .lines()
        .filter_map(wanted)
        .take(MOST_WATCHED)
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

        #[test]
        fn only_descriptors_that_are_watched_for_input_are_found(
            watched in prop::collection::vec((0..20_000i32, 0..32i16), 0..MOST_WATCHED),
        ) {
            let (mut array, mut fdinfo) = (Vec::new(), "pos:\t0\nflags:\t02\n".to_owned());
            for (fd, events) in &watched {
                array.extend([&fd.to_ne_bytes()[..], &events.to_ne_bytes(), &[1, 1]].concat());
                fdinfo += &format!("tfd: {fd:8} events: {events:8x} data: {fd:16x}  pos:0 ino:3 sdev:17\n");
            }
            let read: Vec<i32> = watched.iter().filter(|it| it.1 % 2 == 1).map(|it| it.0).collect();
            prop_assert_eq!(&polled(&array), &read);
            prop_assert_eq!(&registered(&fdinfo), &read);
        }
    }
}
