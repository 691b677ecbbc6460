//! The process that the caller started. It only waits and passes on signals, so that the supervisor, in a
//! session of its own, can still clean up when this one is killed.

use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::CloneFlags;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};
use runner::{Net, Request};

use crate::confine::borrow;
use crate::delivery::Destination;
use crate::failure::{Result, Step, refuse};
use crate::host::account::Caller;
use crate::host::places::Places;
use crate::host::{Host, namespaces};
use crate::plan::environment::{Variables, slurm_gave_gpus};
use crate::plan::{self, Situation};
use crate::supervise::{self, Job, teardown};
use crate::{FAILED, sys};

/// What the supervisor says when its namespaces turn out to be of no use.
pub const NO_NAMESPACES: u8 = b'n';
/// What it says when only the report is left to write.
pub const CLEANED_UP: u8 = b'c';

pub const CANCELLING: [Signal; 3] = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP];
/// SLURM's `--signal` warns a job with these, so they go on to the command.
const PASSED_ON: [Signal; 2] = [Signal::SIGUSR1, Signal::SIGUSR2];
/// How long a cancelled run waits for a caller that does not read the report.
const PATIENCE_MS: u16 = 3000;

pub fn run(request: &Request) -> u8 {
    match Destination::open(request) {
        Ok(destination) => start(request, &destination)
            .unwrap_or_else(|failure| destination.deliver(request, &failure.into())),
        Err(failure) => Destination::Stdout.deliver(request, &failure.into()),
    }
}

fn start(request: &Request, destination: &Destination) -> Result<u8> {
    let signals = catch_signals().step("catch signals")?;
    request.parent.map(follow).transpose()?;
    let caller = Caller::current();
    let situation = assess(request, &caller)?;
    // A background job must not take what is typed for the shell.
    let stdin = io::stdin();
    let reads_stdin =
        !stdin.is_terminal() || tcgetpgrp(stdin).ok().is_none_or(|group| group == getpgrp());

    prctl::set_child_subreaper(true).ok();
    let inherited_children = teardown::living_children();
    let (mut line, far_end) = UnixStream::pair().step("make a socket")?;
    line.set_nonblocking(true)
        .and(far_end.set_nonblocking(true))
        .step("make a socket")?;
    let namespaces = plan::wants_namespaces(&situation).then(|| namespaces::flags(&caller));
    for flags in namespaces.into_iter().chain([CloneFlags::empty()]) {
        let supervisor = match sys::process::fork(flags) {
            Ok(Some(supervisor)) => supervisor,
            Ok(None) => {
                drop((line, signals));
                let job = Job {
                    caller,
                    destination,
                    front: far_end,
                    reads_stdin,
                };
                supervise::run(job, situation, !flags.is_empty())
            }
            Err(_) if !flags.is_empty() => continue,
            Err(cause) => return Err(cause).step("start its supervisor"),
        };
        match wait(supervisor, &signals, &mut line)? {
            (_, Some(NO_NAMESPACES)) => continue,
            (Ended::By(status), Some(CLEANED_UP)) => {
                return Ok(status.code().map_or(FAILED, |code| code as u8));
            }
            (Ended::Not(signal), _) => {
                return Ok(request.abnormal_exit.unwrap_or(128 + signal as u8));
            }
            (Ended::By(status), _) => {
                teardown::kill_descendants(&inherited_children, |_| ())?;
                let troubles = if caller.is_root() {
                    borrow::recover()
                } else {
                    Vec::new()
                };
                refuse!(
                    "runner's supervisor died ({status}), perhaps for lack of memory.{}",
                    sentences(&troubles)
                )
            }
        }
    }
    unreachable!("without namespaces, the supervisor never asks for another try")
}

/// Has the death of `parent` cancel the run, as SIGTERM does.
fn follow(parent: i32) -> Result<()> {
    prctl::set_pdeathsig(Signal::SIGTERM).step("follow its parent")?;
    if Pid::parent().as_raw() != parent {
        refuse!("Process {parent}, which --parent names, has ended or did not start runner.");
    }
    Ok(())
}

fn sentences(list: &[String]) -> String {
    list.iter().flat_map(|sentence| [" ", sentence]).collect()
}

fn assess<'a>(request: &'a Request, caller: &Caller) -> Result<Situation<'a>> {
    let host = Host::probe(request.net == Net::Loopback);
    let variables: Variables = std::env::vars_os().collect();
    let identity = caller.choose(request.user.as_deref())?;
    let places = Places::survey(
        request,
        caller,
        &identity,
        &host,
        request.gpu || slurm_gave_gpus(&variables),
    )?;
    Ok(Situation {
        request,
        host,
        identity,
        places,
        variables,
        random: sys::random().step("get a random number")?,
    })
}

fn catch_signals() -> nix::Result<SignalFd> {
    // If the caller ignores it, children leave no exit status.
    sys::process::restore_default_action(libc::SIGCHLD);
    let under_nohup = sys::process::is_ignored(Signal::SIGHUP);
    let wanted = CANCELLING
        .into_iter()
        .filter(|signal| !(under_nohup && *signal == Signal::SIGHUP));
    let caught: SigSet = wanted.chain(PASSED_ON).chain([Signal::SIGCHLD]).collect();
    (caught | Signal::SIGPIPE | Signal::SIGXFSZ).thread_block()?;
    SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)
}

enum Ended {
    By(ExitStatus),
    /// It has cleaned up after this signal, but nobody reads its report. It dies with this process.
    Not(Signal),
}

/// Returns how the supervisor ended, and what it said.
fn wait(supervisor: Pid, signals: &SignalFd, line: &mut UnixStream) -> Result<(Ended, Option<u8>)> {
    let (mut cancelled_by, mut said) = (None, None);
    let mut listen = |line: &mut UnixStream| {
        let mut word = [0];
        said = said.or(line.read_exact(&mut word).ok().map(|()| word[0]));
        said
    };
    loop {
        let patience = cancelled_by.map_or(PollTimeout::NONE, |_| PATIENCE_MS.into());
        let is_quiet = poll(
            &mut [PollFd::new(signals.as_fd(), PollFlags::POLLIN)],
            patience,
        ) == Ok(0);
        if let Some(signal) = cancelled_by.filter(|_| is_quiet && listen(line) == Some(CLEANED_UP))
        {
            return Ok((Ended::Not(signal), None));
        }
        match signals
            .read_signal()
            .step("read a signal")?
            .and_then(|info| Signal::try_from(info.ssi_signo as i32).ok())
        {
            // As a container's PID 1, this process inherits strangers too.
            Some(Signal::SIGCHLD) => {
                while let Ok(Some(child)) = sys::process::reap(None, false) {
                    if child.pid == supervisor {
                        return Ok((Ended::By(child.status), listen(line)));
                    }
                }
            }
            Some(signal) => {
                let _ = line.write(&[signal as u8]);
                cancelled_by =
                    cancelled_by.or(Some(signal).filter(|signal| CANCELLING.contains(signal)));
            }
            None => (),
        }
    }
}
