//! Runs a batch as SLURM job arrays, with one job for each student.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use self::cluster::is_installed;
use self::cluster::{Array, Cluster, Status};
use self::limit::Limit;
use super::batch::{Batch, Ending, last_words, write_program};
use super::config::Sbatch;
use super::record::Summary;
use super::{Run, state};
use crate::process::interrupt;
use crate::support::error::{Error, Result};
use crate::support::text;

mod cluster;
mod limit;
mod script;

const QUICKEST_POLL: Duration = Duration::from_millis(250);
const SLOWEST_POLL: Duration = Duration::from_secs(30);
/// NFS may show a node's new file this much later.
const FILE_DELAY: Duration = Duration::from_secs(65);
const LONGEST_OUTAGE: Duration = Duration::from_secs(30 * 60);

struct Jobs<'a> {
    run: &'a Run<'a>,
    batch: &'a Batch,
    cluster: Cluster<'a>,
    arrays: Vec<Array>,
    /// The students whose jobs have not ended, and since when a result has been overdue.
    open: BTreeMap<usize, Option<Instant>>,
    /// Those whose jobs were waiting in the queue at the last look.
    queued: HashSet<usize>,
    reasons_told: HashSet<String>,
    began: Instant,
    last_answer: Instant,
}

pub fn grade(run: &Run, batch: &Batch, sbatch: &Sbatch) -> Result<()> {
    let mut jobs = Jobs::new(run, batch, Vec::new());
    let done = jobs.submit_all(sbatch).and_then(|()| jobs.wait());
    jobs.cancel_if(done)
}

/// Collects the jobs of a run that was killed, which have carried on without it.
pub fn adopt(run: &Run) -> Result<()> {
    for folder in state::subfolders(&run.state.run_folder().join("batches")) {
        let Some(arrays) = state::load(&folder.join("jobs.json"))? else {
            continue;
        };
        let batch = Batch::open(&folder)?;
        let mut jobs = Jobs::new(run, &batch, arrays);
        jobs.open
            .retain(|index, _| !batch.file(*index, "ended").exists());
        if !jobs.open.is_empty() {
            if !is_installed() {
                let fix = format!(
                    "put sbatch on the PATH, or cancel them and remove {}",
                    folder.display()
                );
                return Err(Error::Fault(format!(
                    "an earlier run left SLURM jobs; {fix}"
                )));
            }
            run.progress.say(format!(
                "{} / {}: waiting for the SLURM jobs of an earlier run",
                batch.assignment, batch.task
            ));
            run.progress.begin("resuming", jobs.open.len());
            let done = jobs.wait();
            jobs.cancel_if(done)?;
        }
    }
    Ok(())
}

impl<'a> Jobs<'a> {
    fn new(run: &'a Run<'a>, batch: &'a Batch, arrays: Vec<Array>) -> Self {
        let open = arrays
            .iter()
            .flat_map(|array| array.first..array.first + array.size)
            .map(|index| (index, None))
            .collect();
        let (cluster, now) = (
            Cluster {
                token: &run.config.token,
            },
            Instant::now(),
        );
        Self {
            run,
            batch,
            cluster,
            arrays,
            open,
            queued: HashSet::new(),
            reasons_told: HashSet::new(),
            began: now,
            last_answer: now,
        }
    }

    fn submit_all(&mut self, sbatch: &Sbatch) -> Result<()> {
        let largest = self.cluster.largest_array();
        let (mut first, mut size) = (0, largest);
        // Since when there has been no room for one job, and no job of the user's to wait for.
        let mut stuck_since = None;
        while first < self.batch.size {
            // Each array has its own allowance, so a limit on all of them means one array at a time.
            if sbatch.parallelism.is_some() {
                self.wait()?;
            }
            interrupt::check()?;
            size = size.min(largest).clamp(1, self.batch.size - first);
            let refusal = match self.submit(sbatch, first, size, largest > 0) {
                Ok(array) => {
                    self.follow(array)?;
                    // There may be more room by now.
                    (first, size, stuck_since) = (first + size, 2 * size, None);
                    continue;
                }
                Err(refusal) => refusal,
            };
            match Limit::named_in(&refusal) {
                Some(_) if size > 1 => size /= 2,
                Some(limit) if self.may_get_room(limit, sbatch, &mut stuck_since) => {
                    self.say_once("waiting for room under SLURM's limit on queued jobs".into());
                    self.pause_and_poll()?;
                }
                _ => {
                    let fail = |index| {
                        self.batch
                            .conclude(self.run, index, Ending::Fault(refusal.to_string()))
                    };
                    return (first..self.batch.size).try_for_each(fail);
                }
            }
        }
        Ok(())
    }

