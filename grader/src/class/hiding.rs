//! The paths that `runner` is told to hide from every student.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::config::{Assignment, Config, Task};
use super::sources::Origin;
use crate::model::options::RunOptions;
use crate::support::error::{Error, Result};

/// Each path costs every command some time, so past this many, repositories are hidden by the folders that hold them.
const MOST_REPOSITORIES: usize = 16;
const SYSTEM: [&str; 16] = [
    "/", "/bin", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/nix", "/opt", "/proc", "/run",
    "/sbin", "/snap", "/sys", "/usr", "/var",
];

pub struct Hidden {
    /// Hidden whatever a task says.
    secrets: BTreeSet<PathBuf>,
    /// Folders around them, which may hold copies, logs and history. A task can open these.
    surroundings: BTreeSet<PathBuf>,
}

impl Hidden {
    pub fn new<'a>(
        config: &'a Config,
        ours: Vec<&'a Path>,
        origins: impl Iterator<Item = &'a Origin>,
    ) -> Self {
        let inputs = config.assignments.iter().flat_map(Assignment::inputs);
        let returned = config
            .assignments
            .iter()
            .filter_map(|it| it.returned.as_ref());
        let outputs = config
            .outputs
            .paths()
            .into_iter()
            .filter(|path| *path != config.outputs.student_page);
        let named = (inputs.chain(ours).chain(outputs))
            .chain(returned.flat_map(|returned| returned.paths()))
            .chain([config.path.as_path()]);
        let mut secrets: BTreeSet<PathBuf> = named.map(Into::into).collect();

        // git finds `name.git` under `name` too.
        let real = |path: &Path| {
            path.canonicalize()
                .or_else(|_| fs::canonicalize(format!("{}.git", path.display())))
                .ok()
        };
        let mut local: BTreeSet<_> = origins
            .filter_map(Origin::local_path)
            .filter_map(real)
            .collect();
        // A roster is no place to name `/usr` and so break everyone's tests.
        local.retain(|path| can_be_hidden(path));
        while local.len() > MOST_REPOSITORIES {
            let parents: BTreeSet<&Path> = local.iter().filter_map(|path| path.parent()).collect();
            let parents: BTreeSet<&Path> = parents
                .into_iter()
                .filter(|parent| can_be_hidden(parent))
                .collect();
            let wider = local.iter().map(|path| {
                path.parent()
                    .filter(|up| parents.contains(up))
                    .unwrap_or(path)
                    .to_owned()
            });
            let wider: BTreeSet<_> = wider.collect();
            if wider == local {
                break;
            }
            local = wider;
        }
        secrets.extend(local);

        let around = [Some(&config.folder), config.working_dir.as_ref()]
            .into_iter()
            .flatten();
        let mut surroundings: BTreeSet<_> = around
            .filter(|folder| can_be_hidden(folder))
            .cloned()
            .collect();
        surroundings.insert(config.folder.join(".git"));
        Self {
            secrets,
            surroundings,
        }
    }

    /// Less what a hidden folder above it covers already.
    pub fn for_task(&self, options: &RunOptions) -> Vec<PathBuf> {
        let is_opened = |path: &Path| {
            options
                .ro
                .iter()
                .chain(&options.rw)
                .any(|open| open == path)
        };
        let surroundings = self.surroundings.iter().filter(|path| !is_opened(path));
        let all: BTreeSet<&Path> = self
            .secrets
            .iter()
            .chain(surroundings)
            .map(PathBuf::as_path)
            .collect();
        // Tests may get the libraries of a Python, so what is hidden among those must be named.
        let is_libraries = |path: &Path| path.ends_with("lib") || path.ends_with("bin");
        let is_covered = |path: &Path| {
            path.ancestors()
                .skip(1)
                .take_while(|up| !is_opened(up) && !is_libraries(up))
                .any(|up| all.contains(up))
        };
        all.iter()
            .filter(|path| !is_covered(path))
            .map(Into::into)
            .collect()
    }

    /// Refuses a task that would open what must stay hidden.
    pub fn check(&self, assignment: &Assignment, task: &Task) -> Result<()> {
        match task
            .options
            .ro
            .iter()
            .chain(&task.options.rw)
            .find(|path| self.secrets.contains(*path))
        {
            Some(path) => Err(Error::Invalid(format!(
                "{}: the task `{}` opens {}, which students must not see; name only what they need",
                assignment.place,
                task.name,
                path.display()
            ))),
            None => Ok(()),
        }
    }
}

/// Not a place that programs need, or that all users share.
fn can_be_hidden(folder: &Path) -> bool {
    let is_in_system = folder
        .parent()
        .is_some_and(|parent| parent == "/usr" || parent == "/var");
    let is_system = is_in_system || SYSTEM.iter().any(|system| folder == *system);
    let is_shared = folder
        .metadata()
        .is_ok_and(|folder| folder.mode() & 0o1000 != 0);
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    !is_system
        && !is_shared
        && !std::env::split_paths(&search_path).any(|programs| programs.starts_with(folder))
}
