//! Lends a writable tree to the run's uid, and hands it back.
//!
//! What is free changes owner. What an overlapping run has borrowed gets an access-list entry instead.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use nix::errno::Errno;
use nix::unistd::{Gid, Uid};

use super::ledger::Ledger;
use super::{Hindrance, acl};
use crate::failure::{Result, Step};
use crate::host::account::{Identity, Kind};
use crate::node::{Node, NodeId};
use crate::walk;

pub struct Loan<'a> {
    path: &'a Path,
    identity: &'a Identity,
    /// As it was before the loan.
    top: Node,
    /// The files whose owner was not the top's. A new file can get a removed one's inode, but not its birth time.
    exceptions: BTreeMap<NodeId, (Uid, Gid, Option<SystemTime>)>,
    is_guest: bool,
}

/// Counts the names of files that have several, to tell which have none outside the tree.
#[derive(Default)]
struct Names(BTreeMap<NodeId, u64>);

impl Names {
    fn is_last(&mut self, node: &Node) -> bool {
        if node.stat.st_nlink == 1 || node.is(libc::S_IFDIR) {
            return true;
        }
        let seen = self.0.entry(node.id()).or_default();
        *seen += 1;
        u128::from(*seen) == u128::from(node.stat.st_nlink)
    }
}

fn birth(node: &Node) -> Option<SystemTime> {
    File::from(node.fd.try_clone().ok()?).metadata().ok()?.created().ok()
}

/// Not a device, nor a socket that only its owner could use, nor a program that a change of owner would disarm.
fn can_be_lent(node: &Node) -> bool {
    [libc::S_IFDIR, libc::S_IFLNK, libc::S_IFIFO].iter().any(|kind| node.is(*kind))
        || node.is(libc::S_IFREG) && node.mode() & 0o6000 == 0
}

impl<'a> Loan<'a> {
    pub fn new(path: &'a Path, identity: &'a Identity) -> Result<Self> {
        let top = Node::open_exactly(path).step(format_args!("open {}", path.display()))?;
        Ok(Self { path, identity, top, exceptions: BTreeMap::new(), is_guest: false })
    }

    pub fn top(&self) -> &Node {
        &self.top
    }

    pub fn lend(&mut self, ledger: &Ledger) -> Result<(), Hindrance> {
        let (uid, mut names) = (self.identity.uid, Names::default());
        let mut borrowers = BTreeMap::new();
        let lent = walk::visit_tree(&self.top, |node| {
            let (owner, group) = node.owner();
            let is_free = can_be_lent(node) && names.is_last(node);
            if is_free
                && owner != uid
                && *borrowers.entry(owner.as_raw()).or_insert_with(|| ledger.another_run_has(owner))
            {
                self.is_guest = true;
                return if node.is(libc::S_IFLNK) {
                    Ok(())
                } else {
                    acl::set_user(node, uid, Some(node.mode() >> 6 & 7)).map(drop)
                };
            }
            if (is_free || owner == uid || group == self.identity.gid) && (owner, group) != self.top.owner() {
                self.exceptions.insert(node.id(), (owner, group, birth(node)));
            }
            match (is_free && owner != uid).then(|| node.chown(Some(uid), None)) {
                // What is read-only or immutable would be so for its owner too.
                Some(Err(Errno::EROFS | Errno::ENOENT)) => Ok(()),
                Some(Err(Errno::EPERM)) if node.id() != self.top.id() => Ok(()),
                result => result.unwrap_or(Ok(())),
            }
        });
        match lent {
            Err(Errno::EOPNOTSUPP) if self.is_guest => Err(Hindrance::AnotherRun),
            lent => Ok(lent.step(format_args!(
                "lend {} to the command's uid (copy the work to a local disk, or start runner as an ordinary user)",
                self.path.display()
            ))?),
        }
    }

    pub fn hand_back(&self, ledger: &Ledger) -> Result<()> {
        let Identity { uid, gid, kind, .. } = *self.identity;
        let step = format!("hand {} back to its owner", self.path.display());
        let top = self.top.again().step(&step)?;
        // If an overlapping run has the top now, it gets the new files too, and hands them on when it ends.
        let (top_uid, top_gid) = top.owner();
        let heir = (
            if top_uid == uid { self.top.owner().0 } else { top_uid },
            if top_gid == gid { self.top.owner().1 } else { top_gid },
        );
        // The command owned it, and may have locked it or opened it to all. The group's bits also mask access lists.
        if top_uid == uid && (top.mode() ^ self.top.mode()) & 0o7707 != 0 {
            let _ = top.chmod(self.top.mode());
        }
        // An overlapping run can move files past another's walk, so each also clears up for those that have ended.
        let has_company = ledger.any_run_has_ended();
        let has_ended = |id: u32| has_company && ledger.has_ended(id);
        let (mut names, mut outcome) = (Names::default(), Ok(()));
        let walked = walk::visit_tree(&top.again().step(&step)?, |node| {
            if (self.is_guest || has_company) && !node.is(libc::S_IFLNK) {
                let _ = acl::remove_users(node, |id| self.is_guest && id == uid.as_raw() || has_ended(id));
            }
            let (owner, group) = node.owner();
            let owner_is_runs = owner == uid || has_ended(owner.as_raw());
            let group_is_runs = group == gid || has_ended(group.as_raw());
            // A named user can link in a file that it owns elsewhere.
            if (owner_is_runs || group_is_runs) && (kind == Kind::Random || names.is_last(node)) {
                let exception = self
                    .exceptions
                    .get(&node.id())
                    .filter(|(owner, _, born)| *born == birth(node) && !has_ended(owner.as_raw()));
                let (new_owner, new_group) = exception.map_or(heir, |(uid, gid, _)| (*uid, *gid));
                let change = (
                    Some(new_owner).filter(|new| owner_is_runs && *new != owner),
                    Some(new_group).filter(|new| group_is_runs && *new != group),
                );
                if change != (None, None) {
                    outcome = outcome.and(node.chown(change.0, change.1));
                }
            }
            Ok(())
        });
        walked.and(outcome).step(step)
    }
}
