//! A directory's listing, within limits.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use runner::Size;

use super::{create, create_dir, make_readable, take_over};

const MAX_ENTRIES: usize = 100_000;
const MAX_BYTES: u64 = 2 << 30;
/// Leaves room below PATH_MAX for the directory that it is copied to.
const MAX_PATH: usize = 2048;

/// Sockets are left out.
pub struct Snapshot {
    pub(super) root: PathBuf,
    /// Each directory comes before what it holds.
    pub(super) entries: Vec<(PathBuf, Metadata)>,
}

impl Snapshot {
    /// `QuotaExceeded` means that it holds too much, which the error's text names.
    pub fn take(root: &Path) -> io::Result<Self> {
        let mut snapshot = Self {
            root: root.into(),
            entries: Vec::new(),
        };
        snapshot.list().map(|()| snapshot)
    }

    pub(super) fn list(&mut self) -> io::Result<()> {
        let Self { root, entries } = self;
        let too_much = |what: String| Err(io::Error::new(ErrorKind::QuotaExceeded, what));
        let (mut seen, mut bytes) = (0, 0u64);
        let mut waiting = vec![PathBuf::new()];
        while let Some(dir) = waiting.pop() {
            take_over(&root.join(&dir))?;
            for entry in fs::read_dir(root.join(&dir))? {
                let entry = entry?;
                let (path, metadata) = (dir.join(entry.file_name()), entry.metadata()?);
                seen += 1;
                bytes = bytes.saturating_add(
                    if metadata.is_dir() { 0 } else { metadata.len() }
                        + path.as_os_str().len() as u64,
                );
                if seen > MAX_ENTRIES {
                    return too_much(format!("more than {MAX_ENTRIES} files"));
                } else if bytes > MAX_BYTES {
                    return too_much(format!("more than {} of files", Size(Some(MAX_BYTES))));
                } else if path.as_os_str().len() > MAX_PATH.min(MAX_PATH * 10_000 / seen) {
                    return too_much("folders that are nested too deeply".into());
                }
                if metadata.is_dir() {
                    waiting.push(path.clone());
                } else if metadata.is_file() {
                    make_readable(&entry.path(), &metadata)?;
                } else if !metadata.is_symlink() && !metadata.file_type().is_fifo() {
                    continue;
                }
                entries.push((path, metadata));
            }
        }
        Ok(())
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.entries
            .iter()
            .filter(|(_, metadata)| metadata.is_file())
            .map(|(path, _)| path.as_path())
    }

    /// About how much room a copy takes.
    pub fn bytes(&self) -> u64 {
        self.entries
            .iter()
            .map(|(_, metadata)| metadata.len().next_multiple_of(4096))
            .sum()
    }

    /// Fills the empty directory `to` with the folders and regular files, for a reader that is outside the sandbox.
    pub fn copy_to(&self, to: &Path) -> io::Result<()> {
        for (path, metadata) in &self.entries {
            if metadata.is_dir() {
                create_dir(&to.join(path))?;
            } else if metadata.is_file() {
                create(&to.join(path), metadata.mode() & 0o755 | 0o400, |file| {
                    io::copy(&mut File::open(self.root.join(path))?, file)?;
                    file.set_modified(metadata.modified()?)
                })?;
            }
        }
        Ok(())
    }
}
