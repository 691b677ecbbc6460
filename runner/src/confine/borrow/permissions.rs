//! Hiding and opening paths by their permissions, for a uid that is a stranger to them.
//!
//! An access-list entry for the run's uid concerns no other run. Where the file system has no lists, the bits
//! for others are changed instead, and the ledger tells the last run that relies on them to put them back.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;

use super::ledger::Ledger;
use super::{Hindrance, acl};
use crate::failure::{Failure, Step};
use crate::host::account::{Identity, Kind};
use crate::node::{Node, NodeId};
use crate::plan::files::Edit;
use crate::walk::{self, Listing};

const NOTHING: u32 = 0;
const SEARCH: u32 = 1;
const READ: u32 = 4;

enum Change {
    Entry { before: Option<u32> },
    EntriesBelow,
    OtherBits { original: u32 },
}

pub struct Permissions<'a> {
    identity: &'a Identity,
    changes: Vec<(PathBuf, NodeId, Change)>,
}

impl<'a> Permissions<'a> {
    pub fn new(identity: &'a Identity) -> Self {
        Self { identity, changes: Vec::new() }
    }

    pub fn apply(&mut self, edit: &Edit, ledger: &Ledger) -> Result<(), Hindrance> {
        let (Edit::Close(path) | Edit::Search(path) | Edit::Passage { directory: path, .. } | Edit::Read { path, .. }) =
            edit;
        let node = match Node::open_exactly(path) {
            Err(Errno::ENOENT) if matches!(edit, Edit::Close(_)) => return Ok(()),
            node => node.step(format_args!("open {}", path.display()))?,
        };
        match edit {
            Edit::Close(_) if self.is_closed(&node) => self.set_other_bits(path, &node, NOTHING, ledger),
            Edit::Close(_) => self.set(path, &node, NOTHING, ledger).map(drop),
            Edit::Search(_) => self.set(path, &node, SEARCH, ledger).map(drop),
            Edit::Read { except, .. } => self.open_for_reading(path, &node, except, ledger),
            Edit::Passage { open, lent, .. } => {
                let for_all = self.set(path, &node, SEARCH, ledger)?;
                for name in Listing::open(&node).step(format_args!("list {}", path.display()))? {
                    let entry = path.join(OsStr::from_bytes(name.as_bytes()));
                    // A passage that is open to all must not lead others into this run's own directory.
                    if open.contains(&entry) || lent.contains(&entry) && !for_all {
                        continue;
                    }
                    // Neighbours come and go as other runs start and end.
                    let Some(neighbour) = node.child(&name).ok().filter(|it| !it.is(libc::S_IFLNK)) else { continue };
                    if !self.is_closed(&neighbour) || for_all && ledger.original_bits(neighbour.id()).is_some() {
                        self.set(&entry, &neighbour, NOTHING, ledger)?;
                    }
                }
                Ok(())
            }
        }
    }

    fn is_closed(&self, node: &Node) -> bool {
        // A named user may be in the file's group, or in its list, whose mask shows as the group's bits.
        node.mode() & if self.identity.kind == Kind::Random { 0o007 } else { 0o077 } == 0
    }

    /// Returns whether the change had to be made for every stranger.
    fn set(&mut self, path: &Path, node: &Node, bits: u32, ledger: &Ledger) -> Result<bool, Hindrance> {
        match acl::set_user(node, self.identity.uid, Some(bits)) {
            Ok(before) => self.changes.push((path.into(), node.id(), Change::Entry { before })),
            Err(Errno::EOPNOTSUPP) => return self.set_other_bits(path, node, bits, ledger).map(|()| true),
            Err(Errno::ENOENT) => (),
            Err(cause) => return Err(cannot_change(path, bits, cause)),
        }
        Ok(false)
    }

    fn set_other_bits(&mut self, path: &Path, node: &Node, bits: u32, ledger: &Ledger) -> Result<(), Hindrance> {
        let current = node.mode() & 7;
        let original = match ledger.original_bits(node.id()) {
            Some(_) if current != bits => return Err(Hindrance::AnotherRun),
            original => original.unwrap_or(current),
        };
        if current != bits {
            node.chmod(node.mode() & !7 | bits).map_err(|cause| cannot_change(path, bits, cause))?;
        }
        ledger.rely_on_mode(node.id(), original);
        if original != bits {
            self.changes.push((path.into(), node.id(), Change::OtherBits { original }));
        }
        Ok(())
    }

    /// What is private inside a public directory stays private: `--ro /etc` must not open `/etc/shadow`.
    fn open_for_reading(
        &mut self,
        path: &Path,
        top: &Node,
        except: &[PathBuf],
        ledger: &Ledger,
    ) -> Result<(), Hindrance> {
        let (uid, gid) = top.owner();
        if top.mode() & READ != 0 {
            return self.set_other_bits(path, top, top.mode() & 7, ledger);
        } else if uid == self.identity.uid || gid == self.identity.gid && top.mode() & READ << 3 != 0 {
            return Ok(());
        } else if ledger.original_bits(top.id()).is_some_and(|bits| bits & READ != 0) {
            return Err(Hindrance::AnotherRun);
        }
        self.changes.push((path.into(), top.id(), Change::EntriesBelow));
        let hidden: Vec<NodeId> = except.iter().filter_map(|path| Some(Node::open_exactly(path).ok()?.id())).collect();
        walk::visit_tree(top, |node| {
            let wanted = READ | node.mode() >> 6 & SEARCH;
            if is_plain(node) && node.mode() & wanted != wanted && !hidden.contains(&node.id()) {
                acl::set_user(node, self.identity.uid, Some(wanted))?;
            }
            Ok(())
        })
        .map_err(|cause| cannot_change(path, READ, cause))
    }

    pub fn take_back(&mut self, ledger: &Ledger) {
        let uid = self.identity.uid;
        for (path, id, change) in self.changes.drain(..).rev() {
            let Some(node) = Node::open_exactly(&path).ok().filter(|node| node.id() == id) else { continue };
            let _ = match change {
                Change::Entry { before } => acl::set_user(&node, uid, before).map(drop),
                Change::EntriesBelow => walk::visit_tree(&node, |node| {
                    let _ = is_plain(node).then(|| acl::set_user(node, uid, None));
                    Ok(())
                }),
                Change::OtherBits { .. } if ledger.original_bits(id).is_some() => Ok(()),
                Change::OtherBits { original } => node.chmod(node.mode() & !7 | original),
            };
        }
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
