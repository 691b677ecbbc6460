//! `roster:`, a CSV of names and repositories.

use std::collections::HashMap;
use std::path::Path;

use super::table::{self, Column, Row};
use super::{Listing, Student, repository};
use crate::support::error::{Error, Result};

const NAME: Column = &["name", "student_name", "full_name", "student"];
const REPOSITORY: Column = &["repository", "repository_url", "repo", "repo_url"];
const ID: Column = &["id", "student_id", "sid"];

pub fn read(path: &Path, folder: &Path) -> Result<Listing> {
    let mut listing = Listing::default();
    let (mut seen, mut has_id, mut owners) = (HashMap::new(), HashMap::new(), HashMap::new());
    for Row {
        line,
        cells: [name, url, id],
    } in table::read(path, [NAME, REPOSITORY, ID])?
    {
        let invalid = |problem: String| {
            Err(Error::Invalid(format!(
                "{}:{line}: {problem}",
                path.display()
            )))
        };
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
        if url.is_empty() && !name.contains(char::is_alphanumeric) {
            // A rule such as `---`.
            continue;
        } else if name.is_empty() {
            return invalid("this row has a repository and no name".into());
        }
        let namesake = has_id.insert(name.clone(), (!id.is_empty(), url.clone()));
        match namesake.filter(|(has_id, _)| *has_id == id.is_empty()) {
            Some((_, earlier)) if earlier == url => continue,
            Some(_) => {
                return invalid(format!(
                    "`{name}` is listed twice; remove one, or give each an id"
                ));
            }
            None => {}
        }
        // Namesakes are two people if their ids say so.
        match seen.insert((name.clone(), id.clone()), (line, url.clone())) {
            Some((_, earlier)) if earlier == url => {}
            Some((earlier, _)) => {
                return invalid(format!(
                    "`{name}` has another repository on line {earlier}; remove one, or give each an id"
                ));
            }
            None => {
                let place = url
                    .trim_end_matches('/')
                    .trim_end_matches(".git")
                    .to_owned();
                if let Some(other) = owners
                    .insert(place, name.clone())
                    .filter(|_| !url.is_empty())
                {
                    listing
                        .notes
                        .push(format!("{name} and {other} name the same repository"));
                }
                listing.students.push(Student {
                    name,
                    id,
                    origin: repository(&url, folder),
                });
            }
        }
    }
    Ok(listing)
}
