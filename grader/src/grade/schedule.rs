//! Runs the jobs of all parts, several at a time, each among the files that its part's build left.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use runner::Net;

use super::rerun::{Explained, Reruns, Stretch};
use super::workspace::Workspace;
use crate::checks::StudentFiles;
use crate::checks::diagnose::Symptom;
use crate::model::assignment::{Job, Part, Step};
use crate::model::results::{Status, Visibility};
use crate::process::company::Room;
use crate::process::machine::Disk;
use crate::process::queue;
use crate::process::sandbox::{Sandbox, Stop};
use crate::submission::{Submission, install};
use crate::support::error::Context;

/// A step, by its numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct At {
    pub job: usize,
    pub step: usize,
}

/// What a step that ran gives.
pub trait Outcome: Send {
    fn has(&self, status: Status) -> bool;

    /// What a second run could explain.
    fn symptom(&self) -> Option<&Symptom> {
        None
    }
}

/// A part that is built.
pub struct Ready<'a> {
    pub part: &'a Part,
    /// Tells it from the other parts.
    pub number: usize,
    /// The names of the student's files.
    pub files: Vec<String>,
    /// The jobs to run.
    pub chosen: Vec<usize>,
    pub submission: &'a Mutex<Submission>,
    /// `None` if it cannot be built again for another worker.
    pub build_time: Option<Duration>,
    pub idle: Mutex<Vec<Workspace>>,
    pub uses_keys: OnceLock<bool>,
}

/// Runs one step in a directory, given the outcomes of the job's earlier steps.
pub type Work<'a, T> = dyn Fn(&Ready, At, &Path, &[&T]) -> Result<T, Stop> + Sync + 'a;
/// Takes a step's outcome as soon as there is one. A later one for the same step replaces it.
pub type Publish<'a, T> = dyn Fn(&Ready, At, &Result<T, Stop>) + Sync + 'a;

struct Schedule<'a, 'p, T> {
    sandbox: &'a Sandbox,
    work: &'a Work<'a, T>,
    publish: &'a Publish<'a, T>,
    has_begun_secrets: AtomicBool,
    parts: &'a [Ready<'p>],
    reruns: Option<Reruns<'a>>,
    /// The steps that have yet to run, with the numbers of their parts.
    to_come: Mutex<BTreeSet<(usize, At)>>,
}

/// Steps that follow each other in one directory: a job, or all jobs of a part with `shared_directory`.
type Unit = Vec<(At, Visibility)>;

pub fn run<T: Outcome>(
    parts: &[Ready],
    sandbox: &Sandbox,
    workers: usize,
    work: &Work<T>,
    publish: &Publish<T>,
    explained: Option<&Explained>,
) {
    // Runs can pass each other files on some hosts. So all tests whose output students see, in all parts, end before a
    // more secret one starts. Among equally secret ones, what is needed comes first.
    let mut rounds: BTreeMap<_, Vec<Unit>> = BTreeMap::new();
    for (index, ready) in parts.iter().enumerate() {
        let size = if ready.part.shared_directory {
            usize::MAX
        } else {
            1
        };
        for jobs in ready.chosen.chunks(size) {
            let unit: Unit = jobs
                .iter()
                .flat_map(|&job| steps_of(ready.part, job))
                .collect();
            let visibilities = || unit.iter().map(|(_, visibility)| *visibility);
            let (least, most) = (visibilities().min(), visibilities().max());
            let one_by_one = least != most
                || jobs
                    .iter()
                    .any(|&job| runs_alone(&ready.part.jobs[job], false));
            let stage = ready.part.needs.stage(jobs[0]);
            rounds
                .entry((least, most, index, stage, one_by_one))
                .or_default()
                .push(unit);
        }
    }
    let all = rounds.iter().flat_map(|(key, units)| {
        units
            .iter()
            .flatten()
            .map(|(at, _)| (parts[key.2].number, *at))
    });
    let schedule = Schedule {
        sandbox,
        work,
        publish,
        has_begun_secrets: AtomicBool::new(false),
        parts,
        reruns: explained.map(|explained| Reruns::new(sandbox, explained)),
        to_come: Mutex::new(all.collect()),
    };
    for ((least, _, index, _, one_by_one), units) in rounds {
        if schedule.must_explain_before(least.unwrap_or_default()) {
            schedule.explain(None);
        }
        schedule.round(&parts[index], &units, if one_by_one { 1 } else { workers });
    }
    schedule.explain(None);
}

