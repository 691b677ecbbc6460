//! The configuration of a class, checked whole before any work starts.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_saphyr::Spanned;

pub use self::file::GradesFormat;
pub use self::outputs::{Outputs, Returned};
pub use self::sbatch::Sbatch;
pub use self::task::{Confinement, Task, Tests};
use super::github::Address;
use super::sources::{Selector, Source};
use super::token::Token;
use crate::support::error::{Context, Error, Result};

mod deadline;
mod file;
mod outputs;
mod sbatch;
mod script;
mod task;

/// Every path in it is absolute.
pub struct Config {
    pub path: PathBuf,
    pub folder: PathBuf,
    /// Where students' code runs; by default, in the state's folder.
    pub working_dir: Option<PathBuf>,
    pub state_dir: PathBuf,
    pub outputs: Outputs,
    pub jobs: Option<NonZeroUsize>,
    pub github: Address,
    pub token: Token,
    pub assignments: Vec<Assignment>,
}

impl Config {
    /// What the class itself reads and writes, apart from its tests.
    pub fn own_paths(&self) -> impl Iterator<Item = &Path> {
        let of_assignments = self.assignments.iter().flat_map(|assignment| {
            let returned = assignment.returned.iter().flat_map(Returned::own_paths);
            assignment.class_files().chain(returned)
        });
        (self.outputs.paths().into_iter())
            .chain([&*self.path])
            .chain(of_assignments)
    }
}

pub struct Assignment {
    pub name: String,
    /// The file and line, to put before a message.
    pub place: String,
    pub source: Source,
    pub deadline: Option<Timestamp>,
    /// When work from Gradescope became late.
    pub due: Option<Timestamp>,
    /// The platform's export, and the assignment's column in it.
    pub gradebook: Option<(PathBuf, Option<String>)>,
    pub adjustments: Option<PathBuf>,
    pub returned: Option<Returned>,
    /// Students get the results of hidden tests too.
    pub release: bool,
    pub preserve_repo_files: bool,
    pub tasks: Vec<Task>,
}

impl Assignment {
    pub fn is_skipped(&self) -> bool {
        self.tasks.iter().all(|task| task.tests.is_none())
    }

    /// The files and folders that it is made from.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.tasks
            .iter()
            .flat_map(Task::inputs)
            .chain(self.class_files())
    }

    fn class_files(&self) -> impl Iterator<Item = &Path> {
        let gradebook = self.gradebook.as_ref().map(|(file, _)| &**file);
        [self.source.path(), gradebook, self.adjustments.as_deref()]
            .into_iter()
            .flatten()
    }
}

/// The configuration file, as the origin of relative paths and of messages.
struct Place<'a> {
    path: &'a Path,
    folder: PathBuf,
}

impl Place<'_> {
    fn of<T>(&self, value: &Spanned<T>) -> String {
        format!("{}:{}", self.path.display(), value.referenced.line().max(1))
    }

    fn error<T>(&self, value: &Spanned<T>, problem: impl Display) -> Error {
        Error::Invalid(format!("{}: {problem}", self.of(value)))
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        // Not `home_dir`: without HOME it asks NSS, whose modules crash a static program.
        let path = match (
            path.strip_prefix("~"),
            std::env::var_os("HOME").map(PathBuf::from),
        ) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(path),
        };
        let through_parent = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        path.canonicalize()
            .ok()
            .or_else(through_parent)
            .unwrap_or(path)
    }

    fn existing(&self, path: &Spanned<PathBuf>) -> Result<PathBuf> {
        let resolved = self.resolve(&path.value);
        match fs::metadata(&resolved) {
            Ok(_) => Ok(resolved),
            Err(cause) => {
                let origin = "a relative path starts at the configuration's folder";
                Err(self.error(
                    path,
                    format!("cannot find {}: {cause}; {origin}", resolved.display()),
                ))
            }
        }
    }

    fn unique<'a>(
        &self,
        kind: &str,
        names: impl Iterator<Item = &'a Spanned<String>>,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        for name in names {
            if name.value.trim().is_empty() {
                return Err(self.error(name, format!("this {kind} needs a name")));
            } else if !seen.insert(&name.value) {
                return Err(self.error(
                    name,
                    format!("another {kind} is named `{}` too; rename one", name.value),
                ));
            }
        }
        Ok(())
    }
}