    fn may_get_room(
        &self,
        limit: Limit,
        sbatch: &Sbatch,
        stuck_since: &mut Option<Instant>,
    ) -> bool {
        if self.open.is_empty()
            && let Some(patience) = limit.patience(&self.cluster, sbatch.clusters())
        {
            return stuck_since.get_or_insert_with(Instant::now).elapsed() < patience;
        }
        *stuck_since = None;
        true
    }

    fn follow(&mut self, array: Array) -> Result<()> {
        self.say(format!(
            "submitted SLURM job {} for {} of {} students",
            array.id, array.size, self.batch.size
        ));
        // The controller has just answered, however long the wait for room was.
        self.last_answer = Instant::now();
        self.open
            .extend((array.first..array.first + array.size).map(|index| (index, None)));
        self.arrays.push(array);
        state::store(&self.batch.folder.join("jobs.json"), &self.arrays)
    }

    fn submit(&self, sbatch: &Sbatch, first: usize, size: usize, as_array: bool) -> Result<Array> {
        let task = if as_array { "SLURM_ARRAY_TASK_ID" } else { "0" };
        let index = format!("$(({first} + {task}))");
        let script = script::text(sbatch, self.batch, &self.run.config.folder, &index)?;
        let path = self.batch.file(first, "sbatch");
        write_program(&path, &script)?;

        let mut options = sbatch.arguments(&self.batch.task, self.batch.timeout().0);
        let folder = self.batch.folder.display().to_string();
        options.push(format!("--chdir={folder}"));
        options.push(format!(
            "--output={}/{first}_{}.log",
            folder.replace('%', "%%"),
            if as_array { "%a" } else { "0" }
        ));
        if as_array {
            let throttle = sbatch
                .parallelism
                .map(|most| format!("%{most}"))
                .unwrap_or_default();
            options.push(format!("--array=0-{}{throttle}", size - 1));
        }
        self.cluster.submit(&options, &path, first, size)
    }

    fn wait(&mut self) -> Result<()> {
        while !self.open.is_empty() {
            self.pause_and_poll()?;
        }
        Ok(())
    }

    fn pause_and_poll(&mut self) -> Result<()> {
        interrupt::sleep((self.began.elapsed() / 20).clamp(QUICKEST_POLL, SLOWEST_POLL))?;
        if self.open.is_empty() {
            return Ok(());
        }
        self.poll()
    }

    fn live_arrays(&self) -> Vec<Array> {
        let is_live = |array: &&Array| {
            self.open
                .range(array.first..array.first + array.size)
                .next()
                .is_some()
        };
        self.arrays.iter().filter(is_live).cloned().collect()
    }

    fn poll(&mut self) -> Result<()> {
        let arrays = self.live_arrays();
        let indices: Vec<usize> = self.open.keys().copied().collect();
        let mut statuses = match self.cluster.queue(&arrays) {
            Ok(statuses) => statuses,
            Err(error) if self.last_answer.elapsed() > LONGEST_OUTAGE => return Err(error),
            Err(error) => {
                self.say_once(format!("{error}; still trying"));
                let batch = self.batch;
                let mut finished = indices.into_iter().filter(|index| batch.has_result(*index));
                return finished.try_for_each(|index| self.end(index, Ending::Finished));
            }
        };
        self.last_answer = Instant::now();
        if indices.iter().any(|index| !statuses.contains_key(index)) {
            statuses = self
                .cluster
                .history(&arrays)
                .into_iter()
                .chain(statuses)
                .collect();
        }
        for index in indices {
            if let Some(ending) = self.ending(index, statuses.get(&index))? {
                self.end(index, ending)?;
            }
        }
        self.queued = statuses
            .iter()
            .filter(|(_, status)| status.state == "PENDING")
            .map(|(index, _)| *index)
            .collect();
        Ok(())
    }

