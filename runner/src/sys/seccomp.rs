//! Installing a seccomp filter, and answering the calls that it hands over.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use nix::errno::Errno;

fn set_filter(program: Option<&[libc::sock_filter]>, flags: libc::c_ulong) -> libc::c_long {
    let header = program.map(|program| libc::sock_fprog {
        len: program.len() as u16,
        filter: program.as_ptr().cast_mut(),
    });
    let header = header.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: the kernel only reads the header and the instructions that it counts, and rejects a null one.
    unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            header,
        )
    }
}

/// The kernel checks the flags before it looks for the filter, so a missing filter shows whether it knows them.
fn knows(flags: libc::c_ulong) -> bool {
    Errno::result(set_filter(None, flags)) == Err(Errno::EFAULT)
}

pub fn can_filter() -> bool {
    knows(0)
}

pub fn can_listen() -> bool {
    knows(libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)
}

/// Before Linux 5.16 a filter turns on a Spectre mitigation that slows the program and does not protect the host.
fn if_known(flag: libc::c_ulong) -> libc::c_ulong {
    if knows(flag) { flag } else { 0 }
}

pub fn install(program: &[libc::sock_filter]) -> nix::Result<()> {
    Errno::result(set_filter(
        Some(program),
        if_known(libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW),
    ))
    .map(drop)
}

/// Returns the descriptor on which the calls that the filter hands over arrive.
pub fn install_with_listener(program: &[libc::sock_filter]) -> nix::Result<OwnedFd> {
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
        | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
        | if_known(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    // SAFETY: with NEW_LISTENER the call returns a new descriptor.
    unsafe { super::new_descriptor(set_filter(Some(program), flags)) }
}

/// # Safety
/// `T` must be the structure that `request` reads or writes.
unsafe fn control<T>(
    listener: impl AsFd,
    request: libc::Ioctl,
    argument: &mut T,
) -> nix::Result<i32> {
    // SAFETY: guaranteed by the caller.
    Errno::result(unsafe {
        libc::ioctl(
            listener.as_fd().as_raw_fd(),
            request,
            std::ptr::from_mut(argument),
        )
    })
}

pub fn receive(listener: impl AsFd) -> nix::Result<libc::seccomp_notif> {
    // SAFETY: `seccomp_notif` is all integers, and is what this request fills.
    unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        control(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call).map(|_| call)
    }
}

/// Whether the caller still waits, so that its process id still names it.
pub fn is_waiting(listener: impl AsFd, mut id: u64) -> bool {
    // SAFETY: this request reads one `u64`.
    unsafe { control(listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }.is_ok()
}

pub fn respond(listener: impl AsFd, mut response: libc::seccomp_notif_resp) -> nix::Result<()> {
    // SAFETY: this request reads one `seccomp_notif_resp`.
    unsafe { control(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) }.map(drop)
}

/// Installs a copy of `fd` in the caller, and returns its number there.
pub fn give_descriptor(
    listener: impl AsFd,
    id: u64,
    fd: BorrowedFd,
    close_on_exec: bool,
) -> nix::Result<i32> {
    let newfd_flags = if close_on_exec {
        libc::O_CLOEXEC as u32
    } else {
        0
    };
    let mut request = libc::seccomp_notif_addfd {
        id,
        flags: 0,
        srcfd: fd.as_raw_fd() as u32,
        newfd: 0,
        newfd_flags,
    };
    // SAFETY: this request reads one `seccomp_notif_addfd`.
    unsafe { control(listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request) }
}
