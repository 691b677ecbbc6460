//! A submission, as students really hand it in: a folder or an archive, copied safely into a directory of ours.
//!
//! `listing` and `archive` say what it holds, and `wanted` what staff expect. `select` and `unpack` find the work, `strays`
//! and `products` name what must have no effect, and `copy` writes the rest.

mod archive;
pub mod bundle;
mod copy;
mod entry;
mod java;
mod listing;
mod names;
mod products;
mod python;
mod repositories;
mod select;
mod strays;
#[cfg(test)]
mod tests;
mod unpack;
mod verbatim;
mod wanted;
mod wrapper;
mod write;

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use archive::{has_archive_name, tar_stem};
use entry::{Entry, Origin};
use listing::Listing;
pub use verbatim::unpack_verbatim;
use wanted::Wanted;

use crate::model::assignment::{Part, Rules, Supplied, staff_files};
use crate::support::error::{Context, Error, Result};
use crate::support::text;
use crate::support::tree;

/// What came of copying a submission. All sentences are for the student.
#[derive(Debug, Default)]
pub struct Intake {
    pub files: Vec<String>,
    pub notes: Vec<String>,
    /// Names the files that were not asked for. That is only worth saying if something turns out to be missing.
    pub note_on_unwanted: Option<String>,
    /// Why it cannot be graded: it is too large or damaged, or lacks a required file.
    pub refusal: Option<String>,
}

enum Failure {
    /// The submission's fault.
    Refused(String),
    Ours(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Ours(error)
    }
}

/// Parts our faults from the submission's, whose reason is the inner error.
fn or_refusal<T>(outcome: Result<T, Failure>) -> Result<Result<T, String>> {
    match outcome {
        Ok(done) => Ok(Ok(done)),
        Err(Failure::Refused(why)) => Ok(Err(why)),
        Err(Failure::Ours(error)) => Err(error),
    }
}

/// `What happened: a, b.`, if it happened to any file.
fn note_on(what: &str, names: &[impl AsRef<str>]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{what}: {}.", text::list(names)))
}

pub struct Submission {
    /// The listing, or why there can be none.
    listing: Result<Listing, String>,
}

impl Submission {
    /// Lists a folder, an archive or one file of source code. What is `excluded` is not part of it, even if it lies inside.
    pub fn open(path: &Path, excluded: &[PathBuf]) -> Result<Self> {
        let path = path.canonicalize().or_invalid(format_args!(
            "cannot find the submission {}",
            path.display()
        ))?;
        let name = path.file_name().unwrap_or_default().display().to_string();
        let file = Entry::of_file(name, path.clone());
        let listed = if path.is_dir() {
            Listing::of_folder(&path, excluded)
        } else if path.is_file() && archive::is_archive(&file) {
            archive::list(&file, &mut archive::Room::default())
        } else if path.is_file() && (names::is_work(&file.name) || file.name.ends_with(".ipynb")) {
            let mut listing = Listing::default();
            listing.entries.push(file);
            Ok(listing)
        } else {
            return Err(Error::Invalid(format!(
                "the submission {} is neither a folder, a zip or tar archive, nor a file of source code",
                path.display()
            )));
        };
        or_refusal(listed).map(|listing| Self { listing })
    }

    pub fn empty() -> Self {
        Self {
            listing: Ok(Listing::default()),
        }
    }

    /// Enters the folders that hold everything, whatever the rules would say. Returns their path.
    pub fn enter_lone_folder(&mut self) -> Option<String> {
        let Listing {
            entries, folders, ..
        } = self.listing.as_mut().ok()?;
        let (first, last) = (&entries.first()?.name, &entries.last()?.name);
        let folder = first[..=first.find('/')?].to_owned();
        last.starts_with(&folder).then(|| {
            entries
                .iter_mut()
                .for_each(|entry| drop(entry.name.drain(..folder.len())));
            *folders = folders
                .iter()
                .filter_map(|name| Some(name.strip_prefix(&folder)?.to_owned()))
                .collect();
            folder
        })
    }

