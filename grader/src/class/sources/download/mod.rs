//! `submissions_dir:`, when it is what Canvas, Moodle or Gradescope gives for "download all submissions".

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::path::Path;

use jiff::Timestamp;
use unicode_normalization::UnicodeNormalization;
use walkdir::WalkDir;

pub use self::gradebook::Gradebook;
use super::{Listing, Origin, Student};
use crate::class::config::Assignment;
use crate::submission::bundle::{self, Packed};
use crate::submission::has_archive_name;
use crate::support::error::{Error, Result};
use crate::support::files::is_clutter;

mod canvas;
mod gradebook;
mod gradescope;
mod moodle;

const MAX_STUDENT_BYTES: u64 = 256 << 20;
const MAX_BYTES: u64 = 64 << 30;
/// Past this many bytes, a zip may not expand by more than `MAX_EXPANSION`.
const SMALL_BYTES: u64 = 2 << 30;
const MAX_EXPANSION: u64 = 100;
const MAX_WRAPPERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Platform {
    Canvas,
    Moodle,
    Gradescope,
}

impl fmt::Display for Platform {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{self:?}")
    }
}

/// What a download says beyond who handed in what.
pub struct Download {
    pub platform: Platform,
    pub gradebook: Option<Gradebook>,
    /// By id.
    pub timing: HashMap<String, Timing>,
    /// By id: the name under which the platform gives them a file. The members of a group have the same.
    pub feedback_names: HashMap<String, String>,
}

#[derive(Clone, Copy)]
pub enum Timing {
    MarkedLate,
    HandedIn(Timestamp),
}

/// A listing in the making.
#[derive(Default)]
struct Found {
    students: Vec<Student>,
    notes: Vec<String>,
    timing: HashMap<String, Timing>,
    feedback_names: HashMap<String, String>,
}

impl Found {
    /// `members` have a name and an id each.
    fn add(&mut self, members: Vec<(String, String)>, origin: Origin) {
        let mut origin = Some(origin);
        let first = members
            .first()
            .map(|(_, id)| id.clone())
            .unwrap_or_default();
        for (name, id) in members {
            let origin = origin.take().unwrap_or(Origin::Teammate(first.clone()));
            self.students.push(Student { name, id, origin });
        }
    }

    fn stray(&mut self, name: &str) {
        self.note(format!("{name} belongs to no student, and is left out"));
    }

    /// A folder's files give the same one after the other.
    fn note(&mut self, note: String) {
        if self.notes.last() != Some(&note) {
            self.notes.push(note);
        }
    }
}

/// `None` for a folder that is no download.
pub fn read(path: &Path, assignment: &Assignment) -> Result<Option<Listing>> {
    let gradebook = (assignment.gradebook.as_ref())
        .map(|(file, column)| Gradebook::read(file, column.as_deref(), &assignment.name))
        .transpose()?;
    let Some((platform, files)) = open(path, gradebook.as_ref())? else {
        return Ok(None);
    };
    if let Some(gradebook) = gradebook.as_ref().filter(|it| it.platform != platform) {
        return Err(Error::Invalid(format!(
            "the download is {platform}'s, but the gradebook is {}'s",
            gradebook.platform
        )));
    }
    let mut found = match platform {
        Platform::Canvas => canvas::read(&files, gradebook.as_ref()),
        Platform::Moodle => moodle::read(&files, gradebook.as_ref()),
        Platform::Gradescope => gradescope::read(&files)?,
    };
    limit_size(&mut found.students, path)?;
    if let Some(gradebook) = &gradebook {
        let present: HashSet<String> = found.students.iter().map(|it| it.id.clone()).collect();
        for row in &gradebook.rows {
            if !present.contains(&row.id) && !row.is_test_student {
                found.add(vec![(row.name.clone(), row.id.clone())], Origin::Absent);
            }
        }
        found.notes.extend(gradebook.notes.clone());
    }
    Ok(Some(Listing {
        students: found.students,
        notes: found.notes,
        download: Some(Download {
            platform,
            gradebook,
            timing: found.timing,
            feedback_names: found.feedback_names,
        }),
    }))
}

/// The platform, and the files less the folders that wrap them all.
fn open(path: &Path, gradebook: Option<&Gradebook>) -> Result<Option<(Platform, Vec<Packed>)>> {
    let is_ours = |name: &str| !name.split('/').any(is_clutter) && !name.starts_with('.');
    let zipped = (!path.is_dir()).then(|| bundle::list(path)).transpose()?;
    let mut names: Vec<String> = match &zipped {
        Some(files) => files.iter().map(|file| file.name().into()).collect(),
        None => top_of(path),
    };
    names.retain(|name| is_ours(name));
    let is_surely_one = zipped.is_some() || gradebook.is_some();
    let (platform, wrapper) = match recognise(&names, is_surely_one) {
        Some(found) => found,
        None if !is_surely_one => return Ok(None),
        None if names.is_empty() => (gradebook.map_or(Platform::Canvas, |it| it.platform), ""),
        None => {
            let advice = match zipped {
                Some(_) => {
                    "if it holds a folder or an archive for each student, unpack it and name the folder"
                }
                None => "remove `gradebook`, which goes with those of Canvas and Moodle",
            };
            return Err(Error::Invalid(format!(
                "{} is not a download from Canvas, Moodle or Gradescope; {advice}",
                path.display()
            )));
        }
    };
    let files = zipped.map_or_else(|| bundle::list(path), Ok)?.into_iter();
    let inside =
        |file: Packed| file.renamed(file.name().strip_prefix(wrapper).unwrap_or(file.name()));
    let files = files.map(inside).filter(|file| is_ours(file.name()));
    Ok(Some((platform, files.collect())))
}

