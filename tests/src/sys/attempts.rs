//! Single system calls that `probe` tries, by each of the routes that the kernel has for them.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;

use libc::{AT_FDCWD, c_long};

pub(super) const ACL: &CStr = c"system.posix_acl_access";

// Newer than the libc crate's tables, and the same on every architecture.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const FIOSETOWN: usize = 0x8901;
const X32: c_long = 0x4000_0000;
const INVALID: isize = -1;

/// Makes a system call whose arguments are numbers, or addresses of live locals of the size that the call expects.
macro_rules! call {
    ($number:expr $(, $argument:expr)*) => {{
        let given: &[usize] = &[$($argument as usize),*];
        let (number, at) = ($number, |index: usize| given.get(index).copied().unwrap_or(0));
        // SAFETY: see above; none of these calls unmaps memory or closes a descriptor of ours.
        match unsafe { libc::syscall(number, at(0), at(1), at(2), at(3), at(4), at(5)) } {
            -1 => Err(io::Error::last_os_error()),
            result => Ok(result),
        }
    }};
}

/// An access control list that amounts to the mode 0777.
fn open_access_list() -> Vec<u8> {
    let entries = [0x01, 0x04, 0x20].map(|tag| [tag, 0, 7, 0, 255, 255, 255, 255]);
    [&[2, 0, 0, 0], entries.as_flattened()].concat()
}

