//! `classroom_export:`, what GitHub's export utility saved of a classroom.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use super::classroom::{self, Assignment};
use super::table::{self, Column, Row};
use super::{Listing, Selector, Student, repository};
use crate::support::error::{Error, Result};
use crate::support::files::read_staff_text;

const ACCEPTED: &str = "accepted-assignments.json";
const GRADES: [Column; 3] = [
    &["github_username"],
    &["student_repository_url"],
    &["roster_identifier"],
];

/// `path` is the whole export, one of its folders, or one assignment's list of students as JSON or CSV.
pub fn read(
    path: &Path,
    selector: Option<&Selector>,
    name: &str,
    folder: &Path,
) -> Result<Listing> {
    let file = if path.is_dir() {
        choose(path, selector, name)?
    } else {
        path.into()
    };
    if file
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("csv"))
    {
        return from_grades(&file, folder);
    }
    // The utility leaves grades.csv out, or empty, for an assignment without grades.
    let rows = table::read(&file.with_file_name("grades.csv"), GRADES).unwrap_or_default();
    let ids: HashMap<_, _> = rows
        .into_iter()
        .map(
            |Row {
                 cells: [login, _, id],
                 ..
             }| (login, id),
        )
        .filter(|(_, id)| !id.is_empty())
        .collect();
    Ok(classroom::listing(json(&file)?, &ids, folder))
}

fn json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_staff_text(path)?).map_err(|cause| {
        Error::Invalid(format!(
            "{} is not as Classroom exports it: {cause}",
            path.display()
        ))
    })
}

fn choose(export: &Path, selector: Option<&Selector>, name: &str) -> Result<PathBuf> {
    let mut all = Vec::new();
    for entry in WalkDir::new(export)
        .max_depth(4)
        .sort_by_file_name()
        .into_iter()
        .flatten()
    {
        if entry.file_name() == ACCEPTED {
            let described = entry.path().with_file_name("assignment.json");
            let mut assignment: Assignment = if described.exists() {
                json(&described)?
            } else {
                Assignment::default()
            };
            let folder = entry
                .path()
                .parent()
                .and_then(Path::file_name)
                .unwrap_or_default()
                .to_string_lossy();
            assignment.id = folder
                .strip_prefix("assignment-")
                .and_then(|id| id.parse().ok())
                .unwrap_or(assignment.id);
            all.push((assignment, entry.path().to_owned()));
        }
    }
    let is_meant = |assignment: &Assignment| match selector {
        Some(selector) => assignment.is(selector),
        None => {
            all.len() == 1
                || [&assignment.slug, &assignment.title]
                    .iter()
                    .any(|own| own.eq_ignore_ascii_case(name))
        }
    };
    let meant: Vec<_> = all
        .iter()
        .filter(|(assignment, _)| is_meant(assignment))
        .collect();
    match meant[..] {
        [(_, path)] => Ok(path.clone()),
        _ if all.is_empty() => Err(Error::Invalid(format!(
            "{} holds no {ACCEPTED}",
            export.display()
        ))),
        _ => {
            let choices: Vec<_> = all
                .iter()
                .map(|(found, _)| format!("id {} ({})", found.id, found.slug))
                .collect();
            let choices = choices.join(", ");
            Err(Error::Invalid(format!(
                "say which assignment of the export is meant, by id or slug: {choices}"
            )))
        }
    }
}

/// A group has one row for each member.
fn from_grades(path: &Path, folder: &Path) -> Result<Listing> {
    let mut groups: BTreeMap<_, (Vec<String>, Vec<String>)> = BTreeMap::new();
    for Row {
        line,
        cells: [login, url, id],
    } in table::read(path, GRADES)?
    {
        if login.is_empty() {
            return Err(Error::Invalid(format!(
                "{}:{line}: this row has no github_username",
                path.display()
            )));
        }
        let alone = url.is_empty().then_some(line);
        let (logins, ids) = groups.entry((url, alone)).or_default();
        if !logins.contains(&login) {
            logins.push(login);
            ids.extend(Some(id).filter(|id| !id.is_empty()));
        }
    }
    let student = |((url, _), (logins, ids)): ((String, _), (Vec<String>, Vec<String>))| Student {
        name: logins.join(", "),
        id: ids.join(", "),
        origin: repository(&url, folder),
    };
    Ok(Listing {
        students: groups.into_iter().map(student).collect(),
        ..Listing::default()
    })
}
