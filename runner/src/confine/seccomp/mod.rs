//! Which system calls fail, and which the supervisor checks. Everything else is allowed: an allow-list would
//! break with each new C library.

pub mod abi;
mod bpf;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use libc::*;
use nix::errno::Errno;

use self::bpf::Rule::{self, Allow, Ask, Fail};
use self::bpf::Table;
use crate::plan::{Guard, Syscalls};

const DENY: Rule = Fail(Errno::EPERM);
/// Programs fall back from a missing call to an older one, which a filter can look into.
const MISSING: Rule = Fail(Errno::ENOSYS);
const NO_SOCKET: Rule = Fail(Errno::EACCES);

/// Reachable without privileges, or one step from it, and of no use in a course.
const NEEDLESS: [c_long; 29] = [
    SYS_mount,
    SYS_umount2,
    SYS_pivot_root,
    SYS_chroot,
    SYS_setns,
    SYS_open_tree,
    SYS_move_mount,
    SYS_fsopen,
    SYS_fsconfig,
    SYS_fsmount,
    SYS_fspick,
    SYS_mount_setattr,
    abi::OPEN_TREE_ATTR,
    SYS_bpf,
    SYS_keyctl,
    SYS_add_key,
    SYS_request_key,
    SYS_io_uring_setup,
    SYS_io_uring_enter,
    SYS_io_uring_register,
    SYS_init_module,
    SYS_finit_module,
    SYS_delete_module,
    SYS_perf_event_open,
    SYS_userfaultfd,
    SYS_open_by_handle_at,
    SYS_fanotify_init,
    SYS_syslog,
    SYS_quotactl_fd,
];
const NEW_NAMESPACES: c_int = CLONE_NEWNS
    | CLONE_NEWCGROUP
    | CLONE_NEWUTS
    | CLONE_NEWIPC
    | CLONE_NEWUSER
    | CLONE_NEWPID
    | CLONE_NEWNET;
const TERMINAL_INJECTION: [u32; 2] = [TIOCSTI as u32, TIOCLINUX as u32];
/// `FIOSETOWN` and `SIOCSPGRP`, which name the receiver of SIGIO in memory.
const SIGNAL_REQUESTS: [u32; 2] = [0x8901, 0x8902];
/// `FS_IOC_SETFLAGS` and `SETVERSION` in both widths, `FSSETXATTR`, `ENABLE_VERITY` and `SET_ENCRYPTION_POLICY`,
/// all of which work on a file that is open only for reading.
const METADATA_REQUESTS: [u32; 7] = [
    0x4008_6602,
    0x4004_6602,
    0x4008_7602,
    0x4004_7602,
    0x401C_5820,
    0x4080_6685,
    0x800C_6613,
];
const F_SETOWN_EX: c_int = 15;
const SOCKET_TYPE: c_int = 0xF;

fn masked(
    argument: u32,
    mask: c_int,
    cases: impl IntoIterator<Item = (c_int, Rule)>,
    otherwise: Rule,
) -> Rule {
    let cases: Vec<_> = cases
        .into_iter()
        .filter(|(_, rule)| *rule != otherwise)
        .map(|(value, rule)| (value as u32, rule))
        .collect();
    if cases.is_empty() {
        otherwise
    } else {
        Rule::Match {
            argument,
            mask: mask as u32,
            cases,
            otherwise: otherwise.into(),
        }
    }
}

fn by(argument: u32, cases: impl IntoIterator<Item = (c_int, Rule)>, otherwise: Rule) -> Rule {
    masked(argument, -1, cases, otherwise)
}

/// For calls whose `argument` is a process id, or 0 for the caller.
fn ask_unless_self(argument: u32) -> Rule {
    by(argument, [(0, Allow)], Ask)
}

#[derive(Default)]
struct Rules(BTreeMap<c_long, Rule>);

impl Rules {
    fn set(&mut self, calls: &[c_long], rule: Rule) {
        self.0
            .extend(calls.iter().map(|call| (*call, rule.clone())));
    }