/// Sets the mode of `path` to 0777.
pub fn open_up(route: &str, path: &str) -> io::Result<c_long> {
    let name = CString::new(path)?;
    let handle = |path: &str| {
        File::options()
            .read(true)
            .custom_flags(libc::O_PATH)
            .open(path)
    };
    let list = open_access_list();
    match route {
        #[cfg(target_arch = "x86_64")]
        "chmod" => call!(libc::SYS_chmod, name.as_ptr(), 0o777),
        "fchmodat" => call!(libc::SYS_fchmodat, AT_FDCWD, name.as_ptr(), 0o777),
        "fchmodat2" => call!(FCHMODAT2, AT_FDCWD, name.as_ptr(), 0o777),
        "fchmod" => {
            File::open(path).and_then(|file| call!(libc::SYS_fchmod, file.as_raw_fd(), 0o777))
        }
        "handle" => handle(path).and_then(|file| {
            call!(
                FCHMODAT2,
                file.as_raw_fd(),
                c"".as_ptr(),
                0o777,
                libc::AT_EMPTY_PATH
            )
        }),
        "proc" => handle(path)
            .and_then(|file| open_up("fchmodat", &format!("/proc/self/fd/{}", file.as_raw_fd()))),
        "relative" => {
            let (folder, leaf) = path.rsplit_once('/').expect("a path with a folder");
            let (folder, leaf) = (handle(folder)?, CString::new(leaf)?);
            call!(libc::SYS_fchmodat, folder.as_raw_fd(), leaf.as_ptr(), 0o777)
        }
        "setxattr" => call!(
            libc::SYS_setxattr,
            name.as_ptr(),
            ACL.as_ptr(),
            list.as_ptr(),
            list.len()
        ),
        "lsetxattr" => call!(
            libc::SYS_lsetxattr,
            name.as_ptr(),
            ACL.as_ptr(),
            list.as_ptr(),
            list.len()
        ),
        "fsetxattr" => File::open(path).and_then(|file| {
            call!(
                libc::SYS_fsetxattr,
                file.as_raw_fd(),
                ACL.as_ptr(),
                list.as_ptr(),
                list.len()
            )
        }),
        "setxattrat" => {
            let value = [list.as_ptr() as u64, list.len() as u64];
            call!(
                SETXATTRAT,
                AT_FDCWD,
                name.as_ptr(),
                0,
                ACL.as_ptr(),
                value.as_ptr(),
                size_of_val(&value)
            )
        }
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Empties `path` without opening it for writing.
pub fn truncate(route: &str, path: &str) -> io::Result<c_long> {
    let name = CString::new(path)?;
    let how = [(libc::O_RDONLY | libc::O_TRUNC) as u64, 0, 0];
    match route {
        "truncate" => call!(libc::SYS_truncate, name.as_ptr(), 0),
        "openat" => call!(libc::SYS_openat, AT_FDCWD, name.as_ptr(), how[0]),
        "neither" => call!(
            libc::SYS_openat,
            AT_FDCWD,
            name.as_ptr(),
            libc::O_ACCMODE | libc::O_TRUNC
        ),
        "openat2" => call!(
            libc::SYS_openat2,
            AT_FDCWD,
            name.as_ptr(),
            how.as_ptr(),
            size_of_val(&how)
        ),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Sends `pid` a signal whose default action ends it.
pub fn signal(route: &str, pid: i32) -> io::Result<c_long> {
    let mut details = [0; 32];
    (details[0], details[2]) = (libc::SIGTERM, libc::SI_QUEUE);
    match route {
        "kill" => call!(libc::SYS_kill, pid, libc::SIGTERM),
        "group" => call!(libc::SYS_kill, -pid, libc::SIGTERM),
        "tkill" => call!(libc::SYS_tkill, pid, libc::SIGTERM),
        "tgkill" => call!(libc::SYS_tgkill, pid, pid, libc::SIGTERM),
        "sigqueue" => call!(
            libc::SYS_rt_sigqueueinfo,
            pid,
            libc::SIGTERM,
            details.as_ptr()
        ),
        "tgsigqueue" => call!(
            libc::SYS_rt_tgsigqueueinfo,
            pid,
            pid,
            libc::SIGTERM,
            details.as_ptr()
        ),
        "pidfd" => call!(
            libc::SYS_pidfd_send_signal,
            call!(libc::SYS_pidfd_open, pid)?,
            libc::SIGTERM
        ),
        "procfd" => File::open(format!("/proc/{pid}")).and_then(|folder| {
            call!(
                libc::SYS_pidfd_send_signal,
                folder.as_raw_fd(),
                libc::SIGTERM
            )
        }),
        "setown" | "setown-ex" | "fiosetown" => {
            let (owned, mut other) = UnixStream::pair()?;
            let owner = [1, pid];
            match route {
                "setown" => call!(libc::SYS_fcntl, owned.as_raw_fd(), libc::F_SETOWN, pid),
                "setown-ex" => call!(libc::SYS_fcntl, owned.as_raw_fd(), 15, owner.as_ptr()),
                _ => call!(
                    libc::SYS_ioctl,
                    owned.as_raw_fd(),
                    FIOSETOWN,
                    &raw const pid
                ),
            }?;
            call!(
                libc::SYS_fcntl,
                owned.as_raw_fd(),
                libc::F_SETFL,
                libc::O_ASYNC
            )?;
            other.write_all(b"SIGIO").map(|()| 0)
        }
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Returns a descriptor that tells, without waiting, which files in `folder` were opened.
pub fn watch(folder: &str) -> io::Result<File> {
    let (name, events) = (
        CString::new(folder)?,
        call!(libc::SYS_inotify_init1, libc::IN_NONBLOCK)?,
    );
    call!(
        libc::SYS_inotify_add_watch,
        events,
        name.as_ptr(),
        libc::IN_OPEN
    )?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(events as i32) })
}

pub fn trace(pid: i32) -> io::Result<c_long> {
    call!(libc::SYS_ptrace, libc::PTRACE_SEIZE, pid)
}

/// Lowers the limit on open files of `pid`.
pub fn limit(pid: i32) -> io::Result<c_long> {
    let limits = [9_u64, 9];
    call!(
        libc::SYS_prlimit64,
        pid,
        libc::RLIMIT_NOFILE,
        limits.as_ptr()
    )
}

/// Attaches the System V memory segment `key`, or with `create` makes it, for its owner alone.
pub fn shared_segment(key: i32, create: bool) -> io::Result<c_long> {
    let id = call!(
        libc::SYS_shmget,
        key,
        4096,
        if create { libc::IPC_CREAT | 0o600 } else { 0 }
    )?;
    call!(libc::SYS_shmat, id, 0, libc::SHM_RDONLY)
}

/// Maps `bytes` of `file`, or of a new System V segment, and writes to each page. With `keep` it stays mapped.
pub fn fill_shared(file: Option<&File>, bytes: usize, keep: bool) -> io::Result<()> {
    let address = match file {
        Some(file) => {
            file.set_len(bytes as u64)?;
            call!(
                libc::SYS_mmap,
                0,
                bytes,
                libc::PROT_READ | libc::PROT_WRITE,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                0
            )?
        }
        None => call!(
            libc::SYS_shmat,
            call!(libc::SYS_shmget, libc::IPC_PRIVATE, bytes, 0o600)?,
            0,
            0
        )?,
    };
    // SAFETY: the mapping is new, writable and that long, and nothing refers to it after it is unmapped.
    unsafe {
        std::ptr::write_bytes(address as *mut u8, 1, bytes);
        if !keep {
            libc::munmap(address as *mut libc::c_void, bytes);
        }
    }
    Ok(())
}

/// Opens the POSIX message queue `name` twice, and passes a message through it. A name of one letter gets a shape.
pub fn talk_through_queue(name: &str, flags: i32) -> io::Result<()> {
    let (name, shape) = (CString::new(name)?, [0 as c_long, 4, 16, 0, 0, 0, 0, 0]);
    let sender = call!(
        libc::SYS_mq_open,
        name.as_ptr(),
        libc::O_WRONLY | flags,
        0o600,
        if name.count_bytes() == 1 {
            shape.as_ptr()
        } else {
            std::ptr::null()
        }
    )?;
    let receiver = call!(
        libc::SYS_mq_open,
        name.as_ptr(),
        libc::O_RDONLY | libc::O_NONBLOCK,
        0,
        0
    )?;
    let mut message = [0u8; 8192];
    call!(libc::SYS_mq_timedsend, sender, b"hello".as_ptr(), 5, 0, 0)?;
    call!(
        libc::SYS_mq_timedreceive,
        receiver,
        message.as_mut_ptr(),
        message.len(),
        0,
        0
    )?;
    if message.starts_with(b"hello") {
        Ok(())
    } else {
        Err(io::ErrorKind::InvalidData.into())
    }
}

pub fn remove_queue(name: &str) -> io::Result<c_long> {
    let name = CString::new(name)?;
    call!(libc::SYS_mq_unlink, name.as_ptr())
}

/// Reserves address space that is never touched.
pub fn reserve(bytes: usize) -> io::Result<c_long> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    call!(
        libc::SYS_mmap,
        0,
        bytes,
        libc::PROT_READ | libc::PROT_WRITE,
        flags,
        INVALID
    )
}

pub fn landlock_version() -> io::Result<c_long> {
    call!(libc::SYS_landlock_create_ruleset, 0, 0, 1)
}

/// A call that no course needs. The arguments are harmless, and mostly invalid: the errno shows who answered.
pub fn needless(name: &str) -> io::Result<c_long> {
    let null = File::open("/dev/null")?;
    let mut zeros = [0_u64; 16];
    // With CLONE_FS the kernel itself rejects a new user namespace, so no child is made.
    let contradictory = libc::CLONE_NEWUSER | libc::CLONE_FS;
    const PROCESS_KEYRING: i32 = -2;
    match name {
        "unshare" => call!(libc::SYS_unshare, libc::CLONE_NEWUSER),
        "unshare-x32" => call!(libc::SYS_unshare | X32, libc::CLONE_NEWUSER),
        "clone" => call!(libc::SYS_clone, contradictory),
        "clone3" => {
            zeros[0] = contradictory as u64;
            call!(libc::SYS_clone3, zeros.as_ptr(), 64)
        }
        "setns" => call!(libc::SYS_setns, INVALID),
        "mount" => call!(libc::SYS_mount),
        "umount" => call!(libc::SYS_umount2, 0, INVALID),
        "open_tree" => call!(libc::SYS_open_tree, INVALID, c"".as_ptr()),
        "mount_setattr" => call!(libc::SYS_mount_setattr, INVALID, 0, INVALID),
        "bpf" => call!(libc::SYS_bpf, INVALID),
        "keyctl" => call!(libc::SYS_keyctl, 0, PROCESS_KEYRING, 1),
        "add_key" => call!(libc::SYS_add_key),
        "request_key" => call!(libc::SYS_request_key),
        "io_uring" => call!(libc::SYS_io_uring_setup, 1, zeros.as_mut_ptr()),
        "module" => call!(libc::SYS_finit_module, INVALID, c"".as_ptr()),
        "tiocsti" => call!(
            libc::SYS_ioctl,
            null.as_raw_fd(),
            libc::TIOCSTI,
            zeros.as_ptr()
        ),
        // The kernel reads only the lower half of the request.
        "tiocsti-wide" => call!(
            libc::SYS_ioctl,
            null.as_raw_fd(),
            libc::TIOCSTI | 1 << 32,
            zeros.as_ptr()
        ),
        "tioclinux" => call!(
            libc::SYS_ioctl,
            null.as_raw_fd(),
            libc::TIOCLINUX,
            zeros.as_ptr()
        ),
        "unknown" => call!(1000),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}
