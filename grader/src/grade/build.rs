//! From a submission to the built files that each test gets a copy of.

use std::path::Path;

use crate::checks::step::{near_limits, stopped};
use crate::checks::{Problem, ending, missing};
use crate::model::assignment::{Build, Command, Part};
use crate::model::feedback::Feedback;
use crate::model::results::{Status, TestResult, Visibility};
use crate::model::test::Exit;
use crate::process::sandbox::{Sandbox, Stop, WorkDir};
use crate::submission::{Intake, Submission, fill};
use crate::support::error::Result;
use crate::support::text;

/// A directory with the student's files and the supplied ones.
pub fn stage(
    part: &Part,
    submission: &mut Submission,
    sandbox: &Sandbox,
) -> Result<(WorkDir, Intake)> {
    let dir = sandbox.new_dir()?;
    fill(&dir, part, submission).map(|intake| (dir, intake))
}

pub fn blank(build: &Build, part: &Part) -> TestResult {
    TestResult::new(
        &format!("{}{}", part.prefix, build.name),
        build.points,
        Visibility::Visible,
    )
}

pub fn run(
    build: &Build,
    part: &Part,
    dir: &Path,
    sandbox: &Sandbox,
) -> (TestResult, Option<Stop>) {
    let command = Command::Shell(build.run.clone());
    let attempt = || {
        let request = sandbox.request(&command, &build.options, dir)?;
        sandbox.run(request.clone(), None, |mut report| {
            report.stderr.0 = text::without_folder(&report.stderr.0, dir).into_owned();
            let result = TestResult {
                wall_ms: report.wall_ms,
                near_limits: near_limits(&request, &report),
                ..blank(build, part)
            };
            let mut output = Feedback::default();
            if report.exit_code == Some(0) {
                output.code("Warnings", &report.stderr.0, 30);
                return Ok(TestResult {
                    output,
                    ..result.with(Status::Passed, "The build succeeded.")
                });
            }
            let makefile_is_staffs =
                !part.submission.replaces_supplied && part.dir.join("supplied/Makefile").exists();
            missing::check(
                &command,
                &build.options,
                makefile_is_staffs,
                &report,
                sandbox,
            )?;
            let problem = match (
                ending::abnormal(&report, Exit::Any),
                ending::first_error(&report),
            ) {
                (Some(problem), _) => Problem {
                    message: format!(
                        "The build did not finish: {}",
                        lower_first(&problem.message)
                    ),
                    ..problem
                },
                (None, Some(error)) => Problem::new(format!(
                    "The build failed: {}.",
                    error.trim_end_matches('.')
                )),
                (None, None) => Problem::new(format!(
                    "The build failed with exit code {}.",
                    report.exit_code.unwrap_or_default()
                )),
            };
            output.code("Command", &build.run, 12);
            output.code("Output", &report.stdout.0, 30);
            output.code("Error output", &report.stderr.0, 75);
            Ok(TestResult {
                output,
                ..result.with(Status::Failed, problem.message)
            })
        })?
    };
    match attempt() {
        Ok(result) => (result, None),
        Err(stop) => (stopped(blank(build, part), &stop), Some(stop)),
    }
}

fn lower_first(sentence: &str) -> String {
    sentence
        .strip_prefix("The ")
        .map_or(sentence.into(), |rest| format!("the {rest}"))
}
