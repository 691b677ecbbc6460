//! Starts a command and stops its threads with ptrace. Only `grader trace` uses this, inside the sandbox.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill, raise};
use nix::unistd::Pid;
use rustix::process::{WaitOptions, WaitStatus};

use super::threads;

/// The most that is kept of what one thread writes.
const MOST_OVERHEARD: usize = 1 << 20;

/// A command that has been started.
pub struct Started(i32);

pub enum Event {
    /// The thread is stopped, and is about to get a signal.
    Signal(i32, Delivery),
    /// The thread has died of this signal.
    Killed(i32, i32),
}

#[derive(Clone, Copy)]
pub struct Delivery {
    pub signal: i32,
    /// Above zero if the processor raised it.
    pub code: i32,
    pub address: u64,
}

/// What unwinding starts from.
#[derive(Clone, Copy)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    pub frame: u64,
    /// The return address, where the processor has a register for it.
    pub link: Option<u64>,
}

/// Starts `command`, untraced. Whatever it leaves behind becomes our child, which we may trace.
pub fn start(command: &[OsString]) -> io::Result<Started> {
    nix::sys::prctl::set_child_subreaper(true)?;
    let child = Command::new(&command[0]).args(&command[1..]).spawn()?;
    Ok(Started(child.id().cast_signed()))
}

/// Becomes `command` once [`follow`] has taken hold.
pub fn become_when_traced(command: &[OsString]) -> io::Error {
    _ = raise(Signal::SIGSTOP);
    Command::new(&command[0]).args(&command[1..]).exec()
}

impl Started {
    pub fn has_ended(&self) -> bool {
        std::iter::from_fn(|| next_change(WaitOptions::NOHANG)).any(|(pid, _)| pid == self.0)
    }
}

/// Follows a command that calls [`become_when_traced`], with its children and threads, until it ends.
pub fn follow(Started(root): Started, mut observe: impl FnMut(Event)) -> io::Result<()> {
    next_change(WaitOptions::UNTRACED);
    let options = Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACECLONE
        | Options::PTRACE_O_EXITKILL;
    ptrace::seize(Pid::from_raw(root), options)?;
    kill(Pid::from_raw(root), Signal::SIGCONT)?;
    while let Some((tid, status)) = next_change(WaitOptions::empty()) {
        if status.stopped() {
            let signal = pending_signal(status);
            if let Some(delivery) = signal.and_then(|_| delivery(tid)) {
                observe(Event::Signal(tid, delivery));
            }
            // It fails if the thread has been killed meanwhile.
            _ = ptrace::cont(Pid::from_raw(tid), signal);
            continue;
        }
        if let Some(signal) = status.terminating_signal() {
            observe(Event::Killed(tid, signal));
        }
        if tid == root {
            break;
        }
    }
    Ok(())
}

/// Stops those of the threads that can be stopped within `patience`. They are killed when we end.
pub fn freeze(tids: impl Iterator<Item = i32>, patience: Duration) {
    let options = Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_EXITKILL;
    let stop = |tid| ptrace::seize(tid, options).and_then(|()| ptrace::interrupt(tid));
    let mut running: HashSet<i32> = tids
        .filter(|tid| stop(Pid::from_raw(*tid)).is_ok())
        .collect();
    let deadline = Instant::now() + patience;
    while !running.is_empty()
        && let Some((tid, _)) = change_before(deadline)
    {
        running.remove(&tid);
    }
}

/// Lets frozen threads go on, sends their process `signal`, and returns what one of them writes in answer.
///
/// The text is read from the calls themselves, since the program's streams may lead anywhere. It is complete once it
/// has `last_words`, or the thread ends.
pub fn overhear(
    tids: &[i32],
    signal: i32,
    last_words: Option<&str>,
    patience: Duration,
) -> Option<String> {
    let first = *tids.first()?;
    let memory = File::open(format!("/proc/{first}/mem")).ok()?;
    for tid in tids {
        _ = ptrace::syscall(Pid::from_raw(*tid), None);
    }
    kill(Pid::from_raw(first), Signal::try_from(signal).ok()?).ok()?;
    let (mut in_call, mut written) = (HashSet::new(), HashMap::<i32, Vec<u8>>::new());
    let (deadline, mut speaker) = (Instant::now() + patience, first);
    while let Some((tid, status)) = change_before(deadline) {
        if !tids.contains(&tid) || !status.stopped() && tid != first {
            continue;
        } else if !status.stopped() {
            break;
        }
        let is_call = status.stopping_signal() == Some(libc::SIGTRAP | 0x80);
        // Each call stops the thread twice.
        let is_entry = is_call && !in_call.remove(&tid) && in_call.insert(tid);
        if is_entry && let Some((libc::SYS_write, [_, address, size, ..])) = threads::call(tid) {
            let text = written.entry(tid).or_default();
            let start = text.len();
            text.resize(start + (size as usize).min(MOST_OVERHEARD - start), 0);
            _ = memory.read_exact_at(&mut text[start..], address);
            if last_words
                .is_some_and(|it| memchr::memmem::find(&text[start..], it.as_bytes()).is_some())
            {
                speaker = tid;
                break;
            }
        }
        _ = ptrace::syscall(Pid::from_raw(tid), pending_signal(status));
    }
    Some(String::from_utf8_lossy(written.get(&speaker)?).into_owned())
}

#[cfg(target_arch = "x86_64")]
pub fn registers(tid: i32) -> Option<Registers> {
    let all = ptrace::getregs(Pid::from_raw(tid)).ok()?;
    Some(Registers {
        instruction: all.rip,
        stack: all.rsp,
        frame: all.rbp,
        link: None,
    })
}

#[cfg(target_arch = "aarch64")]
pub fn registers(tid: i32) -> Option<Registers> {
    let all = ptrace::getregs(Pid::from_raw(tid)).ok()?;
    Some(Registers {
        instruction: all.pc,
        stack: all.sp,
        frame: all.regs[29],
        link: Some(all.regs[30]),
    })
}

fn delivery(tid: i32) -> Option<Delivery> {
    let info = ptrace::getsiginfo(Pid::from_raw(tid)).ok()?;
    // `si_addr()` is unsafe, so the kernel reads that field for us.
    const ADDRESS_FIELD: usize = 16;
    let (mut address, start) = ([0; 8], std::ptr::from_ref(&info).expose_provenance());
    let memory = File::open("/proc/self/mem").ok()?;
    memory
        .read_exact_at(&mut address, (start + ADDRESS_FIELD) as u64)
        .ok()?;
    Some(Delivery {
        signal: info.si_signo,
        code: info.si_code,
        address: u64::from_ne_bytes(address),
    })
}

/// The signal that a stopped thread is to get, unless ptrace itself stopped it. `nix` cannot name a real-time one.
fn pending_signal(status: WaitStatus) -> Option<Signal> {
    let signal = status
        .stopping_signal()
        .filter(|_| status.as_raw() >> 16 == 0)?;
    Signal::try_from(signal).ok()
}

/// `nix`'s `waitpid` would lose the threads that a real-time signal has stopped.
fn next_change(options: WaitOptions) -> Option<(i32, WaitStatus)> {
    let (pid, status) = rustix::process::wait(options).ok()??;
    Some((pid.as_raw_nonzero().get(), status))
}

fn change_before(deadline: Instant) -> Option<(i32, WaitStatus)> {
    while Instant::now() < deadline {
        if let Some(change) = next_change(WaitOptions::NOHANG) {
            return Some(change);
        }
        std::thread::sleep(Duration::from_micros(50));
    }
    None
}
