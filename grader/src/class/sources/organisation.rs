//! `github:`, the repositories of an organisation whose names start alike.

use serde::Deserialize;

use super::{Listing, Origin, Student};
use crate::class::github::Api;
use crate::support::error::{Error, Result};

const SEPARATORS: [char; 3] = ['-', '_', '.'];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Repository {
    name: Option<String>,
    full_name: String,
    html_url: String,
    clone_url: Option<String>,
    is_template: bool,
    private: Option<bool>,
}

impl Repository {
    pub fn name(&self) -> &str {
        self.name
            .as_deref()
            .or(self.full_name.rsplit('/').next())
            .unwrap_or_default()
    }

    pub fn url(&self) -> &str {
        self.clone_url.as_deref().unwrap_or(&self.html_url)
    }
}

pub fn list(api: &Api, org: &str, prefix: &str) -> Result<Listing> {
    let mut listing = Listing::default();
    let repositories: Vec<Repository> = api.list(&format!("/orgs/{org}/repos"))?;
    for repository in &repositories {
        if let Some(name) =
            student_name(repository.name(), prefix).filter(|_| !repository.is_template)
        {
            let origin = Origin::Repository(repository.url().into());
            listing.students.push(Student {
                name: name.into(),
                id: String::new(),
                origin,
            });
        }
    }
    if !api.has_token() {
        let limit = "without a token in GH_PAT, only public repositories are listed";
        if listing.students.is_empty() {
            return Err(Error::Invalid(format!(
                "no repository of {org} starts with `{prefix}`; {limit}"
            )));
        }
        listing.notes.push(limit.into());
    } else if listing.students.is_empty()
        && repositories.iter().all(|one| one.private == Some(false))
    {
        // GitHub leaves out, without a word, what the token may not see.
        return Err(Error::Fault(format!(
            "no repository of {org} starts with `{prefix}`, and GitHub shows the token no private one; check the token's access to them"
        )));
    }
    Ok(listing)
}

/// `hw1` takes `hw1-ann`, and not `hw10-ann`.
fn student_name<'a>(repository: &'a str, prefix: &str) -> Option<&'a str> {
    let (_, rest) = repository
        .split_at_checked(prefix.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))?;
    let name = if prefix.is_empty() || prefix.ends_with(SEPARATORS) {
        rest
    } else {
        rest.strip_prefix(SEPARATORS)?
    };
    Some(name).filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_ends_at_a_separator() {
        assert_eq!(student_name("hw1-ann-lee", "hw1"), Some("ann-lee"));
        assert_eq!(student_name("HW1-ann", "hw1-"), Some("ann"));
        for other in ["hw10-ann", "hw1", "hw1-", "hw", "hwé-ann"] {
            assert_eq!(student_name(other, "hw1"), None, "{other}");
        }
    }
}