    /// `None` while the job may still give a result.
    fn ending(&mut self, index: usize, status: Option<&Status>) -> Result<Option<Ending>> {
        let with_log = |what: &str| {
            Ending::Fault(
                format!("{what}. {}", last_words(&self.log(index)))
                    .trim_end()
                    .into(),
            )
        };
        let is_graded = || {
            Ok(Summary::read(&self.batch.file(index, "result"))?
                .is_some_and(|result| result.error.is_none()))
        };
        Ok(Some(match status.map(|status| status.state.as_str()) {
            Some("COMPLETED") | None if self.batch.has_result(index) => Ending::Finished,
            // SLURM keeps no record of an array's task that is cancelled before it starts.
            None if self.queued.contains(&index) && !self.log(index).exists() => {
                Ending::Fault("the SLURM job left the queue before it started (CANCELLED).".into())
            }
            Some("COMPLETED") | None => {
                let fault =
                    with_log("the SLURM job ended without a result; perhaps it was cancelled");
                let overdue = self
                    .open
                    .entry(index)
                    .or_default()
                    .get_or_insert_with(Instant::now)
                    .elapsed();
                return Ok((overdue > FILE_DELAY).then_some(fault));
            }
            // The test script may have outlived, and counted, the one program that was killed.
            Some("OUT_OF_MEMORY") if is_graded()? => Ending::Finished,
            Some("OUT_OF_MEMORY") => {
                Ending::Exhausted("SLURM ended the job at its memory limit (OUT_OF_MEMORY).".into())
            }
            // What becomes of staff's teardown commands says nothing about the student.
            Some("TIMEOUT" | "FAILED" | "CANCELLED" | "DEADLINE" | "NODE_FAIL" | "PREEMPTED")
                if self.batch.file(index, script::TEARING_DOWN).exists()
                    && self.batch.has_result(index) =>
            {
                self.say_once("warning: a job's teardown commands did not finish".into());
                Ending::Finished
            }
            Some("TIMEOUT") => {
                Ending::Exhausted("SLURM ended the job at its time limit (TIMEOUT).".into())
            }
            Some("FAILED") => with_log("the SLURM job failed"),
            Some(state @ ("BOOT_FAIL" | "CANCELLED" | "DEADLINE" | "NODE_FAIL" | "PREEMPTED")) => {
                Ending::Fault(format!("SLURM ended the job ({state})."))
            }
            Some(state) => {
                let reason = status.map_or("", |status| &status.reason);
                if state == "PENDING" && !["", "None", "JobArrayTaskLimit"].contains(&reason) {
                    self.say_once(format!("SLURM jobs are waiting ({reason})"));
                }
                return Ok(None);
            }
        }))
    }

    fn log(&self, index: usize) -> PathBuf {
        let first = self
            .arrays
            .iter()
            .map(|array| array.first)
            .filter(|first| *first <= index)
            .max()
            .unwrap_or(0);
        self.batch
            .folder
            .join(format!("{first}_{}.log", index - first))
    }

    fn end(&mut self, index: usize, ending: Ending) -> Result<()> {
        self.open.remove(&index);
        let log = std::fs::read(self.log(index)).unwrap_or_default();
        for line in script::warnings(&String::from_utf8_lossy(&log)) {
            self.say_once(format!("warning: {}", text::brief(line, 200)));
        }
        self.batch.conclude(self.run, index, ending)?;
        // Without this mark, a run that adopts the batch only waits a little longer.
        let _ = std::fs::write(self.batch.file(index, "ended"), "");
        Ok(())
    }

    /// After Ctrl-C or a fault, takes what has finished and leaves no job behind.
    fn cancel_if(mut self, done: Result<()>) -> Result<()> {
        if done.is_err() && !self.open.is_empty() {
            let _ = self.poll();
            let arrays = self.live_arrays();
            if !arrays.is_empty() {
                self.cluster.cancel(&arrays)?;
                self.say(format!(
                    "cancelled the SLURM jobs of {} students",
                    self.open.len()
                ));
            }
            let _ = std::fs::remove_file(self.batch.folder.join("jobs.json"));
        }
        done
    }

    fn say(&self, text: String) {
        self.run.progress.say(format!(
            "{} / {}: {text}",
            self.batch.assignment, self.batch.task
        ));
    }

    fn say_once(&mut self, text: String) {
        if self.reasons_told.insert(text.clone()) {
            self.say(text);
        }
    }
}
