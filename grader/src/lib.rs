//! Grades student code. This library is the inside of the `grader` binary, and no public interface.
//!
//! Its folders are layers, and each imports only from those below it. `layers.rs` lists them.

#![forbid(unsafe_code)]
#![doc(hidden)]

pub mod authoring;
pub mod autograd;
pub mod checks;
pub mod class;
pub mod commands;
pub mod grade;
#[cfg(test)]
mod layers;
pub mod load;
pub mod model;
pub mod platforms;
pub mod process;
pub mod render;
pub mod submission;
pub mod support;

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
