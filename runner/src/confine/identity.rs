//! Becoming the command's user.

use std::io;
use std::path::Path;

use caps::CapSet;
use nix::unistd::{AccessFlags, Uid, access, setfsgid, setfsuid, setgroups, setresgid, setresuid};

use crate::failure::{Result, Step, refuse};
use crate::host::account::{Identity, Kind};
use crate::plan::files::Edit;

/// For good: no group or capability is kept, and no program can give one back.
pub fn assume(identity: &Identity) -> Result<()> {
    let Identity { uid, gid, .. } = *identity;
    if identity.kind != Kind::Caller {
        let change = || {
            setgroups(&[])
                .and_then(|()| setresgid(gid, gid, gid))
                .and_then(|()| setresuid(uid, uid, uid))
        };
        change().step(format_args!("change to uid {uid} and gid {gid}"))?;
    } else if Uid::current() != uid {
        refuse!("runner must not be setuid. Remove the bit with chmod u-s.");
    }
    // The ambient set is always a subset of these.
    for set in [CapSet::Effective, CapSet::Inheritable, CapSet::Permitted] {
        caps::clear(None, set)
            .map_err(io::Error::other)
            .step("drop its capabilities")?;
    }
    nix::sys::prctl::set_no_new_privs().step("forbid new privileges")
}

/// Some file systems store permissions that they do not enforce, so the result is tried as the command's user.
pub fn check_hidden(edits: &[Edit]) -> Result<()> {
    let allows =
        |path: &Path, flags: &[AccessFlags]| flags.iter().any(|flag| access(path, *flag).is_ok());
    for edit in edits {
        let (Edit::Close(path)
        | Edit::Passage {
            directory: path, ..
        }) = edit
        else {
            continue;
        };
        let closed = matches!(edit, Edit::Close(_));
        if allows(path, &[AccessFlags::R_OK, AccessFlags::W_OK])
            || closed && allows(path, &[AccessFlags::X_OK])
        {
            refuse!(
                "{} is still open to the command after its permissions were changed. Put it on a file system that enforces \
                 them, and in a group that the command's user is not in.",
                path.display()
            );
        }
    }
    Ok(())
}

/// Does `work` with the command's rights to files. A container's root needs that to look into its processes.
pub fn with_file_rights<T>(identity: &Identity, work: impl FnOnce() -> T) -> T {
    if identity.kind == Kind::Caller {
        return work();
    }
    let (gid, uid) = (setfsgid(identity.gid), setfsuid(identity.uid));
    let result = work();
    setfsuid(uid);
    setfsgid(gid);
    result
}
