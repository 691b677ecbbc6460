//! Tests of a student's Python functions, which never share a process with what is expected of them.

pub mod bridge;
pub mod call;
mod difference;
mod outcome;
mod words;

pub const NOTEBOOK_LOADER: (&str, &str) =
    ("grader_notebook.py", include_str!("grader_notebook.py"));
