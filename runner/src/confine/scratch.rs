//! The command's `$HOME` and `$TMPDIR`, on a host without mounts.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, lchown};
use std::path::Path;

use nix::fcntl::AT_FDCWD;

use crate::failure::{Result, Step};
use crate::host::account::Identity;
use crate::node::Node;
use crate::plan::Plan;
use crate::walk::{self, Fate};

/// Makes a directory that is the command's alone.
pub fn create(path: &Path, identity: &Identity) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)?;
    lchown(
        path,
        Some(identity.uid.as_raw()),
        Some(identity.gid.as_raw()),
    )
}

pub fn make(plan: &Plan, identity: &Identity) -> Result<()> {
    let mut directories = [&plan.scratch]
        .into_iter()
        .chain(Some(&plan.workdir).filter(|workdir| workdir.starts_with(&plan.scratch)));
    directories
        .try_for_each(|path| create(path, identity).step(format_args!("make {}", path.display())))
}

pub fn remove(path: &Path) -> Result<()> {
    remove_tree(path).step(format_args!("remove {}", path.display()))
}

fn remove_tree(path: &Path) -> io::Result<()> {
    match fs::remove_dir(path) {
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {
            let top = Node::open_at(AT_FDCWD, path, false)?;
            if !top.is(libc::S_IFDIR) {
                return Ok(());
            }
            top.chmod(0o700)?;
            walk::remove_below(&top, |_| Fate::Remove)?;
            fs::remove_dir(path)
        }
        // The command removed it or put something else there, which goes with its other leftovers.
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(())
        }
        result => result,
    }
}
