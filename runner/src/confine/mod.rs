//! Applies a plan. Nothing here retries with less protection: a step that fails ends the run.

pub mod borrow;
pub mod identity;
mod landlock;
pub mod limits;
pub mod mounts;
pub mod scratch;
pub mod seccomp;

use std::ffi::{CString, OsStr, OsString};
use std::io::{IoSlice, Read};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::{env, fs};

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::socket::{ControlMessage, MsgFlags, recv, sendmsg};
use nix::unistd::{Pid, chdir, chroot, dup2_stderr, dup2_stdin, dup2_stdout, execve, setsid};
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result, Step, refuse};
use crate::plan::{Plan, Situation};
use crate::{FAILED, procfs, sys};

/// The byte that comes with the seccomp listener. No JSON starts with it.
const LISTENER: [u8; 1] = [0];

pub enum Start {
    /// With the descriptor on which checked calls arrive, if the plan has any.
    Running {
        command: Pid,
        listener: Option<OwnedFd>,
    },
    /// The sandbox stood, but the program could not be executed in it.
    Failed(Errno),
}

/// All that the command inherits.
pub struct Descriptors {
    pub streams: [OwnedFd; 3],
    pub launcher: Option<RawFd>,
}

pub fn start(situation: &Situation, plan: &Plan, descriptors: Descriptors) -> Result<Start> {
    let text = |text: OsString| CString::new(text.into_vec()).step("pass on an argument");
    let arguments: Vec<CString> = situation
        .request
        .command
        .iter()
        .cloned()
        .map(text)
        .collect::<Result<_>>()?;
    let variables = plan
        .environment
        .iter()
        .map(|(name, value)| text([name.as_os_str(), value].join(OsStr::new("="))));
    let variables: Vec<CString> = variables.collect::<Result<_>>()?;
    let programs = candidates(
        &situation.request.command[0],
        plan.environment.get(OsStr::new("PATH")),
    );
    let programs: Vec<CString> = programs
        .into_iter()
        .map(|path| text(path.into()))
        .collect::<Result<_>>()?;
    let (channel, childs_end) = UnixStream::pair().step("make a socket")?;
    // This keeps a command of the same uid from tracing the supervisor.
    prctl::set_dumpable(false).step("forbid tracing")?;

    let command = sys::process::spawn(|| {
        let obstacle = match confine(situation, plan, &descriptors, &childs_end) {
            Ok(()) => Obstacle::Execution(execute_first(&programs, &arguments, &variables) as i32),
            Err(Failure(message)) => Obstacle::Confinement(message),
        };
        let _ = serde_json::to_writer(&childs_end, &obstacle);
        FAILED
    });
    let command = command.step("start a process")?;
    drop(childs_end);
    await_start(command, &channel, plan.syscalls.need_listener())
}

/// What the new process says if it does not become the command.
#[derive(Serialize, Deserialize)]
enum Obstacle {
    Confinement(String),
    Execution(i32),
}

/// The child's end of `channel` closes when it executes the command, and also when it dies.
fn await_start(command: Pid, mut channel: &UnixStream, expects_listener: bool) -> Result<Start> {
    let mut first = [0];
    let has_listener =
        recv(channel.as_raw_fd(), &mut first, MsgFlags::MSG_PEEK) == Ok(1) && first == LISTENER;
    let listener = has_listener
        .then(|| sys::process::receive_descriptor(channel).ok())
        .flatten();
    let mut said = Vec::new();
    let heard = channel.read_to_end(&mut said);
    let has_executed = || procfs::Process::read(command).is_none_or(|process| process.has_executed);
    if matches!(heard, Ok(0)) && listener.is_some() == expects_listener && has_executed() {
        return Ok(Start::Running { command, listener });
    }
    // A dying process closes its files before it can be reaped, and keeps the signal that it got first.
    let _ = kill(command, Signal::SIGKILL);
    let ended = sys::process::reap(Some(command), true).step("wait for a process")?;
    match serde_json::from_slice(&said) {
        Ok(Obstacle::Execution(errno)) => Ok(Start::Failed(Errno::from_raw(errno))),
        Ok(Obstacle::Confinement(message)) => Err(Failure(message)),
        Err(_) => refuse!(
            "runner's own process died while it set up the sandbox ({}), so the command never started. Check that the \
             machine has memory to spare, and that no security policy kills a process for a system call.",
            ended
                .map(|child| child.status.to_string())
                .unwrap_or_default()
        ),
    }
}

