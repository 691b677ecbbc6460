//! Runs a batch on this machine's cores, with one worker process for each student.

use std::fs::File;
use std::process::Stdio;
use std::sync::{Condvar, Mutex};

use super::Run;
use super::batch::{Batch, Ending, last_words};
use crate::process::program::{self, Program};
use crate::process::{interrupt, queue};
use crate::support::error::Result;

/// Shared by the tasks that run at the same time.
pub struct Cores {
    count: usize,
    free: Mutex<usize>,
    freed: Condvar,
}

impl Cores {
    pub fn new(count: usize) -> Self {
        Self {
            count,
            free: Mutex::new(count),
            freed: Condvar::new(),
        }
    }

    fn with_one<T>(&self, work: impl FnOnce() -> T) -> T {
        const UNPOISONED: &str = "nothing panics while counting";
        *self
            .freed
            .wait_while(self.free.lock().expect(UNPOISONED), |free| *free == 0)
            .expect(UNPOISONED) -= 1;
        let done = work();
        *self.free.lock().expect(UNPOISONED) += 1;
        self.freed.notify_one();
        done
    }
}

pub fn grade(run: &Run, batch: &Batch, cores: &Cores) -> Result<()> {
    let grade_one = |index| {
        let ending =
            cores.with_one(|| interrupt::check().and_then(|()| work(run, batch, index)))?;
        if !matches!(ending, Ending::Finished) {
            interrupt::check()?;
        }
        batch.conclude(run, index, ending)
    };
    queue::map(0..batch.size, cores.count, grade_one)
        .into_iter()
        .collect()
}

fn work(run: &Run, batch: &Batch, index: usize) -> Result<Ending> {
    let [grader, arguments @ ..] = batch.worker_command()?;
    let log = batch.file(index, "log");
    let worker = run
        .config
        .token
        .withhold(Program::new(grader))
        .args(arguments)
        .args([index.to_string()]);
    let otherwise =
        match File::create(&log).and_then(|log| worker.streams(Stdio::null(), log).run()) {
            Ok(ending) if ending.is_success() => return Ok(Ending::Finished),
            Ok(program::Ending::Finished(status)) => format!("the worker ended with {status}"),
            Ok(_) => "the worker was interrupted".into(),
            Err(cause) => format!("cannot start a worker: {cause}"),
        };
    Ok(Ending::Fault(
        Some(last_words(&log))
            .filter(|said| !said.is_empty())
            .unwrap_or(otherwise),
    ))
}
