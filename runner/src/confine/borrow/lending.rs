//! Lends a writable tree to the run's uid, and hands it back.
//!
//! What is free changes owner. What an overlapping run has borrowed gets an access-list entry instead.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use nix::errno::Errno;
use nix::unistd::{Gid, Uid};
use serde::{Deserialize, Serialize};

use super::journal::{Borrower, Entry, Journal, Place};
use super::ledger::Ledger;
use super::troubles::Troubles;
use super::{Hindrance, acl};
use crate::failure::{Result, Step};
use crate::host::account::{Identity, Kind};
use crate::node::{Node, NodeId};
use crate::walk;

const HAND_BACK: &str = "hand back";

/// The top of a tree, as it was before the loan.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub place: Place,
    pub owner: (u32, u32),
    mode: u32,
}

/// A file whose owner was not the top's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Exception {
    owner: (u32, u32),
    birth: Option<SystemTime>,
}

pub struct Loan {
    pub terms: Terms,
    /// Held from the start, because the command may be able to move it. A run that was killed has lost it.
    top: Option<Node>,
    pub exceptions: BTreeMap<NodeId, Exception>,
    /// Some of the files were another run's at the time.
    pub is_guest: bool,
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

fn owner_of(node: &Node) -> (u32, u32) {
    (node.stat.st_uid, node.stat.st_gid)
}

/// Not a device, nor a socket that only its owner could use, nor a program that a change of owner would disarm.
fn can_be_lent(node: &Node) -> bool {
    [libc::S_IFDIR, libc::S_IFLNK, libc::S_IFIFO]
        .iter()
        .any(|kind| node.is(*kind))
        || node.is(libc::S_IFREG) && node.mode() & 0o6000 == 0
}

impl Loan {
    pub fn new(path: &Path) -> Result<Self> {
        let top = Node::open_exactly(path).step(format_args!("open {}", path.display()))?;
        let terms = Terms {
            place: Place::new(path, &top),
            owner: owner_of(&top),
            mode: top.mode(),
        };
        Ok(Self {
            top: Some(top),
            ..Self::recall(terms)
        })
    }

    /// A loan that a journal describes.
    pub fn recall(terms: Terms) -> Self {
        Self {
            terms,
            top: None,
            exceptions: BTreeMap::new(),
            is_guest: false,
        }
    }

    pub fn lend(
        &mut self,
        identity: &Identity,
        ledger: &Ledger,
        journal: &Journal,
    ) -> Result<(), Hindrance> {
        let Some(top) = &self.top else { return Ok(()) };
        let (uid, mut names) = (identity.uid, Names::default());
        let mut borrowers = BTreeMap::new();
        let lend_one = |node: &Node, missed: Option<Errno>| {
            // What root cannot read, as on some network file systems, it cannot lend either.
            if let Some(cause) = missed {
                return if node.id() == top.id() {
                    Err(cause)
                } else {
                    Ok(())
                };
            }
            let (owner, group) = node.owner();
            let is_free = can_be_lent(node) && names.is_last(node);
            if is_free
                && owner != uid
                && *borrowers
                    .entry(owner.as_raw())
                    .or_insert_with(|| ledger.another_run_has(owner))
            {
                if !std::mem::replace(&mut self.is_guest, true) {
                    journal.record(&Entry::Guest)?;
                }
                return if node.is(libc::S_IFLNK) {
                    Ok(())
                } else {
                    acl::set_user(node, uid, Some(node.mode() >> 6 & 7))
                };
            }
            if (is_free || owner == uid || group == identity.gid)
                && owner_of(node) != self.terms.owner
            {
                let exception = Exception {
                    owner: owner_of(node),
                    birth: node.birth(),
                };
                journal.record(&Entry::Exception(node.id(), exception))?;
                self.exceptions.insert(node.id(), exception);
            }
            match (is_free && owner != uid).then(|| node.chown(Some(uid), None)) {
                // What is read-only or immutable would be so for its owner too.
                Some(Err(Errno::EROFS | Errno::ENOENT)) => Ok(()),
                Some(Err(Errno::EPERM)) if node.id() != top.id() => Ok(()),
                result => result.unwrap_or(Ok(())),
            }
        };
        match journal.record(&Entry::Loan(self.terms.clone())).and_then(|()| walk::visit_tree(top, lend_one)) {
            Err(Errno::EOPNOTSUPP) if self.is_guest => Err(Hindrance::AnotherRun),
            lent => Ok(lent.step(format_args!(
                "lend {} to the command's uid (copy the work to a local disk, or start runner as an ordinary user)",
                self.terms.place.path().display()
            ))?),
        }
    }