/// A set-up line is as secret as the test that it prepares, or else as the one before it.
fn steps_of(part: &Part, job: usize) -> impl Iterator<Item = (At, Visibility)> {
    let steps = &part.jobs[job].steps;
    let own = |step: usize| steps[step].tests.iter().map(|test| test.visibility).min();
    (0..steps.len()).map(move |step| {
        let visibility = (step..steps.len()).chain((0..step).rev()).find_map(own);
        (At { job, step }, visibility.unwrap_or_default())
    })
}

/// A ranked time must not depend on the neighbours, and ports, GPUs and writable paths are not for sharing.
fn runs_alone(job: &Job, has_own_loopback: bool) -> bool {
    job.tests().any(|test| test.leaderboard.is_some())
        || job.steps.iter().any(|step| {
            let net = step.options.net.unwrap_or_default();
            step.options.gpu == Some(true)
                || !step.options.rw.is_empty()
                || net == Net::Host
                || net == Net::Loopback && !has_own_loopback
        })
}

impl<T: Outcome> Schedule<'_, '_, T> {
    fn must_explain_before(&self, visibility: Visibility) -> bool {
        self.reruns
            .as_ref()
            .is_some_and(|it| it.is_due_before(visibility))
    }

    fn explain(&self, in_use: Option<&mut Workspace>) {
        let to_come = self.to_come.lock().expect("no worker panicked");
        let steps = to_come.iter().filter_map(|(number, at)| {
            let ready = self.parts.iter().find(|it| it.number == *number)?;
            Some(&ready.part.jobs[at.job].steps[at.step])
        });
        if let Some(reruns) = &self.reruns {
            reruns.catch_up(self.parts, &steps.collect::<Vec<&Step>>(), in_use);
        }
    }

    /// Tests run at the path where the build ran. So each further worker needs a build of its own, and gets one only
    /// once the tests that are waiting promise to take longer than that.
    fn round(&self, ready: &Ready, units: &[Unit], workers: usize) {
        let idle = || ready.idle.lock().expect("no worker panicked");
        let (began, next, done) = (Instant::now(), AtomicUsize::new(0), AtomicUsize::new(0));
        let bytes = idle().first().map_or(0, |workspace| workspace.saved.bytes);
        let another = || loop {
            let (build_time, waiting) = (
                ready.build_time?,
                units.len().checked_sub(next.load(Relaxed) + 1)? + 1,
            );
            if began
                .elapsed()
                .mul_f64(waiting as f64 / done.load(Relaxed).max(1) as f64)
                > build_time * 2
            {
                return self.build_again(ready, units[0].first()?.1, bytes);
            }
            std::thread::sleep(Duration::from_millis(2));
        };
        let mut workspaces: Vec<_> = idle().drain(..).map(Some).collect();
        let spare = workspaces.split_off(workspaces.len().min(workers));
        idle().extend(spare.into_iter().flatten());
        workspaces.resize_with(workers.min(units.len()).max(workspaces.len()), || None);
        let kept = queue::map(workspaces, workers, |workspace| {
            let mut workspace = workspace.or_else(another)?;
            while let Some(unit) = units.get(next.fetch_add(1, Relaxed)) {
                self.unit(ready, unit, &mut workspace);
                done.fetch_add(1, Relaxed);
            }
            Some(workspace)
        });
        idle().extend(kept.into_iter().flatten());
    }

    /// `None` if there is no room for it, or it fails this time.
    fn build_again(&self, ready: &Ready, visibility: Visibility, bytes: u64) -> Option<Workspace> {
        if Disk::of(&self.sandbox.new_dir().ok()?).is_some_and(|disk| disk.free < bytes * 8) {
            return None;
        }
        let _turn = self.sandbox.company.enter(Room::Shared(visibility)).ok()?;
        let built = Workspace::build(ready.part, ready.submission, self.sandbox, None).ok()?;
        built.workspace.ok().filter(|_| !built.signs.has_failed)
    }

