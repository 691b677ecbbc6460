//! Why a command could not do its work. A student's failure is a result, never one of these.

use std::fmt::Display;
use std::process::ExitCode;

use runner::report::in_words;

use super::code_spans::plain;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A bad call, assignment or configuration: says where, and the likely fix.
    #[error("{}", plain(.0))]
    Invalid(String),
    /// Anything else: a fault of ours or of the machine.
    #[error("{}", plain(.0))]
    Fault(String),
}

impl Error {
    pub fn exit_code(&self) -> ExitCode {
        match self {
            Self::Invalid(_) => ExitCode::from(2),
            Self::Fault(_) => ExitCode::FAILURE,
        }
    }
}

/// Puts what was being done in front of a library's error.
pub trait Context<T> {
    fn or_fault(self, doing: impl Display) -> Result<T>;
    fn or_invalid(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn or_fault(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Fault(format!("{doing}: {}", in_words(cause))))
    }

    fn or_invalid(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Invalid(format!("{doing}: {}", in_words(cause))))
    }
}
