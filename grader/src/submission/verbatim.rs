//! Unpacks an archive of staff's, in which nothing must be repaired or left out as a student's files would be.

use std::io::{self, Read};
use std::path::Path;

use super::entry::Entry;
use super::{Failure, archive, or_refusal};
use crate::support::error::{Context, Error, Result};
use crate::support::tree;

const MAX_BYTES: u64 = 2 << 30;

/// Fills the directory `to`, and returns the members that are no regular files inside the archive.
/// `None` if `path` is no archive.
pub fn unpack_verbatim(path: &Path, to: &Path) -> Result<Option<Vec<String>>> {
    let name = path.file_name().unwrap_or_default().display().to_string();
    let file = Entry::of_file(name, path.into());
    if !path.is_file() || !archive::is_archive(&file) {
        return Ok(None);
    }
    or_refusal(write_all(&file, to))?
        .map(Some)
        .map_err(|why| Error::Invalid(format!("cannot unpack {}: {why}", path.display())))
}

fn write_all(file: &Entry, to: &Path) -> Result<Vec<String>, Failure> {
    let listing = archive::list(file, &mut archive::Room::default())?;
    let mut room = MAX_BYTES;
    for entry in &listing.entries {
        let mode = if entry.executable { 0o755 } else { 0o644 };
        let left = entry.read(|content| {
            let mut content = content.take(room + 1);
            tree::force_file(to, Path::new(&entry.name), mode, |file| {
                io::copy(&mut content, file).map(drop)
            })?;
            Ok(content.limit())
        })?;
        room = left.checked_sub(1).ok_or_else(|| {
            Failure::Refused(format!("It holds more than {} GiB.", MAX_BYTES >> 30))
        })?;
    }
    for folder in &listing.folders {
        tree::force_dir(to, Path::new(folder)).or_fault("cannot make a folder")?;
    }
    Ok(listing.irregular)
}
