//! System V objects and POSIX message queues.

use std::os::fd::{IntoRawFd, OwnedFd};
use std::ptr::null_mut;

use nix::errno::Errno;
use nix::mqueue::{MQ_OFlag, MqAttr, mq_open, mq_unlink};
use nix::sys::stat::Mode;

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
    let name = format!("/runner-{:016x}", super::random()?);
    let flags = MQ_OFlag::O_RDWR | MQ_OFlag::O_CREAT | MQ_OFlag::O_EXCL | MQ_OFlag::O_CLOEXEC;
    let attributes = shape.map(|[messages, size]| MqAttr::new(0, messages, size, 0));
    let queue = mq_open(name.as_str(), flags, Mode::S_IRUSR | Mode::S_IWUSR, attributes.as_ref())?;
    // SAFETY: on Linux a queue is a descriptor, and `into_raw_fd` has given this new one up.
    let queue = unsafe { super::new_descriptor(queue.into_raw_fd().into()) };
    mq_unlink(name.as_str()).and(queue)
}
