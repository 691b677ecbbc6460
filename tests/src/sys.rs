//! All of this crate's unsafe code.

#![allow(unsafe_code)]

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::{ForkResult, Pid};

use crate::users::Caller;

/// Runs `work` in a copy of this process, which exits with 0 if it returns true. No other thread may be busy.
pub fn fork(work: impl FnOnce() -> bool) -> nix::Result<Pid> {
    let _ = io::stdout().flush();
    // SAFETY: callers have at most one other thread, the test framework's, which waits and holds no lock.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            let passed = catch_unwind(AssertUnwindSafe(work)).unwrap_or(false);
            let _ = io::stdout().flush();
            // SAFETY: _exit takes no pointer, and skips the exit handlers, which are the parent's.
            unsafe { libc::_exit(i32::from(!passed)) }
        }
    }
}

/// Waits for `child`, reaping any orphan meanwhile, and says whether it exited with 0.
pub(crate) fn succeeds(child: Pid) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: `status` outlives the call. (nix cannot report a death by a real-time signal.)
        match Errno::result(unsafe { libc::wait(&mut status) }) {
            Ok(pid) if pid == child.as_raw() => return status == 0,
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => panic!("wait: {error}"),
        }
    }
}

pub(crate) fn start_as(command: &mut Command, caller: Caller) {
    // SAFETY: `assume` only makes system calls; it neither allocates nor locks.
    unsafe { command.pre_exec(move || caller.assume()) };
}

pub(crate) fn install_filter(program: &[libc::sock_filter]) -> nix::Result<()> {
    let header = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads `header` and the `len` instructions that it points to.
    Errno::result(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &header) }).map(drop)
}

/// Does nothing for a number that this kernel does not know.
pub(crate) fn drop_from_bounding_set(capability: u8) {
    // SAFETY: the arguments are plain numbers.
    unsafe { libc::prctl(libc::PR_CAPBSET_DROP, libc::c_ulong::from(capability), 0, 0, 0) };
}

fn interface_request(name: &str) -> libc::ifreq {
    // SAFETY: ifreq is plain data, for which all zeros are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name.iter_mut().zip(name.bytes()).for_each(|(slot, byte)| *slot = byte as libc::c_char);
    request
}

pub(crate) fn bring_up(interface: &str) -> nix::Result<()> {
    let control = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    let mut request = interface_request(interface);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: SIOCSIFFLAGS reads one ifreq.
    Errno::result(unsafe { libc::ioctl(control.as_raw_fd(), libc::SIOCSIFFLAGS, &request) }).map(drop)
}
