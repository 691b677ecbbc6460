//! Walks a tree that a hostile program may have built: by descriptors, never through a symlink, and at any depth.
//!
//! A deep tree has more levels than a process has descriptors. Going back up through `..` is no answer, because on a
//! bind mount the kernel then climbs to the root each time. So a few ancestors stay open, ever further apart, and the
//! others are opened again by name from the nearest of those. A tree of depth n costs about log n descriptors, and
//! log n opens for each directory.

use std::ffi::{CStr, CString};

use nix::dir::{Dir, Type};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, unlinkat};

use crate::node::{Node, NodeId};

/// How many of the nearest ancestors stay open.
const NEAREST: usize = 8;

pub enum Event<'a> {
    /// Something in `directory` that is no directory.
    File { directory: &'a Node, name: &'a CStr },
    /// A directory below the top. It is entered if the visitor answers true.
    Directory(&'a Node),
    /// All that `directory` holds has been visited.
    Finished {
        parent: &'a Node,
        name: &'a CStr,
        directory: &'a Node,
    },
    /// Some of what this directory holds could not be visited.
    Missed(&'a Node, Errno),
}

struct Level {
    name: CString,
    id: NodeId,
    node: Option<Node>,
    /// The entries that may be directories, and are still to be visited.
    pending: Vec<CString>,
}

/// Each entry's name, and whether it may be a directory.
pub fn entries(
    directory: &Node,
) -> nix::Result<impl Iterator<Item = nix::Result<(CString, bool)>> + use<>> {
    let listing = Dir::openat(
        &directory.fd,
        ".",
        OFlag::O_RDONLY | OFlag::O_CLOEXEC,
        Mode::empty(),
    )?;
    let describe = |entry: nix::dir::Entry| {
        (
            entry.file_name().to_owned(),
            matches!(entry.file_type(), None | Some(Type::Directory)),
        )
    };
    let is_dot = |entry: &nix::dir::Entry| [c".", c".."].contains(&entry.file_name());
    Ok(listing
        .into_iter()
        .filter(move |entry| !entry.as_ref().is_ok_and(is_dot))
        .map(move |entry| entry.map(describe)))
}

/// Shows `visit` everything below `top`, parents first, until it fails. Other file systems are left out.
pub fn walk(top: &Node, mut visit: impl FnMut(Event) -> nix::Result<bool>) -> nix::Result<()> {
    let mut levels = vec![enter(CString::default(), top.again()?, &mut visit)?];
    while let Some(level) = levels.last_mut() {
        let directory = level.node.as_ref().expect("the deepest level is open");
        let Some(name) = level.pending.pop() else {
            let (depth, finished) = (levels.len() - 1, levels.pop().expect("there is a level"));
            reopen(&mut levels, &mut visit)?;
            let parent = levels
                .last()
                .filter(|_| levels.len() == depth)
                .and_then(|level| level.node.as_ref());
            if let (Some(parent), Some(directory)) = (parent, &finished.node) {
                visit(Event::Finished {
                    parent,
                    name: &finished.name,
                    directory,
                })?;
            }
            continue;
        };
        match directory.child(&name) {
            Err(Errno::ENOENT) => (),
            Err(cause) => _ = visit(Event::Missed(directory, cause))?,
            Ok(node) if !node.is(libc::S_IFDIR) => {
                _ = visit(Event::File {
                    directory,
                    name: &name,
                })?
            }
            Ok(node) if node.stat.st_dev == top.stat.st_dev && visit(Event::Directory(&node))? => {
                levels.push(enter(name, node, &mut visit)?);
                close_distant(&mut levels);
            }
            Ok(_) => (),
        }
    }
    Ok(())
}

fn enter(
    name: CString,
    node: Node,
    visit: &mut impl FnMut(Event) -> nix::Result<bool>,
) -> nix::Result<Level> {
    let (mut pending, mut failure) = (Vec::new(), None);
    for entry in entries(&node)
        .inspect_err(|cause| failure = Some(*cause))
        .into_iter()
        .flatten()
    {
        match entry {
            Ok((name, true)) => pending.push(name),
            Ok((name, false)) => {
                _ = visit(Event::File {
                    directory: &node,
                    name: &name,
                })?
            }
            Err(cause) => {
                failure = Some(cause);
                break;
            }
        }
    }
    if let Some(cause) = failure.filter(|cause| *cause != Errno::ENOENT) {
        visit(Event::Missed(&node, cause))?;
    }
    Ok(Level {
        name,
        id: node.id(),
        node: Some(node),
        pending,
    })
}

/// A level whose depth is an odd multiple of `step` stays open while it is less than `NEAREST` steps away.
fn close_distant(levels: &mut [Level]) {
    let depth = levels.len() - 1;
    for step in (0..usize::BITS / 2)
        .map(|power| 1usize << power)
        .take_while(|step| NEAREST * step < depth)
    {
        let distant = depth - NEAREST * step;
        if distant % (2 * step) == step {
            levels[distant].node = None;
        }
    }
}

/// Opens the deepest level. Those that something else has moved away meanwhile are dropped.
fn reopen(
    levels: &mut Vec<Level>,
    visit: &mut impl FnMut(Event) -> nix::Result<bool>,
) -> nix::Result<()> {
    let Some(open) = levels.iter().rposition(|level| level.node.is_some()) else {
        return Ok(());
    };
    for depth in open + 1..levels.len() {
        let parent = levels[depth - 1]
            .node
            .as_ref()
            .expect("it has just been opened");
        match parent.child(&levels[depth].name) {
            Ok(node) if node.id() == levels[depth].id => levels[depth].node = Some(node),
            other => {
                if let Some(cause) = other.err().filter(|cause| *cause != Errno::ENOENT) {
                    visit(Event::Missed(parent, cause))?;
                }
                levels.truncate(depth);
                return reopen(levels, visit);
            }
        }
        close_distant(&mut levels[..=depth]);
    }
    Ok(())
}

/// Visits `top` and everything below it, parents first, until `visit` fails. A directory that cannot be read in full
/// is visited once more, with the cause.
pub fn visit_tree(
    top: &Node,
    mut visit: impl FnMut(&Node, Option<Errno>) -> nix::Result<()>,
) -> nix::Result<()> {
    visit(top, None)?;
    if !top.is(libc::S_IFDIR) {
        return Ok(());
    }
    walk(top, |event| {
        match event {
            Event::File { directory, name } => match directory.child(name) {
                Ok(node) => visit(&node, None)?,
                Err(Errno::ENOENT) => (),
                Err(cause) => visit(directory, Some(cause))?,
            },
            Event::Directory(node) => visit(node, None)?,
            Event::Missed(node, cause) => visit(node, Some(cause))?,
            Event::Finished { .. } => (),
        }
        Ok(true)
    })
}

/// What [`remove_below`] does with an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Skip,
    /// Look at what it holds, if it is a directory.
    Enter,
    /// Enter it, even if it is locked, and then remove it.
    Remove,
}