    fn for_policy(policy: &Syscalls) -> Self {
        let mut rules = Self::default();
        rules.set(&NEEDLESS, DENY);
        rules.set(&[SYS_clone], masked(0, NEW_NAMESPACES, [(0, Allow)], DENY));
        rules.set(
            &[SYS_unshare],
            masked(0, NEW_NAMESPACES | CLONE_NEWTIME, [(0, Allow)], DENY),
        );
        rules.set(&[SYS_clone3], MISSING);
        if policy.need_listener() {
            rules.set(
                &[SYS_seccomp],
                masked(
                    1,
                    SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int,
                    [(0, Allow)],
                    DENY,
                ),
            );
        }
        let mut requests = TERMINAL_INJECTION.to_vec();
        requests.extend(
            SIGNAL_REQUESTS
                .iter()
                .filter(|_| policy.signals != Guard::Open),
        );
        requests.extend(
            METADATA_REQUESTS
                .iter()
                .filter(|_| policy.metadata != Guard::Open),
        );
        rules.set(
            &[SYS_ioctl],
            by(
                1,
                requests.into_iter().map(|request| (request as c_int, DENY)),
                Allow,
            ),
        );
        rules.guard_sockets(policy);
        rules.guard_processes(policy);
        rules.guard_files(policy);
        rules
    }

    fn guard_sockets(&mut self, policy: &Syscalls) {
        let allow_if = |allowed| if allowed { Allow } else { NO_SOCKET };
        let by_type = |streams: Rule, datagrams| {
            masked(
                1,
                SOCKET_TYPE,
                [(SOCK_STREAM, streams.clone()), (SOCK_SEQPACKET, streams)],
                datagrams,
            )
        };
        let unix = by_type(
            allow_if(policy.unix_streams != Guard::Denied),
            allow_if(policy.unix_datagrams == Guard::Open),
        );
        // Listing the interfaces, as Java and Node do, goes through netlink and no further than the kernel.
        let netlink = by(
            2,
            [
                (NETLINK_ROUTE, Allow),
                (NETLINK_RDMA, allow_if(policy.internet)),
            ],
            NO_SOCKET,
        );
        let internet = allow_if(policy.internet);
        self.set(
            &[SYS_socket],
            by(
                0,
                [
                    (AF_UNIX, unix),
                    (AF_INET, internet.clone()),
                    (AF_INET6, internet),
                    (AF_NETLINK, netlink),
                ],
                NO_SOCKET,
            ),
        );
        let pairs = by_type(
            Allow,
            if policy.datagram_pairs == Guard::Open {
                Allow
            } else {
                Ask
            },
        );
        self.set(&[SYS_socketpair], by(0, [(AF_UNIX, pairs)], NO_SOCKET));
        if policy.unix_streams == Guard::Checked {
            self.set(&[SYS_connect], Ask);
        }
        // Its arguments are in memory. The numbers are those of socket, connect and socketpair.
        let pairs = allow_if(policy.datagram_pairs == Guard::Open);
        self.set(
            &[abi::SOCKETCALL],
            by(
                0,
                [
                    (1, NO_SOCKET),
                    (3, allow_if(policy.unix_streams == Guard::Open)),
                    (8, pairs),
                ],
                Allow,
            ),
        );
    }

