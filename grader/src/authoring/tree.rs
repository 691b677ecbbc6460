//! A folder that is planned in full before any of it is written, so that a failure leaves nothing half made.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;

use crate::support::error::{Context, Error, Result};

const MAX_FILES: usize = 60_000;
const MAX_BYTES: u64 = 2 << 30;
/// What version control, editors and file managers leave behind.
const LITTER: [&str; 4] = [".git", ".DS_Store", "__MACOSX", "__pycache__"];

enum Entry {
    Folder,
    Bytes { bytes: Vec<u8>, executable: bool },
    Copy { source: PathBuf, executable: bool },
}

impl Entry {
    fn is_executable(&self) -> bool {
        matches!(
            self,
            Self::Bytes {
                executable: true,
                ..
            } | Self::Copy {
                executable: true,
                ..
            }
        )
    }

    fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Folder => Ok(()),
            Self::Bytes { bytes, .. } => out.write_all(bytes),
            Self::Copy { source, .. } => io::copy(&mut File::open(source)?, out).map(drop),
        }
    }
}

#[derive(Default)]
pub struct Tree {
    entries: BTreeMap<PathBuf, Entry>,
    copied_bytes: u64,
}

impl Tree {
    pub fn text(&mut self, path: impl AsRef<Path>, text: impl Into<String>) {
        self.bytes(path, text.into().into_bytes(), false);
    }

    pub fn script(&mut self, path: impl AsRef<Path>, text: impl Into<String>) {
        self.bytes(path, text.into().into_bytes(), true);
    }

    pub fn bytes(&mut self, path: impl AsRef<Path>, bytes: Vec<u8>, executable: bool) {
        self.entries
            .insert(path.as_ref().into(), Entry::Bytes { bytes, executable });
    }

