//! The platforms that run `grader` in a container of theirs.

pub mod policy;
