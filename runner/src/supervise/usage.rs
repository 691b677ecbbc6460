//! What the whole process tree uses, by sampling it.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use runner::Status;

use super::broker::Broker;
use super::storage::{Held, Storage};
use super::waiting::{Waiting, own_time};
use crate::confine::identity::with_file_rights;
use crate::confine::limits::offer_to_oom_killer;
use crate::plan::Situation;
use crate::procfs::{self, Mapped, Process};
use crate::sys::process::Reaped;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
const LONGEST_INTERVAL: Duration = Duration::from_millis(100);
/// Between those, sampling takes one part in this many of a processor.
const INTERVAL_PER_COST: u32 = 150;

pub struct Usage<'a> {
    situation: &'a Situation<'a>,
    pub storage: Storage<'a>,
    pub waiting: Option<Waiting>,
    started: Instant,
    /// Of the processes that the supervisor has reaped.
    finished_cpu: Duration,
    sampled_cpu: Duration,
    pub peak_memory: u64,
    /// The last sample's, if it had to be added up from several processes.
    unconfirmed_memory: u64,
    /// How much of it the last sample found outside the processes.
    pub held_memory: u64,
    peak_threads: u32,
    wrote_too_much: bool,
    pub next_sample: Instant,
}

impl<'a> Usage<'a> {
    pub fn new(situation: &'a Situation, storage: Storage<'a>, started: Instant) -> Self {
        let fair_timeout = situation.request.fair_timeout.and_then(|time| time.0);
        Self {
            situation,
            storage,
            waiting: fair_timeout.map(|limit| Waiting::new(limit, started)),
            started,
            finished_cpu: Duration::ZERO,
            sampled_cpu: Duration::ZERO,
            peak_memory: 0,
            unconfirmed_memory: 0,
            held_memory: 0,
            peak_threads: 0,
            wrote_too_much: false,
            next_sample: Instant::now() + SHORTEST_INTERVAL,
        }
    }

    /// When `--timeout` ends.
    pub fn wall_deadline(&self) -> Option<Instant> {
        self.started.checked_add(self.situation.request.timeout.0?)
    }

    /// When the first of the two timeouts ends, as far as is known now.
    pub fn deadline(&self) -> Option<Instant> {
        let fair = self
            .waiting
            .as_ref()
            .and_then(|it| it.deadline(self.started));
        fair.into_iter().chain(self.wall_deadline()).min()
    }

    pub fn is_out_of_time(&self, now: Instant) -> bool {
        self.deadline().is_some_and(|deadline| now >= deadline)
            || self.waiting.as_ref().is_some_and(Waiting::is_too_long)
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
    pub fn sample(&mut self, broker: Option<&Broker>, just_ended: u32) {
        let before = own_time();
        // Parents are read first, so a child that is waited for meanwhile is missed once, and never counted twice.
        let processes = procfs::descendants();
        self.sampled_cpu = self
            .sampled_cpu
            .max(self.finished_cpu + processes.iter().map(|process| process.cpu).sum());
        if let Some(waiting) = &mut self.waiting {
            waiting.sample(&processes, self.sampled_cpu, self.next_sample);
        }
        let threads: u32 = processes.iter().map(|process| process.threads).sum();
        self.peak_threads = self.peak_threads.max(threads + just_ended);
        let held = self
            .storage
            .sample(&processes, broker, self.is_suspect(), self.deadline());
        self.sample_memory(&processes, &held);
        processes
            .iter()
            .for_each(|process| offer_to_oom_killer(process.pid));

        let affordable = (own_time().saturating_sub(before) * INTERVAL_PER_COST)
            .clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        self.next_sample = Instant::now()
            + if self.is_suspect() {
                SHORTEST_INTERVAL
            } else {
                affordable
            };
    }

    /// Whether the last sample passed the memory limit, which the next one has to confirm.
    fn is_suspect(&self) -> bool {
        self.situation
            .request
            .memory
            .0
            .is_some_and(|limit| self.unconfirmed_memory > limit)
    }

    /// Counts what the command has left in files and segments, once its processes are gone.
    pub fn count_remains(&mut self, broker: Option<&Broker>) {
        self.held_memory = self.storage.sample(&[], broker, true, None).bytes;
        self.peak_memory = self.peak_memory.max(self.held_memory);
    }

    fn sample_memory(&mut self, processes: &[Process], held: &Held) {
        let resident = || processes.iter().map(|process| process.resident);
        self.peak_memory = self.peak_memory.max(resident().max().unwrap_or(0));
        let is_held = |mapped: Mapped| held.includes(mapped);
        let is_held = (held.bytes > 0).then_some(&is_held as &dyn Fn(Mapped) -> bool);
        let shared_once = || {
            processes
                .iter()
                .map(|process| process.proportional_memory(is_held))
                .sum::<u64>()
        };
        // Counting shared pages once is slow, so it waits until it could change the peak.
        let could_be_peak = held.bytes + resident().sum::<u64>() > self.peak_memory;
        let together = if could_be_peak {
            held.bytes + with_file_rights(&self.situation.identity, shared_once)
        } else {
            0
        };
        // A fork or an exit during the count can make a page count twice, so a sum must be seen twice.
        self.peak_memory = self.peak_memory.max(together.min(self.unconfirmed_memory));
        (self.unconfirmed_memory, self.held_memory) = (together, held.bytes);
    }

    pub fn passed_limit(&self) -> Option<Status> {
        let request = self.situation.request;
        let passed = [
            (
                Status::ProcessLimit,
                self.peak_threads > request.max_processes,
            ),
            (
                Status::MemoryLimit,
                request
                    .memory
                    .0
                    .is_some_and(|limit| self.peak_memory > limit),
            ),
            (
                Status::CpuLimit,
                request.cpu.0.is_some_and(|limit| self.cpu() > limit),
            ),
            (
                Status::FileSizeLimit,
                request.max_file_size.0.is_some() && self.wrote_too_much,
            ),
            (Status::DiskLimit, self.storage.excess.is_some()),
        ];
        passed
            .into_iter()
            .find_map(|(status, passed)| passed.then_some(status))
    }
}
