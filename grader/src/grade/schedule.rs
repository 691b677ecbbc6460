//! Runs a part's jobs, each in a fresh copy of the built files, several at a time.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use runner::Net;

use super::sandbox::{Sandbox, Stop, WorkDir};
use crate::assignment::{Job, Part};
use crate::submission::install;
use crate::tree::Snapshot;

/// Calls `work` for each of the `chosen` jobs, with its index and its directory. The answers are in their order.
pub fn each_job<T: Send>(
    part: &Part,
    chosen: &[usize],
    built: &Snapshot,
    sandbox: &Sandbox,
    workers: usize,
    work: impl Fn(usize, Result<&Path, Stop>) -> T + Sync,
) -> Vec<T> {
    let fresh = || -> Result<WorkDir, Stop> {
        sandbox
            .time_left()
            .and_then(|_| Ok(sandbox.copy_of(built)?))
    };
    let in_dir = |index: usize, dir: &Result<WorkDir, Stop>| {
        let ready = dir
            .as_deref()
            .map_err(Stop::clone)
            .and_then(|dir| Ok(install(&part.jobs[index].supplied, dir).map(|()| dir)?));
        work(index, ready)
    };
    if part.shared_directory {
        let dir = fresh();
        return chosen.iter().map(|&index| in_dir(index, &dir)).collect();
    }

    // Runs that overlap can talk, through /tmp on some hosts. So all tests whose output students see end before a
    // more secret one starts.
    let mut rounds: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for &index in chosen {
        let job = &part.jobs[index];
        rounds
            .entry((
                job.tests().map(|test| test.visibility).min(),
                runs_alone(job),
            ))
            .or_default()
            .push(index);
    }
    let mut answers = BTreeMap::new();
    for ((_, alone), round) in rounds {
        let next = AtomicUsize::new(0);
        let worker = || {
            let taken = std::iter::from_fn(|| round.get(next.fetch_add(1, Ordering::Relaxed)));
            taken
                .map(|&index| (index, in_dir(index, &fresh())))
                .collect::<Vec<_>>()
        };
        thread::scope(|scope| {
            let helpers: Vec<_> = (1..if alone { 1 } else { workers.min(round.len()) })
                .map(|_| scope.spawn(worker))
                .collect();
            answers.extend(worker());
            answers.extend(helpers.into_iter().flat_map(|it| {
                it.join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }));
        });
    }
    answers.into_values().collect()
}

/// A ranked time must not depend on the neighbours, and ports and GPUs are not for sharing.
fn runs_alone(job: &Job) -> bool {
    job.tests().any(|test| test.leaderboard.is_some())
        || job.steps.iter().any(|step| {
            step.limits.gpu == Some(true) || step.limits.net.is_some_and(|net| net != Net::None)
        })
}
