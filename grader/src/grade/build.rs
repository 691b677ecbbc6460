//! Runs the build, and says what came of it.

use std::path::Path;

use crate::checks::missing::Symptoms;
use crate::checks::step::{check_start, near_limits};
use crate::checks::{Problem, ending};
use crate::model::assignment::{Build, Command, Part};
use crate::model::feedback::Feedback;
use crate::model::results::{Status, TestResult, Visibility};
use crate::model::test::Exit;
use crate::process::sandbox::{Sandbox, Stop};
use crate::support::text;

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
) -> Result<(TestResult, Symptoms), Stop> {
    sandbox.commentary.name(dir, blank(build, part).name);
    let request = sandbox.request(&Command::Shell(build.run.clone()), &build.options, dir)?;
    sandbox.run(request.clone(), None, |mut report| {
        check_start(&request, &build.run, &report)?;
        report.stdout.0 = text::without_colour(&report.stdout.0).into_owned();
        report.stderr.0 =
            text::without_folder(&text::without_colour(&report.stderr.0), dir).into_owned();
        let result = TestResult {
            wall_ms: report.wall_ms,
            near_limits: near_limits(&request, &report),
            ..blank(build, part)
        };
        let mut output = Feedback::default();
        if report.exit_code == Some(0) {
            output.code("Warnings", &report.stderr.0, 30);
            let result = TestResult {
                output,
                ..result.with(Status::Passed, "The build succeeded.")
            };
            return Ok((result, Symptoms::of(&report, &[])));
        }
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
        let result = TestResult {
            output,
            is_doubtful: true,
            ..result.with(Status::Failed, problem.message)
        };
        Ok((result, Symptoms::of(&report, &[])))
    })?
}

fn lower_first(sentence: &str) -> String {
    sentence
        .strip_prefix("The ")
        .map_or(sentence.into(), |rest| format!("the {rest}"))
}
