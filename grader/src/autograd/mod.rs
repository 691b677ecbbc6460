//! `grader autograd`: the autograd protocol.
//!
//! [`serve`] prepares the grader repository and talks to the broker. It hands each message to a process of its own,
//! [`job`], so that whatever a job leaves behind, processes or memory, ends with it.

use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::{Context, Result};

mod broker;
mod config;
mod feedback;
mod grade;
pub mod job;
mod message;
mod orphans;
mod repository;
mod root;
mod script;
pub mod serve;
mod stage;
mod verdict;

pub use root::Root;

/// One line for staff. A log that cannot be written is no reason to drop a job.
fn log(line: impl Display) {
    let _ =
        std::io::stderr().write_all(format!("{:.0} {line}\n", jiff::Timestamp::now()).as_bytes());
}

/// A flag that SIGTERM or SIGINT sets.
///
/// Only the worker lets a second signal end it at once. A job gets one for each thread of a worker that dies.
fn stop_flag(exit_on_second: bool) -> Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT] {
        if exit_on_second {
            signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, flag.clone())
                .or_fault("cannot catch signals")?;
        }
        signal_hook::flag::register(signal, flag.clone()).or_fault("cannot catch signals")?;
    }
    Ok(flag)
}
