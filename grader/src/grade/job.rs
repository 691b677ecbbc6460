//! One job: its steps in order, in one directory.

use std::path::Path;

use crate::checks::missing;
use crate::checks::step::{Trial, blank, stopped};
use crate::model::assignment::{Job, Part};
use crate::model::feedback::Feedback;
use crate::model::results::{TestResult, Visibility};
use crate::process::sandbox::{Sandbox, Stop};

pub struct Judge<'a> {
    pub part: &'a Part,
    pub sandbox: &'a Sandbox,
    /// The names of the student's files.
    pub files: &'a [String],
}

impl Judge<'_> {
    /// The results of each test of `job`.
    pub fn job(&self, job: &Job, mut dir: Result<&Path, Stop>) -> Vec<Vec<TestResult>> {
        let Self {
            part,
            sandbox,
            files,
        } = *self;
        let (mut results, mut set_up) = (Vec::new(), Feedback::default());
        for (index, step) in job.steps.iter().enumerate() {
            let outcome = dir.clone().and_then(|dir| {
                let trial = Trial {
                    part,
                    step,
                    sandbox,
                    dir,
                    files,
                    set_up: &set_up,
                };
                if !step.tests.is_empty() {
                    return trial.judge();
                }
                // A set-up line is as secret as the test that it prepares.
                let next = job.steps[index..]
                    .iter()
                    .flat_map(|step| &step.tests)
                    .next();
                let failure = set_up_line(trial)?;
                if set_up.is_empty()
                    && next.is_some_and(|test| test.visibility == Visibility::Visible)
                {
                    set_up = failure;
                }
                Ok(Vec::new())
            });
            results.extend(outcome.unwrap_or_else(|stop| {
                let results = step
                    .tests
                    .iter()
                    .map(|test| vec![stopped(blank(test, part), &stop)])
                    .collect();
                // Later lines may rest on this one.
                dir = Err(stop);
                results
            }));
        }
        results
    }
}

/// What a set-up line printed, if it failed.
fn set_up_line(trial: Trial) -> Result<Feedback, Stop> {
    trial.run(|run| {
        let (report, mut shown) = (run.report, Feedback::default());
        if let (Some(command), false) = (&trial.step.command, report.exit_code == Some(0)) {
            missing::check(command, &trial.step.options, false, &report, trial.sandbox)?;
            let said = [
                format!("$ {}\n", command.text()).as_bytes(),
                &report.stderr.0,
                report.message.as_bytes(),
            ]
            .concat();
            shown.code("An earlier command failed", said, 18);
        }
        Ok(shown)
    })?
}
