//! The accounts that tests use, and how a process becomes a host's caller.

use std::io;
use std::path::Path;

use nix::unistd::{Gid, Uid, setgroups, setresgid, setresuid};

use crate::host::{CONTAINER_CAPABILITIES, Host};
use crate::sys;

/// An account, whose group has the same name and number.
#[derive(Clone, Copy, Debug)]
pub struct User {
    pub name: &'static str,
    pub id: u32,
    pub home: &'static str,
}

/// The caller on hosts where that is an ordinary user.
pub const TEACHER: User = User {
    name: "teacher",
    id: 1700,
    home: "/home/teacher",
};
/// Somebody else.
pub const PUPIL: User = User {
    name: "pupil",
    id: 1701,
    home: "/home/pupil",
};
pub(crate) const ROOT: User = User {
    name: "root",
    id: 0,
    home: "/root",
};

/// `/etc/passwd` and `/etc/group` as they are in the folder `etc`, with our accounts in them.
pub(crate) fn account_files(etc: &Path) -> [(&'static str, String); 2] {
    let with_ours = |path: &'static str, entry: fn(User) -> String| {
        let ours = [ROOT, TEACHER, PUPIL];
        let theirs = std::fs::read_to_string(etc.join(Path::new(path).file_name().unwrap()))
            .unwrap_or_default();
        let others = theirs.lines().filter(|line| {
            !ours
                .iter()
                .any(|user| line.split(':').next() == Some(user.name))
        });
        (
            path,
            ours.into_iter()
                .map(entry)
                .chain(others.map(|line| format!("{line}\n")))
                .collect(),
        )
    };
    [
        with_ours("/etc/passwd", |User { name, id, home }| {
            format!("{name}:x:{id}:{id}::{home}:/bin/sh\n")
        }),
        with_ours("/etc/group", |User { name, id, .. }| {
            format!("{name}:x:{id}:\n")
        }),
    ]
}

/// What turns root into a host's caller. Made in advance, because it is applied between fork and exec.
#[derive(Clone)]
pub(crate) struct Caller {
    pub user: User,
    filter: Option<Vec<libc::sock_filter>>,
    contained: bool,
}

impl Caller {
    pub fn new(host: Host, emulated: bool) -> Self {
        Self {
            user: if host.is_root() { ROOT } else { TEACHER },
            filter: host.filter().filter(|_| emulated),
            contained: emulated && host.is_container(),
        }
    }

    pub fn assume(&self) -> io::Result<()> {
        // First, while this is still root: a user would need no_new_privs, which is runner's to set.
        if let Some(filter) = &self.filter {
            sys::install_filter(filter)?;
        }
        if self.contained {
            (0..64)
                .filter(|number| !CONTAINER_CAPABILITIES.contains(number))
                .for_each(sys::drop_from_bounding_set);
        }
        let (uid, gid) = (Uid::from_raw(self.user.id), Gid::from_raw(self.user.id));
        // Root is in a second group, as in many images, so that tests can see it dropped.
        let groups = [gid, Gid::from_raw(6)];
        setgroups(if uid.is_root() { &groups } else { &[] })?;
        setresgid(gid, gid, gid)?;
        Ok(setresuid(uid, uid, uid)?)
    }
}
