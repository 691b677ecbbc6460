//! Grades student code. This library is the inside of the `grader` binary, and no public interface.

#![forbid(unsafe_code)]
#![doc(hidden)]

pub mod assignment;
pub mod authoring;
pub mod autograd;
pub mod checks;
pub mod class;
pub mod commands;
pub mod error;
pub mod execute;
pub mod feedback;
pub mod files;
pub mod git;
pub mod grade;
pub mod last_line;
pub mod load;
pub mod platforms;
pub mod render;
pub mod resolve;
pub mod results;
pub mod staff;
pub mod submission;
pub mod text;
pub mod tree;
pub mod yaml;

/// Property tests try the same inputs on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
