//! `grader class` on one machine. GitHub is a server of the tests' own, in a world with no other network.

mod configuration;
mod fake_github;
mod fetching;
mod github;
mod grading;
mod hiding;
mod outputs;
mod reruns;
mod support;
