//! What a test puts on the leaderboard.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug)]
pub struct Leaderboard {
    pub name: String,
    /// `None` for a bare name, which ranks the times of the last run's results.
    pub measure: Option<Measure>,
    /// The tests of its group make one entry together.
    pub is_shared: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Wall-clock time, in seconds.
    #[default]
    Time,
    /// CPU time of all its processes, in seconds.
    Cpu,
    /// Peak memory, in MiB.
    Memory,
}

/// What a run used, as it was measured from outside the sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub wall_ms: f64,
    pub cpu_ms: f64,
    pub memory_bytes: u64,
}

impl Usage {
    pub fn of(report: &runner::Report) -> Self {
        Self {
            wall_ms: report.wall_ms,
            cpu_ms: report.cpu_ms,
            memory_bytes: report.peak_memory_bytes,
        }
    }

    /// The lower of each figure.
    pub fn least(self, other: Self) -> Self {
        Self {
            wall_ms: self.wall_ms.min(other.wall_ms),
            cpu_ms: self.cpu_ms.min(other.cpu_ms),
            memory_bytes: self.memory_bytes.min(other.memory_bytes),
        }
    }
}
