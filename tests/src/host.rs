//! The kinds of host that `runner` supports, and how a current kernel is made to look like each.

use std::fmt;
use std::str::FromStr;

use libc::{EINVAL, ENOSYS, EPERM, c_int, c_long, sock_filter};

/// Who calls `runner`, and what the kernel lets them use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// Root, with namespaces and Landlock.
    Privileged,
    /// Root in a default container: Landlock, but no namespaces.
    Docker,
    /// Root in a default container on Linux 4.14: neither.
    Gradescope,
    /// A user, with namespaces and Landlock.
    Laptop,
    /// A user, with namespaces only.
    Userns,
    /// A user, with Landlock only.
    Landlock,
    /// A user with Landlock, who can make namespaces but mount nothing in them.
    Ubuntu,
    /// A user with neither, for whom `runner` refuses.
    Bare,
}

use Host::*;

impl Host {
    pub const ALL: &[Host] = &[
        Privileged, Docker, Gradescope, Laptop, Userns, Landlock, Ubuntu, Bare,
    ];
    /// Every host on which commands run.
    pub const WORKING: &[Host] = &[
        Privileged, Docker, Gradescope, Laptop, Userns, Landlock, Ubuntu,
    ];
    pub const ROOT: &[Host] = &[Privileged, Docker, Gradescope];
    pub const USER: &[Host] = &[Laptop, Userns, Landlock, Ubuntu];
    pub const MOUNTS: &[Host] = &[Privileged, Laptop, Userns];
    pub const NO_MOUNTS: &[Host] = &[Docker, Gradescope, Landlock, Ubuntu];

    pub fn is_root(self) -> bool {
        Self::ROOT.contains(&self)
    }

    pub fn has_mounts(self) -> bool {
        Self::MOUNTS.contains(&self)
    }

    pub fn has_landlock(self) -> bool {
        !matches!(self, Gradescope | Userns | Bare)
    }

    pub(crate) fn is_container(self) -> bool {
        matches!(self, Docker | Gradescope)
    }

    fn refusals(self) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        let mut refuse = |calls, errno| refusals.push(Refusal { calls, errno });
        if !self.has_landlock() {
            // Linux 4.14 ends at statx, and has two seccomp flags.
            refuse(Calls::After(libc::SYS_statx), ENOSYS);
            let known = libc::SECCOMP_FILTER_FLAG_TSYNC | libc::SECCOMP_FILTER_FLAG_LOG;
            refuse(
                Calls::WithBits {
                    number: libc::SYS_seccomp,
                    argument: 1,
                    bits: !(known as u32),
                },
                EINVAL,
            );
        }
        if !self.has_mounts() {
            MOUNTING
                .iter()
                .for_each(|&number| refuse(Calls::One(number), EPERM));
        }
        if !self.has_mounts() && self != Ubuntu {
            refuse(Calls::One(libc::SYS_unshare), EPERM);
            refuse(
                Calls::WithBits {
                    number: libc::SYS_clone,
                    argument: 0,
                    bits: NAMESPACES as u32,
                },
                EPERM,
            );
            refuse(Calls::One(libc::SYS_clone3), ENOSYS);
        }
        if self.is_container() {
            CLOSED_BY_DOCKER
                .iter()
                .for_each(|&number| refuse(Calls::One(number), EPERM));
        }
        refusals
    }

    /// The seccomp program that removes what this host lacks, if it lacks anything.
    pub(crate) fn filter(self) -> Option<Vec<sock_filter>> {
        let refusals = self.refusals();
        (!refusals.is_empty()).then(|| compile(&refusals))
    }
}

pub(crate) fn filter_without(number: c_long, errno: c_int) -> Vec<sock_filter> {
    compile(&[Refusal {
        calls: Calls::One(number),
        errno,
    }])
}

fn compile(refusals: &[Refusal]) -> Vec<sock_filter> {
    let allow = answer(libc::SECCOMP_RET_ALLOW);
    let mut program = vec![
        load(ARCHITECTURE_OFFSET),
        unless(libc::BPF_JEQ, FOREIGN_ARCHITECTURE, 1),
        allow,
    ];
    program.extend(refusals.iter().flat_map(Refusal::instructions));
    program.push(allow);
    program
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .iter()
            .copied()
            .find(|host| host.to_string() == name)
            .ok_or_else(|| format!("no host is called {name}"))
    }
}

/// Docker's default set: chown, dac_override, fowner, fsetid, kill, setgid, setuid, setpcap, net_bind_service, net_raw,
/// sys_chroot, mknod, audit_write and setfcap.
pub(crate) const CONTAINER_CAPABILITIES: [u8; 14] =
    [0, 1, 3, 4, 5, 6, 7, 8, 10, 13, 18, 27, 29, 31];

const MOUNTING: &[c_long] = &[
    libc::SYS_mount,
    libc::SYS_pivot_root,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_fsopen,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fspick,
    libc::SYS_mount_setattr,
];

const CLOSED_BY_DOCKER: &[c_long] = &[
    libc::SYS_umount2,
    libc::SYS_setns,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_kcmp,
    libc::SYS_userfaultfd,
    libc::SYS_pidfd_getfd,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
];

const NAMESPACES: c_int = libc::CLONE_NEWNS
    | libc::CLONE_NEWCGROUP
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUSER
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET;

/// 32-bit x86 numbers its calls differently. They pass, so that only `runner` can be what stops them.
const FOREIGN_ARCHITECTURE: u32 = 0x4000_0003;

// Offsets in struct seccomp_data.
const NUMBER_OFFSET: u32 = 0;
const ARCHITECTURE_OFFSET: u32 = 4;
const ARGUMENTS_OFFSET: u32 = 16;

enum Calls {
    One(c_long),
    After(c_long),
    WithBits {
        number: c_long,
        argument: u32,
        bits: u32,
    },
}

struct Refusal {
    calls: Calls,
    errno: c_int,
}

impl Refusal {
    fn instructions(&self) -> Vec<sock_filter> {
        let mut steps = vec![load(NUMBER_OFFSET)];
        match self.calls {
            Calls::One(number) => steps.push(unless(libc::BPF_JEQ, number as u32, 1)),
            Calls::After(number) => steps.push(unless(libc::BPF_JGT, number as u32, 1)),
            Calls::WithBits {
                number,
                argument,
                bits,
            } => steps.extend([
                unless(libc::BPF_JEQ, number as u32, 3),
                load(ARGUMENTS_OFFSET + 8 * argument),
                unless(libc::BPF_JSET, bits, 1),
            ]),
        }
        steps.push(answer(libc::SECCOMP_RET_ERRNO | self.errno as u32));
        steps
    }
}

fn load(offset: u32) -> sock_filter {
    sock_filter {
        code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16,
        jt: 0,
        jf: 0,
        k: offset,
    }
}

/// Skips `skip` instructions unless the loaded word passes `test`.
fn unless(test: u32, value: u32, skip: u8) -> sock_filter {
    sock_filter {
        code: (libc::BPF_JMP | test) as u16,
        jt: 0,
        jf: skip,
        k: value,
    }
}

fn answer(verdict: u32) -> sock_filter {
    sock_filter {
        code: libc::BPF_RET as u16,
        jt: 0,
        jf: 0,
        k: verdict,
    }
}
