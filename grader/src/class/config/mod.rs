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
pub use self::sbatch::Sbatch;
pub use self::task::{Confinement, Task, Tests};
use super::github::Address;
use super::sources::{Selector, Source};
use super::token::Token;
use crate::support::error::{Context, Error, Result};

mod deadline;
mod file;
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

pub struct Outputs {
    pub grades_file: PathBuf,
    pub grades_format: GradesFormat,
    pub gradebook_file: PathBuf,
    pub staff_page: PathBuf,
    pub student_page: PathBuf,
    pub pseudonyms: bool,
}

pub struct Assignment {
    pub name: String,
    /// The file and line, to put before a message.
    pub place: String,
    pub source: Source,
    pub deadline: Option<Timestamp>,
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
            .chain(self.source.path())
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
    let inputs = assignments
        .iter()
        .flat_map(Assignment::inputs)
        .chain([path.as_path()])
        .map(Into::into)
        .collect();
    Ok(Config {
        working_dir: working_dir.transpose()?,
        outputs: outputs(&grader, inputs, &place)?,
        jobs: grader.jobs,
        token: Token::find(grader.github_pat),
        folder: place.folder,
        path,
        state_dir,
        github,
        assignments,
    })
}

/// `taken` starts as the inputs, none of which an output may replace.
fn outputs(grader: &file::Grader, mut taken: Vec<PathBuf>, place: &Place) -> Result<Outputs> {
    let mut output = |key: &str, written: &Option<Spanned<PathBuf>>, default: String| {
        let path = place.resolve(
            written
                .as_ref()
                .map_or(Path::new(&default), |written| &written.value),
        );
        let problem = if taken.contains(&path) {
            "is already used for something else"
        } else if path.is_dir() {
            "is a folder"
        } else if !path.parent().is_some_and(Path::is_dir) {
            "is in a folder that does not exist"
        } else {
            taken.push(path.clone());
            return Ok(path);
        };
        let at = written
            .as_ref()
            .map_or(format!("{}:1", place.path.display()), |written| {
                place.of(written)
            });
        Err(Error::Invalid(format!(
            "{at}: {} {problem}; choose another {key}",
            path.display()
        )))
    };
    let grades_file = output(
        "grades_file",
        &grader.grades_file,
        "leaderboard.json".into(),
    )?;
    // The others do not follow grades_file to its folder, which a web server may be serving.
    let stem = grades_file
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    Ok(Outputs {
        gradebook_file: output(
            "gradebook_file",
            &grader.gradebook_file,
            format!("{stem}-gradebook.csv"),
        )?,
        staff_page: output(
            "staff_page",
            &grader.staff_page,
            format!("{stem}-staff.html"),
        )?,
        student_page: output(
            "student_page",
            &grader.student_page,
            format!("{stem}-students.html"),
        )?,
        grades_file,
        grades_format: grader.grades_format,
        pseudonyms: grader.pseudonyms,
    })
}

fn assignment(written: file::Assignment, place: &Place) -> Result<Assignment> {
    if written.tasks.is_empty() {
        return Err(place.error(&written.name, "this assignment needs at least one task"));
    }
    place.unique("task", written.tasks.iter().map(|task| &task.name))?;
    let source = source(&written, place)?;
    let deadline = written.deadline.as_ref().map(|text| match source {
        Source::Folder(_) => Err(place.error(
            text,
            "a deadline picks a commit, and submissions_dir has none; remove it",
        )),
        _ => deadline::parse(&text.value, &TimeZone::system())
            .map_err(|problem| place.error(text, problem)),
    });
    Ok(Assignment {
        deadline: deadline.transpose()?,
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

fn source(written: &file::Assignment, place: &Place) -> Result<Source> {
    let skipped = written.skip || written.tasks.iter().all(|task| task.skip);
    let path = |path: &Spanned<PathBuf>| {
        if skipped {
            Ok(place.resolve(&path.value))
        } else {
            place.existing(path)
        }
    };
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
