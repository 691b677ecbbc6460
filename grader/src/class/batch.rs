//! One task's work, as files that a worker on any machine can read. They hold no token.
//!
//! A worker leaves its result in the batch. Only the run that holds the lock moves it into the state.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use runner::Time;
use serde::{Deserialize, Serialize};

use super::Run;
use super::config::{Assignment, Confinement, Task, Tests};
use super::record::{Record, Summary};
use super::state::{self, Problem, private_folder};
use super::worker::SCRATCH;
use crate::model::options::RunOptions;
use crate::support::error::{Context, Error, Result};
use crate::support::files::write_atomically_with;

/// One student in one task.
#[derive(Serialize, Deserialize)]
pub struct Unit {
    /// What their results are stored under.
    pub student: String,
    pub key: String,
    pub commit: String,
    /// A folder or a zip; `None` when there is no commit to grade.
    pub files: Option<PathBuf>,
    /// There are commits, but none from before the deadline.
    pub is_late: bool,
    /// `files` is a commit, rather than what a student zipped.
    pub is_snapshot: bool,
    /// `files` came through a platform, which may have changed their names.
    #[serde(default)]
    pub is_download: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Script {
        name: String,
        confinement: Confinement,
    },
    Assignment(PathBuf),
}

#[derive(Serialize, Deserialize)]
pub struct Batch {
    version: u32,
    pub folder: PathBuf,
    pub assignment: String,
    pub task: String,
    pub size: usize,
    pub method: Method,
    options: RunOptions,
    hidden: Vec<PathBuf>,
    /// Where students' code runs. Each machine may have its own.
    pub work_folder: PathBuf,
    pub preserve_files: bool,
    /// The file by which the workers take turns. SLURM's have none, since waiting would use up their jobs' time.
    pub company: Option<PathBuf>,
}

/// How a worker ended.
pub enum Ending {
    /// It left a result.
    Finished,
    /// The student's code used up what the job had.
    Exhausted(String),
    Fault(String),
}

impl Batch {
    pub fn create(
        run: &Run,
        assignment: &Assignment,
        task: &Task,
        hidden: Vec<PathBuf>,
        units: &[Unit],
    ) -> Result<Self> {
        // A new name each time, so that a killed run's last worker cannot write into this one.
        let folder = run
            .state
            .run_folder()
            .join("batches")
            .join(uuid::Uuid::new_v4().simple().to_string());
        private_folder(&folder)?;
        let script_name = task
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let batch = Self {
            version: state::VERSION,
            folder,
            assignment: assignment.name.clone(),
            task: task.name.clone(),
            size: units.len(),
            method: match &task.tests {
                Some(Tests::Script { confinement, .. }) => Method::Script {
                    name: script_name.clone(),
                    confinement: *confinement,
                },
                _ => Method::Assignment(task.path.clone()),
            },
            options: task.options.clone(),
            hidden,
            work_folder: run.work_folder(),
            preserve_files: assignment.preserve_repo_files,
            company: run
                .slurm_for(task)
                .is_none()
                .then(|| run.work_folder().join(SCRATCH).join("company")),
        };
        if let Some(Tests::Script { content, .. }) = &task.tests {
            // A copy, so that a script that is edited during the run grades everyone alike.
            write_program(&batch.script(&script_name), content)?;
        }
        for (index, unit) in units.iter().enumerate() {
            let content = serde_json::to_vec(unit).or_fault(&unit.student)?;
            fs::write(batch.file(index, "unit"), content)
                .or_fault(format_args!("cannot write in {}", batch.folder.display()))?;
        }
        state::store(&batch.folder.join("batch.json"), &batch)?;
        Ok(batch)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let missing = || {
            Error::Fault(format!(
                "{} is missing; state_dir must be on a file system that the nodes share",
                folder.display()
            ))
        };
        let batch: Self = state::load(&folder.join("batch.json"))?.ok_or_else(missing)?;
        if batch.version != state::VERSION {
            return Err(Error::Fault(
                "this job was submitted by another version of grader".into(),
            ));
        }
        Ok(batch)
    }

    pub fn file(&self, index: usize, extension: &str) -> PathBuf {
        self.folder.join(format!("{index}.{extension}"))
    }

    pub fn script(&self, name: &str) -> PathBuf {
        self.folder.join("script").join(name)
    }

    pub fn unit(&self, index: usize) -> Result<Unit> {
        state::load(&self.file(index, "unit"))?
            .ok_or_else(|| Error::Fault(format!("the batch has no student {index}")))
    }

    /// `grader`'s arguments that grade one student, less the student's index.
    pub fn worker_command(&self) -> Result<[OsString; 4]> {
        let grader = std::env::current_exe().or_fault("cannot find grader's own file")?;
        Ok([
            grader.into(),
            "class".into(),
            self.folder.clone().into(),
            "--worker".into(),
        ])
    }

    /// For all of one student's work.
    pub fn timeout(&self) -> Time {
        self.options.timeout.unwrap_or(Time(None))
    }

    /// For each command: the task's options, and the hidden paths, of which `runner` takes only those that exist here.
    pub fn overrides(&self) -> RunOptions {
        let hide = self
            .hidden
            .iter()
            .filter(|path| path.exists())
            .chain(&self.options.hide)
            .cloned()
            .collect();
        RunOptions {
            timeout: None,
            hide,
            ..self.options.clone()
        }
    }

    pub fn save(&self, index: usize, unit: &Unit, mut record: Record) -> Result<()> {
        record.summary.key.clone_from(&unit.key);
        record.summary.commit.clone_from(&unit.commit);
        record.summary.graded_at = Timestamp::now();
        record.summary.files_preserved = self.preserve_files;
        record.write(&self.file(index, "result"))
    }

    pub fn has_result(&self, index: usize) -> bool {
        self.file(index, "result").exists()
    }

    /// Takes a worker's result into the state, or notes why there is none.
    pub fn conclude(&self, run: &Run, index: usize, ending: Ending) -> Result<()> {
        let unit = self.unit(index)?;
        let result = self.file(index, "result");
        let summary = match ending {
            Ending::Finished => {
                Summary::read(&result)?.ok_or_else(|| "the worker left no result".to_owned())
            }
            Ending::Exhausted(reason) => {
                self.save(index, &unit, Record::failed(&reason))?;
                Ok(Record::failed(reason).summary)
            }
            Ending::Fault(reason) => Err(reason),
        };
        let outcome = match summary {
            Ok(summary) => {
                run.state
                    .accept(&self.assignment, &self.task, &unit.student, &result)?;
                summary.error.unwrap_or_else(|| {
                    format!("{} of {} passed", summary.all.passed, summary.all.total)
                })
            }
            Err(reason) => {
                let message = run.config.token.redact(&format!(
                    "Not graded, through no fault of the submission: {reason}"
                ));
                run.note_problem(
                    &self.assignment,
                    &self.task,
                    &unit.student,
                    Problem::Fault(message.clone()),
                );
                message
            }
        };
        run.progress.finish_step(&format!(
            "{} / {} / {}: {outcome}",
            self.assignment, self.task, unit.student
        ));
        Ok(())
    }
}

pub fn write_program(path: &Path, content: &[u8]) -> Result<()> {
    private_folder(path.parent().unwrap_or(path))?;
    write_atomically_with(path, 0o700, |out| out.write_all(content))
}

/// The end of a worker's log, where it says what went wrong.
pub fn last_words(log: &Path) -> String {
    let text = fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&text[text.len().saturating_sub(1500)..]);
    text.trim().trim_start_matches("grader: ").into()
}
