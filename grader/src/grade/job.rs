//! One job: its commands are run, and each of its tests gets a result.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use runner::{Report, Request, Size, Time};

use super::sandbox::{Sandbox, Stop, WorkDir};
use crate::assignment::{Content, Exit, Framework, Job, Part, Step, Target, Test};
use crate::checks::{
    Problem, StudentFiles, Verdict, checker, compare, ending, framework, memcheck,
};
use crate::error::Result;
use crate::feedback::Feedback;
use crate::last_line::LastLine;
use crate::results::{Status, TestResult, Visibility};
use crate::{execute, text};

const MIN_FILE_LIMIT: u64 = 8 << 20;

pub struct Judge<'a> {
    pub part: &'a Part,
    pub sandbox: &'a Sandbox<'a>,
    /// The names of the student's files.
    pub files: &'a [String],
}

/// A finished run.
struct Run<'a> {
    step: &'a Step,
    dir: &'a Path,
    report: Report,
    near_limits: Vec<String>,
    /// What failed set-up lines printed before it.
    set_up: &'a Feedback,
}

/// The results that `test` has before it runs: its own, and valgrind's.
pub fn blanks(test: &Test, part: &Part) -> Vec<TestResult> {
    let blank = |suffix, points| {
        TestResult::new(
            &format!("{}{}{suffix}", part.prefix, test.name),
            points,
            test.visibility,
        )
    };
    [
        Some(blank("", test.points)),
        test.memcheck.map(|it| blank(" (memory)", it.points)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn stopped(blank: TestResult, stop: &Stop) -> TestResult {
    match stop {
        Stop::OutOfTime => {
            blank.with(Status::Skipped, "The time for the whole submission ran out before this could finish.")
        }
        Stop::Fault(cause) => TestResult {
            staff_output: Some(text::excerpt(cause.to_string().trim_end(), 60)),
            ..blank.with(
                Status::Error,
                "This could not be graded, through a fault of the grader or the assignment and not of yours.",
            )
        },
    }
}

/// Limits of which the run used more than half.
pub fn near_limits(request: &Request, report: &Report) -> Vec<String> {
    let time = |what, used: f64, limit: Time| {
        let near = used * 2.0 > limit.0?.as_secs_f64() * 1e3;
        near.then(|| format!("{:.2}s of its {what} of {limit}", used / 1e3))
    };
    let size = |what, used: u64, limit: Size| {
        (used * 2 > limit.0?).then(|| format!("{used} bytes of its {what} of {limit}"))
    };
    let near = [
        time("timeout", report.wall_ms, request.timeout),
        time("cpu", report.cpu_ms, request.cpu),
        size("memory", report.peak_memory_bytes, request.memory),
        size(
            "max_output",
            report.stdout.0.len().max(report.stderr.0.len()) as u64,
            request.max_output,
        ),
    ];
    near.into_iter().flatten().collect()
}

/// Runs `step` in `dir`, and hands its report and the limits that it came near to `consume`.
pub fn run_step<T: Send>(
    step: &Step,
    dir: &Path,
    sandbox: &Sandbox,
    consume: impl FnOnce(Report, Vec<String>) -> T + Send,
) -> Result<T, Stop> {
    let Some(command) = &step.command else {
        let mut report = Report::new(runner::Status::Exited, "No command was run.");
        report.exit_code = Some(0);
        return Ok(consume(report, Vec::new()));
    };
    step.tests
        .iter()
        .try_for_each(|test| framework::remove_old_reports(test, dir))?;
    let request = sandbox.request(command, &step.limits, dir)?;
    sandbox.run(request.clone(), step.stdin.as_ref(), |report| {
        let expects_127 = step.tests.iter().any(|test| test.exit == Exit::Code(127));
        if !expects_127 && !step.tests.is_empty() {
            sandbox.check_installed(command, &step.limits, false, &report)?;
        }
        let near = near_limits(&request, &report);
        Ok(consume(report, near))
    })?
}

impl Judge<'_> {
    /// The results of each test of `job`.
    pub fn job(&self, job: &Job, mut dir: Result<&Path, Stop>) -> Vec<Vec<TestResult>> {
        let mut results = Vec::new();
        let mut set_up = Feedback::default();
        for (index, step) in job.steps.iter().enumerate() {
            let outcome = dir.clone().and_then(|dir| {
                if !step.tests.is_empty() {
                    return self.step(step, dir, &set_up);
                }
                // A set-up line is as secret as the test that it prepares.
                let next = job.steps[index..]
                    .iter()
                    .flat_map(|step| &step.tests)
                    .next();
                let failure = self.set_up(step, dir)?;
                if set_up.is_empty()
                    && next.is_some_and(|test| test.visibility == Visibility::Visible)
                {
                    set_up = failure;
                }
                Ok(Vec::new())
            });
            results.extend(outcome.unwrap_or_else(|stop| {
                let all_stopped = |test| {
                    blanks(test, self.part)
                        .into_iter()
                        .map(|blank| stopped(blank, &stop))
                        .collect()
                };
                let results = step.tests.iter().map(all_stopped).collect();
                // Later lines may rest on this one.
                dir = Err(stop);
                results
            }));
        }
        results
    }

    /// What a set-up line printed, if it failed.
    fn set_up(&self, step: &Step, dir: &Path) -> Result<Feedback, Stop> {
        run_step(step, dir, self.sandbox, |report, _| {
            let mut shown = Feedback::default();
            if let (Some(command), false) = (&step.command, report.exit_code == Some(0)) {
                self.sandbox
                    .check_installed(command, &step.limits, false, &report)?;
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

    fn step(
        &self,
        step: &Step,
        dir: &Path,
        set_up: &Feedback,
    ) -> Result<Vec<Vec<TestResult>>, Stop> {
        let for_valgrind = step
            .tests
            .iter()
            .any(|test| test.memcheck.is_some())
            .then(|| self.copy(dir))
            .transpose()?;
        let (mut results, exit_code) = run_step(step, dir, self.sandbox, |report, near_limits| {
            let run = Run {
                step,
                dir,
                report,
                near_limits,
                set_up,
            };
            let judge = |test| {
                self.test(test, &run)
                    .unwrap_or_else(|stop| vec![stopped(blanks(test, self.part).remove(0), &stop)])
            };
            (
                step.tests.iter().map(judge).collect::<Vec<_>>(),
                run.report.exit_code,
            )
        })?;
        for (test, results) in step.tests.iter().zip(&mut results) {
            let (Some(settings), Some(copy)) = (test.memcheck, &for_valgrind) else {
                continue;
            };
            let blank = blanks(test, self.part).remove(1);
            let began = std::time::Instant::now();
            let verdict = match copy {
                _ if results.iter().any(|result| result.status != Status::Passed) => None,
                Ok(copy) => Some(memcheck::check(
                    settings,
                    step,
                    copy,
                    exit_code,
                    self.files,
                    self.sandbox,
                )),
                Err(problem) => Some(Ok(Err(Problem::new(&problem.message)))),
            };
            let result = match verdict {
                None => blank.with(
                    Status::Skipped,
                    "Memory is checked only once the test itself passes.",
                ),
                Some(Ok(Ok(()))) => blank.with(Status::Passed, "Valgrind found no error or leak."),
                Some(Ok(Err(problem))) => {
                    let mut output = what_ran(step);
                    output.append(problem.feedback);
                    TestResult {
                        output,
                        ..blank.with(Status::Failed, problem.message)
                    }
                }
                Some(Err(stop)) => stopped(blank, &stop),
            };
            results.push(TestResult {
                wall_ms: (began.elapsed().as_secs_f64() * 1e4).round() / 10.0,
                ..result
            });
        }
        Ok(results)
    }

    fn copy(&self, dir: &Path) -> Result<Result<WorkDir, Problem>> {
        match StudentFiles(dir).snapshot()? {
            Ok(files) => self.sandbox.copy_of(&files).map(Ok),
            Err(problem) => Ok(Err(problem)),
        }
    }

    fn test(&self, test: &Test, run: &Run) -> Result<Vec<TestResult>, Stop> {
        let blank = TestResult {
            wall_ms: run.report.wall_ms,
            timed: run.step.command.is_some(),
            near_limits: run.near_limits.clone(),
            weakness: weakness(test, &run.report),
            ..blanks(test, self.part).remove(0)
        };
        let shown = |verdict: Verdict, compared: &[&Target]| match verdict {
            Ok(()) => blank.clone().with(Status::Passed, "Passed."),
            Err(problem) => TestResult {
                output: explain(test, run, problem.feedback, compared),
                ..blank.clone().with(Status::Failed, problem.message)
            },
        };
        // A framework's exit code is often its number of failures.
        let is_framework = test.framework.is_some();
        if let Some(mut problem) = ending::abnormal(&run.report, test.exit)
            .filter(|_| !is_framework || run.report.status != runner::Status::Exited)
        {
            // `runner` says so itself, unless a shell stood between it and the crash.
            if run.report.exit_code.is_some()
                && run.report.stdout.0.is_empty()
                && run.step.limits.tty != Some(true)
            {
                problem.feedback.prose("", "Anything that it printed may have been lost in a buffer: flush the output, or print to the error output, to see how far it gets.");
            }
            return Ok(vec![shown(Err(problem), &[])]);
        }

        let mut problems = Vec::from_iter(
            ending::exit_code(
                &run.report,
                if is_framework { Exit::Any } else { test.exit },
                self.files,
            )
            .err(),
        );
        let mut differing = Vec::new();
        for (target, content) in &test.expected {
            if let Err(problem) = compare_one(test, run, target, content)? {
                problems.push(problem);
                differing.push(target);
            }
        }
        let merge = |mut first: Problem, next: Problem| {
            if next.feedback.is_empty() {
                first.feedback.prose("Also", &next.message);
            }
            first.feedback.append(next.feedback);
            first
        };
        if let Some(problem) = problems.into_iter().reduce(merge) {
            return Ok(vec![shown(Err(problem), &differing)]);
        } else if is_framework {
            let with_cause = |verdict: Verdict| {
                let stopped_early = matches!(test.framework, Some(Framework::LastLine))
                    && LastLine::parse(&run.report.stdout.0).is_err();
                let cause = ending::uncaught(&run.report, self.files).filter(|_| stopped_early);
                shown(
                    verdict.map_err(|it| Problem {
                        message: cause.unwrap_or(it.message),
                        ..it
                    }),
                    &[],
                )
            };
            return Ok(framework::judge(
                test,
                blank.clone(),
                &run.report,
                run.dir,
                with_cause,
            )?);
        }
        let Some(checker) = &test.checker else {
            return Ok(vec![shown(Ok(()), &[])]);
        };
        let ruling =
            match checker::run(checker, &self.part.dir, &run.report, run.dir, self.sandbox)? {
                Ok(ruling) => ruling,
                Err(problem) => return Ok(vec![shown(Err(problem), &[])]),
            };
        let said = ruling.output.unwrap_or_default();
        let mut problem = Problem::new(
            said.trim()
                .lines()
                .next()
                .map_or("The checker did not accept the result.".into(), |line| {
                    text::brief(line, 200)
                }),
        );
        problem
            .feedback
            .code("The checker says", said.trim_end(), 45);
        let result = match ruling.passed {
            true => TestResult {
                output: problem.feedback,
                ..shown(Ok(()), &[])
            },
            false => shown(Err(problem), &[]),
        };
        Ok(vec![TestResult {
            score: ruling
                .score
                .map_or(result.score, |share| share * test.points),
            ..result
        }])
    }
}

/// Why passing `test` as this run did would prove little.
fn weakness(test: &Test, report: &Report) -> Option<&'static str> {
    let is_silent = test.expected.iter().all(|(_, content)| content.size() == 0);
    let compares_stdout = test
        .expected
        .iter()
        .any(|(target, _)| *target == Target::Stdout);
    let is_plain = test.framework.is_none() && test.checker.is_none();
    if matches!(report.exit_code, Some(126 | 127)) {
        Some("its command, or a part of it, could not be run")
    } else if is_plain && test.exit == Exit::Any && compares_stdout && is_silent {
        Some("it expects no output and ignores the exit code")
    } else {
        None
    }
}

/// The most of a produced file that is read, where `expected` bytes are expected.
pub fn file_limit(step: &Step, expected: u64) -> u64 {
    step.limits
        .max_output
        .map_or(MIN_FILE_LIMIT, |limit| limit.0.unwrap_or(u64::MAX))
        .max(MIN_FILE_LIMIT)
        .max(expected * 2)
}

fn compare_one(test: &Test, run: &Run, target: &Target, content: &Content) -> Result<Verdict> {
    let produced = match target {
        Target::File(path) => run
            .dir
            .join(path)
            .symlink_metadata()
            .map_or(0, |file| file.len()),
        _ => 0,
    };
    execute::heavy_if(content.size().max(produced), || {
        let actual: Cow<[u8]> = match target {
            Target::Stdout => (&run.report.stdout.0).into(),
            Target::Stderr => (&run.report.stderr.0).into(),
            Target::File(path) => {
                match StudentFiles(run.dir).read(path, file_limit(run.step, content.size()))? {
                    Ok(bytes) => bytes.into(),
                    Err(problem) => return Ok(Err(problem)),
                }
            }
        };
        let verdict = compare::compare(
            target,
            &compare::expected(content, &test.comparison)?,
            &actual,
            &test.comparison,
        );
        // Its line endings may have been meant after all.
        let is_identical = || matches!(content, Content::WindowsFile(path) if std::fs::read(path).is_ok_and(|raw| raw == *actual));
        Ok(verdict.or_else(|problem| if is_identical() { Ok(()) } else { Err(problem) }))
    })
}

/// The command and its input.
fn what_ran(step: &Step) -> Feedback {
    let mut shown = Feedback::default();
    shown.code(
        "Command",
        step.command.as_ref().map_or("", |command| command.text()),
        12,
    );
    match &step.stdin {
        Some(content @ (Content::File(path) | Content::WindowsFile(path)))
            if content.size() > 256 << 10 =>
        {
            let mut start = Vec::new();
            _ = std::fs::File::open(path).and_then(|file| file.take(600).read_to_end(&mut start));
            shown.code(
                &format!("Input (the start of {} bytes)", content.size()),
                start,
                15,
            );
        }
        Some(content) => shown.code("Input", content.bytes().unwrap_or_default(), 15),
        None => {}
    }
    shown
}

/// What ran, what is wrong, and the streams that no difference shows already.
fn explain(test: &Test, run: &Run, problem: Feedback, compared: &[&Target]) -> Feedback {
    let is_advice = |section: &crate::feedback::Section| section.title.is_empty();
    let lead = problem
        .0
        .iter()
        .take_while(|section| is_advice(section))
        .count();
    let mut output = Feedback(problem.0[..lead].to_vec());
    output.append(what_ran(run.step));
    output.0.extend_from_slice(&problem.0[lead..]);
    for (target, stream) in [
        (Target::Stdout, &run.report.stdout),
        (Target::Stderr, &run.report.stderr),
    ] {
        if !compared.contains(&&target) {
            output.code(
                &format!("Your {target}"),
                text::without_folder(&stream.0, run.dir),
                24,
            );
        }
    }
    output.append(run.set_up.clone());
    output.prose("Hint", test.hint.as_deref().unwrap_or_default());
    output
}
