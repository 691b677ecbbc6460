//! Other tools' courses as assignments. Their files are read as data, and never run.

mod classroom;
mod diff_engine;
mod draft;
mod js_regex;
mod python;
mod shell;
mod triton;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::error::{Context, Error, Result};
use crate::support::files::read_staff_text;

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
    let (mut draft, origin, needs_records) = if let Some(file) = classroom::find(&found) {
        (classroom::read(&file)?, "an autograding.json", false)
    } else if let Some(course) = diff_engine::find(&found) {
        (diff_engine::read(&course)?, "a diff-engine course", true)
    } else if let Some(course) = triton::find(&found)? {
        (triton::read(&course)?, "tritongrader's tests", false)
    } else {
        return Err(Error::Invalid(format!(
            "{} is none of: a diff-engine course (a script with `# @test{{...}}` lines, usually diffs.sh); a \
             tritongrader grading script or tests folder (in/cmd1 or in/cmd-1); an autograding.json",
            source.display()
        )));
    };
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