pub fn load(path: &Path) -> Result<Config> {
    let file: file::File = crate::support::yaml::read(path)?;
    let absolute = std::path::absolute(path).or_invalid(path.display())?;
    let folder = absolute
        .parent()
        .unwrap_or(&absolute)
        .canonicalize()
        .or_invalid(path.display())?;
    let place = Place { path, folder };
    let grader = file.grader.unwrap_or_default();

    if file.assignments.value.is_empty() {
        return Err(place.error(&file.assignments, "list at least one assignment"));
    }
    place.unique(
        "assignment",
        file.assignments
            .value
            .iter()
            .map(|assignment| &assignment.name),
    )?;
    let assignments: Vec<_> = file
        .assignments
        .value
        .into_iter()
        .map(|written| assignment(written, &place))
        .collect::<Result<_>>()?;

    let working_dir =
        grader
            .working_dir
            .as_ref()
            .map(|written| match place.resolve(&written.value) {
                folder if folder.is_dir() => Ok(folder),
                folder => Err(place.error(
                    written,
                    format!(
                        "working_dir does not exist; make it: mkdir -p {}",
                        folder.display()
                    ),
                )),
            });
    let state_dir = match &grader.state_dir {
        Some(written) => place.resolve(&written.value),
        None => place
            .folder
            .join(".grader-state")
            .join(absolute.file_stem().unwrap_or_default()),
    };
    let github = match &grader.github_api_url {
        Some(url) => Address::parse(&url.value).map_err(|problem| place.error(url, problem))?,
        None => Address::public(),
    };
    let path = place.resolve(&absolute);
    Ok(Config {
        working_dir: working_dir.transpose()?,
        outputs: outputs::check(&grader, &assignments, &path, &place)?,
        jobs: grader.jobs,
        token: Token::find(grader.github_pat),
        folder: place.folder,
        path,
        state_dir,
        github,
        assignments,
    })
}

fn assignment(written: file::Assignment, place: &Place) -> Result<Assignment> {
    if written.tasks.is_empty() {
        return Err(place.error(&written.name, "this assignment needs at least one task"));
    }
    place.unique("task", written.tasks.iter().map(|task| &task.name))?;
    let source = source(&written, place)?;
    let instant = |text: &Spanned<String>| {
        deadline::parse(&text.value, &TimeZone::system())
            .map_err(|problem| place.error(text, problem))
    };
    let deadline = written.deadline.as_ref().map(|text| match source {
        Source::Folder(_) => Err(place.error(
            text,
            "`deadline` chooses a git commit, but the submissions in submissions_dir have no commits; remove it, or use `due` if they are Gradescope's export",
        )),
        _ => instant(text),
    });
    let is_folder = matches!(source, Source::Folder(_));
    let due = written.due.as_ref().map(|text| match is_folder {
        true => instant(text),
        false => Err(place.error(
            text,
            "`due` goes with Gradescope's export; for repositories, write `deadline`",
        )),
    });
    let gradebook = written.gradebook.as_ref().map(|gradebook| match is_folder {
        true => Ok((
            input(&written, &gradebook.file, place)?,
            gradebook.column.clone(),
        )),
        false => Err(place.error(
            &gradebook.file,
            "`gradebook` goes with a download from Canvas or Moodle in `submissions_dir`",
        )),
    });
    let adjustments = written
        .adjustments
        .as_ref()
        .map(|path| input(&written, path, place));
    Ok(Assignment {
        deadline: deadline.transpose()?,
        due: due.transpose()?,
        gradebook: gradebook.transpose()?,
        adjustments: adjustments.transpose()?,
        returned: written
            .return_dir
            .as_ref()
            .map(|folder| Returned::new(folder, place)),
        release: written.release,
        place: place.of(&written.name),
        name: written.name.value,
        preserve_repo_files: written.preserve_repo_files,
        tasks: written
            .tasks
            .into_iter()
            .map(|task| task::check(task, written.skip, place))
            .collect::<Result<_>>()?,
        source,
    })
}

/// A skipped assignment's files need not be there any more.
fn input(written: &file::Assignment, path: &Spanned<PathBuf>, place: &Place) -> Result<PathBuf> {
    if written.skip || written.tasks.iter().all(|task| task.skip) {
        Ok(place.resolve(&path.value))
    } else {
        place.existing(path)
    }
}

fn source(written: &file::Assignment, place: &Place) -> Result<Source> {
    let path = |path: &Spanned<PathBuf>| input(written, path, place);
    let given = |text: &Option<String>| {
        text.as_deref()
            .map(str::trim)
            .filter(|text| !text.is_empty())
            .map(String::from)
    };
    let id = written.id.as_ref().map(|id| {
        id.value
            .parse()
            .map_err(|_| place.error(id, "id must be a whole number"))
    });
    let mut selector = given(&written.invite_link)
        .map(Selector::InviteLink)
        .or(given(&written.slug).map(Selector::Slug))
        .or(id.transpose()?.map(Selector::Id));

    let mut sources = Vec::new();
    if let Some(export) = &written.classroom_export {
        sources.push(Source::Export {
            path: path(export)?,
            selector: selector.take(),
        });
    }
    sources.extend(selector.map(Source::Classroom));
    if let Some(github) = &written.github {
        let file::Github { org, prefix } = &github.value;
        if org.is_empty()
            || !org
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            return Err(place.error(
                github,
                "org must be the organisation's name alone, not its address",
            ));
        }
        sources.push(Source::Organisation {
            org: org.clone(),
            prefix: prefix.clone(),
        });
    }
    sources.extend(
        written
            .roster
            .as_ref()
            .map(path)
            .transpose()?
            .map(Source::Roster),
    );
    sources.extend(
        written
            .submissions_dir
            .as_ref()
            .map(path)
            .transpose()?
            .map(Source::Folder),
    );
    <[Source; 1]>::try_from(sources).map(|[source]| source).map_err(|sources| {
        let problem = format!(
            "`{}` names {} sources of submissions; give one of roster, github, submissions_dir, classroom_export, \
             or Classroom's invite_link, slug or id",
            written.name.value,
            sources.len()
        );
        place.error(&written.name, problem)
    })
}
