//! Connects the command to Unix sockets of its own, and to no others, where Landlock cannot tell them apart.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socketpair};
use nix::unistd::Pid;

use super::{Answer, Call, files, respond};
use crate::host::places::Role;
use crate::host::sockets;
use crate::node::Node;
use crate::plan::rules::Access;
use crate::{procfs, sys};

/// Each connection that has to wait takes a thread of the supervisor's.
const MOST_WAITING: usize = 64;
const UNIX_FAMILY: [u8; 2] = (libc::AF_UNIX as u16).to_ne_bytes();

pub fn connect(call: &Call) -> nix::Result<Answer> {
    let length = usize::try_from(call.int(2))
        .ok()
        .filter(|length| *length <= size_of::<libc::sockaddr_storage>())
        .ok_or(Errno::EINVAL)?;
    let mut address = call.bytes(1, length)?;
    let process = procfs::status_number(call.thread, "Tgid:").ok_or(Errno::ESRCH)?;
    let socket = sys::process::copy_descriptor(Pid::from_raw(process as i32), call.int(0))?;
    let target = match address.strip_prefix(&UNIX_FAMILY) {
        Some(name @ [0, ..]) if !is_own_abstract(name) => return Err(Errno::ECONNREFUSED),
        Some(path @ [1..=255, ..]) => Some(find_own(
            call,
            path.split(|byte| *byte == 0).next().unwrap_or(path),
        )?),
        // Only the sockets that the filter allows exist, and they reach no further than was asked.
        _ => None,
    };
    if let Some(node) = &target {
        address = [&UNIX_FAMILY, node.handle().as_os_str().as_bytes()].concat();
    }
    if Arc::strong_count(&call.broker.listener) > MOST_WAITING {
        return Err(Errno::EAGAIN);
    }
    let (listener, id) = (Arc::clone(&call.broker.listener), call.id);
    let thread = std::thread::Builder::new().spawn(move || {
        let connected = sys::files::connect(socket, &address);
        drop(target);
        respond(&listener, id, connected.map(|()| Answer::Return(0)));
    });
    thread.map(|_| Answer::Later).map_err(|_| Errno::EAGAIN)
}

/// A socket in a writable place that was not there before the run, or one that staff opened by name.
fn find_own(call: &Call, path: &[u8]) -> nix::Result<Node> {
    let node = files::find(call, libc::AT_FDCWD, path, 0)?;
    let path = node.path()?;
    let (rules, mut older) = (
        &call.broker.plan.rules,
        call.broker.situation.paths(Role::Socket),
    );
    let is_older = |path: &std::path::Path| {
        Node::open_exactly(path).is_ok_and(|older| older.id() == node.id())
    };
    let is_named = rules
        .get(&path)
        .is_some_and(|rule| matches!(rule.role, Role::ReadOnly | Role::ReadWrite));
    let is_shared = call
        .broker
        .situation
        .paths(Role::Share)
        .any(|folder| path.parent() == Some(folder));
    if is_named || is_shared || rules.access(&path) == Some(Access::Write) && !older.any(is_older) {
        Ok(node)
    } else {
        Err(Errno::EACCES)
    }
}

/// Whether every socket of that name is held by a process of the run.
fn is_own_abstract(name: &[u8]) -> bool {
    let listed: Vec<u8> = name
        .iter()
        .map(|byte| if *byte == 0 { b'@' } else { *byte })
        .collect();
    let mut held = std::collections::BTreeSet::new();
    for process in procfs::descendants() {
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", process.pid))
            .into_iter()
            .flatten()
            .flatten();
        held.extend(descriptors.filter_map(|entry| std::fs::read_link(entry.path()).ok()));
    }
    // A connection that is not accepted yet has the name too, and no inode.
    let mut inodes = sockets::named()
        .filter(|(inode, its)| *inode != 0 && *its == listed)
        .map(|(inode, _)| inode)
        .peekable();
    inodes.peek().is_some()
        && inodes.all(|inode| held.contains(std::path::Path::new(&format!("socket:[{inode}]"))))
}

/// A datagram pair could send to any address. A sequenced-packet pair keeps messages apart too, and cannot.
pub fn datagram_pair(call: &Call) -> nix::Result<Answer> {
    let flags = SockFlag::from_bits_truncate(call.int(1));
    let memory = call.memory()?;
    let (first, second) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, flags)?;
    let give = |end: OwnedFd| {
        sys::seccomp::give_descriptor(
            &call.broker.listener,
            call.id,
            end.as_fd(),
            flags.contains(SockFlag::SOCK_CLOEXEC),
        )
    };
    let numbers = [give(first)?, give(second)?].map(i32::to_ne_bytes).concat();
    memory
        .write_all_at(&numbers, call.arguments[3])
        .map_err(|_| Errno::EFAULT)?;
    Ok(Answer::Return(0))
}
