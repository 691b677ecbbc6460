//! One task of an assignment: its tests, its limits and where it runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use runner::Time;
use serde::{Deserialize, Serialize};
use serde_saphyr::Spanned;

use super::sbatch::Sbatch;
use super::{Place, file, script};
use crate::class::token::TOKEN_VARIABLE;
use crate::model::assignment::Assignment;
use crate::model::options::RunOptions;
use crate::process::surroundings;
use crate::support::error::Result;
use crate::support::files::unix_text;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Task {
    pub name: String,
    pub blocking: bool,
    /// The test script or the assignment folder.
    pub path: PathBuf,
    /// `None` for a task that is skipped.
    pub tests: Option<Tests>,
    /// Its `timeout` is for all of one student's work.
    pub options: RunOptions,
    pub slurm: Option<Sbatch>,
    pub warnings: Vec<String>,
}

impl Task {
    /// The files and folders that hold its tests.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let parts = self.assignment().into_iter().flat_map(|it| &it.parts);
        std::iter::once(&self.path)
            .chain(parts.flat_map(|part| &part.outside))
            .map(PathBuf::as_path)
    }

    pub fn assignment(&self) -> Option<&Assignment> {
        match &self.tests {
            Some(Tests::Assignment(assignment)) => Some(assignment),
            _ => None,
        }
    }
}