/// Removes the entries below the directory `top` that `judge` condemns.
pub fn remove_below(top: &Node, judge: impl Fn(&Node) -> Fate) -> nix::Result<()> {
    // On some file systems a removal moves the other entries, so a pass can miss a few.
    let mut removed_any = true;
    while std::mem::take(&mut removed_any) {
        walk(top, |event| {
            let (parent, name, kind) = match event {
                Event::File { directory, name }
                    if directory
                        .child(name)
                        .is_ok_and(|it| judge(&it) == Fate::Remove) =>
                {
                    (directory, name, UnlinkatFlags::NoRemoveDir)
                }
                Event::Finished {
                    parent,
                    name,
                    directory,
                } if judge(directory) == Fate::Remove => (parent, name, UnlinkatFlags::RemoveDir),
                Event::Directory(node) => {
                    let fate = judge(node);
                    if fate == Fate::Remove && node.mode() & 0o700 != 0o700 {
                        let _ = node.chmod(0o700);
                    }
                    return Ok(fate != Fate::Skip);
                }
                _ => return Ok(false),
            };
            removed_any |= unlinkat(&parent.fd, name, kind).is_ok();
            Ok(false)
        })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::PathBuf;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20, ..crate::seeded() })]

        /// Each branch starts at some depth of the one before it, so the walk comes back to levels that it closed.
        #[test]
        fn each_entry_is_visited_once_and_removed(branches in prop::collection::vec((0usize..100, 1usize..100), 1..6)) {
            let top = std::env::temp_dir().join(format!("runner-walk-{:x}", crate::sys::random()?));
            let (mut path, mut made) = (PathBuf::new(), 1);
            for (number, (start, length)) in branches.into_iter().enumerate() {
                path = path.iter().take(start).collect();
                path.extend(std::iter::repeat_n(number.to_string(), length));
                fs::create_dir_all(top.join(&path))?;
                fs::write(top.join(&path).join("file"), "")?;
                made += length + 1;
            }
            let (node, mut seen) = (Node::open_at(nix::fcntl::AT_FDCWD, &top, false)?, Vec::new());
            visit_tree(&node, |node, missed| missed.map_or(Ok(()), Err).map(|()| seen.push(node.id())))?;
            remove_below(&node, |_| Fate::Remove)?;
            fs::remove_dir(top)?;
            prop_assert_eq!(seen.len(), made);
            prop_assert_eq!(std::collections::BTreeSet::from_iter(seen).len(), made);
        }
    }
}
