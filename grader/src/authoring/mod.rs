//! Making an assignment: starting, importing and packaging one.

mod answers;
pub mod check;
pub mod import;
pub mod init;
pub mod init_suite;
pub mod package;
mod tree;
