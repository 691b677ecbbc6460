//! Hiding and opening paths by their permissions, for a uid that is a stranger to them.
//!
//! An access-list entry for the run's uid concerns no other run. Where the file system has no lists, the bits
//! for others are changed instead, and the ledger tells the last run that relies on them to put them back.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::Uid;
use serde::{Deserialize, Serialize};

use super::journal::{Entry, Journal, Place};
use super::ledger::Ledger;
use super::troubles::Troubles;
use super::{Hindrance, acl};
use crate::failure::{Failure, Step};
use crate::host::account::{Identity, Kind};
use crate::node::{Node, NodeId};
use crate::plan::files::Edit;
use crate::walk;

const NOTHING: u32 = 0;
const SEARCH: u32 = 1;
const READ: u32 = 4;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Change {
    Entry { before: Option<u32> },
    EntriesBelow,
    OtherBits { original: u32 },
}

pub struct Editor<'a> {
    pub identity: &'a Identity,
    pub ledger: &'a Ledger,
    pub journal: &'a Journal,
    pub changes: &'a mut Vec<(Place, Change)>,
}

impl Editor<'_> {
    pub fn apply(&mut self, edit: &Edit) -> Result<(), Hindrance> {
        let (Edit::Close(path)
        | Edit::Search(path)
        | Edit::Passage {
            directory: path, ..
        }
        | Edit::Read { path, .. }) = edit;
        let node = match Node::open_exactly(path) {
            Err(Errno::ENOENT) if matches!(edit, Edit::Close(_)) => return Ok(()),
            node => node.step(format_args!("open {}", path.display()))?,
        };
        match edit {
            Edit::Close(_) if self.is_closed(&node) => self.set_other_bits(path, &node, NOTHING),
            Edit::Close(_) => self.set(path, &node, NOTHING).map(drop),
            Edit::Search(_) => self.set(path, &node, SEARCH).map(drop),
            Edit::Read { except, .. } => self.open_for_reading(path, &node, except),
            Edit::Passage { open, lent, .. } => {
                let for_all = self.set(path, &node, SEARCH)?;
                let names = walk::entries(&node).and_then(Iterator::collect::<nix::Result<Vec<_>>>);
                for (name, _) in names.step(format_args!("list {}", path.display()))? {
                    let entry = path.join(OsStr::from_bytes(name.as_bytes()));
                    // A passage that is open to all must not lead others into this run's own directory.
                    if open.contains(&entry) || lent.contains(&entry) && !for_all {
                        continue;
                    }
                    // Neighbours come and go as other runs start and end.
                    let Some(neighbour) = node.child(&name).ok().filter(|it| !it.is(libc::S_IFLNK))
                    else {
                        continue;
                    };
                    if !self.is_closed(&neighbour)
                        || for_all && self.ledger.original_bits(neighbour.id()).is_some()
                    {
                        self.set(&entry, &neighbour, NOTHING)?;
                    }
                }
                Ok(())
            }
        }
    }

    fn is_closed(&self, node: &Node) -> bool {
        // A named user may be in the file's group, or in its list, whose mask shows as the group's bits.
        node.mode()
            & if self.identity.kind == Kind::Random {
                0o007
            } else {
                0o077
            }
            == 0
    }

    /// Writes down a change that is about to be made.
    fn announce(&mut self, path: &Path, node: &Node, change: Change) -> Result<(), Failure> {
        let place = Place::new(path, node);
        self.journal
            .record(&Entry::Change(place.clone(), change))
            .step("write down what it borrows")?;
        self.changes.push((place, change));
        Ok(())
    }

    /// Returns whether the change had to be made for every stranger.
    fn set(&mut self, path: &Path, node: &Node, bits: u32) -> Result<bool, Hindrance> {
        let mut changed = acl::user(node, self.identity.uid);
        if let Ok(before) = changed {
            self.announce(path, node, Change::Entry { before })?;
            changed = acl::set_user(node, self.identity.uid, Some(bits)).map(|()| before);
        }
        match changed {
            Ok(_) | Err(Errno::ENOENT) => Ok(false),
            Err(Errno::EOPNOTSUPP) => self.set_other_bits(path, node, bits).map(|()| true),
            Err(cause) => Err(cannot_change(path, bits, cause)),
        }
    }

    fn set_other_bits(&mut self, path: &Path, node: &Node, bits: u32) -> Result<(), Hindrance> {
        let current = node.mode() & 7;
        let original = match self.ledger.original_bits(node.id()) {
            Some(_) if current != bits => return Err(Hindrance::AnotherRun),
            original => original.unwrap_or(current),
        };
        if original != bits {
            self.announce(path, node, Change::OtherBits { original })?;
        }
        if current != bits {
            node.chmod(node.mode() & !7 | bits)
                .map_err(|cause| cannot_change(path, bits, cause))?;
        }
        self.ledger.rely_on_mode(node.id(), original);
        Ok(())
    }

    /// What is private inside a public directory stays private: `--ro /etc` must not open `/etc/shadow`.
    fn open_for_reading(
        &mut self,
        path: &Path,
        top: &Node,
        except: &[PathBuf],
    ) -> Result<(), Hindrance> {
        let (uid, gid) = top.owner();
        if top.mode() & READ != 0 {
            return self.set_other_bits(path, top, top.mode() & 7);
        } else if uid == self.identity.uid
            || gid == self.identity.gid && top.mode() & READ << 3 != 0
        {
            return Ok(());
        } else if self
            .ledger
            .original_bits(top.id())
            .is_some_and(|bits| bits & READ != 0)
        {
            return Err(Hindrance::AnotherRun);
        }
        self.announce(path, top, Change::EntriesBelow)?;
        let hidden: Vec<NodeId> = except
            .iter()
            .filter_map(|path| Some(Node::open_exactly(path).ok()?.id()))
            .collect();
        walk::visit_tree(top, |node, _| {
            let wanted = READ | node.mode() >> 6 & SEARCH;
            if is_plain(node) && node.mode() & wanted != wanted && !hidden.contains(&node.id()) {
                acl::set_user(node, self.identity.uid, Some(wanted))?;
            }
            Ok(())
        })
        .map_err(|cause| cannot_change(path, READ, cause))
    }
}

