//! Runs and judges one test. Each kind of test has one file, and the other files are what they judge with.

mod checker;
mod compare;
pub mod diagnose;
pub mod dialogue;
mod diff;
pub mod ending;
mod explain;
mod figures;
pub mod frameworks;
mod hex;
mod interactor;
mod junit;
pub mod memcheck;
pub mod missing;
pub mod plain;
pub mod python;
pub mod python_need;
pub mod repeat;
mod reported;
pub mod server;
pub mod source;
pub mod step;
#[cfg(test)]
mod tests;
mod xml;

use std::io::ErrorKind;
use std::path::Path;

use runner::Size;

use self::step::{Run, Trial};
use crate::model::feedback::Feedback;
use crate::model::results::TestResult;
use crate::model::test::{Kind, Test};
use crate::process::company::MUCH_DISK;
use crate::process::sandbox::{Sandbox, Stop, WorkDir};
use crate::support::error::{Context, Result};
use crate::support::tree::{self, Saved, Snapshot};

/// The results of each of a step's tests, and how its run ended.
pub type Conducted = (Vec<Vec<TestResult>>, missing::Symptoms);

/// What a kind of test does once its step's command has run.
pub trait Check: Sync {
    /// For a kind that must run the command itself.
    fn conduct(&self, _test: &Test, _trial: Trial) -> Option<Result<Conducted, Stop>> {
        None
    }

    /// The test's results, from the run's report and its directory.
    fn judge(&self, _test: &Test, _run: &Run) -> Result<Vec<TestResult>, Stop> {
        Ok(Vec::new())
    }

    /// A result that takes another run. It is asked for once the report has been let go, with the step's results so far.
    fn follow_up(
        &mut self,
        _test: &Test,
        _earlier: &[TestResult],
        _exit_code: Option<i32>,
    ) -> Option<TestResult> {
        None
    }

    /// What `grader record` keeps of the reference's run for the kind itself, as lines of text.
    fn cases(&self, _run: &Run) -> Result<Result<Option<String>, Problem>> {
        Ok(Ok(None))
    }
}

/// Gets a test ready, before its step's command runs.
fn prepare<'a>(test: &'a Test, trial: Trial<'a>) -> Result<Box<dyn Check + 'a>> {
    Ok(match &test.kind {
        Kind::Plain => Box::new(plain::Plain),
        Kind::Checker(checker) => Box::new(checker.clone()),
        Kind::Interactor(command) => Box::new(interactor::Interactor(command)),
        Kind::Reported(reported) => Box::new(reported::prepare(reported, trial.dir)?),
        Kind::Suite(_) | Kind::Case(_) => Box::new(frameworks::Cases),
        Kind::Call(call) => {
            python::call::install(call, trial.dir)?;
            Box::new(call)
        }
        Kind::Memory(settings) => Box::new(memcheck::prepare(*settings, trial)?),
    })
}

/// The student's fault. Ours is an `Error`, one `Result` further out.
#[derive(Debug)]
pub struct Problem {
    /// One sentence.
    pub message: String,
    pub feedback: Feedback,
}

pub type Verdict = Result<(), Problem>;

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            feedback: Feedback::default(),
        }
    }
}

/// A work directory after a run. Reading it tells what the student did wrong from what went wrong for us.
pub struct StudentFiles<'a>(pub &'a Path);

impl StudentFiles<'_> {
    pub fn snapshot(&self) -> Result<Result<Snapshot, Problem>> {
        match Snapshot::take(self.0) {
            Err(cause) if cause.kind() == ErrorKind::QuotaExceeded => {
                Ok(Err(Problem::new(format!("The command left {cause}."))))
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                Ok(Err(Problem::new("The command removed its own directory.")))
            }
            other => other.map(Ok).or_fault("cannot list a work directory"),
        }
    }

    /// Their state, to be put back later.
    pub fn save(&self, sandbox: &Sandbox) -> Result<Result<Saved, Problem>> {
        let pack = sandbox.temporary_file()?;
        self.duplicate(|files| Saved::new(files, pack))
    }

    /// Their folders and regular files, for a reader that is outside the sandbox.
    pub fn copy(&self, sandbox: &Sandbox) -> Result<Result<WorkDir, Problem>> {
        let dir = sandbox.new_dir()?;
        self.duplicate(|files| files.copy_to(&dir).map(|()| dir))
    }

    fn duplicate<T>(
        &self,
        write: impl FnOnce(&Snapshot) -> std::io::Result<T>,
    ) -> Result<Result<T, Problem>> {
        let files = match self.snapshot()? {
            Ok(files) => files,
            Err(problem) => return Ok(Err(problem)),
        };
        match write(&files) {
            Err(cause)
                if matches!(
                    cause.kind(),
                    ErrorKind::StorageFull | ErrorKind::QuotaExceeded
                ) && files.bytes() >= MUCH_DISK =>
            {
                Ok(Err(Problem::new(
                    "The command left more files than there is room to copy.",
                )))
            }
            other => other.map(Ok).or_fault("cannot copy a work directory"),
        }
    }

    pub fn read(&self, path: &Path, limit: u64) -> Result<Result<Vec<u8>, Problem>> {
        let name = path.display();
        let sentence = match tree::read_regular(self.0, path, limit) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                format!("The program did not create the file {name}.")
            }
            Err(cause) if cause.kind() == ErrorKind::InvalidInput => {
                format!("{name} must be a regular file, not a link, a pipe or a folder.")
            }
            Err(cause) if cause.kind() == ErrorKind::FileTooLarge => {
                format!(
                    "The file {name} is far too large: more than {}B.",
                    Size(Some(limit))
                )
            }
            other => return other.map(Ok).or_fault(format_args!("cannot read {name}")),
        };
        Ok(Err(Problem::new(sentence)))
    }
}
