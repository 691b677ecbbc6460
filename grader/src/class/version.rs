//! Tells whether anything that decides a task's results, other than the submission, has changed.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Run;
use super::config::{Task, Tests};
use super::digest::{self, Owner};
use crate::load::FILE_NAME;
use crate::model::assignment::{Assignment, staff_files};
use crate::support::error::{Context, Error, Result};
use crate::support::files::{is_clutter, read_staff_text};

/// The keys of `assignment.toml` that a class does not use, or applies to stored results.
const UNUSED_KEYS: [&str; 4] = ["late", "submission_limit", "package", "samples"];
/// The endings of handouts, packages and editors' leftovers.
const ASIDES: [&str; 7] = [".md", ".pdf", ".docx", ".zip", ".swp", ".bak", "~"];
const LARGEST_SCRIPT: u64 = 256 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    /// A hash of what is run and judged.
    meaning: String,
    /// A hash of all the task's files, as they were when it got this meaning. Results are stored under it.
    files: String,
}

impl Version {
    /// `round` counts the regrades.
    pub fn of(run: &Run, task: &Task, round: u32, earlier: Option<&Version>) -> Result<Self> {
        let work = run.work_folder();
        let mut except: Vec<&Path> = run
            .config
            .own_paths()
            .chain([&*work, run.state.folder()])
            .collect();
        except.extend(run.choices.similarity.as_deref());
        let meaning = match task.assignment() {
            Some(assignment) => {
                let (unused, tables) = sort_files(assignment, &except)?;
                let except =
                    Vec::from_iter(except.iter().copied().chain(unused.iter().map(|it| &**it)));
                Some(digest::of(&[hash(run, task, round, &except)?, tables]))
            }
            None => None,
        };
        if let Some(earlier) = earlier.filter(|it| Some(&it.meaning) == meaning.as_ref()) {
            return Ok(earlier.clone());
        }
        let files = hash(run, task, round, &except)?;
        Ok(Self {
            meaning: meaning.unwrap_or_else(|| files.clone()),
            files,
        })
    }

    pub fn key(&self, commit: &str) -> String {
        digest::of(&[self.files.as_str(), commit])
    }
}

fn hash(run: &Run, task: &Task, round: u32, except: &[&Path]) -> Result<String> {
    let tree = |path: &Path| {
        digest::of_tree(path, Owner::Staff, except)
            .or_fault(format_args!("cannot read {}", path.display()))
    };
    let mut parts = vec![match &task.tests {
        Some(Tests::Script {
            content,
            confinement,
        }) => format!("{confinement:?} {}", digest::of(&[content])),
        _ => task.inputs().map(tree).collect::<Result<_>>()?,
    }];
    // What a script reads from beside the configuration is part of the tests. Software elsewhere is not.
    let is_beside =
        |path: &&PathBuf| path.starts_with(&run.config.folder) && **path != run.config.folder;
    for path in task.options.ro.iter().filter(is_beside) {
        parts.push(tree(path)?);
    }
    let settings = serde_json::to_string(&(&task.options, run.slurm_for(task), round));
    parts.push(settings.map_err(|cause| Error::Invalid(format!("task {}: {cause}", task.name)))?);
    Ok(digest::of(&parts))
}

/// The files whose bytes do not count, and what those of them that are an `assignment.toml` say.
///
/// A checker may read any file, so only samples and asides are passed over, and only if no table or script names them.
fn sort_files(assignment: &Assignment, except: &[&Path]) -> Result<(Vec<PathBuf>, String)> {
    let mut supplied = HashSet::new();
    for part in &assignment.parts {
        let lists = part
            .jobs
            .iter()
            .map(|job| &job.supplied)
            .chain([&part.supplied]);
        for list in lists.filter(|list| !list.is_empty()) {
            let unseen = Vec::from_iter(
                list.iter()
                    .filter(|it| !supplied.contains(&it.from))
                    .cloned(),
            );
            supplied.extend(staff_files(&unseen)?.into_iter().map(|(_, from)| from));
        }
    }
    let mut folders = Vec::from_iter(assignment.parts.iter().map(|part| &part.dir));
    folders.push(&assignment.dir);
    folders.sort();
    folders.dedup();

    let (mut unused, mut asides, mut tables, mut scripts) =
        (Vec::new(), Vec::new(), String::new(), String::new());
    for folder in &folders {
        let path = folder.join(FILE_NAME);
        let mut table: toml::Table = read_staff_text(&path)?.parse().or_invalid(path.display())?;
        table.retain(|key, _| !UNUSED_KEYS.contains(&key));
        tables += &serde_json::to_string(&table).or_invalid(path.display())?;
        // The order of tests of different kinds is in no table.
        tables += &order(&read_staff_text(&path)?);
        unused.push(path);
    }
    asides.extend(
        assignment
            .samples
            .iter()
            .map(|sample| assignment.dir.join(&sample.path)),
    );
    let walk = WalkDir::new(&assignment.dir).into_iter();
    let is_staffs = |path: &Path| !except.contains(&path) && !path.ends_with(".git");
    let samples = asides.clone();
    for entry in walk
        .filter_entry(|it| {
            is_staffs(it.path()) && !samples.iter().any(|sample| sample == it.path())
        })
        .flatten()
    {
        let name = entry.file_name().to_string_lossy();
        let is_at_top = folders
            .iter()
            .any(|folder| entry.path().parent() == Some(folder));
        let stem = name.split('.').next().unwrap_or_default().to_lowercase();
        let is_aside = ["readme", "notes", "todo"].contains(&&*stem)
            || ASIDES.iter().any(|end| name.ends_with(end));
        if is_clutter(&name) || is_at_top && is_aside && entry.file_type().is_file() {
            asides.push(entry.into_path());
        } else if name != FILE_NAME
            && entry
                .metadata()
                .is_ok_and(|it| it.is_file() && it.len() <= LARGEST_SCRIPT)
        {
            scripts += &fs::read_to_string(entry.path()).unwrap_or_default();
        }
    }
    let is_named = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let pattern = format!("*.{}", path.extension().unwrap_or_default().display());
        [&tables, &scripts]
            .iter()
            .any(|text| text.contains(&*name) || pattern != "*." && text.contains(&pattern))
    };
    unused.extend(asides.into_iter().filter(|path| !is_named(path)));
    unused.retain(|path| !supplied.contains(path));
    Ok((unused, tables))
}

/// The headers such as `[[test]]`, in the order of the file.
fn order(text: &str) -> String {
    let header = |line: &str| {
        Some(
            line.trim()
                .strip_prefix("[[")?
                .split_once("]]")?
                .0
                .to_owned(),
        )
    };
    text.lines().filter_map(header).collect()
}
