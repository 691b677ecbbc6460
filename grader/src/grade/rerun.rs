//! Runs failed steps again, to say where they crashed or hung.
//!
//! That waits until all equally secret tests have run, and uses only time that the remaining ones cannot need. A step
//! gets the files that it first had by running the steps before it again, so that passing tests need no copy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use runner::Request;

use super::schedule::{At, Ready};
use super::workspace::Workspace;
use crate::checks::diagnose::{self, Case, Explanation, Sign, Symptom};
use crate::checks::step::Trial;
use crate::checks::{frameworks, python, server};
use crate::model::assignment::Step;
use crate::model::feedback::Feedback;
use crate::model::results::Visibility;
use crate::model::test::Kind;
use crate::process::company::Room;
use crate::process::sandbox::Sandbox;
use crate::submission::install;
use crate::support::tree::Saved;

/// For all of a submission's explanations.
const ALLOWANCE: Duration = Duration::from_secs(30);
/// Less time than this is not worth a start.
const LEAST_TIME: Duration = Duration::from_millis(500);
/// What starting and judging a step may take, beyond its limits.
const OVERHEAD: Duration = Duration::from_millis(250);
/// After this many searches for a swallowed crash that found none, the output is taken to be simply wrong.
const MOST_MISSES: usize = 5;
/// After this many hangs in one function, a glance has to show that the next is there too.
const ALIKE: usize = 2;

/// Takes the explanation of a step and, in a suite, the numbers of the tests that it is for.
pub type Explained<'a> = dyn Fn(&Ready, At, &Explanation, &[usize]) + Sync + 'a;

/// Steps that followed each other in one directory, of which some have a symptom.
pub struct Stretch {
    /// The number of its part.
    pub part: usize,
    pub dir: PathBuf,
    /// The files that it began with, unless those were the build's.
    pub start: Option<Saved>,
    pub visibility: Visibility,
    pub room: Room,
    pub steps: Vec<At>,
    pub symptoms: BTreeMap<At, Symptom>,
}

pub struct Reruns<'a> {
    sandbox: &'a Sandbox,
    explained: &'a Explained<'a>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: Vec<Stretch>,
    /// The most secret test that has started.
    reached: Visibility,
    spent: Duration,
    misses: usize,
    /// The function of the latest hang, and how many in a row were there.
    hangs: (Option<(Option<String>, String)>, usize),
}

impl<'a> Reruns<'a> {
    pub fn new(sandbox: &'a Sandbox, explained: &'a Explained<'a>) -> Self {
        Self {
            sandbox,
            explained,
            state: Mutex::default(),
        }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("no worker panicked")
    }

    /// To be called for every stretch that has run.
    pub fn note(&self, stretch: Stretch) {
        let mut state = self.state();
        state.reached = state.reached.max(stretch.visibility);
        let reached = state.reached;
        state
            .waiting
            .extend(Some(stretch).filter(|it| !it.symptoms.is_empty()));
        state.waiting.retain(|it| it.visibility == reached);
    }

    /// Whether something waits that may not run once a test with `visibility` has started.
    pub fn is_due_before(&self, visibility: Visibility) -> bool {
        let state = self.state();
        state.reached < visibility && !state.waiting.is_empty()
    }

    /// Explains what waits, while no test runs. `to_come` are the steps that have yet to, and `in_use` is the
    /// workspace that is not idle.
    pub fn catch_up(&self, parts: &[Ready], to_come: &[&Step], mut in_use: Option<&mut Workspace>) {
        let (mut state, began) = (self.state(), Instant::now());
        let mut waiting = std::mem::take(&mut state.waiting);
        waiting.sort_by_key(|it| {
            (
                it.symptoms.values().map(|it| it.sign).min(),
                it.part,
                it.steps[0],
            )
        });
        let allowance = ALLOWANCE.saturating_sub(state.spent);
        for mut stretch in waiting {
            let Some(ready) = parts.iter().find(|it| it.number == stretch.part) else {
                continue;
            };
            let mut idle = ready.idle.lock().expect("no worker panicked");
            let mut workspaces = idle.iter_mut().chain(in_use.as_deref_mut());
            let Some(workspace) = workspaces.find(|it| it.path() == stretch.dir) else {
                continue;
            };
            let reserved = match self.sandbox.time_left() {
                Ok(Some(_)) => self.longest(to_come, &stretch.dir),
                _ => Duration::ZERO,
            };
            let time_left = || {
                let spare = self
                    .sandbox
                    .time_left()
                    .ok()?
                    .map_or(Duration::MAX, |it| it.saturating_sub(reserved));
                Some(spare.min(allowance.saturating_sub(began.elapsed())))
                    .filter(|it| *it >= LEAST_TIME)
            };
            if time_left().is_none() {
                break;
            }
            while self.replay(ready, &mut stretch, workspace, &mut state, &time_left) == Some(false)
            {
            }
            // They would count against the next test in this directory.
            self.sandbox.take_signs(&stretch.dir);
            _ = workspace.reset();
        }
        state.spent += began.elapsed();
    }

