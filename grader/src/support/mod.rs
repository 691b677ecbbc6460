//! What every layer may use. Nothing here knows of assignments.

pub mod code_spans;
pub mod error;
pub mod files;
pub mod heavy;
pub mod jargon;
pub mod literal;
pub mod pattern;
pub mod shell;
pub mod terminal;
pub mod text;
pub mod tree;
pub mod yaml;
