//! An interactor: a staff command outside the sandbox that talks with the program, and then gives a checker's verdict.

use std::io::{self, PipeReader, Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::{Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use runner::{Report, Status, Time};

use super::checker::{self, Ruling};
use super::diagnose::{self, Symptom};
use super::missing::Symptoms;
use super::step::{Beside, Run, Trial, check_start, near_limits};
use super::{Check, Problem, plain};
use crate::model::feedback::Feedback;
use crate::model::results::{self, TestResult};
use crate::model::test::{Checker, Content, Test};
use crate::process::launch::{Handle, Launch};
use crate::process::program::Ending;
use crate::process::sandbox::Stop;
use crate::support::error::{Context, Error, Result};
use crate::support::text;

/// How much of each end of the exchange is kept for the feedback.
const KEPT: usize = 1 << 20;
const UNFLUSHED: &str = "The program and the judge were both waiting for the other. Flush the output after each line: \
    fflush(stdout) in C, std::endl in C++, or print(..., flush=True) in Python.";

pub struct Interactor<'a>(pub &'a Checker);

/// Who said what, in order.
#[derive(Default)]
struct Exchange {
    text: Vec<u8>,
    speaker: &'static str,
    /// The start of what the judge said.
    answers: Vec<u8>,
}

/// What came of one run of the interactor.
struct Heard {
    ruling: Result<Ruling, String>,
    ending: Ending,
    took: Duration,
}

impl Check for Interactor<'_> {
    fn conduct(
        &self,
        test: &Test,
        trial: Trial,
    ) -> Option<Result<(Vec<Vec<TestResult>>, Symptoms), Stop>> {
        Some(
            self.talk(test, trial)
                .map(|(results, symptoms)| (vec![results], symptoms)),
        )
    }
}

