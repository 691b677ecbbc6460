//! Finds the student whom staff mean by an id or a name.

use std::collections::HashMap;

use super::download::Platform;
use super::{Listing, Student};
use crate::support::text;

pub struct Finder<'a> {
    students: &'a [Student],
    by_id: HashMap<String, Vec<usize>>,
    by_name: HashMap<String, Vec<usize>>,
}

/// The same for `Doe, Jane` and `jane doe`.
fn words(name: &str) -> String {
    let name = name.to_lowercase().replace(',', " ");
    let mut words: Vec<&str> = name.split_whitespace().collect();
    words.sort_unstable();
    words.join(" ")
}

impl Listing {
    pub fn finder(&self) -> Finder<'_> {
        let (mut by_id, mut by_name) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        let is_moodle = self
            .download
            .as_ref()
            .is_some_and(|it| it.platform == Platform::Moodle);
        for (at, Student { name, id, .. }) in self.students.iter().enumerate() {
            by_name.entry(words(name)).or_default().push(at);
            // A group of GitHub Classroom has its members' ids.
            let members = id
                .split(", ")
                .filter(|member| member != id)
                .map(String::from);
            let in_worksheet = is_moodle.then(|| format!("Participant {id}"));
            for id in members
                .chain(in_worksheet)
                .chain([id.clone()])
                .filter(|id| !id.is_empty())
            {
                by_id.entry(id.to_lowercase()).or_default().push(at);
            }
        }
        Finder {
            students: &self.students,
            by_id,
            by_name,
        }
    }
}

impl Finder<'_> {
    /// Their place in the listing. An error says that several students fit.
    pub fn find(&self, written: &str) -> Result<Option<usize>, String> {
        let key = written.trim().to_lowercase();
        let fitting = self
            .by_id
            .get(&key)
            .or(self.by_name.get(&words(written)))
            .map_or(&[][..], |it| it);
        let is_exact = |at: &&usize| {
            [&self.students[**at].id, &self.students[**at].name].contains(&&written.into())
        };
        match (
            fitting,
            &Vec::from_iter(fitting.iter().filter(is_exact))[..],
        ) {
            ([], _) => Ok(None),
            ([only], _) | (_, &[only]) => Ok(Some(*only)),
            _ => {
                let ids: Vec<_> = fitting.iter().map(|at| &self.students[*at].id).collect();
                Err(format!(
                    "`{written}` fits several students, whose ids are {}",
                    text::list(&ids)
                ))
            }
        }
    }

    pub fn nobody(&self, written: &str) -> String {
        let mut ids = self.students.iter().map(|student| &student.id);
        let hint = match ids.find(|id| id.trim_start_matches('0') == written) {
            Some(id) => format!("; did you mean {id}? A spreadsheet drops leading zeros"),
            None => "; the gradebook that `grader class` writes lists the ids".into(),
        };
        format!(
            "no student has the id `{}`{hint}",
            text::brief(written, 100)
        )
    }
}
