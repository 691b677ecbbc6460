//! What a run has borrowed, written down beforehand, so that another run can hand it back if this one is killed.
//!
//! Each run has one file of JSON lines, in a directory beside the ledger that only root can enter. It holds a lock on
//! its file, which the kernel drops when it dies. Journals are made, read and removed only during a turn of the ledger.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::errno::Errno;
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::lending::{Exception, Terms};
use super::permissions::Change;
use crate::host::account::Kind;
use crate::node::{Node, NodeId};

#[derive(Serialize, Deserialize)]
pub enum Entry {
    /// The first entry.
    Run(Borrower),
    Change(Place, Change),
    Loan(Terms),
    /// This and the next belong to the last loan.
    Exception(NodeId, Exception),
    Guest,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Borrower {
    pub uid: u32,
    pub gid: u32,
    pub kind: Kind,
    /// Its `$HOME`, on a host without mounts.
    pub scratch: Option<OsString>,
    /// The shared directories from which to remove its files.
    pub swept: Vec<OsString>,
    /// Its System V objects do not end with a namespace.
    pub shares_ipc: bool,
}

/// A path, with what tells the file that it named from any that is put there later.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    path: OsString,
    pub id: NodeId,
    birth: Option<SystemTime>,
}

impl Place {
    pub fn new(path: &Path, node: &Node) -> Self {
        Self {
            path: path.into(),
            id: node.id(),
            birth: node.birth(),
        }
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    /// `None` if the file has been removed, moved or replaced.
    pub fn open(&self) -> nix::Result<Option<Node>> {
        match Node::open_exactly(self.path()) {
            Ok(node) => Ok((node.id() == self.id && node.birth() == self.birth).then_some(node)),
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => Ok(None),
            Err(cause) => Err(cause),
        }
    }
}

pub struct Journal {
    file: File,
    path: PathBuf,
}

fn is_roots_alone(directory: &Path) -> bool {
    fs::symlink_metadata(directory)
        .is_ok_and(|it| it.is_dir() && it.uid() == 0 && it.mode() & 0o077 == 0)
}

impl Journal {
    pub fn begin(ledger: &Ledger, name: u64, borrower: &Borrower) -> io::Result<Self> {
        let directory = ledger.journals();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&directory)?;
        if !is_roots_alone(&directory) {
            return Err(io::Error::other("it is not a directory of root's alone"));
        }
        let path = directory.join(format!("{name:016x}"));
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)?;
        file.try_lock()?;
        let journal = Self { file, path };
        journal.record(&Entry::Run(borrower.clone()))?;
        Ok(journal)
    }

    /// The journals of the runs that were killed.
    pub fn abandoned(ledger: &Ledger) -> Vec<Self> {
        let directory = Some(ledger.journals()).filter(|directory| is_roots_alone(directory));
        let paths = directory
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let journals = paths.filter_map(|path| {
            Some(Self {
                file: File::open(&path).ok()?,
                path,
            })
        });
        journals
            .filter(|journal| journal.file.try_lock().is_ok())
            .collect()
    }

    pub fn record(&self, entry: &Entry) -> nix::Result<()> {
        let mut line = serde_json::to_vec(entry).map_err(|_| Errno::EINVAL)?;
        line.push(b'\n');
        (&self.file)
            .write_all(&line)
            .map_err(|cause| Errno::try_from(cause).unwrap_or(Errno::EIO))
    }

    /// A last line that was cut short describes something that was never done.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        serde_json::Deserializer::from_reader(BufReader::new(&self.file))
            .into_iter()
            .map_while(Result::ok)
    }

    pub fn discard(self) {
        let _ = fs::remove_file(&self.path);
        // This fails while another run has a journal.
        let _ = self.path.parent().map(fs::remove_dir);
    }
}
