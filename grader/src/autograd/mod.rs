//! `grader autograd`: the autograd protocol.
//!
//! [`serve`] prepares the grader repository and talks to the broker. It hands each message to a process of its own,
//! [`job`], so that whatever a job leaves behind, processes or memory, ends with it.

// The worker's share of the configuration and of the root is unused without it.
#![cfg_attr(not(feature = "amqp"), allow(dead_code))]

use std::fmt::Display;
use std::io::Write;

#[cfg(feature = "amqp")]
mod broker;
mod broker_url;
mod config;
#[cfg(feature = "amqp")]
mod dial;
mod grade;
pub mod job;
#[cfg(feature = "amqp")]
mod kept;
mod message;
#[cfg(feature = "amqp")]
mod repository;
mod root;
mod script;
#[cfg(feature = "amqp")]
pub mod serve;
mod stage;
mod verdict;
mod worker_config;

pub use root::Root;

/// One line for staff. A log that cannot be written is no reason to drop a job.
fn log(line: impl Display) {
    let _ =
        std::io::stderr().write_all(format!("{:.0} {line}\n", jiff::Timestamp::now()).as_bytes());
}
