//! Grades student code. This library is the inside of the `grader` binary, and no public interface.

#![forbid(unsafe_code)]
#![doc(hidden)]

pub mod authoring;
pub mod autograd;
pub mod class;
pub mod commands;
pub mod error;
pub mod execute;
pub mod files;
pub mod git;
pub mod platforms;
pub mod resolve;
pub mod staff;
pub mod yaml;
