//! Changes a file's mode, group, times or length for the command, if the file is in a writable place.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::*;
use nix::errno::Errno;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, truncate};

use super::{Answer, Call};
use crate::confine::seccomp::abi::{SYS_chmod, SYS_chown, SYS_lchown};
use crate::host::account::Kind;
use crate::node::Node;
use crate::plan::rules::Access;

#[allow(non_upper_case_globals)]
pub fn change(call: &Call) -> nix::Result<Answer> {
    let by_path = |flags| find(call, AT_FDCWD, call.path(0)?.as_bytes(), flags);
    let by_path_at = |flags| find(call, call.int(0), call.path(1)?.as_bytes(), flags);
    let by_descriptor = || {
        if call.int(0) < 0 {
            Err(Errno::EBADF)
        } else {
            find(call, call.int(0), b"", AT_EMPTY_PATH)
        }
    };
    // With the position of the first argument that says what to change.
    let (node, first) = match call.number {
        SYS_chmod | SYS_chown | SYS_truncate => (by_path(0)?, 1),
        SYS_lchown => (by_path(AT_SYMLINK_NOFOLLOW)?, 1),
        SYS_fchmod | SYS_fchown => (by_descriptor()?, 1),
        SYS_fchmodat => (by_path_at(0)?, 2),
        SYS_utimensat if call.arguments[1] == 0 => (by_descriptor()?, 2),
        SYS_fchmodat2 | SYS_utimensat => (by_path_at(call.int(3))?, 2),
        SYS_fchownat => (by_path_at(call.int(4))?, 2),
        _ => return Err(Errno::ENOSYS),
    };
    if !matches!(
        call.broker.plan.rules.access(&node.path()?),
        Some(Access::Write | Access::Shared)
    ) {
        return Err(if call.number == SYS_truncate {
            Errno::EACCES
        } else {
            Errno::EPERM
        });
    }
    let id = |argument| Some(call.int(argument) as u32).filter(|id| *id != u32::MAX);
    match call.number {
        SYS_chmod | SYS_fchmod | SYS_fchmodat | SYS_fchmodat2 => node.chmod(call.int(first) as u32),
        SYS_utimensat => set_times(call, &node),
        SYS_truncate => set_length(call, &node),
        // Root's supervisor is in groups that the command is not in.
        _ if call.broker.situation.identity.kind != Kind::Caller
            && id(first + 1).is_some_and(|gid| {
                gid != call.broker.situation.identity.gid.as_raw() && gid != node.stat.st_gid
            }) =>
        {
            Err(Errno::EPERM)
        }
        _ => node.chown(
            id(first).map(Uid::from_raw),
            id(first + 1).map(Gid::from_raw),
        ),
    }
    .map(|()| Answer::Return(0))
}

/// What `path` means to the caller, from its `directory` descriptor.
pub fn find(call: &Call, directory: i32, path: &[u8], flags: i32) -> nix::Result<Node> {
    let process = PathBuf::from(format!("/proc/{}", call.thread));
    let start = if directory == AT_FDCWD {
        process.join("cwd")
    } else {
        process.join(format!("fd/{directory}"))
    };
    let path = Path::new(OsStr::from_bytes(path));
    let follow = flags & AT_SYMLINK_NOFOLLOW == 0;
    // The C library reaches descriptors through /proc/self, which would be the supervisor here.
    match path
        .strip_prefix("/proc/self")
        .or(path.strip_prefix("/proc/thread-self"))
    {
        Ok(own) => Node::open_at(nix::fcntl::AT_FDCWD, &process.join(own), follow),
        _ if path.as_os_str().is_empty() && flags & AT_EMPTY_PATH != 0 => {
            Node::open_at(nix::fcntl::AT_FDCWD, &start, true)
        }
        _ if path.is_absolute() => Node::open_at(nix::fcntl::AT_FDCWD, path, follow),
        _ => Node::open_at(
            Node::open_at(nix::fcntl::AT_FDCWD, &start, true)?.fd,
            path,
            follow,
        ),
    }
}

fn set_times(call: &Call, node: &Node) -> nix::Result<()> {
    let mut times = [TimeSpec::UTIME_NOW; 2];
    if call.arguments[2] != 0 {
        let bytes = call.bytes(2, 32)?;
        let word = |index: usize| i64::from_ne_bytes(bytes.as_chunks().0[index]);
        // A 32-bit program leaves half of the nanoseconds' word unset.
        times = [0, 2].map(|index| TimeSpec::new(word(index), (word(index + 1) as i32).into()));
    }
    utimensat(
        nix::fcntl::AT_FDCWD,
        &node.handle(),
        &times[0],
        &times[1],
        UtimensatFlags::FollowSymlink,
    )
}

fn set_length(call: &Call, node: &Node) -> nix::Result<()> {
    let length = call.arguments[1] as i64;
    if call
        .broker
        .situation
        .request
        .max_file_size
        .0
        .is_some_and(|limit| length > limit as i64)
    {
        return Err(Errno::EFBIG);
    }
    truncate(&node.handle(), length)
}