impl Interactor<'_> {
    fn talk(&self, test: &Test, trial: Trial) -> Result<(Vec<TestResult>, Symptoms), Stop> {
        let Trial {
            step, sandbox, dir, ..
        } = trial;
        let command = step.command.as_ref().expect("loading demands a command");
        let request = sandbox.request(command, &step.options, dir)?;
        let pipe = || io::pipe().or_fault("cannot make a pipe");
        let ((programs_input, mut to_program), (from_program, programs_output)) =
            (pipe()?, pipe()?);
        let ((judges_input, mut to_judge), (from_judge, judges_output)) = (pipe()?, pipe()?);
        let (exchange, handle, ended) = (Mutex::default(), Handle::default(), OnceLock::new());
        let (report, heard) = std::thread::scope(|scope| {
            // `runner` ends only once its output has been taken, so that is queued, however slowly the judge reads.
            let (queue, queued) = mpsc::channel::<Vec<u8>>();
            scope.spawn(move || {
                queued
                    .iter()
                    .try_for_each(|words| to_judge.write_all(&words))
            });
            let (exchange, ended) = (&exchange, &ended);
            scope.spawn(move || {
                relay(from_program, "program", exchange, |words| {
                    _ = queue.send(words.into())
                });
                _ = ended.set(Instant::now());
            });
            let (is_heard, heard_out) = mpsc::channel::<()>();
            scope.spawn(move || {
                relay(from_judge, "judge", exchange, |words| {
                    _ = to_program.write_all(words)
                });
                // If the judge is ending, that must be known before the program ends for lack of input.
                _ = heard_out.recv_timeout(Duration::from_millis(500));
            });
            let judge = scope.spawn(|| {
                let is_late = || {
                    ended
                        .get()
                        .is_some_and(|at: &Instant| at.elapsed() > self.0.timeout)
                        || sandbox.time_left().is_err()
                };
                let heard = self.hear(trial, judges_input, judges_output.into(), is_late);
                let has_outlived = ended.get().is_some();
                drop(is_heard);
                // A program that has lost may never notice that nobody is listening.
                if !heard
                    .as_ref()
                    .is_ok_and(|it| it.ruling.as_ref().is_ok_and(Ruling::earns_something))
                {
                    (0..100)
                        .take_while(|_| ended.get().is_none())
                        .for_each(|_| std::thread::sleep(Duration::from_millis(2)));
                    handle.cancel();
                }
                heard.map(|heard| (heard, has_outlived))
            });
            let launch = Launch {
                stdin: Some(programs_input.into()),
                stdout: Some(programs_output),
                handle: Some(&handle),
                ..Launch::default()
            };
            let report = sandbox.run_with(request.clone(), launch, |report| report);
            (
                report,
                judge
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        let (mut report, (heard, has_outlived)) = (report?, heard?);
        check_start(&request, command.text(), &report)?;
        if heard.ending == Ending::Cancelled {
            sandbox.time_left()?;
        }
        let failure = match &heard.ruling {
            Err(cause)
                if !has_outlived || !self.has_only_lost_its_pipe(trial, &heard, &report)? =>
            {
                Some(format!(
                    "the interactor `{}` failed: {cause}",
                    self.0.command
                ))
            }
            _ => None,
        };

        let mut feedback = Feedback::default();
        let exchange = exchange.into_inner().expect("no relay panicked");
        feedback.code("The exchange", exchange.text, 40);
        let (mut symptoms, was_stopped) = (
            Symptoms::of(&report, &step.tests),
            report.status == Status::Cancelled,
        );
        let is_waiting =
            report.status == Status::Timeout && report.message.contains("waiting for input");
        // It is in the exchange.
        report.stdout.0.clear();
        let beside = Beside {
            feedback,
            ..Beside::default()
        };
        let run = Run {
            trial,
            near_limits: near_limits(&request, &report),
            report,
            beside,
        };
        let own_failure = if was_stopped {
            None
        } else {
            plain::failure(test, &run, true)?
        };
        let failed = |message: &str| run.result(test, Err(Problem::new(message)), &[]);
        let result = match (heard.ruling, own_failure) {
            (_, Some(_)) if is_waiting => failed(UNFLUSHED),
            // Once the judge has given up, a program may well stumble over the end of its input.
            (Ok(ruling), Some(own)) if ruling.earns_something() || has_outlived => own,
            (Ok(ruling), _) => ruling.result(test, &run, "judge"),
            (Err(_), Some(own)) if has_outlived => own,
            (Err(_), _) if failure.is_none() => {
                failed("The program ended before the exchange was over.")
            }
            (Err(_), _) => failed("The judge could not make sense of what the program printed."),
        };
        let mut results = [vec![result]];
        let input = Some(Content::Text(
            String::from_utf8_lossy(&exchange.answers).into(),
        ));
        let symptom = diagnose::examine(&run, &mut results).filter(|it| it.ending.is_some());
        let result = results[0].remove(0);
        symptoms.conversation =
            (input.clone()).filter(|_| result.status != results::Status::Passed);
        symptoms.unexplained = symptom.map(|symptom| Symptom { input, ..symptom });
        // The reference will show whether the interactor fails by itself, or only on this program's words.
        let is_doubtful = result.status == results::Status::Failed
            && (symptoms.is_abnormal && !was_stopped || failure.is_some());
        Ok((
            vec![TestResult {
                is_doubtful,
                staff_output: failure,
                ..result
            }],
            symptoms,
        ))
    }

    fn hear(
        &self,
        trial: Trial,
        input: PipeReader,
        output: Stdio,
        is_late: impl Fn() -> bool,
    ) -> Result<Heard, Error> {
        let (spare, began) = (trial.sandbox.new_dir()?, Instant::now());
        let (verdict, log) = (spare.join("verdict"), spare.join("log"));
        let empty = trial.sandbox.new_dir()?;
        let program = checker::program(&self.0.command, trial, &empty, &spare)?
            .envs([("GRADER_VERDICT", &verdict)]);
        trial.sandbox.commentary.starting_outside(
            trial.dir,
            "the interactor",
            &self.0.command,
            format_args!(
                "checker_timeout {} after the program ends",
                Time(Some(self.0.timeout))
            ),
        );
        let ending = std::fs::File::create(&log)
            .and_then(|log| program.stdin(input).streams(output, log).run_until(is_late))
            .or_fault("cannot start the interactor")?;
        let read = |path: &Path| std::fs::read(path).unwrap_or_default();
        let ruling = checker::parse(&read(&verdict)).map_err(|problem| {
            let cause = match ending {
                Ending::Finished(status) if status.success() => {
                    format!("in $GRADER_VERDICT, {problem}")
                }
                Ending::Finished(status) => format!("it ended with {status}"),
                _ => {
                    "it did not end: raise checker_timeout, or have it stop at the end of its input"
                        .into()
                }
            };
            format!("{cause}\n{}", text::excerpt(read(&log), 30))
        });
        Ok(Heard {
            ruling,
            ending,
            took: began.elapsed(),
        })
    }

    /// Whether the interactor, given the same words and an input that stays open, just goes on waiting.
    fn has_only_lost_its_pipe(&self, trial: Trial, heard: &Heard, report: &Report) -> Result<bool> {
        if heard.ending == Ending::Cancelled {
            return Ok(false);
        }
        let (input, mut words) = io::pipe().or_fault("cannot make a pipe")?;
        let (began, patience) = (
            Instant::now(),
            heard.took.min(Duration::from_millis(500)) * 2 + Duration::from_millis(200),
        );
        std::thread::scope(|scope| {
            let _open = scope.spawn(move || words.write_all(&report.stdout.0).map(|()| words));
            let again = self.hear(trial, input, Stdio::null(), || began.elapsed() > patience)?;
            Ok(again.ending == Ending::Cancelled || again.ruling.is_ok())
        })
    }
}

/// Goes on reading when the other side has gone, so that nobody dies of a broken pipe.
fn relay(
    mut from: PipeReader,
    speaker: &'static str,
    exchange: &Mutex<Exchange>,
    mut pass_on: impl FnMut(&[u8]),
) {
    let mut buffer = [0; 8192];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        exchange
            .lock()
            .expect("no relay panicked")
            .add(speaker, &buffer[..count]);
        pass_on(&buffer[..count]);
    }
}

impl Exchange {
    fn add(&mut self, speaker: &'static str, words: &[u8]) {
        if speaker == "judge" && self.answers.len() < KEPT {
            self.answers.extend(words);
        }
        for line in words.split_inclusive(|byte| *byte == b'\n') {
            let is_at_start = self.text.last().is_none_or(|last| *last == b'\n');
            if is_at_start || speaker != self.speaker {
                self.text.extend((!is_at_start).then_some(b'\n'));
                self.text.extend(format!("{speaker:>7}: ").bytes());
            }
            self.text.extend(line);
            self.speaker = speaker;
        }
        // Its start and its end are shown.
        if self.text.len() > 3 * KEPT {
            self.text.drain(KEPT..2 * KEPT);
        }
    }
}
