//! What this kernel and this caller allow, found out by trying.

pub mod account;
pub mod namespaces;
pub mod places;
pub mod sockets;

use std::os::unix::fs::MetadataExt;

use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
use nix::net::if_::InterfaceFlags;

use crate::sys;

/// Landlock's first ABI cannot allow a rename between directories, which honest programs need.
pub const FIRST_USABLE_LANDLOCK: u32 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct Host {
    pub seccomp: bool,
    /// A filter can hand calls to the supervisor (Linux 5.0).
    pub listener: bool,
    /// The supervisor can take a copy of the command's descriptors (Linux 5.6; not in a default container).
    pub copies_descriptors: bool,
    /// The Landlock ABI that really works; 0 if there is none.
    pub landlock: u32,
    /// The supervisor is PID 1 of its own mount and PID namespaces, and can mount in them.
    pub namespaces: bool,
    /// It has an empty network namespace too.
    pub network_namespace: bool,
    /// Reading a process's environment takes the right to trace it. Under gVisor it does not.
    pub guards_environments: bool,
    /// No interface but loopback is up.
    pub offline: bool,
}

impl Host {
    /// Everything but namespaces, which the supervisor tries by entering them. Interfaces are listed only if
    /// `ask_offline` is set, because that takes as long as all the rest.
    pub fn probe(ask_offline: bool) -> Self {
        Self {
            seccomp: sys::seccomp::can_filter(),
            listener: sys::seccomp::can_listen(),
            copies_descriptors: sys::process::can_copy_descriptors(),
            landlock: working_landlock_abi(),
            guards_environments: std::fs::metadata("/proc/self/environ")
                .is_ok_and(|file| file.mode() & 0o044 == 0),
            namespaces: false,
            network_namespace: false,
            offline: ask_offline && is_offline(),
        }
    }

    pub fn has_landlock(&self) -> bool {
        self.landlock >= FIRST_USABLE_LANDLOCK
    }

    pub fn landlock_covers_truncation(&self) -> bool {
        self.landlock >= 3
    }

    /// Signals and abstract Unix sockets.
    pub fn landlock_has_scopes(&self) -> bool {
        self.landlock >= 6
    }

    pub fn landlock_covers_socket_paths(&self) -> bool {
        self.landlock >= 9
    }
}

fn working_landlock_abi() -> u32 {
    // Some RHEL 9 kernels claim ABI 6 and reject its signal scope.
    let scopes_work = || {
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        ruleset
            .scope(Scope::Signal | Scope::AbstractUnixSocket)
            .and_then(Ruleset::create)
            .is_ok()
    };
    match sys::landlock_abi().unwrap_or(0) {
        6.. if !scopes_work() => 5,
        abi => abi,
    }
}

fn is_offline() -> bool {
    nix::ifaddrs::getifaddrs().is_ok_and(|mut interfaces| {
        interfaces.all(|it| {
            it.flags.contains(InterfaceFlags::IFF_LOOPBACK)
                || !it.flags.contains(InterfaceFlags::IFF_UP)
        })
    })
}