    /// `Some(false)` if a glance was not enough, so that it has to start over.
    fn replay(
        &self,
        ready: &Ready,
        stretch: &mut Stretch,
        workspace: &mut Workspace,
        state: &mut State,
        time_left: &dyn Fn() -> Option<Duration>,
    ) -> Option<bool> {
        let is_wanted =
            |it: &Symptom, misses| it.sign != Sign::PossibleCrash || misses < MOST_MISSES;
        stretch
            .symptoms
            .values()
            .find(|it| is_wanted(it, state.misses))?;
        let _turn = self.sandbox.company.enter(stretch.room).ok()?;
        match &mut stretch.start {
            Some(start) => start.restore().ok()?,
            None => workspace.reset().ok()?,
        }
        let (sandbox, dir) = (self.sandbox, workspace.use_dir());
        for &at in &stretch.steps {
            stretch
                .symptoms
                .values()
                .find(|it| is_wanted(it, state.misses))?;
            let (job, within) = (&ready.part.jobs[at.job], time_left()?);
            let step = &job.steps[at.step];
            let nothing = Feedback::default();
            let trial = Trial {
                part: ready.part,
                step,
                sandbox,
                dir,
                files: &ready.files,
                set_up: &nothing,
            };
            let name = format_args!("{}, again to find the cause", trial.name());
            sandbox.commentary.name(dir, name);
            if let Some(server) = &step.server {
                let found = stretch
                    .symptoms
                    .remove(&at)
                    .and_then(|symptom| server::explain(trial, server, &symptom, within));
                found.inspect(|explanation| (self.explained)(ready, at, explanation, &[]));
                continue;
            }
            if at.step == 0 {
                install(job.supplied_to_student(), dir).ok()?;
            }
            let Some(command) = &step.command else {
                continue;
            };
            if matches!(
                step.tests.first().map(|test| &test.kind),
                Some(Kind::Case(_))
            ) {
                for (tests, symptom) in stretch.symptoms.remove(&at).iter().flat_map(|it| &it.cases)
                {
                    // All cases of a suite that cannot start have one cause.
                    let request = frameworks::request_for(trial, &tests[..1]).ok()?;
                    let case = Case {
                        sandbox,
                        request,
                        stdin: step.stdin.as_ref(),
                        files: &ready.files,
                        symptom,
                        within: time_left()?,
                    };
                    diagnose::explain(case)
                        .inspect(|explanation| (self.explained)(ready, at, explanation, tests));
                }
                continue;
            }
            if let Some(Kind::Call(call)) = step.tests.first().map(|test| &test.kind) {
                python::call::install(call, dir).ok()?;
            }
            let request = sandbox.request(command, &step.options, dir).ok();
            let (mut request, stdin) =
                (request.filter(|it| it.rw.is_empty())?, step.stdin.as_ref());
            let Some(whole) = stretch
                .symptoms
                .remove(&at)
                .filter(|it| is_wanted(it, state.misses))
            else {
                request.timeout.0 = Some(request.timeout.0.map_or(within, |own| own.min(within)));
                sandbox.run(request, stdin, drop).ok()?;
                continue;
            };
            let is_glance = whole.sign == Sign::Hang && state.hangs.1 >= ALIKE;
            let took = if is_glance {
                (whole.took / 5).min(Duration::from_secs(1))
            } else {
                whole.took
            };
            let symptom = &Symptom {
                took,
                ..whole.clone()
            };
            let found = diagnose::explain(Case {
                sandbox,
                request,
                stdin: whole.input.as_ref().or(stdin),
                files: &ready.files,
                symptom,
                within,
            });
            state.misses += usize::from(whole.sign == Sign::PossibleCrash && found.is_none());
            if whole.sign == Sign::Hang {
                let function = found.as_ref().and_then(|it| it.function.clone());
                let is_alike = function == state.hangs.0;
                state.hangs = (
                    function,
                    if is_alike {
                        state.hangs.1 + 1
                    } else {
                        usize::from(!is_glance)
                    },
                );
                if is_glance && !is_alike {
                    stretch.symptoms.insert(at, whole);
                    return Some(false);
                }
            }
            if let Some(explanation) = found {
                (self.explained)(ready, at, &explanation, &[]);
            }
        }
        Some(true)
    }

    /// The time that `steps` take if each of them uses all of its limits.
    fn longest(&self, steps: &[&Step], dir: &Path) -> Duration {
        let of_step = |step: &&Step| {
            let mut request = Request::new([""]);
            self.sandbox.confine(&mut request, &step.options, dir);
            let own = request.timeout.0.unwrap_or(Duration::MAX);
            let more = step.tests.iter().map(|test| match &test.kind {
                Kind::Checker(checker) | Kind::Interactor(checker) => checker.timeout,
                Kind::Memory(_) => crate::checks::memcheck::slower(own),
                Kind::Case(_) => own,
                _ => Duration::ZERO,
            });
            let runs = own.saturating_mul(if step.server.is_some() { 3 } else { 1 });
            more.chain([runs])
                .fold(OVERHEAD, Duration::saturating_add)
                .saturating_mul(step.repeats + 1)
        };
        steps
            .iter()
            .map(of_step)
            .fold(Duration::ZERO, Duration::saturating_add)
    }
}
