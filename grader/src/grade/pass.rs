//! One pass of a submission through its parts: all builds and source rules first, and then all tests.

use std::sync::{Mutex, OnceLock};

use super::gates::{self, Prepared};
use super::judge::{self, Judged};
use super::keep::Keeper;
use super::rerun::Explained;
use super::schedule::{self, At, Ready};
use super::sheet::Sheet;
use super::workspace::Built;
use crate::model::results::Status;
use crate::process::interrupt;
use crate::process::sandbox::Sandbox;
use crate::submission::Submission;
use crate::support::error::Result;

pub struct Pass<'a, 'p> {
    /// One for each part.
    pub sheets: &'a Mutex<Vec<Sheet<'p>>>,
    pub sandbox: &'a Sandbox,
    pub workers: usize,
    /// Called after each change of a sheet.
    pub changed: &'a (dyn Fn() + Sync),
    /// Whether failed steps are run again, to say where they went wrong.
    pub explains: bool,
    /// Whether a step is skipped unless what it needs has passed. The control runs only the steps in doubt.
    pub heeds_needs: bool,
    pub keeper: Option<&'a Keeper>,
}

impl<'p> Pass<'_, 'p> {
    /// `plans` has the submission and the jobs to run for each part. The work directories go with what is returned.
    pub fn run(&self, plans: Vec<(&'p Mutex<Submission>, Vec<usize>)>) -> Result<Vec<Ready<'p>>> {
        let mut all = Vec::new();
        for (number, (submission, chosen)) in plans.into_iter().enumerate() {
            let part = self.sheets.lock().expect("no worker panicked")[number].part;
            let prepared = gates::prepare(part, submission, self.sandbox, self.keeper)?;
            let Prepared {
                built,
                build_time,
                sources,
            } = prepared;
            let Built {
                intake,
                result,
                symptoms,
                workspace,
                ..
            } = built;
            let can_be_rebuilt = result.as_ref().is_none_or(|build| !build.is_doubtful);
            let has_run = result.is_some() || workspace.is_err();
            self.change(number, has_run, |sheet| {
                (sheet.refusal, sheet.notes, sheet.sources) =
                    (intake.refusal, intake.notes, sources);
                (sheet.build, sheet.build_symptoms) = (result, symptoms);
                sheet.gate = workspace.as_ref().err().unwrap_or(&sheet.gate).clone();
            });
            all.extend(workspace.ok().map(|workspace| Ready {
                part,
                number,
                files: intake.files,
                chosen,
                submission,
                build_time: can_be_rebuilt.then_some(build_time),
                idle: Mutex::new(vec![workspace]),
                uses_keys: OnceLock::new(),
            }));
        }
        let explained: &Explained = &|ready, at, explanation, cases| {
            let step = &ready.part.jobs[at.job].steps[at.step];
            self.change(ready.number, true, |sheet| {
                sheet
                    .steps
                    .entry(at)
                    .and_modify(|it| it.explain(step, explanation, cases));
            });
        };
        schedule::run(
            &all,
            self.sandbox,
            self.workers,
            &|ready, at, dir, earlier| match self.skipped(ready, at) {
                Some(skipped) => Ok(skipped),
                None => judge::step(ready, at, dir, earlier, self.sandbox, self.keeper),
            },
            &|ready, at, outcome| {
                let step = &ready.part.jobs[at.job].steps[at.step];
                let judged = outcome
                    .clone()
                    .unwrap_or_else(|stop| Judged::stopped(step, ready.part, &stop));
                self.change(ready.number, true, |sheet| {
                    if sheet.steps.insert(at, judged).is_some() {
                        sheet.passed_members.clear();
                    }
                });
            },
            self.explains.then_some(explained),
        );
        interrupt::check().map(|()| all)
    }

    /// The results of a step that may not run, because of its `needs`.
    fn skipped(&self, ready: &Ready, at: At) -> Option<Judged> {
        let step = &ready.part.jobs[at.job].steps[at.step];
        let mut needs = step
            .tests
            .iter()
            .flat_map(|test| &test.needs)
            .filter(|_| self.heeds_needs);
        let unmet = needs.find(|name| {
            !self.sheets.lock().expect("no worker panicked")[ready.number].has_passed(name)
        })?;
        let why = format!(
            "Not run, because \"{}{unmet}\" did not pass.",
            ready.part.prefix
        );
        Some(Judged::without_run(step, ready.part, |blank| {
            blank.with(Status::Skipped, &why)
        }))
    }

    /// What an interrupted run gave is no result.
    fn change(&self, number: usize, is_news: bool, change: impl FnOnce(&mut Sheet)) {
        if !interrupt::requested() {
            change(&mut self.sheets.lock().expect("no worker panicked")[number]);
            is_news.then(self.changed);
        }
    }
}
