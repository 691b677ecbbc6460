//! Entering namespaces. Trying is the only probe: Ubuntu, for one, makes a user namespace and then denies its use.

use std::fs;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

use super::account::Caller;
use crate::sys;

/// What the supervisor is forked into.
pub fn flags(caller: &Caller) -> CloneFlags {
    let user = if caller.is_root() {
        CloneFlags::empty()
    } else {
        CloneFlags::CLONE_NEWUSER
    };
    user | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID
}

/// Makes the new namespaces usable. An error means that this host has none that are.
pub fn settle_in(caller: &Caller, private_ipc: bool) -> std::io::Result<()> {
    if !caller.is_root() {
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{0} {0} 1", caller.uid))?;
        fs::write("/proc/self/gid_map", format!("{0} {0} 1", caller.gid))?;
    }
    if private_ipc {
        unshare(CloneFlags::CLONE_NEWIPC)?;
    }
    mount(
        None::<&str>,
        "/",
        None::<&str>,
        MsFlags::MS_REC | MsFlags::MS_PRIVATE,
        None::<&str>,
    )?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    Ok(mount(
        Some("proc"),
        "/proc",
        Some("proc"),
        flags,
        None::<&str>,
    )?)
}

/// Some clusters allow every namespace but this one.
pub fn leave_network() -> bool {
    let left = unshare(CloneFlags::CLONE_NEWNET).is_ok();
    if left {
        // Should this fail, the command reaches less, not more.
        let _ = sys::raise_loopback();
    }
    left
}
