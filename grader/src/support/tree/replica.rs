//! A copy of a work directory that a person may open, and that commands can run in.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::{Snapshot, force_file, read_regular};

/// Larger files are not searched for the original's path.
const MOST_TEXT: u64 = 1 << 20;

impl Snapshot {
    /// Like [`Self::copy_to`], with the links that stay inside. Returns the other links and the pipes, which it left out.
    pub fn replicate(&self, to: &Path) -> io::Result<Vec<PathBuf>> {
        self.copy_to(to)?;
        let mut left_out = Vec::new();
        for (path, metadata) in &self.entries {
            if metadata.is_dir() || metadata.is_file() {
                continue;
            }
            match self.inner_target(path).filter(|_| metadata.is_symlink()) {
                Some(target) => symlink(target, to.join(path))?,
                None => left_out.push(path.clone()),
            }
        }
        Ok(left_out)
    }

    /// The way from a link to what it finally names, through real folders only.
    fn inner_target(&self, link: &Path) -> Option<PathBuf> {
        let real = self.root.join(link).canonicalize().ok()?;
        let up = link.iter().skip(1).map(|_| Path::new(".."));
        let down = real.strip_prefix(&self.root).ok()?;
        Some(PathBuf::from_iter(up.chain([Path::new("."), down])))
    }

    /// Has its text files name its own folder where they name `original`, as those of CMake do.
    pub fn relocate(&self, original: &Path) -> io::Result<bool> {
        let (old, new) = (original.to_string_lossy(), self.root.to_string_lossy());
        let mut has_changed = false;
        for (path, metadata) in &self.entries {
            let bytes = read_regular(&self.root, path, MOST_TEXT).unwrap_or_default();
            let text = String::from_utf8(bytes).unwrap_or_default();
            if text.contains(&*old) && !text.contains('\0') {
                force_file(&self.root, path, metadata.mode() & 0o755, |file| {
                    file.write_all(text.replace(&*old, &new).as_bytes())?;
                    file.set_modified(metadata.modified()?)
                })?;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// Hands a listing to `read`, and then puts back the modes that listing had to change, which a later test may look at.
    pub fn without_trace<T>(
        root: &Path,
        read: impl FnOnce(&Self) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut snapshot = Self {
            root: root.into(),
            entries: Vec::new(),
        };
        let outcome = snapshot.list().and_then(|()| read(&snapshot));
        // From the bottom up, so that each directory is closed to others for as long as paths lead through it.
        for (path, metadata) in snapshot.entries.iter().rev() {
            let path = root.join(path);
            if !metadata.is_symlink() && path.symlink_metadata()?.mode() != metadata.mode() {
                fs::set_permissions(path, metadata.permissions())?;
            }
        }
        outcome
    }
}
