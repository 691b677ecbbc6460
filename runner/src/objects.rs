//! The System V objects of this IPC namespace, and which of them a run made.

use std::collections::BTreeMap;

use nix::unistd::{Pid, Uid, seteuid};

use crate::host::account;
use crate::procfs::{self, Process};
use crate::sys::ipc::{self, Kind};

/// What the kernel keeps for one semaphore.
const SEMAPHORE_BYTES: u64 = 64;

pub struct Object {
    pub kind: Kind,
    pub id: i32,
    /// The memory that it holds.
    pub bytes: u64,
    creator: Uid,
    /// Known for a segment only.
    creating_process: Option<Pid>,
}

pub fn all() -> Vec<Object> {
    let mut objects = Vec::new();
    for (kind, name) in [
        (Kind::Memory, "shm"),
        (Kind::Semaphores, "sem"),
        (Kind::Queue, "msg"),
    ] {
        let table = procfs::read(format!("/proc/sysvipc/{name}")).unwrap_or_default();
        let mut rows = table.lines().map(str::split_whitespace);
        let Some(headings) = rows.next() else {
            continue;
        };
        objects.extend(rows.filter_map(|row| {
            let cells: BTreeMap<&str, &str> = headings.clone().zip(row.clone()).collect();
            let number = |heading| cells.get(heading)?.parse::<u64>().ok();
            let amount = |heading| number(heading).unwrap_or(0);
            Some(Object {
                kind,
                id: row.clone().nth(1)?.parse().ok()?,
                bytes: amount("rss")
                    + amount("swap")
                    + amount("cbytes")
                    + amount("nsems") * SEMAPHORE_BYTES,
                creator: Uid::from_raw(number("cuid")? as u32),
                creating_process: number("cpid").map(|pid| Pid::from_raw(pid as i32)),
            })
        }));
    }
    objects
}

/// Tells a run's objects by the uid that made them.
pub struct Maker {
    uid: Uid,
    /// What a named user had before the run. `None` for a uid that is the run's alone.
    older: Option<Vec<(Kind, i32)>>,
}

impl Maker {
    /// To be called before the command starts.
    pub fn new(uid: Uid, kind: account::Kind) -> Self {
        let older = || {
            all()
                .into_iter()
                .filter(|it| it.creator == uid)
                .map(|it| (it.kind, it.id))
                .collect()
        };
        Self {
            uid,
            older: (kind != account::Kind::Random).then(older),
        }
    }

    /// `inside` are the run's processes.
    pub fn has_made(&self, object: &Object, inside: &[Process]) -> bool {
        let is_outside =
            |pid| inside.iter().all(|process| process.pid != pid) && Process::read(pid).is_some();
        let is_anothers = |older: &Vec<(Kind, i32)>| {
            older.contains(&(object.kind, object.id))
                || object.creating_process.is_some_and(is_outside)
        };
        object.creator == self.uid && !self.older.as_ref().is_some_and(is_anothers)
    }

    pub fn remove_all(&self) {
        let made: Vec<Object> = all()
            .into_iter()
            .filter(|object| self.has_made(object, &[]))
            .collect();
        // A container's root may not remove another uid's.
        if !made.is_empty() && seteuid(self.uid).is_ok() {
            for object in made {
                let _ = ipc::remove(object.kind, object.id);
            }
            let _ = seteuid(Uid::from_raw(0));
        }
    }
}