    /// Plans a copy of a file or a folder, with links followed. `keep` is asked about each path on the way.
    pub fn copy(
        &mut self,
        source: &Path,
        path: impl AsRef<Path>,
        mut keep: impl FnMut(&Path) -> bool,
    ) -> Result<()> {
        let path = path.as_ref();
        if !path
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(Error::Invalid(format!(
                "{} would lie outside the new folder",
                path.display()
            )));
        }
        let mut is_wanted =
            |file: &Path| !LITTER.iter().any(|name| file.ends_with(name)) && keep(file);
        for entry in WalkDir::new(source)
            .follow_links(true)
            .into_iter()
            .filter_entry(|it| is_wanted(it.path()))
        {
            let file = entry
                .or_invalid(format_args!("cannot copy {}", source.display()))?
                .into_path();
            let inner = file
                .strip_prefix(source)
                .expect("the walk stays under its root");
            let target = path
                .components()
                .chain(inner.components())
                .filter(|part| *part != Component::CurDir);
            self.plan(target.collect(), file)?;
        }
        Ok(())
    }

    fn plan(&mut self, path: PathBuf, source: PathBuf) -> Result<()> {
        let refuse = |why: &str| {
            Err(Error::Invalid(format!(
                "cannot copy {}: {why}",
                source.display()
            )))
        };
        let metadata =
            fs::metadata(&source).or_invalid(format_args!("cannot read {}", source.display()))?;
        self.copied_bytes += metadata.len();
        if self.entries.len() >= MAX_FILES || self.copied_bytes > MAX_BYTES {
            return refuse(&format!(
                "the limits are {MAX_FILES} files and {} GiB in all",
                MAX_BYTES >> 30
            ));
        } else if path.to_str().is_none() {
            return refuse("its name is not UTF-8; rename it");
        } else if metadata.is_file() {
            self.entries.insert(
                path,
                Entry::Copy {
                    source,
                    executable: metadata.permissions().mode() & 0o100 != 0,
                },
            );
        } else if !metadata.is_dir() {
            return refuse("it is neither a regular file nor a folder; remove it");
        } else if path != Path::new("") {
            self.entries.insert(path, Entry::Folder);
        }
        Ok(())
    }

    /// Whether `path`, or anything under it, is planned.
    pub fn contains(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        self.entries
            .range(path.to_owned()..)
            .next()
            .is_some_and(|(first, _)| first.starts_with(path))
    }

    pub fn executables(&self) -> impl Iterator<Item = &str> {
        self.entries
            .iter()
            .filter(|(_, entry)| entry.is_executable())
            .filter_map(|(path, _)| path.to_str())
    }

    /// Writes the files into `folder`, which may exist, unless one of them is there already.
    pub fn create(&self, folder: &Path) -> Result<()> {
        if folder.exists() && !folder.is_dir() {
            return Err(Error::Invalid(format!(
                "{} is a file: name a new folder",
                folder.display()
            )));
        }
        let is_taken = |path: &Path, entry: &Entry| match entry {
            Entry::Folder => path.symlink_metadata().is_ok_and(|found| !found.is_dir()),
            _ => path.symlink_metadata().is_ok(),
        };
        let paths = self
            .entries
            .iter()
            .map(|(path, entry)| (folder.join(path), entry));
        if let Some((taken, _)) = paths.clone().find(|(path, entry)| is_taken(path, entry)) {
            return Err(Error::Invalid(format!(
                "{} exists already, so nothing was written: name a new folder",
                taken.display()
            )));
        }
        let mut made = Vec::new();
        let outcome = paths.into_iter().try_for_each(|(path, entry)| {
            create_entry(&path, entry, &mut made)
                .or_fault(format_args!("cannot write {}", path.display()))
        });
        if outcome.is_err() {
            for path in made.iter().rev() {
                // The first error is the one to report.
                let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
            }
        }
        outcome
    }

    /// Writes the files into a temporary folder inside `parent`.
    pub fn stage(&self, parent: &Path) -> Result<TempDir> {
        let staged = tempfile::Builder::new()
            .prefix(".grader-")
            .permissions(Permissions::from_mode(0o777))
            .tempdir_in(parent)
            .or_fault(format_args!("cannot write in {}", parent.display()))?;
        self.create(staged.path())?;
        Ok(staged)
    }

    /// Makes `folder` hold these files and no others. What it held stays until they are all written.
    pub fn replace(&self, folder: &Path) -> Result<()> {
        if !folder.exists() {
            return self.create(folder);
        }
        let folder = folder
            .canonicalize()
            .or_fault(format_args!("cannot find {}", folder.display()))?;
        let parent = folder.parent().unwrap_or(&folder);
        let (new, old) = (self.stage(parent)?, Tree::default().stage(parent)?);
        let swap = || {
            fs::rename(&folder, old.path())?;
            fs::rename(new.path(), &folder)
                .or_else(|error| fs::rename(old.path(), &folder).and(Err(error)))
        };
        swap().or_fault(format_args!("cannot replace {}", folder.display()))
    }

    /// The same files give the same bytes: no entry has a time.
    pub fn zip(&self, out: impl Read + Write + Seek) -> Result<()> {
        let mut archive = zip::ZipWriter::new(out);
        for (path, entry) in &self.entries {
            let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
            let name = path.to_string_lossy();
            let mut add = || -> io::Result<()> {
                match entry {
                    Entry::Folder => {
                        archive.add_directory(name.as_ref(), options.unix_permissions(0o755))?
                    }
                    _ if entry.is_executable() => {
                        archive.start_file(&name, options.unix_permissions(0o755))?
                    }
                    _ => archive.start_file(&name, options.unix_permissions(0o644))?,
                }
                entry.write_to(&mut archive)
            };
            add().or_fault(format_args!("cannot put {name} into the zip"))?;
        }
        archive.finish().map(drop).or_fault("cannot finish the zip")
    }
}

fn create_entry(path: &Path, entry: &Entry, made: &mut Vec<PathBuf>) -> io::Result<()> {
    let is_folder = matches!(entry, Entry::Folder);
    let folders = path.ancestors().skip(usize::from(!is_folder));
    let missing: Vec<&Path> = folders
        .take_while(|folder| *folder != Path::new("") && !folder.exists())
        .collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        made.push(folder.into());
    }
    if !is_folder {
        let mode = if entry.is_executable() { 0o777 } else { 0o666 };
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(path)?;
        made.push(path.into());
        entry.write_to(&mut file)?;
    }
    Ok(())
}
