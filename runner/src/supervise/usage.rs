//! What the whole process tree uses, by sampling it.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};
use runner::{Request, Status};

use crate::confine::identity::with_file_rights;
use crate::host::account::Identity;
use crate::procfs::{self, Process};
use crate::sys::process::Reaped;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
const LONGEST_INTERVAL: Duration = Duration::from_millis(100);
/// Between those, sampling takes one part in this many of a processor.
const INTERVAL_PER_COST: u32 = 150;

pub struct Usage {
    /// Of the processes that the supervisor has reaped.
    finished_cpu: Duration,
    sampled_cpu: Duration,
    pub peak_memory: u64,
    /// The last sample's, if it had to be added up from several processes.
    unconfirmed_memory: u64,
    peak_threads: u32,
    wrote_too_much: bool,
    has_sampled: bool,
    pub next_sample: Instant,
}

impl Usage {
    pub fn new() -> Self {
        Self {
            finished_cpu: Duration::ZERO,
            sampled_cpu: Duration::ZERO,
            peak_memory: 0,
            unconfirmed_memory: 0,
            peak_threads: 0,
            wrote_too_much: false,
            has_sampled: false,
            next_sample: Instant::now() + SHORTEST_INTERVAL,
        }
    }

    pub fn cpu(&self) -> Duration {
        self.finished_cpu.max(self.sampled_cpu)
    }

    pub fn add(&mut self, child: &Reaped) {
        self.finished_cpu += child.cpu;
        self.peak_memory = self.peak_memory.max(child.peak_memory);
        self.wrote_too_much |= child.status.signal() == Some(libc::SIGXFSZ);
    }

    /// `just_ended` is how many processes were there a moment ago. A shell ends as soon as it cannot fork.
    pub fn sample(&mut self, request: &Request, identity: &Identity, just_ended: u32) {
        let own_time = || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::ZERO, Duration::from);
        let before = own_time();
        // Parents are read first, so a child that is waited for meanwhile is missed once, and never counted twice.
        let processes = procfs::descendants();
        self.sampled_cpu = self.sampled_cpu.max(self.finished_cpu + processes.iter().map(|process| process.cpu).sum());
        let threads: u32 = processes.iter().map(|process| process.threads).sum();
        self.peak_threads = self.peak_threads.max(threads + just_ended);
        self.sample_memory(&processes, identity);
        if !std::mem::replace(&mut self.has_sampled, true) {
            // When the machine runs out of memory, the kernel should end the command and not its grader. Children inherit this.
            processes
                .iter()
                .for_each(|process| _ = std::fs::write(format!("/proc/{}/oom_score_adj", process.pid), "1000"));
        }

        let is_suspect = request.memory.0.is_some_and(|limit| self.unconfirmed_memory > limit);
        let affordable =
            (own_time().saturating_sub(before) * INTERVAL_PER_COST).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        self.next_sample = Instant::now() + if is_suspect { SHORTEST_INTERVAL } else { affordable };
    }

    fn sample_memory(&mut self, processes: &[Process], identity: &Identity) {
        let resident = || processes.iter().map(|process| process.resident);
        self.peak_memory = self.peak_memory.max(resident().max().unwrap_or(0));
        // Counting shared pages once is slow, so it waits until it could change the peak.
        let shared_once = || processes.iter().map(|process| process.proportional_memory()).sum();
        let together =
            if resident().sum::<u64>() > self.peak_memory { with_file_rights(identity, shared_once) } else { 0 };
        // A fork or an exit during the count can make a page count twice, so a sum must be seen twice.
        self.peak_memory = self.peak_memory.max(together.min(self.unconfirmed_memory));
        self.unconfirmed_memory = together;
    }

    pub fn passed_limit(&self, request: &Request) -> Option<Status> {
        let passed = [
            (Status::ProcessLimit, self.peak_threads > request.max_processes),
            (Status::MemoryLimit, request.memory.0.is_some_and(|limit| self.peak_memory > limit)),
            (Status::CpuLimit, request.cpu.0.is_some_and(|limit| self.cpu() > limit)),
            (Status::FileSizeLimit, request.max_file_size.0.is_some() && self.wrote_too_much),
        ];
        passed.into_iter().find_map(|(status, passed)| passed.then_some(status))
    }
}