    /// The files of a folder that `rules` take, less its binaries: each name, and where the file is.
    /// Records hold a hash of these, so any change in the choice outdates them.
    fn sources(&self, rules: &Rules) -> Vec<(String, PathBuf)> {
        let Ok(listing) = &self.listing else {
            return Vec::new();
        };
        let source = |(name, entry): (String, Entry)| {
            let is_source = !products::is_common_binary(&entry.start(8))
                && !name.ends_with(".class")
                && !name.ends_with('~');
            match entry.origin {
                Origin::File(path) if is_source => Some((name, path)),
                _ => None,
            }
        };
        let files = select::select(listing, &Wanted::literally(rules)).files;
        files.into_iter().filter_map(source).collect()
    }

    /// Copies everything into the directory `to`, for staff's test `script`. An error is never the student's fault.
    /// With `fixes_names`, a file gets the name that the script has for it, since a platform may have changed that.
    pub fn copy_to(&self, to: &Path, script: &str, fixes_names: bool) -> Result<Intake> {
        let rules = Rules::default();
        let wanted = Wanted::of_rules(&rules);
        // A script cannot list the files that it needs, so its words count only where the work must be in an archive.
        let has = |kind: fn(&str) -> bool| {
            self.listing
                .iter()
                .flat_map(|it| &it.entries)
                .any(|it| kind(&it.name))
        };
        if fixes_names || has(archive::has_archive_name) && !has(names::is_work) {
            return self.copy(to, &wanted.with_commands(script));
        }
        self.copy(to, &wanted)
    }

    fn copy(&self, to: &Path, wanted: &Wanted) -> Result<Intake> {
        let copied = match &self.listing {
            Ok(listing) => or_refusal(copy::copy(listing, to, wanted))?,
            Err(why) => Err(why.clone()),
        };
        Ok(copied.unwrap_or_else(|why| Intake {
            refusal: Some(why),
            ..Intake::default()
        }))
    }
}

/// Puts the student's files and the supplied ones into `dir`.
pub fn fill(dir: &Path, part: &Part, submission: &mut Submission) -> Result<Intake> {
    let wanted = Wanted::of_part(part)?;
    if part.submission.replaces_supplied {
        install(&part.supplied, dir)?;
        return submission.copy(dir, &wanted);
    }
    let mut intake = submission.copy(dir, &wanted)?;
    install(&part.supplied, dir)?;
    let supplied: HashSet<PathBuf> = staff_files(&part.supplied)?
        .into_iter()
        .map(|(to, _)| to)
        .collect();
    let is_replaced = |name: &mut String| supplied.contains(Path::new(name));
    let replaced: Vec<String> = intake.files.extract_if(.., is_replaced).collect();
    intake.notes.extend(note_on(
        "The course has its own version of these files, which was used in place of yours",
        &replaced,
    ));
    Ok(intake)
}

/// Puts into `dir` what `part` takes of the student's files, less the copies of staff's. Returns their names.
pub fn own_files(dir: &Path, part: &Part, submission: &Submission) -> Result<Vec<String>> {
    let wanted = Wanted::of_part(part)?;
    let mut files = submission.copy(dir, &wanted)?.files;
    let is_staffs = |name: &mut String| {
        wanted.supplied.get(name).is_some_and(|staffs| {
            !part.submission.replaces_supplied
                || staffs.has_same_content(&Entry::of_file(name.clone(), dir.join(&name)))
        })
    };
    for name in files.extract_if(.., is_staffs) {
        tree::remove(&dir.join(&name)).or_fault(format_args!("cannot remove {name}"))?;
    }
    Ok(files)
}

/// The source files of a part's reference, if it has one: each name, and where the file is.
pub fn reference_sources(part: &Part) -> Result<Option<Vec<(String, PathBuf)>>> {
    let sources = |path| Ok(Submission::open(path, &[])?.sources(&part.submission));
    part.reference.as_deref().map(sources).transpose()
}

/// Copies staff's files over whatever is in `dir`.
pub fn install(supplied: &[Supplied], dir: &Path) -> Result<()> {
    for (to, from) in staff_files(supplied)? {
        let copy = || {
            let metadata = from.metadata()?;
            if metadata.is_dir() {
                tree::force_dir(dir, &to)?;
            } else if metadata.is_file() {
                let mut file = File::open(&from)?;
                let head = write::Head::read(&mut file, &to.to_string_lossy())?;
                head.write(&mut file, dir, &to, metadata.mode() & 0o100 != 0, None)?;
            }
            std::io::Result::Ok(())
        };
        copy().or_fault(format_args!("cannot copy {}", from.display()))?;
    }
    Ok(())
}