/// Runs in the new process. The order matters: each step gives up what the ones before it needed.
fn confine(
    situation: &Situation,
    plan: &Plan,
    descriptors: &Descriptors,
    channel: &UnixStream,
) -> Result<()> {
    let Situation {
        request,
        host,
        identity,
        ..
    } = situation;
    let streams = &descriptors.streams;
    setsid().step("leave the caller's session")?;
    if request.typed {
        // For /dev/tty, job control and Control-C. A terminal signals only its own session.
        sys::files::control_session(&streams[0]).step("give the command its terminal")?;
    }
    dup2_stdin(&streams[0])
        .and(dup2_stdout(&streams[1]))
        .and(dup2_stderr(&streams[2]))
        .step("connect the standard streams")?;
    close_inherited_descriptors().step("close the caller's descriptors")?;
    if let Some(launcher) = descriptors.launcher {
        sys::files::set_close_on_exec(launcher, false).step("pass on the MPI launcher's socket")?;
    }
    limits::apply(request, identity.kind)?;

    // With no capability, no way to get one and no descriptor from outside, a chroot cannot be left.
    if host.namespaces {
        chroot(mounts::ROOT)
            .and_then(|()| chdir("/"))
            .step("enter the new root directory")?;
    }
    let domain = host
        .has_landlock()
        .then(|| landlock::Domain::prepare(situation, &plan.files.grants))
        .transpose()?;
    identity::assume(identity)?;
    // After the change of uid, which clears it.
    prctl::set_pdeathsig(Signal::SIGKILL).step("tie the command to its supervisor")?;
    identity::check_hidden(&plan.files.edits)?;
    domain.map(landlock::Domain::enter).transpose()?;
    // Reading it too shows up file systems on which Landlock denies what it was told to allow.
    let entered = chdir(&plan.workdir)
        .map_err(Into::into)
        .and_then(|()| fs::File::open("."));
    entered.step(format_args!(
        "use the work directory {} from inside the sandbox (copy it to a local disk)",
        plan.workdir.display()
    ))?;

    (1..=64).for_each(sys::process::restore_default_action);
    SigSet::empty().thread_set_mask().step("unblock signals")?;
    let filter = seccomp::filter(&plan.syscalls);
    if !plan.syscalls.need_listener() {
        return sys::seccomp::install(&filter).step("apply the seccomp filter");
    }
    let listener = sys::seccomp::install_with_listener(&filter)
        .step("apply the seccomp filter with a listener")?;
    let rights = [listener.as_raw_fd()];
    let sent = sendmsg::<()>(
        channel.as_raw_fd(),
        &[IoSlice::new(&LISTENER)],
        &[ControlMessage::ScmRights(&rights)],
        MsgFlags::empty(),
        None,
    );
    sent.map(drop).step("send the seccomp listener")
}

fn close_inherited_descriptors() -> std::io::Result<()> {
    if sys::files::close_all_on_exec().is_err() {
        let open: Vec<i32> = procfs::numbers("/proc/self/fd").collect();
        if open.is_empty() {
            return Err(std::io::Error::other("/proc/self/fd cannot be listed"));
        }
        // The one that fails is the listing's own.
        open.into_iter()
            .filter(|fd| *fd > 2)
            .for_each(|fd| _ = sys::files::set_close_on_exec(fd, true));
    }
    Ok(())
}

/// The files that `program` may mean, in the order in which a shell would try them.
pub fn candidates(program: &OsStr, search_path: Option<&OsString>) -> Vec<PathBuf> {
    if program.as_bytes().contains(&b'/') || program.is_empty() {
        return vec![program.into()];
    }
    search_path
        .into_iter()
        .flat_map(env::split_paths)
        .map(|directory| directory.join(program))
        .collect()
}

/// Returns only if none could be executed, with the most telling reason.
fn execute_first(programs: &[CString], arguments: &[CString], variables: &[CString]) -> Errno {
    let mut reason = Errno::ENOENT;
    for program in programs {
        let Err(mut errno) = execve(program, arguments, variables);
        // A caller with threads may still hold a file that it has just written, in a child that it is forking.
        for _ in 0..200 {
            if errno == Errno::ETXTBSY {
                std::thread::sleep(std::time::Duration::from_millis(5));
                Err(errno) = execve(program, arguments, variables);
            }
        }
        match errno {
            Errno::ENOENT | Errno::ENOTDIR => (),
            Errno::EACCES => reason = Errno::EACCES,
            other => return other,
        }
    }
    reason
}