/// Takes back a change that was announced, and may not have been made.
pub fn undo(place: &Place, change: &Change, uid: Uid, ledger: &Ledger, troubles: &mut Troubles) {
    const STEP: &str = "restore the permissions of";
    let mut note = |node: &Node, result: nix::Result<()>| match result {
        Ok(()) | Err(Errno::ENOENT | Errno::EOPNOTSUPP) => Ok(()),
        Err(cause) => {
            troubles.add_below(STEP, place.path(), node, cause);
            Ok(())
        }
    };
    // Neighbours come and go, so one that is no longer there is no trouble.
    let undone = place.open().and_then(|node| match (node, *change) {
        (None, _) => Ok(()),
        (Some(node), Change::Entry { before }) => note(&node, acl::set_user(&node, uid, before)),
        (Some(top), Change::EntriesBelow) => walk::visit_tree(&top, |node, missed| match missed {
            None if is_plain(node) => note(node, acl::set_user(node, uid, None)),
            _ => note(node, missed.map_or(Ok(()), Err)),
        }),
        (Some(node), Change::OtherBits { original }) => {
            let is_needed = node.mode() & 7 != original && ledger.original_bits(place.id).is_none();
            note(
                &node,
                if is_needed {
                    node.chmod(node.mode() & !7 | original)
                } else {
                    Ok(())
                },
            )
        }
    });
    if let Err(cause) = undone {
        troubles.add(STEP, place.path(), cause.desc());
    }
}

fn is_plain(node: &Node) -> bool {
    node.is(libc::S_IFREG) || node.is(libc::S_IFDIR)
}

fn cannot_change(path: &Path, bits: u32, cause: Errno) -> Hindrance {
    let (path, cause) = (path.display(), cause.desc());
    Hindrance::Failure(Failure(match bits {
        NOTHING => format!(
            "{path} cannot be hidden: on this host only its permissions can do that, and they cannot be changed ({cause}). \
             Close it beforehand with chmod o-rwx, or put it on a writable file system."
        ),
        SEARCH => format!(
            "The command must pass through {path}, whose permissions cannot be changed ({cause}). Use a directory outside it."
        ),
        _ => format!(
            "{path} is private, and cannot be opened for this run alone ({cause}). Open it beforehand with chmod -R o+rX."
        ),
    }))
}
