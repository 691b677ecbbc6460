//! Runs a part's jobs, each in a fresh copy of the built files, several at a time.

use std::collections::BTreeMap;
use std::path::Path;

use runner::Net;

use crate::model::assignment::{Job, Part};
use crate::process::queue;
use crate::process::sandbox::{Sandbox, Stop, WorkDir};
use crate::submission::install;
use crate::support::tree::Snapshot;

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
        answers.extend(queue::map(
            round,
            if alone { 1 } else { workers },
            |index| (index, in_dir(index, &fresh())),
        ));
    }
    answers.into_values().collect()
}

/// A ranked time must not depend on the neighbours, and ports and GPUs are not for sharing.
fn runs_alone(job: &Job) -> bool {
    job.tests().any(|test| test.leaderboard.is_some())
        || job.steps.iter().any(|step| {
            step.options.gpu == Some(true) || step.options.net.is_some_and(|net| net != Net::None)
        })
}
