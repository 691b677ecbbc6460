//! What the tracer tells `grader`. The student's program can forge all of it.

use serde::{Deserialize, Serialize};

use super::frames::Frame;
use crate::process::threads::Activity;

/// In the work directory, because the command has the tracer's streams.
pub const FILE: &str = ".grader-trace";
pub const MOST_BYTES: u64 = 4 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    /// In the order in which they happened.
    pub crashes: Vec<Crash>,
    /// The processes that were left when the time was up, the oldest first.
    pub hung: Vec<Process>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Crash {
    pub signal: i32,
    pub fault: Option<Fault>,
    pub frames: Vec<Frame>,
}

/// What the processor objected to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    NullPointer,
    StackOverflow,
    ReadOnly,
    Division,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Process {
    pub is_deadlocked: bool,
    pub threads: Vec<Thread>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Thread {
    pub activity: Activity,
    pub frames: Vec<Frame>,
}
