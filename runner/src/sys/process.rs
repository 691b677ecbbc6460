//! Making, replacing and reaping processes.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::null;
use std::time::Duration;

use nix::errno::Errno;
use nix::sched::CloneFlags;
use nix::sys::signal::Signal;
use nix::unistd::Pid;

/// Like `fork`, with the child in new `namespaces`. Returns the child's id to the parent, `None` to the child.
pub fn fork(namespaces: CloneFlags) -> nix::Result<Option<Pid>> {
    let flags = libc::c_long::from(namespaces.bits() | libc::SIGCHLD);
    // SAFETY: the child gets a copy of memory and of the only thread, so no lock is held in it.
    let pid = Errno::result(unsafe {
        libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize)
    })?;
    Ok((pid != 0).then(|| Pid::from_raw(pid as i32)))
}

/// Runs `child` in a copy of this process, which exits with the status that it returns.
pub fn spawn(child: impl FnOnce() -> u8) -> nix::Result<Pid> {
    fork(CloneFlags::empty()).map(|pid| pid.unwrap_or_else(|| exit(child())))
}

pub fn exit(status: u8) -> ! {
    // SAFETY: `_exit` runs no code of this process.
    unsafe { libc::_exit(status.into()) }
}

/// A child that has ended, with what it and the children that it waited for used.
pub struct Reaped {
    pub pid: Pid,
    pub status: ExitStatus,
    pub cpu: Duration,
    pub peak_memory: u64,
}

/// Reaps one child: `None` while all still run, `ECHILD` when there is none.
///
/// `nix`'s `waitpid` would lose the status of a child that a real-time signal killed.
pub fn reap(which: Option<Pid>, wait: bool) -> nix::Result<Option<Reaped>> {
    let flags = libc::__WALL | if wait { 0 } else { libc::WNOHANG };
    loop {
        let mut status = 0;
        // SAFETY: `rusage` is all integers.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: the kernel writes one status and one `rusage`.
        let pid = Errno::result(unsafe {
            libc::wait4(
                which.map_or(-1, Pid::as_raw),
                &mut status,
                flags,
                &mut usage,
            )
        })?;
        let status = ExitStatus::from_raw(status);
        if pid == 0 {
            return Ok(None);
        }
        if let Some(signal) = status.stopped_signal() {
            // It used PTRACE_TRACEME, which made us its tracer. Let it go on as if it had not.
            let deliver = if signal == libc::SIGTRAP {
                0
            } else {
                signal as usize
            };
            // SAFETY: PTRACE_DETACH takes only numbers.
            unsafe { libc::ptrace(libc::PTRACE_DETACH, pid, 0usize, deliver) };
            continue;
        }
        let time =
            |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        let cpu = time(usage.ru_utime) + time(usage.ru_stime);
        return Ok(Some(Reaped {
            pid: Pid::from_raw(pid),
            status,
            cpu,
            peak_memory: usage.ru_maxrss as u64 * 1024,
        }));
    }
}

/// Gives signal `number` its default action. The C library's call would refuse the two that it reserves.
pub fn restore_default_action(number: i32) {
    let default = [0u64; 4];
    // SAFETY: the kernel reads one `struct sigaction`, which as zeros means SIG_DFL.
    unsafe {
        libc::syscall(
            libc::SYS_rt_sigaction,
            number,
            &raw const default,
            0usize,
            8usize,
        )
    };
}

pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: `sigaction` is integers and an optional pointer, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// A copy of another process's descriptor. Needs Linux 5.6, and the right to trace that process.
pub fn copy_descriptor(process: Pid, fd: i32) -> nix::Result<OwnedFd> {
    // SAFETY: both calls take only numbers, and return a new descriptor.
    unsafe {
        let handle =
            super::new_descriptor(libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0))?;
        super::new_descriptor(libc::syscall(
            libc::SYS_pidfd_getfd,
            handle.as_raw_fd(),
            fd,
            0,
        ))
    }
}

pub fn can_copy_descriptors() -> bool {
    // SAFETY: takes only numbers, and with no process to copy from it cannot return a descriptor.
    Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_getfd, -1, -1, 0) }) == Err(Errno::EBADF)
}

/// Takes the one descriptor that waits on a Unix socket.
pub fn receive_descriptor(socket: &impl AsRawFd) -> nix::Result<OwnedFd> {
    use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};

    let (mut byte, mut room) = ([0], nix::cmsg_space!(c_int));
    let mut data = [std::io::IoSliceMut::new(&mut byte)];
    let flags = MsgFlags::MSG_CMSG_CLOEXEC | MsgFlags::MSG_DONTWAIT;
    match recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut room), flags)?
        .cmsgs()?
        .next()
    {
        // SAFETY: the kernel has just installed this descriptor for us.
        Some(ControlMessageOwned::ScmRights(fds)) if fds.len() == 1 => unsafe {
            super::new_descriptor(fds[0].into())
        },
        _ => Err(Errno::EBADMSG),
    }
}
