//! Runs a batch on this machine's cores, with one worker process for each student.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Condvar, Mutex};

use wait_timeout::ChildExt;

use super::batch::{Batch, Ending, last_words};
use super::{Run, interrupt, parallel};
use crate::error::Result;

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
    let indices: Vec<usize> = (0..batch.size).collect();
    let grade_one = |&index: &usize| {
        let ending =
            cores.with_one(|| interrupt::check().and_then(|()| work(run, batch, index)))?;
        if !matches!(ending, Ending::Finished) {
            interrupt::check()?;
        }
        batch.conclude(run, index, ending)
    };
    parallel::map(&indices, cores.count, grade_one)
        .into_iter()
        .collect()
}

fn work(run: &Run, batch: &Batch, index: usize) -> Result<Ending> {
    let [grader, arguments @ ..] = batch.worker_command()?;
    let log = batch.file(index, "log");
    let attempt = || -> io::Result<_> {
        let mut command = Command::new(grader);
        command
            .args(arguments)
            .arg(index.to_string())
            .process_group(0);
        // The worker stops when its input closes, which it does even if we are killed.
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::create(&log)?);
        let mut worker = run.config.token.withhold(&mut command).spawn()?;
        let mut lifeline = worker.stdin.take();
        loop {
            if let Some(status) = worker.wait_timeout(interrupt::CHECK)? {
                return Ok(status);
            }
            lifeline.take_if(|_| interrupt::requested());
        }
    };
    Ok(match attempt() {
        Ok(status) if status.success() => Ending::Finished,
        Ok(status) => Ending::Fault(
            Some(last_words(&log))
                .filter(|said| !said.is_empty())
                .unwrap_or(format!("the worker ended with {status}")),
        ),
        Err(cause) => Ending::Fault(format!("cannot start a worker: {cause}")),
    })
}