/// The first two levels of a folder. The names of folders end in `/`.
fn top_of(folder: &Path) -> Vec<String> {
    let walk = WalkDir::new(folder).min_depth(1).max_depth(2);
    let name = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path());
        let end = if entry.file_type().is_dir() { "/" } else { "" };
        format!("{}{end}", name.display())
    };
    walk.into_iter().flatten().map(name).collect()
}

/// `a/` of `a/b/c`, and `a` of `a`.
fn top(name: &str) -> &str {
    name.split_inclusive('/').next().unwrap_or_default()
}

/// Also gives the folders that wrap the download. Unless it `is_surely_one`, it may as well be a folder with one entry for each
/// student, which nothing that a student hands in must make us mistake.
fn recognise(names: &[String], is_surely_one: bool) -> Option<(Platform, &str)> {
    let mut wrapper = "";
    for _ in 0..=MAX_WRAPPERS {
        let inside = names.iter().filter_map(|name| name.strip_prefix(wrapper));
        let tops: BTreeSet<&str> = inside.map(top).filter(|top| !top.is_empty()).collect();
        let could_be_student = |top: &str| top.ends_with('/') || has_archive_name(top);
        let outnumber = |is_platforms: fn(&str) -> bool| {
            let (own, rest): (Vec<&str>, Vec<&str>) =
                tops.iter().partition(|top| is_platforms(top));
            let others = rest.into_iter().filter(|top| could_be_student(top)).count();
            own.len() > if is_surely_one { 0 } else { others }
        };
        let may_be_in =
            |usual: &str| is_surely_one || wrapper.is_empty() || wrapper.ends_with(usual);
        let platform = if tops.contains(gradescope::METADATA) && may_be_in("_export/") {
            Some(Platform::Gradescope)
        } else if outnumber(moodle::is_its_name) {
            Some(Platform::Moodle)
        } else if outnumber(canvas::is_its_name) && may_be_in("submissions/") {
            Some(Platform::Canvas).filter(|_| is_surely_one || canvas::could_all_be_its(&tops))
        } else {
            None
        };
        let students: Vec<&str> = tops
            .into_iter()
            .filter(|top| could_be_student(top))
            .collect();
        match (platform, &students[..]) {
            (Some(platform), _) => return Some((platform, wrapper)),
            (None, [folder]) if folder.ends_with('/') => {
                let wider = format!("{wrapper}{folder}");
                wrapper = &names.iter().find(|name| name.starts_with(&wider))?[..wider.len()];
            }
            _ => break,
        }
    }
    None
}

/// A student who is over the limit is set aside first, so that one student cannot have the class refused.
fn limit_size(students: &mut [Student], path: &Path) -> Result<()> {
    let (mut total, mut fitting, mut too_large) = (0, 0, 0);
    for student in students {
        let Origin::Packed(files) = &student.origin else {
            continue;
        };
        match files.iter().map(Packed::size).fold(0, u64::saturating_add) {
            size if size <= MAX_STUDENT_BYTES => (total, fitting) = (total + size, fitting + 1),
            _ => {
                too_large += 1;
                let limit = MAX_STUDENT_BYTES >> 20;
                student.origin = Origin::Missing(format!("Their files take more than {limit} MB."));
            }
        }
    }
    let zipped = path.metadata().ok().filter(|it| it.is_file());
    let most = zipped.map_or(MAX_BYTES, |zip| {
        (zip.len().saturating_mul(MAX_EXPANSION)).clamp(SMALL_BYTES, MAX_BYTES)
    });
    let excess = if total > most {
        format!("{} GB in all", most >> 30)
    } else if fitting == 0 && too_large > 0 {
        format!("{} MB for every student", MAX_STUDENT_BYTES >> 20)
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!(
        "{} is too large: it unpacks to more than {excess}",
        path.display()
    )))
}

/// A name without what the platforms drop or replace when they put it into a file's name.
fn letters(name: &str) -> String {
    let letters = name.nfkd().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_folder(names: &str) -> Option<Platform> {
        let names: Vec<String> = names.split(' ').map(Into::into).collect();
        recognise(&names, false).map(|(platform, _)| platform)
    }

    #[test]
    fn a_folder_of_students_is_not_taken_for_a_download() {
        for names in [
            "ada/ ada/submission_metadata.yml",
            "ada/ ada/test_1_2_a.py ada/test_1_3_b.py",
            "ada/ notes_1_2_old.txt",
            "lab_1_2_ada.zip lab_1_2_bo.zip",
            "ada_2026_11_3.zip bo_2026_11_4.zip",
            "submission_1/ submission_2/",
        ] {
            assert_eq!(in_folder(names), None, "{names}");
        }
        for (names, platform) in [
            ("ada_1_2_hw.zip bo_3_4_hw.zip", Platform::Canvas),
            (
                "submissions/ submissions/ada_1_2_a.c notes.txt",
                Platform::Canvas,
            ),
            (
                "Lab-55/ Lab-55/Ada_1_assignsubmission_file/",
                Platform::Moodle,
            ),
            (
                "assignment_5_export/submission_metadata.yml",
                Platform::Gradescope,
            ),
        ] {
            assert_eq!(in_folder(names), Some(platform), "{names}");
        }
    }
}
