//! The files that a run's processes hold open.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Instant;

use nix::sys::statfs::{self, FsType, Statfs};

use crate::node::NodeId;
use crate::procfs::Process;

const RAMFS_MAGIC: FsType = FsType(0x8584_58f6);
/// The unit of `st_blocks`.
pub const BLOCK: u64 = 512;

pub fn is_in_memory(file_system: &Statfs) -> bool {
    [statfs::TMPFS_MAGIC, RAMFS_MAGIC].contains(&file_system.filesystem_type())
}

pub struct Unlinked {
    pub bytes: u64,
    pub is_memory: bool,
    /// It was made in a directory, as a memfd is not.
    pub had_name: bool,
}

pub struct OpenFiles {
    stdin: NodeId,
    /// At the last look.
    pub unlinked: BTreeMap<NodeId, Unlinked>,
    /// The files that the run has been seen to hold open for writing.
    pub ever_written: BTreeSet<NodeId>,
    /// The most that its processes were seen to have written, to any file or pipe.
    pub bytes_written: u64,
}

impl OpenFiles {
    pub fn new(stdin: NodeId) -> Self {
        Self {
            stdin,
            unlinked: BTreeMap::new(),
            ever_written: BTreeSet::new(),
            bytes_written: 0,
        }
    }

    pub fn look(&mut self, processes: &[Process], deadline: Option<Instant>) {
        self.unlinked.clear();
        self.bytes_written = self
            .bytes_written
            .max(processes.iter().map(Process::written).sum());
        for process in processes
            .iter()
            .take_while(|_| deadline.is_none_or(|deadline| Instant::now() < deadline))
        {
            for descriptor in fs::read_dir(process.entry("fd"))
                .into_iter()
                .flatten()
                .flatten()
            {
                self.note(&descriptor.path());
            }
        }
    }

    fn note(&mut self, descriptor: &Path) {
        let Some(file) = fs::metadata(descriptor).ok().filter(fs::Metadata::is_file) else {
            return;
        };
        let id = (file.dev(), file.ino());
        if id == self.stdin || self.unlinked.contains_key(&id) {
            return;
        }
        // FUSE goes on counting the name of a removed file, and keeps an old count of its blocks.
        let name = fs::read_link(descriptor)
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let file_system = (file.nlink() == 0 || name.ends_with(" (deleted)"))
            .then(|| statfs::statfs(descriptor).ok());
        let is_fuse = file_system
            .flatten()
            .is_some_and(|it| it.filesystem_type() == statfs::FUSE_SUPER_MAGIC);
        if file.nlink() == 0 || is_fuse {
            let bytes = if is_fuse {
                file.len()
            } else {
                file.blocks() * BLOCK
            };
            let is_memory = file_system.flatten().is_some_and(|it| is_in_memory(&it));
            self.unlinked.insert(
                id,
                Unlinked {
                    bytes,
                    is_memory,
                    had_name: !name.starts_with("/memfd:"),
                },
            );
        // The link's own mode says how the file was opened.
        } else if fs::symlink_metadata(descriptor).is_ok_and(|link| link.mode() & 0o200 != 0) {
            self.ever_written.insert(id);
        }
    }
}
