//! Judges one step of a job.

use std::path::Path;

use super::keep::Keeper;
use super::schedule::{At, Outcome, Ready};
use crate::checks::diagnose::{Explanation, Sign, Symptom};
use crate::checks::missing::Symptoms;
use crate::checks::step::{Trial, blank, stopped};
use crate::model::assignment::{Part, Step};
use crate::model::feedback::Feedback;
use crate::model::results::{Status, TestResult, Visibility};
use crate::model::test::Kind;
use crate::process::sandbox::{Sandbox, Stop};

#[derive(Clone, Default)]
pub struct Judged {
    /// For each of the step's tests.
    pub results: Vec<Vec<TestResult>>,
    pub symptoms: Symptoms,
    /// What a set-up line printed, if it failed and students may see that.
    set_up: Feedback,
}

impl Outcome for Judged {
    fn has(&self, status: Status) -> bool {
        self.results
            .iter()
            .flatten()
            .any(|result| result.status == status)
    }

    fn symptom(&self) -> Option<&Symptom> {
        self.symptoms.unexplained.as_ref()
    }
}

impl Judged {
    pub fn explain(&mut self, step: &Step, explanation: &Explanation, cases: &[usize]) {
        let shows_errors = |index: &&usize| matches!(&step.tests[**index].kind, Kind::Case(case) if case.listed.hide_errors.is_none());
        for index in cases.iter().filter(shows_errors) {
            self.results[*index]
                .iter_mut()
                .for_each(|result| explanation.apply(result, false));
        }
        let Some(symptom) = self
            .symptoms
            .unexplained
            .as_ref()
            .filter(|_| cases.is_empty())
        else {
            return;
        };
        let keeps_verdict = matches!(symptom.sign, Sign::ReportedCrash | Sign::PossibleCrash);
        for (test, results) in step.tests.iter().zip(&mut self.results) {
            let explained = results
                .iter_mut()
                .filter(|it| symptom.accounts_for(test, it));
            explained.for_each(|result| explanation.apply(result, keeps_verdict));
        }
    }

    pub fn stopped(step: &Step, part: &Part, stop: &Stop) -> Self {
        Self::without_run(step, part, |blank| stopped(blank, stop))
    }

    pub fn without_run(
        step: &Step,
        part: &Part,
        result: impl Fn(TestResult) -> TestResult,
    ) -> Self {
        let results = step
            .tests
            .iter()
            .map(|test| vec![result(blank(test, part))]);
        Self {
            results: results.collect(),
            ..Self::default()
        }
    }
}

/// `earlier` are the steps of the job before it.
pub fn step(
    ready: &Ready,
    at: At,
    dir: &Path,
    earlier: &[&Judged],
    sandbox: &Sandbox,
    keeper: Option<&Keeper>,
) -> Result<Judged, Stop> {
    let (steps, nothing) = (
        &ready.part.jobs[at.job].steps[at.step..],
        Feedback::default(),
    );
    let set_up = earlier
        .iter()
        .map(|it| &it.set_up)
        .find(|it| !it.is_empty())
        .unwrap_or(&nothing);
    let trial = Trial {
        part: ready.part,
        step: &steps[0],
        sandbox,
        dir,
        files: &ready.files,
        set_up,
    };
    sandbox.commentary.name(dir, trial.name());
    if !trial.step.tests.is_empty() {
        let judge = || {
            let (results, symptoms) = trial.judge()?;
            Ok(Judged {
                results,
                symptoms,
                set_up: Feedback::default(),
            })
        };
        return keeper.map_or_else(judge, |keeper| keeper.step(trial, at, judge));
    }
    // A set-up line is as secret as the test that it prepares.
    let is_visible = steps
        .iter()
        .flat_map(|step| &step.tests)
        .next()
        .is_some_and(|test| test.visibility == Visibility::Visible);
    trial.run(|run| {
        let (report, mut set_up) = (run.report, Feedback::default());
        if let Some(command) = trial
            .step
            .command
            .as_ref()
            .filter(|_| is_visible && report.exit_code != Some(0))
        {
            let said = [
                format!("$ {}\n", command.text()).as_bytes(),
                &report.stderr.0,
                report.message.as_bytes(),
            ]
            .concat();
            set_up.code("An earlier command failed", said, 18);
        }
        Judged {
            results: Vec::new(),
            symptoms: Symptoms::of(&report, &[]),
            set_up,
        }
    })
}
