//! Removes what a random uid left in the directories that it shares with everyone.

use std::ffi::OsString;

use nix::fcntl::AT_FDCWD;
use nix::unistd::Uid;

use crate::node::{Node, NodeId};
use crate::walk::{self, Fate};

/// `lent` are the writable trees, which may lie in a shared directory and still belong to the uid. Only the uid's own
/// files go, so a directory that has been replaced can do no harm.
pub fn sweep(directories: &[OsString], uid: Uid, lent: &[NodeId]) {
    for directory in directories
        .iter()
        .flat_map(|path| Node::open_at(AT_FDCWD, path.as_os_str(), true))
    {
        let _ = walk::remove_below(&directory, |node| match node.owner().0 == uid {
            _ if lent.contains(&node.id()) => Fate::Skip,
            true => Fate::Remove,
            false if node.mode() & 0o002 != 0 => Fate::Enter,
            false => Fate::Skip,
        });
    }
}
