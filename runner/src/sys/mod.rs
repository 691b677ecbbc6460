//! Thin safe wrappers for what `nix` and `std` lack. All of runner's unsafe code is in this module.
//!
//! The wrappers that fork rely on runner having one thread when it calls them.

#![allow(unsafe_code)]

pub mod files;
pub mod ipc;
pub mod process;
pub mod seccomp;

use std::os::fd::{FromRawFd, OwnedFd};

use nix::errno::Errno;

/// Takes ownership of the descriptor that a system call returned.
///
/// # Safety
/// `result` must come straight from a call that returns a new descriptor or -1.
unsafe fn new_descriptor(result: libc::c_long) -> nix::Result<OwnedFd> {
    // SAFETY: the caller guarantees that nothing else owns the descriptor.
    Errno::result(result).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

pub fn random() -> nix::Result<u64> {
    let mut number = 0u64;
    // SAFETY: the kernel writes at most the 8 bytes of `number`.
    Errno::result(unsafe { libc::syscall(libc::SYS_getrandom, &raw mut number, 8usize, 0) })?;
    Ok(number)
}

/// The Landlock ABI that the kernel claims.
pub fn landlock_abi() -> nix::Result<u32> {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the kernel reads no memory.
    let abi = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            ASK_FOR_VERSION,
        )
    };
    Errno::result(abi).map(|abi| abi as u32)
}

/// Brings up `lo` in this network namespace.
pub fn raise_loopback() -> nix::Result<()> {
    use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
    use std::os::fd::AsRawFd;

    let control = socket(
        AddressFamily::Inet,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru {
            ifru_flags: (libc::IFF_UP | libc::IFF_RUNNING) as i16,
        },
    };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    // SAFETY: SIOCSIFFLAGS reads one `ifreq`.
    Errno::result(unsafe { libc::ioctl(control.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })
        .map(drop)
}
