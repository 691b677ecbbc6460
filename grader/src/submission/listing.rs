//! What a folder or a zip holds, before anything is copied.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use zip::ZipArchive;

use super::Failure;
use crate::support::error::Context;
use crate::support::files::{is_clutter, is_macos_file};
use crate::support::tree::inner_path;

/// Counted before the patterns choose, so it leaves room for a virtual environment that nobody asked for.
const MAX_ENTRIES: usize = 100_000;
const MAX_NAME_BYTES: usize = 1024;
const MAX_DEPTH: usize = 64;
/// The zip's own index, which is held in memory.
const MAX_INDEX_BYTES: u64 = 24 << 20;

#[derive(Clone, Debug)]
pub struct Entry {
    /// With `/` between folders.
    pub name: String,
    /// What the listing claims. A zip can lie.
    pub size: u64,
    pub executable: bool,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub enum Origin {
    File(PathBuf),
    Zip(usize),
}

#[derive(Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    /// A Makefile may count on one that is empty, or that holds only what is dropped.
    pub folders: Vec<String>,
    /// Symlinks, devices, FIFOs and paths that climb out.
    pub irregular: Vec<String>,
    /// Whether it has what macOS adds to an archive.
    pub has_macos_files: bool,
    name_bytes: usize,
    archive: Option<ZipArchive<Metered>>,
}

impl Listing {
    /// `excluded` are absolute paths, which may lie inside it.
    pub fn of_folder(root: &Path, excluded: &[PathBuf]) -> Result<Self, Failure> {
        let mut listing = Self::default();
        let mut waiting = vec![(root.to_owned(), String::new())];
        let mut seen = 0;
        while let Some((dir, prefix)) = waiting.pop() {
            let unreadable = format!("cannot read {}", dir.display());
            for entry in fs::read_dir(&dir).or_fault(&unreadable)? {
                let entry = entry.or_fault(&unreadable)?;
                let (path, own_name) = (entry.path(), entry.file_name().display().to_string());
                listing.has_macos_files |= is_macos_file(&own_name);
                if is_clutter(&own_name) || excluded.contains(&path) {
                    continue;
                }
                let (name, metadata) = (
                    format!("{prefix}{own_name}"),
                    entry.metadata().or_fault(&unreadable)?,
                );
                seen += 1;
                listing.admit(&name, seen)?;
                if metadata.is_dir() {
                    waiting.push((path, format!("{name}/")));
                    listing.folders.push(name);
                } else if metadata.is_file() {
                    let executable = metadata.mode() & 0o100 != 0;
                    listing.entries.push(Entry {
                        name,
                        size: metadata.len(),
                        executable,
                        origin: Origin::File(path),
                    });
                } else {
                    listing.irregular.push(name);
                }
            }
        }
        listing.entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(listing)
    }

    pub fn of_zip(path: &Path) -> Result<Self, Failure> {
        let file = File::open(path).or_fault(format_args!("cannot read {}", path.display()))?;
        let allowance = Arc::new(AtomicU64::new(MAX_INDEX_BYTES));
        let opened = ZipArchive::new(Metered {
            file: BufReader::new(file),
            allowance: allowance.clone(),
        });
        if allowance.swap(u64::MAX, Ordering::Relaxed) == 0 {
            return Err(Failure::Refused(
                "The zip file is damaged, or lists far too many files.".into(),
            ));
        }
        let mut archive = opened.map_err(damaged)?;
        let mut listing = Self::default();
        for index in 0..archive.len() {
            let file = archive.by_index_raw(index).map_err(damaged)?;
            // Some Windows tools write backslashes.
            let name = file.name().map_err(damaged)?.replace('\\', "/");
            listing.admit(&name, index + 1)?;
            listing.has_macos_files |= name.split('/').any(is_macos_file);
            if name.split('/').any(is_clutter) || name.contains('\0') {
                continue;
            } else if name.ends_with('/') {
                listing
                    .folders
                    .extend(inner_path(Path::new(&name)).map(|inner| inner.display().to_string()));
                continue;
            }
            match inner_path(Path::new(&name)).filter(|_| !file.is_symlink()) {
                Some(inner) => listing.entries.push(Entry {
                    name: inner.display().to_string(),
                    size: file.size(),
                    executable: file.unix_mode().is_some_and(|mode| mode & 0o100 != 0),
                    origin: Origin::Zip(index),
                }),
                None => listing.irregular.push(name),
            }
        }
        listing.entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self {
            archive: Some(archive),
            ..listing
        })
    }

    fn admit(&mut self, name: &str, number: usize) -> Result<(), Failure> {
        self.name_bytes += name.len();
        let problem = if number > MAX_ENTRIES || self.name_bytes > MAX_ENTRIES * 150 {
            format!("has too many files and folders (the limit is {MAX_ENTRIES})")
        } else if name.split('/').count() > MAX_DEPTH {
            format!("has folders that are nested more than {MAX_DEPTH} deep")
        } else if name.len() > MAX_NAME_BYTES || name.split('/').any(|part| part.len() > 255) {
            format!(
                "has a name that is too long ({})",
                crate::support::text::brief(name, 60)
            )
        } else {
            return Ok(());
        };
        Err(Failure::Refused(format!(
            "The submission {problem}: hand in only your own files."
        )))
    }

    /// Lets `consume` read a file. An error in reading a zip is the submission's, and any other is ours.
    pub fn read<T>(
        &mut self,
        entry: &Entry,
        consume: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let copying = format!(
            "cannot copy {}",
            crate::support::text::one_line(&entry.name)
        );
        match (&entry.origin, &mut self.archive) {
            (Origin::Zip(index), Some(archive)) => {
                let mut file = Watched {
                    reader: archive.by_index(*index).map_err(damaged)?,
                    failed: false,
                };
                match consume(&mut file) {
                    Err(cause) if file.failed => Err(damaged(cause)),
                    outcome => Ok(outcome.or_fault(copying)?),
                }
            }
            (Origin::Zip(_), None) => unreachable!("only a zip's listing has a zip's entries"),
            (Origin::File(path), _) => {
                let file = File::options()
                    .read(true)
                    .custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK)
                    .open(path);
                Ok(file
                    .and_then(|mut file| consume(&mut file))
                    .or_fault(copying)?)
            }
        }
    }
}

fn damaged(cause: impl ToString) -> Failure {
    let cause = crate::support::text::brief(cause.to_string(), 200);
    Failure::Refused(format!(
        "The submission cannot be read as a zip file ({cause}): hand in a plain zip with no password."
    ))
}

/// A file from which only so much may be read.
struct Metered {
    file: BufReader<File>,
    allowance: Arc<AtomicU64>,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.allowance.load(Ordering::Relaxed);
        let read = (&mut self.file).take(left).read(buffer)?;
        self.allowance.store(left - read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

impl Seek for Metered {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.file.stream_position()
    }
}

/// Remembers whether an error came from reading.
struct Watched<R> {
    reader: R,
    failed: bool,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect_err(|_| self.failed = true)
    }
}