    fn guard_processes(&mut self, policy: &Syscalls) {
        if policy.signals != Guard::Open {
            // The command has a session of its own, so its process groups hold nobody else.
            self.set(&[SYS_kill], ask_unless_self(0));
            self.set(
                &[
                    SYS_tkill,
                    SYS_tgkill,
                    SYS_rt_sigqueueinfo,
                    SYS_rt_tgsigqueueinfo,
                ],
                Ask,
            );
            self.set(
                &[SYS_fcntl],
                by(
                    1,
                    [(F_SETOWN, ask_unless_self(2)), (F_SETOWN_EX, DENY)],
                    Allow,
                ),
            );
            self.set(&[SYS_pidfd_send_signal], MISSING);
        }
        if policy.tuning != Guard::Open {
            let by_process = [
                SYS_prlimit64,
                SYS_sched_setaffinity,
                SYS_sched_setscheduler,
                SYS_sched_setparam,
                SYS_sched_setattr,
            ];
            self.set(&by_process, ask_unless_self(0));
            // Their first argument chooses between one process, a group and a whole user.
            self.set(&[SYS_setpriority], by(0, [(0, ask_unless_self(1))], DENY));
            self.set(&[SYS_ioprio_set], by(0, [(1, ask_unless_self(1))], DENY));
        }
        if policy.ipc != Guard::Open {
            self.set(
                &[
                    SYS_shmget,
                    SYS_shmat,
                    SYS_shmctl,
                    SYS_semget,
                    SYS_semop,
                    SYS_semtimedop,
                    SYS_semctl,
                ],
                Ask,
            );
            self.set(&[SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl], Ask);
            self.set(&[abi::IPC], DENY);
        }
        if policy.queues != Guard::Open {
            self.set(&[SYS_mq_open, SYS_mq_unlink], Ask);
        }
    }

    fn guard_files(&mut self, policy: &Syscalls) {
        if policy.landlock_alone {
            // A watch on a hidden directory would give away its names.
            self.set(&[SYS_inotify_add_watch], Fail(Errno::EACCES));
            // O_TRUNC empties a file even if it is not opened for writing, and FUSE does so before Landlock is asked.
            let not_for_writing =
                [O_RDONLY, O_ACCMODE].map(|mode| (O_TRUNC | mode, Fail(Errno::EACCES)));
            for (call, flags) in [(abi::SYS_open, 1), (SYS_openat, 2)] {
                self.set(
                    &[call],
                    masked(flags, O_TRUNC | O_ACCMODE, not_for_writing.clone(), Allow),
                );
            }
            self.set(&[SYS_openat2], MISSING);
        }
        if policy.metadata != Guard::Open {
            self.set(
                &[
                    abi::SYS_chmod,
                    SYS_fchmod,
                    SYS_fchmodat,
                    SYS_fchmodat2,
                    SYS_utimensat,
                ],
                Ask,
            );
            self.set(
                &[abi::SYS_chown, abi::SYS_lchown, SYS_fchown, SYS_fchownat],
                Ask,
            );
            self.set(
                &[
                    abi::SYS_utime,
                    abi::SYS_utimes,
                    abi::SYS_futimesat,
                    abi::NARROW_METADATA,
                ],
                MISSING,
            );
            // An access list is an attribute, and sets the mode. Programs take this errno in their stride.
            let attributes = [
                SYS_setxattr,
                SYS_lsetxattr,
                SYS_fsetxattr,
                SYS_removexattr,
                SYS_lremovexattr,
                SYS_fremovexattr,
            ];
            self.set(&attributes, Fail(Errno::EOPNOTSUPP));
            self.set(
                &[abi::SETXATTRAT, abi::REMOVEXATTRAT, abi::FILE_SETATTR],
                MISSING,
            );
        }
        if policy.truncation != Guard::Open {
            self.set(
                &[SYS_truncate],
                if policy.truncation == Guard::Checked {
                    Ask
                } else {
                    DENY
                },
            );
            self.set(&[abi::NARROW_TRUNCATE], MISSING);
        }
    }

    fn tables(&self) -> Vec<Table<'_>> {
        let from = |first: c_long| {
            self.0
                .range(first..)
                .map(|(number, rule)| (*number as u32, rule))
        };
        let mut tables = vec![Table {
            architecture: abi::NATIVE,
            rules: from(0).collect(),
            last_known: abi::LAST_KNOWN,
        }];
        if cfg!(target_arch = "x86_64") {
            let mapped = abi::FROM_I386
                .iter()
                .filter_map(|(number, native)| Some((*number, self.0.get(native)?)));
            let rules = mapped.chain(from(abi::FIRST_COMMON)).collect();
            tables.push(Table {
                architecture: abi::I386,
                rules,
                last_known: abi::LAST_KNOWN,
            });
        }
        tables
    }
}

pub fn filter(policy: &Syscalls) -> Vec<sock_filter> {
    bpf::compile(&Rules::for_policy(policy).tables())
}
