//! `invite_link`, `slug` and `id`: GitHub Classroom's API, whose records its exports hold too.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

use super::organisation::Repository;
use super::{Listing, Selector, Student, repository};
use crate::class::github::Api;
use crate::support::error::{Error, Result};

#[derive(Deserialize)]
struct Classroom {
    id: u64,
    #[serde(default)]
    archived: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Assignment {
    pub id: u64,
    pub slug: String,
    pub title: String,
    invite_link: Option<String>,
}

impl Assignment {
    pub fn is(&self, selector: &Selector) -> bool {
        fn code(link: &str) -> Option<&str> {
            link.split(['?', '#'])
                .next()?
                .trim_end_matches('/')
                .rsplit('/')
                .next()
        }
        match selector {
            Selector::InviteLink(link) => self
                .invite_link
                .as_deref()
                .is_some_and(|own| code(own) == code(link)),
            Selector::Slug(slug) => self.slug.eq_ignore_ascii_case(slug),
            Selector::Id(id) => self.id == *id,
        }
    }
}

#[derive(Deserialize)]
pub struct Accepted {
    commit_count: Option<u64>,
    #[serde(default)]
    students: Vec<Member>,
    repository: Option<Repository>,
}

#[derive(Deserialize)]
struct Member {
    login: String,
}

pub fn list(api: &Api, selector: &Selector) -> Result<Listing> {
    if !api.has_token() {
        return Err(Error::Invalid(
            "GitHub Classroom needs a personal access token: set GH_PAT, or github_pat".into(),
        ));
    }
    let id = if let Selector::Id(id) = selector {
        *id
    } else {
        find(api, selector)?
    };
    Ok(listing(
        api.list(&format!("/assignments/{id}/accepted_assignments"))?,
        &HashMap::new(),
        Path::new("/"),
    ))
}

fn find(api: &Api, selector: &Selector) -> Result<u64> {
    let classrooms: Vec<Classroom> = api.list("/classrooms")?;
    // A course that is given again has its slugs in an archived classroom as well.
    for archived in [false, true] {
        let mut found = Vec::new();
        for classroom in classrooms
            .iter()
            .filter(|classroom| classroom.archived == archived)
        {
            for mut assignment in
                api.list::<Assignment>(&format!("/classrooms/{}/assignments", classroom.id))?
            {
                if matches!(selector, Selector::InviteLink(_)) && assignment.invite_link.is_none() {
                    assignment = api.get(&format!("/assignments/{}", assignment.id))?;
                }
                found.extend(assignment.is(selector).then_some(assignment.id));
            }
        }
        match found[..] {
            [] => {}
            [id] => return Ok(id),
            _ => {
                return Err(Error::Invalid(format!(
                    "several assignments have the {selector}; give one id of {found:?}"
                )));
            }
        }
    }
    Err(Error::Invalid(format!(
        "none of the token's classrooms has an assignment with the {selector}"
    )))
}

/// `ids` has the roster's identifier for a login.
pub fn listing(accepted: Vec<Accepted>, ids: &HashMap<String, String>, folder: &Path) -> Listing {
    let mut listing = Listing::default();
    let mut urls = HashMap::new();
    for entry in accepted {
        let stored = entry.repository.unwrap_or_default();
        let logins: Vec<&str> = entry
            .students
            .iter()
            .map(|member| member.login.as_str())
            .collect();
        let mut name = if logins.is_empty() {
            stored.name().into()
        } else {
            logins.join(", ")
        };
        // The count has been 0 for students with commits, and an export's is that of its day.
        if entry.commit_count == Some(0) {
            listing.notes.push(format!(
                "{name}: Classroom's count of commits is 0, so the repository may hold only the starter code"
            ));
        }
        if *urls.entry(name.clone()).or_insert(stored.url().to_owned()) != stored.url() {
            name = format!("{name} ({})", stored.name());
        }
        let id = logins
            .iter()
            .filter_map(|login| ids.get(*login))
            .cloned()
            .collect::<Vec<_>>()
            .join(", ");
        listing.students.push(Student {
            name,
            id,
            origin: repository(stored.url(), folder),
        });
    }
    listing
}