pub enum Tests {
    Script {
        content: Vec<u8>,
        confinement: Confinement,
    },
    Assignment(Box<Assignment>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Confinement {
    /// The whole script runs inside `runner`.
    Whole,
    /// The script is staff code, and puts the student's code into `runner` itself.
    OwnCalls,
    /// Staff said `sandbox: false` of a script that never calls `runner`.
    Unconfined,
}

pub fn check(task: file::Task, skipped: bool, place: &Place) -> Result<Task> {
    let skipped = skipped || task.skip;
    let mut slurm = None;
    if let Some(backend) = &task.slurm_backend {
        let sbatch = slurm.insert(Sbatch::default());
        let mut entries: Vec<_> = backend.config.iter().flatten().collect();
        entries.sort_by_key(|(key, _)| Sbatch::precedence(key));
        for (key, value) in entries {
            sbatch
                .set(key, &value.value)
                .map_err(|problem| place.error(value, problem))?;
        }
    }
    let written = match (&task.test_script_path, &task.assignment) {
        (Some(path), None) | (None, Some(path)) => path,
        (Some(_), Some(second)) => {
            return Err(place.error(second, "give test_script_path or assignment, not both"));
        }
        (None, None) => {
            return Err(place.error(&task.name, "this task needs test_script_path or assignment"));
        }
    };
    let options = options(&task, slurm.as_ref(), skipped, place)?;
    let (tests, warnings) = match &task.assignment {
        _ if skipped => (None, Vec::new()),
        Some(folder) => assignment(&task, folder, &options, place)
            .map(|(tests, warnings)| (Some(tests), warnings))?,
        None => {
            let (tests, warning) = test_script(&task, written, place)?;
            (
                Some(tests),
                warning
                    .into_iter()
                    .chain(surroundings::warnings([&options].into_iter()))
                    .collect(),
            )
        }
    };
    Ok(Task {
        options,
        path: place.resolve(&written.value),
        name: task.name.value,
        blocking: task.blocking,
        tests,
        slurm,
        warnings,
    })
}

fn assignment(
    task: &file::Task,
    folder: &Spanned<PathBuf>,
    options: &RunOptions,
    place: &Place,
) -> Result<(Tests, Vec<String>)> {
    if let Some(sandbox) = task.sandbox.as_ref().filter(|sandbox| !sandbox.value) {
        return Err(place.error(
            sandbox,
            "an assignment always runs inside runner; remove `sandbox: false`",
        ));
    }
    let loaded = crate::grade::load(&place.existing(folder)?)
        .map_err(|problem| place.error(folder, problem))?;
    let warnings = surroundings::warnings(loaded.options().chain([options]));
    Ok((Tests::Assignment(loaded.into()), warnings))
}

fn test_script(
    task: &file::Task,
    path: &Spanned<PathBuf>,
    place: &Place,
) -> Result<(Tests, Option<String>)> {
    let shown = path.value.display();
    let mut content = fs::read(place.existing(path)?)
        .map_err(|cause| place.error(path, format!("cannot read {shown}: {cause}")))?;
    let mut calls = script::Calls::default();
    if !content.starts_with(b"\x7fELF") {
        content = unix_text(content);
        calls = script::calls(&String::from_utf8_lossy(&content));
    }
    let confinement = match (
        task.sandbox.as_ref().map(|sandbox| sandbox.value),
        calls.runner,
        calls.launcher,
    ) {
        (Some(true), ..) => Confinement::Whole,
        (_, true, _) => Confinement::OwnCalls,
        (None, ..) if calls.doubtful.is_some() => {
            let line = calls.doubtful.unwrap_or_default();
            let problem = format!(
                "cannot tell whether line {line} of {shown} starts runner. Either\n  \
                 - spell out the command there, as in `srun -n 2 runner -- ./student`; or\n  \
                 - say `sandbox: false` in the task, if the script starts all of the students' code through runner; or\n  \
                 - say `sandbox: true`, to run the whole script inside runner."
            );
            return Err(place.error(path, problem));
        }
        (None, false, None) => Confinement::Whole,
        // It may call runner in a way that cannot be seen from here.
        (Some(false), ..) if content.windows(6).any(|word| word == b"runner") => {
            Confinement::OwnCalls
        }
        (Some(false), ..) => Confinement::Unconfined,
        (None, false, Some(launcher)) => {
            let start = if launcher == "sbatch" {
                "srun"
            } else {
                launcher
            };
            let problem = format!(
                "{shown} calls {launcher} and never runner, so students' code would run outside the sandbox. Either\n  \
                 - start their code, the build too, as `{start} runner -- ./student`; or\n  \
                 - say `sandbox: true` in the task, to run the whole script inside runner, where it cannot reach SLURM.\n\
                 With `sandbox: false` it runs as it is, and students' code can do all that you can."
            );
            return Err(place.error(path, problem));
        }
    };
    let warning = match confinement {
        Confinement::Unconfined => Some(format!("{shown} runs students' code with no sandbox")),
        Confinement::OwnCalls if calls.runner_by_path => Some(format!(
            "{shown} calls runner by its path, so the task's options and hidden paths do not apply; write plain `runner`"
        )),
        _ => None,
    };
    Ok((
        Tests::Script {
            content,
            confinement,
        },
        warning,
    ))
}

fn options(
    task: &file::Task,
    slurm: Option<&Sbatch>,
    skipped: bool,
    place: &Place,
) -> Result<RunOptions> {
    let paths = |words: &Option<Spanned<file::Words>>| -> Result<Vec<PathBuf>> {
        let Some(words) = words.as_ref().filter(|_| !skipped) else {
            return Ok(Vec::new());
        };
        let spanned = |word| Spanned::new(PathBuf::from(word), words.referenced, words.defined);
        words
            .value
            .0
            .iter()
            .map(|word| place.existing(&spanned(word)))
            .collect()
    };
    if let Some(env) = &task.env {
        let names = || {
            env.value
                .0
                .iter()
                .map(|variable| variable.split('=').next().unwrap_or_default())
        };
        if names().any(|name| name == TOKEN_VARIABLE) {
            return Err(place.error(
                env,
                format!("{TOKEN_VARIABLE} is never given to a job or a student; remove it"),
            ));
        } else if names().any(str::is_empty) {
            return Err(place.error(env, "write each variable as NAME or NAME=VALUE"));
        }
    }
    let time_limit = slurm.and_then(|sbatch| sbatch.time_allowed);
    Ok(RunOptions {
        typed: false,
        keeps_callers_locale: false,
        timeout: task
            .timeout
            .or(Some(Time(Some(time_limit.unwrap_or(DEFAULT_TIMEOUT))))),
        limits: task.limits(),
        hide: paths(&task.hide)?,
        ro: paths(&task.ro)?,
        rw: paths(&task.rw)?,
        env: task
            .env
            .iter()
            .flat_map(|env| env.value.0.clone())
            .collect(),
        user: task.user.clone(),
        net: task.net,
        mpi: task.mpi,
        gpu: task.gpu,
        tty: task.tty,
    })
}
