//! Removes what a changed uid left in the places that it shares with everyone.

use std::collections::BTreeSet;
use std::path::PathBuf;

use nix::unistd::{Uid, seteuid};

use crate::host::account::{Identity, Kind};
use crate::node::{Node, NodeId};
use crate::procfs;
use crate::sys::ipc;
use crate::walk::{self, Fate};

pub struct Leftovers {
    uid: Uid,
    directories: Vec<Node>,
    shares_ipc: bool,
    /// What a named user had there before the run.
    old_files: BTreeSet<NodeId>,
    old_objects: Vec<(ipc::Kind, i32)>,
}

fn enter_if_shared(node: &Node) -> Fate {
    if node.is(libc::S_IFDIR) && node.mode() & 0o002 != 0 { Fate::Enter } else { Fate::Skip }
}

impl Leftovers {
    pub fn watch(directories: &[PathBuf], identity: &Identity, shares_ipc: bool) -> Self {
        let directories =
            directories.iter().filter_map(|path| Node::open_at(nix::fcntl::AT_FDCWD, path, true).ok()).collect();
        let mut watch =
            Self { uid: identity.uid, directories, shares_ipc, old_files: BTreeSet::new(), old_objects: Vec::new() };
        if identity.kind == Kind::Named {
            for directory in &watch.directories {
                let _ = walk::remove_below(directory, |node| {
                    watch.old_files.extend((node.owner().0 == identity.uid).then(|| node.id()));
                    enter_if_shared(node)
                });
            }
            watch.old_objects = watch.objects();
        }
        watch
    }

    /// `lent` are the writable trees, which may lie in a shared directory and still belong to the uid.
    pub fn remove(&self, lent: &[NodeId]) {
        for directory in &self.directories {
            let _ = walk::remove_below(directory, |node| {
                match node.owner().0 == self.uid && !self.old_files.contains(&node.id()) {
                    _ if lent.contains(&node.id()) => Fate::Skip,
                    true => Fate::Remove,
                    false => enter_if_shared(node),
                }
            });
        }
        let objects: Vec<_> = self.objects().into_iter().filter(|object| !self.old_objects.contains(object)).collect();
        // A container's root may not remove another uid's.
        if !objects.is_empty() && seteuid(self.uid).is_ok() {
            for (kind, id) in objects {
                let _ = ipc::remove(kind, id);
            }
            let _ = seteuid(Uid::from_raw(0));
        }
    }

    /// The System V objects that the uid made.
    fn objects(&self) -> Vec<(ipc::Kind, i32)> {
        let tables = [(ipc::Kind::Memory, "shm"), (ipc::Kind::Semaphores, "sem"), (ipc::Kind::Queue, "msg")];
        let mut objects = Vec::new();
        for (kind, name) in tables.into_iter().filter(|(kind, _)| self.shares_ipc && ipc::any(*kind)) {
            let table = procfs::read(format!("/proc/sysvipc/{name}")).unwrap_or_default();
            let mut rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
            let Some(creator) = rows.next().and_then(|names| names.iter().position(|name| *name == "cuid")) else {
                continue;
            };
            let own = rows.filter(|row| row.get(creator).and_then(|uid| uid.parse().ok()) == Some(self.uid.as_raw()));
            objects.extend(own.filter_map(|row| Some((kind, row[1].parse().ok()?))));
        }
        objects
    }
}
