//! Extended attributes, mounts and descriptors.

use std::ffi::{CStr, c_int};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::path::Path;

use nix::NixPath;
use nix::errno::Errno;

pub fn get_attribute(path: &Path, name: &CStr) -> nix::Result<Vec<u8>> {
    let read = |value: &mut [u8]| {
        // SAFETY: both strings end in NUL, and the kernel writes at most `value.len()` bytes.
        let length = path.with_nix_path(|path| unsafe {
            libc::getxattr(
                path.as_ptr(),
                name.as_ptr(),
                value.as_mut_ptr().cast(),
                value.len(),
            )
        });
        length.and_then(Errno::result).map(|length| length as usize)
    };
    // Offered no room, the kernel answers with the length.
    let mut value = vec![0; read(&mut [])?];
    let length = read(&mut value)?;
    value.truncate(length);
    Ok(value)
}

pub fn set_attribute(path: &Path, name: &CStr, value: &[u8]) -> nix::Result<()> {
    // SAFETY: both strings end in NUL, and the kernel reads `value.len()` bytes.
    path.with_nix_path(|path| unsafe {
        libc::setxattr(
            path.as_ptr(),
            name.as_ptr(),
            value.as_ptr().cast(),
            value.len(),
            0,
        )
    })
    .and_then(Errno::result)
    .map(drop)
}

/// Makes the mount at `path`, and all below it, read-only. Needs Linux 5.12.
pub fn make_tree_read_only(path: &Path) -> nix::Result<()> {
    let change = [libc::MOUNT_ATTR_RDONLY, 0, 0, 0];
    let (at, flags) = (libc::AT_FDCWD, libc::AT_RECURSIVE);
    // SAFETY: the path ends in NUL, and `change` has the layout of `struct mount_attr`.
    path.with_nix_path(|path| unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            at,
            path.as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    })
    .and_then(Errno::result)
    .map(drop)
}

/// Marks every descriptor above 2 close-on-exec. Needs Linux 5.11.
pub fn close_all_on_exec() -> nix::Result<()> {
    // SAFETY: with this flag nothing is closed, so no owner is left with a stale descriptor.
    Errno::result(unsafe {
        libc::syscall(
            libc::SYS_close_range,
            3,
            c_int::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    })
    .map(drop)
}

/// For an inherited descriptor, which no Rust value owns.
pub fn set_close_on_exec(fd: RawFd, close: bool) -> nix::Result<()> {
    // SAFETY: F_SETFD touches no memory and closes nothing.
    Errno::result(unsafe {
        libc::fcntl(fd, libc::F_SETFD, if close { libc::FD_CLOEXEC } else { 0 })
    })
    .map(drop)
}

/// The other end of a pseudo-terminal, found without its name.
pub fn open_terminal_peer(master: impl AsFd) -> nix::Result<OwnedFd> {
    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: TIOCGPTPEER takes a number and returns a new descriptor.
    unsafe {
        super::new_descriptor(
            libc::ioctl(master.as_fd().as_raw_fd(), libc::TIOCGPTPEER, flags).into(),
        )
    }
}

/// Makes `terminal` the controlling terminal of this process, which must lead a session.
pub fn control_session(terminal: impl AsFd) -> nix::Result<()> {
    // SAFETY: TIOCSCTTY takes a number. With 0, it never takes a terminal from another session.
    Errno::result(unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCSCTTY, 0) })
        .map(drop)
}

/// `connect`, with the address as the bytes that a program gave.
pub fn connect(socket: impl AsFd, address: &[u8]) -> nix::Result<()> {
    // SAFETY: the kernel copies `address.len()` bytes, at any alignment.
    let result = unsafe {
        libc::connect(
            socket.as_fd().as_raw_fd(),
            address.as_ptr().cast(),
            address.len() as u32,
        )
    };
    Errno::result(result).map(drop)
}

/// Puts `replacement` in the place of an inherited descriptor, and returns what was there. `None` if `fd` was not
/// inherited: all of runner's own are closed on exec.
pub fn swap_inherited(fd: RawFd, replacement: BorrowedFd) -> nix::Result<Option<OwnedFd>> {
    // SAFETY: these take only numbers. No Rust value owns an inherited descriptor above 2, so none is left stale.
    unsafe {
        if fd <= 2 || libc::fcntl(fd, libc::F_GETFD) != 0 {
            return Ok(None);
        }
        let original = super::new_descriptor(libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 3).into())?;
        Errno::result(libc::dup2(replacement.as_raw_fd(), fd)).map(|_| Some(original))
    }
}
