//! Why runner refused or failed: the message of a `sandbox_error`, which is written for staff.

use std::fmt::Display;

use runner::report::in_words;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(pub String);

/// Names the step that an error came from.
pub trait Step<T> {
    /// `step` completes "runner could not ...".
    fn step(self, step: impl Display) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: impl Display) -> Result<T> {
        self.map_err(|cause| {
            Failure(format!(
                "runner could not {step}: {}.",
                in_words(cause.into())
            ))
        })
    }
}

macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::failure::Failure(format!($($message)*)))
    };
}
pub(crate) use refuse;
