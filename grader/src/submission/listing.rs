//! What a folder or an archive holds, before anything is copied.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Failure;
use super::entry::{Entry, Origin};
use crate::support::error::Context;
use crate::support::files::{is_clutter, is_macos_file};
use crate::support::text;
use crate::support::tree::inner_path;

/// Counted before the patterns choose, so it leaves room for a virtual environment that nobody asked for.
const MAX_ENTRIES: usize = 100_000;
const MAX_NAME_BYTES: usize = 1024;
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub struct Listing {
    /// Sorted by name.
    pub entries: Vec<Entry>,
    /// A Makefile may count on one that is empty, or that holds only what is dropped.
    pub folders: Vec<String>,
    /// Symlinks, devices, FIFOs and paths that climb out.
    pub irregular: Vec<String>,
    /// The paths of what tools leave behind, such as `hw/.git`.
    pub clutter: BTreeSet<String>,
    /// Whether `git archive` made it.
    pub is_git_export: bool,
    count: usize,
    name_bytes: usize,
}

/// What an archive says that one of its members is.
#[derive(PartialEq)]
pub enum Member {
    File,
    Folder,
    Irregular,
}

impl Listing {
    /// `excluded` are absolute paths, which may lie inside it.
    pub fn of_folder(root: &Path, excluded: &[PathBuf]) -> Result<Self, Failure> {
        let mut listing = Self::default();
        let mut waiting = vec![(root.to_owned(), String::new())];
        while let Some((dir, prefix)) = waiting.pop() {
            let unreadable = format!("cannot read {}", dir.display());
            for entry in fs::read_dir(&dir).or_fault(&unreadable)? {
                let entry = entry.or_fault(&unreadable)?;
                let (path, own_name) = (entry.path(), entry.file_name().display().to_string());
                let name = format!("{prefix}{own_name}");
                if is_clutter(&own_name) || excluded.contains(&path) {
                    listing.clutter.insert(name);
                    continue;
                }
                let metadata = entry.metadata().or_fault(&unreadable)?;
                listing.admit(&name)?;
                if metadata.is_dir() {
                    waiting.push((path, format!("{name}/")));
                    listing.folders.push(name);
                } else if metadata.is_file() {
                    listing.entries.push(Entry {
                        name,
                        size: metadata.len(),
                        executable: metadata.mode() & 0o100 != 0,
                        origin: Origin::File(path),
                    });
                } else {
                    listing.irregular.push(name);
                }
            }
        }
        Ok(listing.sorted())
    }

    /// Takes note of an archive's member. For a file that counts, returns the name that its entry must have.
    pub fn add_member(&mut self, name: &str, member: Member) -> Result<Option<String>, Failure> {
        // Some Windows tools write backslashes.
        let name = name.replace('\\', "/");
        self.admit(&name)?;
        let member = if name.ends_with('/') {
            Member::Folder
        } else {
            member
        };
        let parts: Vec<&str> = name.split('/').filter(|part| *part != ".").collect();
        if let Some(at) = parts.iter().position(|part| is_clutter(part)) {
            self.clutter.insert(parts[..=at].join("/"));
            return Ok(None);
        }
        let inner = inner_path(Path::new(&name)).map(|inner| inner.display().to_string());
        match (member, inner) {
            _ if name.contains('\0') => {}
            (Member::Folder, inner) => self.folders.extend(inner),
            (Member::File, Some(inner)) => return Ok(Some(inner)),
            _ => self.irregular.push(name),
        }
        Ok(None)
    }

    pub fn sorted(mut self) -> Self {
        self.entries.sort_by(|a, b| a.name.cmp(&b.name));
        self
    }

    /// Whether it has what macOS adds to an archive.
    pub fn has_macos_files(&self) -> bool {
        self.clutter
            .iter()
            .any(|path| path.split('/').any(is_macos_file))
    }

    fn admit(&mut self, name: &str) -> Result<(), Failure> {
        self.count += 1;
        self.name_bytes += name.len();
        let problem = if self.count > MAX_ENTRIES || self.name_bytes > MAX_ENTRIES * 150 {
            format!("has too many files and folders (the limit is {MAX_ENTRIES})")
        } else if name.split('/').count() > MAX_DEPTH {
            format!("has folders that are nested more than {MAX_DEPTH} deep")
        } else if name.len() > MAX_NAME_BYTES || !fits_a_file_system(name) {
            format!("has a name that is too long ({})", text::brief(name, 60))
        } else {
            return Ok(());
        };
        Err(Failure::Refused(format!(
            "The submission {problem}: hand in only your own files."
        )))
    }
}

pub fn fits_a_file_system(name: &str) -> bool {
    name.split('/').all(|part| part.len() <= 255)
}
