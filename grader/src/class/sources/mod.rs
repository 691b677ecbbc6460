//! Who is in the class, and where each submission is.

use crate::submission::bundle::Packed;
use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use self::download::Download;
use super::config::Assignment;
use super::github::Api;
use crate::support::error::{Error, Result};

mod classroom;
pub mod download;
mod export;
mod finder;
mod folder;
mod organisation;
mod roster;
pub mod table;

pub enum Source {
    Roster(PathBuf),
    Folder(PathBuf),
    Organisation {
        org: String,
        prefix: String,
    },
    Classroom(Selector),
    Export {
        path: PathBuf,
        selector: Option<Selector>,
    },
}

impl Source {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Roster(path) | Self::Folder(path) | Self::Export { path, .. } => Some(path),
            Self::Organisation { .. } | Self::Classroom(_) => None,
        }
    }

    /// The likely cause, when it lists nobody.
    pub fn why_empty(&self) -> String {
        match self {
            Self::Roster(path) => format!("{} has no rows below its headings", path.display()),
            Self::Folder(path) => format!(
                "{} should be a platform's download, or hold one folder or archive for each student",
                path.display()
            ),
            Self::Organisation { org, prefix } => format!(
                "check that {org} has repositories named {prefix}-NAME, and that the token may see them"
            ),
            Self::Classroom(_) | Self::Export { .. } => {
                "nobody has accepted the assignment yet, or this is the wrong one".into()
            }
        }
    }
}

/// Picks one assignment of GitHub Classroom.
pub enum Selector {
    InviteLink(String),
    Slug(String),
    Id(u64),
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::InviteLink(link) => write!(out, "invite_link {link}"),
            Self::Slug(slug) => write!(out, "slug {slug}"),
            Self::Id(id) => write!(out, "id {id}"),
        }
    }
}

pub struct Student {
    pub name: String,
    /// What the gradebook knows them by; may be empty.
    pub id: String,
    pub origin: Origin,
}

pub enum Origin {
    /// A git URL, or an absolute path.
    Repository(String),
    /// A folder or a zip.
    Files(PathBuf),
    /// Files in a platform's download.
    Packed(Vec<Packed>),
    /// The work of their group, which is graded once, for the member with this id.
    Teammate(String),
    /// The gradebook lists them, and the download has nothing of theirs.
    Absent,
    /// Nothing to grade, and why.
    Missing(String),
}

impl Origin {
    /// Where it is on this machine, if it is.
    pub fn local_path(&self) -> Option<&Path> {
        match self {
            Self::Repository(url) => Some(Path::new(url.strip_prefix("file://").unwrap_or(url)))
                .filter(|path| path.is_absolute()),
            Self::Files(path) => Some(path),
            Self::Packed(_) | Self::Teammate(_) | Self::Absent | Self::Missing(_) => None,
        }
    }
}

/// No two of its students have both the same name and the same id.
#[derive(Default)]
pub struct Listing {
    pub students: Vec<Student>,
    /// What was left out or looks wrong, for staff.
    pub notes: Vec<String>,
    pub download: Option<Download>,
}

/// `folder` is where relative paths start.
pub fn list(assignment: &Assignment, folder: &Path, api: &Api) -> Result<Listing> {
    let listed = match &assignment.source {
        Source::Roster(path) => roster::read(path, folder),
        Source::Folder(path) => download::read(path, assignment)
            .and_then(|listing| listing.map_or_else(|| folder::read(path), Ok)),
        Source::Organisation { org, prefix } => organisation::list(api, org, prefix),
        Source::Classroom(selector) => classroom::list(api, selector),
        Source::Export { path, selector } => {
            export::read(path, selector.as_ref(), &assignment.name, folder)
        }
    };
    let mut listing = listed.map_err(|error| match error {
        Error::Invalid(problem) => Error::Invalid(format!("{}: {problem}", assignment.place)),
        fault => fault,
    })?;
    // A repository that is created while its list is being paged through can appear twice.
    let mut seen = HashSet::new();
    listing
        .students
        .retain(|student| seen.insert((student.name.clone(), student.id.clone())));
    Ok(listing)
}

/// Tells a path from a URL as git does: in a URL, a colon comes before any slash.
fn repository(written: &str, folder: &Path) -> Origin {
    let is_url = written
        .split('/')
        .next()
        .is_some_and(|start| start.contains(':'));
    if written.is_empty() {
        Origin::Missing("No repository is listed.".into())
    } else if is_url {
        Origin::Repository(written.into())
    } else if written.starts_with("github.com/") && !folder.join(written).exists() {
        Origin::Repository(format!("https://{written}"))
    } else {
        Origin::Repository(folder.join(written).to_string_lossy().into_owned())
    }
}
