//! The ways in which a run is judged. Each finds nothing, or a problem that a student can act on.

pub mod checker;
pub mod compare;
mod diff;
pub mod ending;
pub mod framework;
mod hex;
pub mod memcheck;
pub mod source;
#[cfg(test)]
mod tests;
mod xml;

use std::io::ErrorKind;
use std::path::Path;

use runner::Size;

use crate::error::{Context, Result};
use crate::feedback::Feedback;
use crate::tree::{self, Snapshot};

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

    pub fn read(&self, path: &Path, limit: u64) -> Result<Result<Vec<u8>, Problem>> {
        let name = path.display();
        let sentence = match tree::read_regular(self.0, path, limit) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                format!("The program did not create the file {name}.")
            }
            Err(cause) if cause.kind() == ErrorKind::InvalidInput => {
                format!("{name} must be a regular file, and no link, pipe or folder.")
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