    /// Each stretch of equally secret steps is one piece of work, which may be done again from the files that it began with.
    fn unit(&self, ready: &Ready, unit: &Unit, workspace: &mut Workspace) {
        let (sandbox, mut done) = (self.sandbox, Vec::new());
        for stretch in unit.chunk_by(|one, next| one.1 == next.1) {
            let (is_first, is_last) = (done.is_empty(), done.len() + stretch.len() == unit.len());
            let mut start = (!is_first)
                .then(|| StudentFiles(workspace.use_dir()).save(sandbox).ok()?.ok())
                .flatten();
            let visibility = stretch[0].1;
            // Only a unit of several visibilities gets here with something due, and it has no company.
            let was_disturbed =
                (is_first || start.is_some()) && self.must_explain_before(visibility);
            if was_disturbed {
                self.explain(Some(workspace));
            }
            let is_secret = visibility != Visibility::Visible;
            let has_begun_secrets = self.has_begun_secrets.fetch_or(is_secret, Relaxed);
            let may_repeat = (is_first || start.is_some()) && (is_secret || !has_begun_secrets);
            let is_alone = stretch.iter().any(|(at, _)| {
                runs_alone(&ready.part.jobs[at.job], sandbox.company.keeps_runs_apart())
            });

            let mut attempts = 0;
            let attempt = || {
                attempts += 1;
                let put_back = sandbox.time_left().and_then(|_| {
                    match start.as_mut().filter(|_| attempts > 1 || was_disturbed) {
                        Some(start) => {
                            Ok(start.restore().or_fault("cannot put back a test's files")?)
                        }
                        None if is_first => Ok(workspace.reset()?),
                        None => Ok(()),
                    }
                });
                let outcomes = self.stretch(
                    ready,
                    stretch,
                    &done,
                    put_back.map(|()| workspace.use_dir()),
                );
                let has = |status| {
                    outcomes
                        .iter()
                        .any(|(_, it)| it.as_ref().is_ok_and(|it| it.has(status)))
                };
                let mut signs = sandbox.take_signs(workspace.use_dir());
                signs.has_failed = has(Status::Failed);
                signs.has_fault = has(Status::Error)
                    || outcomes
                        .iter()
                        .any(|(_, it)| matches!(it, Err(Stop::Fault(_))));
                signs.holds_much_disk =
                    start.as_ref().map_or(workspace.holds_much_disk(), |_| true);
                signs.uses_keys = signs.has_failed
                    && *ready
                        .uses_keys
                        .get_or_init(|| uses_keys(ready.part, workspace));
                // What it wrote must not be in the way of whoever comes next. A failure shows at the next start.
                if is_last && sandbox.time_left().is_ok() {
                    _ = workspace.reset();
                }
                (outcomes, signs)
            };
            let room = if is_alone {
                Room::Alone
            } else {
                Room::Shared(visibility)
            };
            let outcomes = sandbox.company.fairly(room, may_repeat, attempt);
            let outcomes = outcomes.unwrap_or_else(|fault| {
                stretch
                    .iter()
                    .map(|(at, _)| (*at, Err(fault.clone().into())))
                    .collect()
            });
            if attempts != 1 {
                outcomes
                    .iter()
                    .for_each(|(at, outcome)| (self.publish)(ready, *at, outcome));
            }
            let mut to_come = self.to_come.lock().expect("no worker panicked");
            stretch
                .iter()
                .for_each(|(at, _)| _ = to_come.remove(&(ready.number, *at)));
            drop(to_come);
            if let Some(reruns) = &self.reruns {
                let symptoms = outcomes
                    .iter()
                    .filter_map(|(at, it)| Some((*at, it.as_ref().ok()?.symptom()?.clone())));
                reruns.note(Stretch {
                    part: ready.number,
                    dir: workspace.path().into(),
                    symptoms: symptoms.filter(|_| may_repeat).collect(),
                    steps: stretch.iter().map(|(at, _)| *at).collect(),
                    start,
                    visibility,
                    room,
                });
            }
            done.extend(outcomes);
        }
    }

    fn stretch(
        &self,
        ready: &Ready,
        steps: &[(At, Visibility)],
        before: &[(At, Result<T, Stop>)],
        dir: Result<&Path, Stop>,
    ) -> Vec<(At, Result<T, Stop>)> {
        let mut outcomes: Vec<(At, Result<T, Stop>)> = Vec::new();
        for &(at, _) in steps {
            let outcome = dir.clone().and_then(|dir| {
                // Later lines may rest on one that was stopped.
                let earlier = before
                    .iter()
                    .chain(&outcomes)
                    .rev()
                    .take(at.step)
                    .map(|(_, it)| it.as_ref().map_err(Stop::clone));
                let mut earlier: Vec<&T> = earlier.collect::<Result<_, _>>()?;
                earlier.reverse();
                if at.step == 0 {
                    install(ready.part.jobs[at.job].supplied_to_student(), dir)?;
                }
                (self.work)(ready, at, dir, &earlier)
            });
            (self.publish)(ready, at, &outcome);
            outcomes.push((at, outcome));
        }
        outcomes
    }
}

/// Whether the built files or the commands name a call that makes System V objects.
fn uses_keys(part: &Part, workspace: &Workspace) -> bool {
    let mut text = workspace.saved.contents(8 << 20).unwrap_or_default();
    text.extend(
        part.steps()
            .filter_map(|step| step.command.as_ref())
            .flat_map(|command| command.text().bytes()),
    );
    ["shmget", "semget", "msgget", "sysv_ipc"]
        .iter()
        .any(|call| memchr::memmem::find(&text, call.as_bytes()).is_some())
}
