//! System V objects and POSIX message queues.

use std::os::fd::OwnedFd;
use std::ptr::{null, null_mut};

use nix::errno::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Memory,
    Semaphores,
    Queue,
}

/// `shmget`, `semget` or `msgget`; the last takes no size.
pub fn get(kind: Kind, key: i32, size: usize, flags: i32) -> nix::Result<i32> {
    // SAFETY: all three take only numbers.
    Errno::result(unsafe {
        match kind {
            Kind::Memory => libc::shmget(key, size, flags),
            Kind::Semaphores => libc::semget(key, size as i32, flags),
            Kind::Queue => libc::msgget(key, flags),
        }
    })
}

pub fn remove(kind: Kind, id: i32) -> nix::Result<()> {
    // SAFETY: IPC_RMID uses no buffer.
    let result = unsafe {
        match kind {
            Kind::Memory => libc::shmctl(id, libc::IPC_RMID, null_mut()),
            Kind::Semaphores => libc::semctl(id, 0, libc::IPC_RMID),
            Kind::Queue => libc::msgctl(id, libc::IPC_RMID, null_mut()),
        }
    };
    Errno::result(result).map(drop)
}

/// Makes a POSIX message queue that has no name. `shape` is the number of its messages and their size.
pub fn new_queue(shape: Option<[i64; 2]>) -> nix::Result<OwnedFd> {
    let name = format!("runner-{:016x}\0", super::random()?);
    // A `mq_attr`: flags, messages, their size, the present count, and four reserved words.
    let attributes = shape.map(|[messages, size]| [0, messages, size, 0, 0, 0, 0, 0]);
    let attributes = attributes.as_ref().map_or(null(), |words| words.as_ptr());
    let flags = libc::O_RDWR | libc::O_CREAT | libc::O_EXCL | libc::O_CLOEXEC;
    // SAFETY: the name ends in NUL, the attributes are null or as long as the kernel reads, and mq_open returns a new
    // descriptor. (Given no attributes, `nix` leaves out the mode too.)
    unsafe {
        let queue = super::new_descriptor(libc::syscall(
            libc::SYS_mq_open,
            name.as_ptr(),
            flags,
            0o600,
            attributes,
        ))?;
        Errno::result(libc::syscall(libc::SYS_mq_unlink, name.as_ptr())).map(|_| queue)
    }
}
