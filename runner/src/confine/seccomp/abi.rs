//! System call numbers. Rules are written for the native ones, and 32-bit x86 calls are mapped onto those.

use libc::c_long;

/// `file_setattr`, of Linux 6.17. Later calls fail as on an older kernel, because nobody has vetted them.
pub const LAST_KNOWN: u32 = 469;

// From 424 up, every architecture has the same numbers. `libc` lacks these.
pub const SETXATTRAT: c_long = 463;
pub const REMOVEXATTRAT: c_long = 466;
pub const OPEN_TREE_ATTR: c_long = 467;
pub const FILE_SETATTR: c_long = 469;
pub const FIRST_COMMON: c_long = 424;

// Made-up numbers, for 32-bit calls that have no native twin.
pub const SOCKETCALL: c_long = -1;
pub const IPC: c_long = -2;
pub const NARROW_METADATA: c_long = -3;
pub const NARROW_TRUNCATE: c_long = -4;

pub const I386: u32 = 0x4000_0003;

#[cfg(target_arch = "aarch64")]
pub use aarch64::*;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

#[cfg(target_arch = "aarch64")]
#[allow(non_upper_case_globals)]
mod aarch64 {
    use libc::c_long;

    pub const NATIVE: u32 = 0xC000_00B7;
    /// 32-bit Arm programs are not run.
    pub const FROM_I386: &[(u32, c_long)] = &[];

    // Calls that only older architectures have.
    pub const SYS_open: c_long = -10;
    pub const SYS_chmod: c_long = -11;
    pub const SYS_chown: c_long = -12;
    pub const SYS_lchown: c_long = -13;
    pub const SYS_utime: c_long = -14;
    pub const SYS_utimes: c_long = -15;
    pub const SYS_futimesat: c_long = -16;
    pub const SYS_epoll_wait: c_long = -17;
    pub const SYS_pause: c_long = -18;
    pub const SYS_poll: c_long = -19;
    pub const SYS_select: c_long = -20;
}

#[cfg(target_arch = "x86_64")]
mod x86_64 {
    use libc::*;
    pub use libc::{
        SYS_chmod, SYS_chown, SYS_epoll_wait, SYS_futimesat, SYS_lchown, SYS_open, SYS_pause,
        SYS_poll, SYS_select, SYS_utime, SYS_utimes,
    };

    use super::{IPC, NARROW_METADATA, NARROW_TRUNCATE, SOCKETCALL};

    pub const NATIVE: u32 = 0xC000_003E;

    /// Every 32-bit call below 424 that does the job of a native call with a rule, from `syscall_32.tbl`.
    #[rustfmt::skip]
    pub const FROM_I386: &[(u32, c_long)] = &[
        (5, SYS_open), (15, SYS_chmod), (16, NARROW_METADATA), (21, SYS_mount), (22, SYS_umount2), (30, SYS_utime),
        (37, SYS_kill), (52, SYS_umount2), (54, SYS_ioctl), (55, SYS_fcntl), (61, SYS_chroot), (92, SYS_truncate),
        (94, SYS_fchmod), (95, NARROW_METADATA), (97, SYS_setpriority), (102, SOCKETCALL), (103, SYS_syslog),
        (117, IPC), (120, SYS_clone), (128, SYS_init_module), (129, SYS_delete_module), (154, SYS_sched_setparam),
        (156, SYS_sched_setscheduler), (178, SYS_rt_sigqueueinfo), (182, NARROW_METADATA), (193, NARROW_TRUNCATE),
        (198, SYS_lchown), (207, SYS_fchown), (212, SYS_chown), (217, SYS_pivot_root), (221, SYS_fcntl),
        (226, SYS_setxattr), (227, SYS_lsetxattr), (228, SYS_fsetxattr), (235, SYS_removexattr),
        (236, SYS_lremovexattr), (237, SYS_fremovexattr), (238, SYS_tkill), (241, SYS_sched_setaffinity),
        (270, SYS_tgkill), (271, SYS_utimes), (277, SYS_mq_open), (278, SYS_mq_unlink), (286, SYS_add_key),
        (287, SYS_request_key), (288, SYS_keyctl), (289, SYS_ioprio_set), (292, SYS_inotify_add_watch),
        (295, SYS_openat), (298, SYS_fchownat),
        (299, SYS_futimesat), (306, SYS_fchmodat), (310, SYS_unshare), (320, NARROW_METADATA),
        (335, SYS_rt_tgsigqueueinfo), (336, SYS_perf_event_open), (338, SYS_fanotify_init), (340, SYS_prlimit64),
        (342, SYS_open_by_handle_at), (346, SYS_setns), (350, SYS_finit_module), (351, SYS_sched_setattr),
        (354, SYS_seccomp), (357, SYS_bpf), (359, SYS_socket), (360, SYS_socketpair), (362, SYS_connect),
        (374, SYS_userfaultfd), (393, SYS_semget), (394, SYS_semctl), (395, SYS_shmget), (396, SYS_shmctl),
        (397, SYS_shmat), (399, SYS_msgget), (400, SYS_msgsnd), (401, SYS_msgrcv), (402, SYS_msgctl),
        (412, SYS_utimensat), (420, SYS_semtimedop),
    ];
}

/// The native call that does what this one does.
pub fn to_native(architecture: u32, number: i32) -> c_long {
    let mapped = FROM_I386
        .iter()
        .find(|(narrow, _)| architecture == I386 && *narrow == number as u32);
    mapped.map_or(number.into(), |(_, native)| *native)
}