    pub fn hand_back(&self, borrower: &Borrower, ledger: &Ledger, troubles: &mut Troubles) {
        let path = self.terms.place.path();
        let top = self
            .top
            .as_ref()
            .map_or_else(|| self.terms.place.open(), |top| top.again().map(Some));
        match top.and_then(|top| {
            top.map(|top| self.hand_back_from(&top, borrower, ledger, troubles))
                .transpose()
        }) {
            Ok(Some(())) => (),
            Ok(None) => {
                let cause = "it has been moved, replaced or removed since. If it was moved, its files still belong to uid";
                troubles.add(HAND_BACK, path, format_args!("{cause} {}", borrower.uid));
            }
            Err(cause) => troubles.add(HAND_BACK, path, cause.desc()),
        }
    }

    fn hand_back_from(
        &self,
        top: &Node,
        borrower: &Borrower,
        ledger: &Ledger,
        troubles: &mut Troubles,
    ) -> nix::Result<()> {
        let (Borrower { uid, gid, kind, .. }, path) = (borrower, self.terms.place.path());
        let mut note = |step, node: &Node, result: nix::Result<()>| match result {
            Ok(()) | Err(Errno::ENOENT) => (),
            Err(cause) => troubles.add_below(step, path, node, cause),
        };
        // If an overlapping run has the top now, it gets the new files too, and hands them on when it ends.
        let (top_uid, top_gid) = owner_of(top);
        let heir = (
            if top_uid == *uid {
                self.terms.owner.0
            } else {
                top_uid
            },
            if top_gid == *gid {
                self.terms.owner.1
            } else {
                top_gid
            },
        );
        // The command owned it, and may have locked it or opened it to all. The group's bits also mask access lists.
        if top_uid == *uid && (top.mode() ^ self.terms.mode) & 0o7707 != 0 {
            note("restore the mode of", top, top.chmod(self.terms.mode));
        }
        // An overlapping run can move files past another's walk, so each also clears up for those that have ended.
        let has_company = ledger.any_run_has_ended();
        let has_ended = |id: u32| has_company && ledger.has_ended(id);
        let mut names = Names::default();
        walk::visit_tree(&top.again()?, |node, missed| {
            if let Some(cause) = missed {
                note("hand back all that is in", node, Err(cause));
                return Ok(());
            }
            if (self.is_guest || has_company) && !node.is(libc::S_IFLNK) {
                let removed =
                    acl::remove_users(node, |id| self.is_guest && id == *uid || has_ended(id));
                note("restore the access list of", node, removed);
            }
            let (owner, group) = owner_of(node);
            let (owner_is_runs, group_is_runs) = (
                owner == *uid || has_ended(owner),
                group == *gid || has_ended(group),
            );
            // A named user can link in a file that it owns elsewhere.
            if (owner_is_runs || group_is_runs) && (*kind == Kind::Random || names.is_last(node)) {
                let exception = self.exceptions.get(&node.id());
                let exception =
                    exception.filter(|it| it.birth == node.birth() && !has_ended(it.owner.0));
                let (new_owner, new_group) = exception.map_or(heir, |it| it.owner);
                let new_owner =
                    (owner_is_runs && new_owner != owner).then_some(Uid::from_raw(new_owner));
                let new_group =
                    (group_is_runs && new_group != group).then_some(Gid::from_raw(new_group));
                if new_owner.is_some() || new_group.is_some() {
                    note(HAND_BACK, node, node.chown(new_owner, new_group));
                }
            }
            Ok(())
        })
    }
}
