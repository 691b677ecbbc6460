//! How long a run has waited for a core that others were using, for `--fair-timeout`.
//!
//! The samples tell for how long some thread was ready to run. Its CPU time, spread over the cores that it could have
//! used, tells how long that work takes on a quiet machine. The difference is the wait. So threads that compete only
//! with each other earn nothing, and a container's CPU quota counts like any other competitor.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;

use crate::procfs::Process;

/// A run is given up once it has waited this many times its limit.
const MOST_WAITING: u32 = 10;

pub struct Waiting {
    pub limit: Duration,
    cores: usize,
    /// The priority that the command inherits.
    priority: Option<Process>,
    sampled_at: Instant,
    was_ready: bool,
    /// What each process had used at the last sample. Their sum also covers children that nobody waits for.
    own_cpu: BTreeMap<Pid, Duration>,
    seen_cpu: Duration,
    counted_cpu: Duration,
    ready: Duration,
    work: Duration,
}

/// The supervisor's own CPU time.
pub fn own_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::ZERO, Duration::from)
}

impl Waiting {
    pub fn new(limit: Duration, started: Instant) -> Self {
        Self {
            limit,
            cores: 0,
            priority: None,
            sampled_at: started,
            was_ready: true,
            own_cpu: BTreeMap::new(),
            seen_cpu: Duration::ZERO,
            counted_cpu: own_time(),
            ready: Duration::ZERO,
            work: Duration::ZERO,
        }
    }

    pub fn waited(&self) -> Duration {
        self.ready.saturating_sub(self.work)
    }

    pub fn is_too_long(&self) -> bool {
        self.waited() > self.limit.saturating_mul(MOST_WAITING)
    }

    /// When the time is up, unless it waits any more.
    pub fn deadline(&self, started: Instant) -> Option<Instant> {
        started.checked_add(self.limit)?.checked_add(self.waited())
    }

    /// `cpu` is what the run is known to have used so far, and `due` is when this sample should have been taken.
    pub fn sample(&mut self, processes: &[Process], cpu: Duration, due: Instant) {
        let seen_before = self.seen_cpu;
        let before = std::mem::take(&mut self.own_cpu);
        for process in processes {
            let earlier = before.get(&process.pid).copied().unwrap_or_default();
            self.seen_cpu += process.own_cpu.saturating_sub(earlier);
            self.own_cpu.insert(process.pid, process.own_cpu);
        }
        // The supervisor competes for the cores too, and works only as hard as the command makes it.
        let cpu = cpu.max(self.seen_cpu) + own_time();
        let width = self.width(processes);
        self.work += cpu.saturating_sub(self.counted_cpu) / width.max(1) as u32;
        let now = Instant::now();
        if width > 0 {
            self.ready += now - self.sampled_at;
        } else if self.was_ready || self.seen_cpu > seen_before {
            // What has held up the supervisor has held up the run, although that is blocked or over by now.
            self.ready += now.saturating_duration_since(due.max(self.sampled_at));
        }
        self.was_ready = width > 0;
        (self.counted_cpu, self.sampled_at) = (cpu, now);
    }

    /// How many cores the run would be using now on a quiet machine. A thread that has lowered its priority waits by choice.
    fn width(&mut self, processes: &[Process]) -> usize {
        if self.cores == 0 && !processes.is_empty() {
            // Not at the start, since most runs end before their first sample.
            self.cores = std::thread::available_parallelism().map_or(1, Into::into);
            self.priority = Process::read(Pid::this());
        }
        let is_ready = |thread: &Process| {
            let inherited = self.priority.as_ref();
            thread.state == 'R'
                && inherited.is_none_or(|it| thread.nice <= it.nice && thread.policy == it.policy)
        };
        let (mut ready, mut allowed) = (0, BTreeSet::new());
        let threads = processes.iter().flat_map(|process| {
            let others = (process.threads > 1)
                .then(|| process.thread_ids())
                .into_iter()
                .flatten();
            let others = others.filter(|id| {
                *id != process.pid && process.thread(*id).is_some_and(|it| is_ready(&it))
            });
            is_ready(process)
                .then_some(process.pid)
                .into_iter()
                .chain(others)
        });
        for thread in threads {
            let cores = sched_getaffinity(thread).unwrap_or_default();
            allowed.extend((0..CpuSet::count()).filter(|core| cores.is_set(*core) == Ok(true)));
            ready += 1;
            if ready.min(allowed.len()) >= self.cores {
                break;
            }
        }
        ready.min(allowed.len().max(1)).min(self.cores)
    }
}

/// Whether a plain loop gets under a fifth of a core. Asked once the run is gone, so that it cannot be the cause.
pub fn is_machine_busy() -> bool {
    const WORK: Duration = Duration::from_millis(100);
    let (began, before) = (Instant::now(), own_time());
    while began.elapsed() < WORK * 5 {
        if own_time().saturating_sub(before) >= WORK {
            return false;
        }
    }
    true
}
