//! All of this crate's unsafe code.

#![allow(unsafe_code)]

pub mod attempts;

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, SockaddrIn, SockaddrLike, socket};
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
    let header = libc::sock_fprog {
        len: program.len() as u16,
        filter: program.as_ptr().cast_mut(),
    };
    // SAFETY: the kernel only reads `header` and the `len` instructions that it points to.
    Errno::result(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &header) })
        .map(drop)
}

/// Does nothing for a number that this kernel does not know.
pub(crate) fn drop_from_bounding_set(capability: u8) {
    // SAFETY: the arguments are plain numbers.
    unsafe {
        libc::prctl(
            libc::PR_CAPBSET_DROP,
            libc::c_ulong::from(capability),
            0,
            0,
            0,
        )
    };
}

fn interface_request(name: &str) -> libc::ifreq {
    // SAFETY: ifreq is plain data, for which all zeros are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request
        .ifr_name
        .iter_mut()
        .zip(name.bytes())
        .for_each(|(slot, byte)| *slot = byte as libc::c_char);
    request
}

pub(crate) fn bring_up(interface: &str) -> nix::Result<()> {
    let control = socket(
        AddressFamily::Inet,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    let mut request = interface_request(interface);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: SIOCSIFFLAGS reads one ifreq.
    Errno::result(unsafe { libc::ioctl(control.as_raw_fd(), libc::SIOCSIFFLAGS, &request) })
        .map(drop)
}

/// Adds a network card with `address`/24 to this world. What is sent through it can be read from the file, and goes
/// nowhere else.
pub fn network_card(name: &str, address: [u8; 4]) -> io::Result<File> {
    let node = "/dev/tun";
    nix::sys::stat::mknod(
        node,
        nix::sys::stat::SFlag::S_IFCHR,
        nix::sys::stat::Mode::S_IRWXU,
        libc::makedev(10, 200),
    )?;
    let wire = File::options().read(true).write(true).open(node)?;
    std::fs::remove_file(node)?;
    let mut request = interface_request(name);
    request.ifr_ifru.ifru_flags = (libc::IFF_TUN | libc::IFF_NO_PI) as libc::c_short;
    // SAFETY: TUNSETIFF reads and writes one ifreq.
    Errno::result(unsafe { libc::ioctl(wire.as_raw_fd(), libc::TUNSETIFF, &mut request) })?;
    let control = socket(
        AddressFamily::Inet,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    for (setting, [a, b, c, d]) in [
        (libc::SIOCSIFADDR, address),
        (libc::SIOCSIFNETMASK, [255, 255, 255, 0]),
    ] {
        let value = SockaddrIn::new(a, b, c, d, 0);
        // SAFETY: a sockaddr_in is as large as a sockaddr, and both requests read one ifreq.
        Errno::result(unsafe {
            request.ifr_ifru.ifru_addr = *value.as_ptr();
            libc::ioctl(control.as_raw_fd(), setting, &request)
        })?;
    }
    bring_up(name)?;
    Ok(wire)
}

/// The access control list of a file, as the kernel stores it; empty if it has none.
pub fn access_list(path: &Path) -> Vec<u8> {
    let path = CString::new(path.as_os_str().as_bytes()).unwrap();
    let mut list = vec![0; 4096];
    // SAFETY: both names are C strings, and the kernel writes at most `list.len()` bytes.
    let length = unsafe {
        libc::lgetxattr(
            path.as_ptr(),
            attempts::ACL.as_ptr(),
            list.as_mut_ptr().cast(),
            list.len(),
        )
    };
    list.truncate(length.max(0) as usize);
    list
}

/// From now on, one system call does nothing and answers with `errno`; with 0, it claims to have succeeded.
pub fn disable_call(number: libc::c_long, errno: i32) -> nix::Result<()> {
    nix::sys::prctl::set_no_new_privs()?;
    install_filter(&crate::host::filter_without(number, errno))
}

/// From now on, one system call kills whoever makes it.
pub fn make_call_fatal(number: libc::c_long) -> nix::Result<()> {
    let mut filter = crate::host::filter_without(number, 0);
    filter
        .iter_mut()
        .filter(|step| step.k == libc::SECCOMP_RET_ERRNO)
        .for_each(|step| step.k = libc::SECCOMP_RET_KILL);
    nix::sys::prctl::set_no_new_privs()?;
    install_filter(&filter)
}

pub fn ignore_signal(number: i32) {
    // SAFETY: SIG_IGN runs no code.
    unsafe { libc::signal(number, libc::SIG_IGN) };
}

/// Stops ignoring the signals that `nohup` and a shell's `&` hand down as ignored.
pub(crate) fn heed_terminal_signals() {
    for number in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: SIG_DFL runs no code.
        unsafe { libc::signal(number, libc::SIG_DFL) };
    }
}

/// Ends the calling thread alone, even if it is the first.
pub fn end_thread() -> ! {
    loop {
        // SAFETY: nothing borrows from this thread's stack, which stays mapped anyway.
        unsafe { libc::syscall(libc::SYS_exit, 0) };
    }
}
