//! System V shared memory, semaphores and message queues.

use std::ptr::null_mut;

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

/// Whether any object of this kind exists. Far quicker than reading its table in /proc.
pub fn any(kind: Kind) -> bool {
    const SHM_INFO: i32 = 14;
    // Room for `shm_info`, `seminfo` or `msginfo`, which hold the count in these words.
    let mut info = [0i32; 32];
    let buffer = info.as_mut_ptr();
    // SAFETY: each command writes one of those structures, the largest of which has 48 bytes.
    let (result, count) = unsafe {
        match kind {
            Kind::Memory => (libc::syscall(libc::SYS_shmctl, 0, SHM_INFO, buffer), 0),
            Kind::Semaphores => (libc::syscall(libc::SYS_semctl, 0, 0, libc::SEM_INFO, buffer), 7),
            Kind::Queue => (libc::syscall(libc::SYS_msgctl, 0, libc::MSG_INFO, buffer), 0),
        }
    };
    result < 0 || info[count] > 0
}
