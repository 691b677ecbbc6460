//! The files of a whole class, in one zip or folder. Unlike a submission, it is not refused for what one file is.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;
use walkdir::os::unix::MetadataExt;
use zip::ZipArchive;

use super::archive::Metered;
use super::entry::{Entry, Origin};
use super::listing::{Listing, Member};
use super::{Failure, or_refusal};
use crate::support::error::{Context, Error, Result};
use crate::support::{text, tree};

const MAX_FILES: usize = 250_000;
/// The zip's own index, which is held in memory.
const MAX_INDEX_BYTES: u64 = 48 << 20;

/// One file of a bundle.
#[derive(Clone)]
pub struct Packed {
    entry: Entry,
    is_regular: bool,
    /// It changes when the content does: a file's time, or a member's checksum.
    stamp: SystemTime,
}

/// Every file, by its path.
pub fn list(path: &Path) -> Result<Vec<Packed>> {
    let listed = if path.is_dir() {
        list_folder(path)
    } else {
        list_zip(path)
    };
    let mut files = listed.or_invalid(format_args!("cannot read {}", path.display()))?;
    files.sort_by(|one, other| one.name().cmp(other.name()));
    Ok(files)
}

fn too_many() -> io::Error {
    io::Error::other(format!("it has more than {MAX_FILES} files"))
}

fn list_folder(root: &Path) -> io::Result<Vec<Packed>> {
    let mut files = Vec::new();
    for found in WalkDir::new(root).min_depth(1) {
        let found = found?;
        let file = found.metadata()?;
        if file.is_dir() {
            continue;
        } else if files.len() == MAX_FILES {
            return Err(too_many());
        }
        let name = found.path().strip_prefix(root).unwrap_or(found.path());
        files.push(Packed {
            is_regular: file.is_file(),
            stamp: file.modified()?,
            entry: Entry {
                name: name.display().to_string(),
                size: file.len(),
                executable: file.mode() & 0o100 != 0,
                origin: Origin::File(found.into_path()),
            },
        });
    }
    Ok(files)
}

fn list_zip(path: &Path) -> io::Result<Vec<Packed>> {
    let damaged = |cause| {
        io::Error::other(format!(
            "it is damaged, or is not a zip file ({cause}); download it again"
        ))
    };
    let (file, allowance) = Metered::new(BufReader::new(File::open(path)?), MAX_INDEX_BYTES);
    let opened = ZipArchive::new(file);
    if allowance.swap(u64::MAX, Ordering::Relaxed) == 0 {
        return Err(io::Error::other(format!(
            "it is damaged, or its list of files takes more than {} MB",
            MAX_INDEX_BYTES >> 20
        )));
    }
    let shared = Arc::new(Mutex::new(opened.map_err(damaged)?));
    let mut zip = shared.lock().expect("nobody else has it yet");
    let mut files = Vec::new();
    for index in 0..zip.len() {
        let file = zip.by_index_raw(index).map_err(damaged)?;
        if file.encrypted() {
            return Err(io::Error::other(
                "it is encrypted; unpack it with its password, and name the folder",
            ));
        } else if file.is_dir() {
            continue;
        } else if files.len() == MAX_FILES {
            return Err(too_many());
        }
        files.push(Packed {
            is_regular: !file.is_symlink(),
            stamp: SystemTime::UNIX_EPOCH + Duration::from_secs(file.crc32().into()),
            entry: Entry {
                name: file.name().map_err(damaged)?.replace('\\', "/"),
                size: file.size(),
                executable: file.unix_mode().is_some_and(|mode| mode & 0o100 != 0),
                origin: Origin::Zip(shared.clone(), index),
            },
        });
    }
    Ok(files)
}

impl Packed {
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    pub fn size(&self) -> u64 {
        self.entry.size
    }

    pub fn renamed(&self, name: &str) -> Self {
        let mut renamed = self.clone();
        renamed.entry.name = name.into();
        renamed
    }

    pub fn read<T>(&self, consume: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> Result<T> {
        let read = self.entry.read(|file| consume(&mut file.take(self.size())));
        or_refusal(read)?.map_err(|_| Error::Invalid(self.damage()))
    }

    fn damage(&self) -> String {
        format!(
            "The file {} is damaged in the download; download it again.",
            text::brief(self.name(), 100)
        )
    }

    fn write(&self, to: &Path, name: &str) -> Result<(), Failure> {
        let mode = if self.entry.executable { 0o755 } else { 0o644 };
        let mut size = 0;
        let written = self.entry.read(|content| {
            tree::force_file(to, Path::new(name), mode, |file| {
                // One byte more reaches the end, where the checksum is tested, or shows that the size was a lie.
                size = io::copy(&mut content.take(self.size() + 1), file)?;
                file.set_modified(self.stamp)
            })
        });
        match written {
            Ok(()) if size == self.size() => Ok(()),
            Ok(()) | Err(Failure::Refused(_)) => Err(Failure::Refused(self.damage())),
            ours => ours,
        }
    }
}

/// Writes one student's files into the directory `to`, less links and paths that leave it. The inner error says why these
/// files cannot be had.
pub fn unpack(files: &[Packed], to: &Path) -> Result<Result<(), String>> {
    let mut listing = Listing::default();
    let mut regular = files.iter().filter(|file| file.is_regular);
    or_refusal(regular.try_for_each(
        |file| match listing.add_member(file.name(), Member::File)? {
            Some(name) => file.write(to, &name),
            None => Ok(()),
        },
    ))
}
