//! Other tools' courses as assignments. Their files are read as data, and never run.

mod classroom;
mod diff_engine;
mod draft;
mod gradescope_utils;
mod js_regex;
mod python;
mod shell;
mod triton;

use std::fs;
use std::path::{Path, PathBuf};

use crate::submission::unpack_verbatim;
use crate::support::error::{Context, Error, Result};
use crate::support::files::read_staff_text;
use crate::support::text;

/// The largest script or `autograding.json`.
const MAX_TEXT_BYTES: u64 = 16 << 20;

pub struct Imported {
    /// What the source turned out to be.
    pub origin: String,
    pub notes: Vec<String>,
    pub needs_records: bool,
}

pub fn import(source: &Path, folder: &Path) -> Result<Imported> {
    let found = source
        .canonicalize()
        .or_invalid(format_args!("cannot read {}", source.display()))?;
    let unpacked = tempfile::tempdir().or_fault("cannot make a temporary folder")?;
    let irregular = unpack_verbatim(&found, unpacked.path())?;
    let found = match irregular {
        Some(_) => unpacked
            .path()
            .canonicalize()
            .or_fault("cannot find a temporary folder")?,
        None => found,
    };
    // The other tools' courses take their names from their folders, which an archive need not have.
    let folder_or_file = Some(&*found).filter(|_| irregular.is_none());
    let (mut draft, origin, needs_records) = if let Some(file) =
        folder_or_file.and_then(classroom::find)
    {
        (classroom::read(&file)?, "an autograding.json", false)
    } else if let Some(course) = folder_or_file.and_then(diff_engine::find) {
        (diff_engine::read(&course)?, "a diff-engine course", true)
    } else if let Some(autograder) = gradescope_utils::find(&found)? {
        (
            gradescope_utils::read(autograder, &name_of(folder))?,
            "a gradescope-utils autograder",
            true,
        )
    } else if let Some(course) = folder_or_file.map_or(Ok(None), triton::find)? {
        (triton::read(&course)?, "tritongrader's tests", false)
    } else {
        return Err(Error::Invalid(format!(
            "{} is none of: a diff-engine course (a script with `# @test{{...}}` lines, usually diffs.sh); a \
             tritongrader grading script or tests folder (in/cmd1 or in/cmd-1); an autograding.json; a \
             Gradescope autograder (run_autograder, and unittest with gradescope-utils' JSONTestRunner)",
            source.display()
        )));
    };
    if let Some(names) = irregular.filter(|names| !names.is_empty()) {
        draft.note(format!(
            "Links, special files and paths that leave the archive were left out: {}.",
            text::list(&names)
        ));
    }
    draft.try_loading(folder)?;
    let notes = draft.create(folder)?;
    Ok(Imported {
        origin: origin.into(),
        notes,
        needs_records,
    })
}

fn read_text(path: &Path) -> Result<String> {
    match fs::metadata(path).or_invalid(format_args!("cannot read {}", path.display()))? {
        found if found.is_file() && found.len() <= MAX_TEXT_BYTES => read_staff_text(path),
        _ => Err(Error::Invalid(format!(
            "{} is not a regular file of at most {} MiB",
            path.display(),
            MAX_TEXT_BYTES >> 20
        ))),
    }
}

/// What a folder holds, sorted. Nothing, if it is no folder.
fn listing(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
