//! Walks a tree that a hostile program may have built: by descriptors, never through a symlink, at any
//! depth, and with memory that does not grow with its width.

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::os::fd::OwnedFd;

use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, Whence, lseek, unlinkat};

use crate::node::{Node, NodeId};
use crate::sys;

/// Directories below this depth are closed while their children are walked, and found again through `..`.
const OPEN_LEVELS: usize = 32;

/// The names in one directory, less `.` and `..`.
pub struct Listing {
    fd: OwnedFd,
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// Where the entry after the last one returned is.
    position: i64,
}

impl Listing {
    pub fn open(directory: &Node) -> nix::Result<Self> {
        let fd = openat(&directory.fd, ".", OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())?;
        Ok(Self { fd, buffer: vec![0; 4096], unread: 0..0, position: 0 })
    }

    fn unlink(&self, name: &CStr, kind: UnlinkatFlags) -> bool {
        unlinkat(&self.fd, name, kind).is_ok()
    }
}

impl Iterator for Listing {
    type Item = CString;

    fn next(&mut self) -> Option<CString> {
        loop {
            if self.unread.is_empty() {
                self.unread = 0..sys::files::read_directory(&self.fd, &mut self.buffer).ok()?;
            }
            // A `linux_dirent64`: inode, next position, length, type, name.
            let record = &self.buffer[self.unread.clone()];
            self.position = i64::from_ne_bytes(record.get(8..16)?.try_into().ok()?);
            self.unread.start += usize::from(u16::from_ne_bytes([record[16], record[17]]));
            let name = CStr::from_bytes_until_nul(&record[19..]).ok()?;
            if name != c"." && name != c".." {
                return Some(name.into());
            }
        }
    }
}

/// What a walk does with an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Skip,
    /// Look at what it holds, if it is a directory.
    Enter,
    /// Enter it, even if it is locked, and then remove it.
    Remove,
}

enum Parent {
    Open(Listing),
    Closed { id: NodeId, position: i64 },
}

impl Parent {
    /// `None` if an overlapping run has moved `child` out of this directory.
    fn reopen(self, child: &Listing) -> Option<Listing> {
        match self {
            Self::Open(listing) => Some(listing),
            Self::Closed { id, position } => {
                let parent = Node::open_at(&child.fd, "..", false).ok().filter(|parent| parent.id() == id)?;
                let listing = Listing::open(&parent).ok()?;
                lseek(&listing.fd, position, Whence::SeekSet).ok()?;
                Some(listing)
            }
        }
    }
}

/// Asks `judge` about everything below `top`, parents first, and returns whether anything was removed.
/// Other file systems that are mounted below `top` are left out.
fn traverse(top: &Node, mut judge: impl FnMut(&Node) -> nix::Result<Fate>) -> nix::Result<bool> {
    let mut listing = Listing::open(top)?;
    let mut parents: Vec<(Parent, Option<CString>)> = Vec::new();
    let mut removed_any = false;
    loop {
        let Some(name) = listing.next() else {
            let Some((parent, condemned)) = parents.pop() else { return Ok(removed_any) };
            if let Some(parent) = parent.reopen(&listing) {
                listing = parent;
                removed_any |= condemned.is_some_and(|name| listing.unlink(&name, UnlinkatFlags::RemoveDir));
            }
            continue;
        };
        let Ok(node) = Node::open_at(&listing.fd, name.as_c_str(), false) else { continue };
        if !node.is(libc::S_IFDIR) {
            removed_any |= judge(&node)? == Fate::Remove && listing.unlink(&name, UnlinkatFlags::NoRemoveDir);
            continue;
        }
        let fate = if node.stat.st_dev == top.stat.st_dev { judge(&node)? } else { Fate::Skip };
        if fate == Fate::Remove && node.mode() & 0o700 != 0o700 {
            let _ = node.chmod(0o700);
        }
        if fate != Fate::Skip
            && let Ok(child) = Listing::open(&node)
        {
            let parent = std::mem::replace(&mut listing, child);
            let parent = match parents.len() {
                0..OPEN_LEVELS => Parent::Open(parent),
                _ => Parent::Closed { position: parent.position, id: Node::new(parent.fd)?.id() },
            };
            parents.push((parent, (fate == Fate::Remove).then_some(name)));
        }
    }
}

/// Visits `top` and everything below it, parents first, until `visit` fails.
pub fn visit_tree(top: &Node, mut visit: impl FnMut(&Node) -> nix::Result<()>) -> nix::Result<()> {
    visit(top)?;
    if top.is(libc::S_IFDIR) {
        traverse(top, |node| visit(node).map(|()| Fate::Enter))?;
    }
    Ok(())
}

/// Removes the entries below the directory `top` that `judge` condemns.
pub fn remove_below(top: &Node, mut judge: impl FnMut(&Node) -> Fate) -> nix::Result<()> {
    // On some file systems a removal moves the other entries, so a pass can miss a few.
    while traverse(top, |node| Ok(judge(node)))? {}
    Ok(())
}
