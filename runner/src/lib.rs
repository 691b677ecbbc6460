//! The public, versioned contract of the `runner` binary: what to ask of it, and what it answers.
//!
//! The sandbox itself is not a library. Execute the binary with [`Request::to_args`], and read a
//! [`Report`] from its standard output.

#![forbid(unsafe_code)]

pub mod cli;
pub mod report;
pub mod request;
pub mod signals;
pub mod units;
mod usage_error;
mod values;

/// Names a file to which `runner` adds a line whenever a run fails through no doing of the command.
pub const FAULT_FILE_VARIABLE: &str = "RUNNER_FAULT_FILE";

pub use report::{Isolation, Layer, Report, Status, Stream};
pub use request::{FINAL_KEYS, Net, Request};
pub use units::{Size, Time};
