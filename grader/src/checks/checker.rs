//! A checker: a staff command that judges a run from outside the sandbox.

use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use runner::{Request, Time};
use serde::Deserialize;

use super::figures::{Figure, MOST_FIGURES};
use super::step::{Run, Trial};
use super::{Check, Problem, StudentFiles, plain};
use crate::model::disclosure;
use crate::model::last_line::LastLine;
use crate::model::results::TestResult;
use crate::model::test::{Checker, Test};
use crate::process::launch;
use crate::process::program::{Ending, Output, Program};
use crate::process::sandbox::Stop;
use crate::support::error::{Context, Error, Result};
use crate::support::{text, tree};

/// Where a `runner` that the staff command calls says that it refused.
const FAULTS: &str = ".faults";

#[derive(Debug, Deserialize)]
pub struct Ruling {
    passed: bool,
    /// From 0 to 1.
    score: Option<f64>,
    output: Option<String>,
    #[serde(default, deserialize_with = "figures")]
    leaderboard: Option<Vec<Figure>>,
}

/// A checker may have a key of that name for its own use, which is passed over unless it is a list.
fn figures<'de, D: serde::Deserializer<'de>>(written: D) -> Result<Option<Vec<Figure>>, D::Error> {
    let list = Some(serde_json::Value::deserialize(written)?).filter(serde_json::Value::is_array);
    list.map(serde_json::from_value)
        .transpose()
        .map_err(serde::de::Error::custom)
}

impl Check for Checker {
    fn judge(&self, test: &Test, run: &Run) -> Result<Vec<TestResult>, Stop> {
        if let Some(failed) = plain::failure(test, run, true)? {
            return Ok(vec![failed]);
        }
        Ok(vec![match ask(self, run)? {
            Ok(ruling) => ruling.result(test, run, "checker"),
            Err(problem) => run.result(test, Err(problem), &[]),
        }])
    }
}

impl Ruling {
    pub fn earns_something(&self) -> bool {
        self.score.map_or(self.passed, |share| share > 0.0)
    }

    /// `who` is what students know the staff command as.
    pub fn result(self, test: &Test, run: &Run, who: &str) -> TestResult {
        let said = self.output.unwrap_or_default();
        let first_line = said
            .trim()
            .lines()
            .next()
            .map(|line| text::brief(line, 200));
        let mut problem =
            Problem::new(first_line.unwrap_or(format!("The {who} did not accept the result.")));
        problem
            .feedback
            .code(&format!("The {who} says"), said.trim_end(), 45);
        let result = match self.passed {
            true => TestResult {
                output: problem.feedback,
                figures: self
                    .leaderboard
                    .into_iter()
                    .flatten()
                    .map(Into::into)
                    .collect(),
                ..run.result(test, Ok(()), &[])
            },
            false => run.result(test, Err(problem), &[]),
        };
        TestResult {
            score: self.score.map_or(result.score, |share| {
                disclosure::share(share, test.visibility) * test.points
            }),
            ..result
        }
    }
}

/// Staff's `command`. The `runner` on its `PATH` hides what a test's does, and starts in `workdir`. `spare` is an empty
/// private folder.
pub fn program(command: &str, trial: Trial, workdir: &Path, spare: &Path) -> Result<Program> {
    let home = &trial.part.dir;
    let line = runnable(command, home, spare).unwrap_or_else(|| command.into());
    let (mut request, programs) = (Request::new([""]), spare.join(".bin"));
    trial
        .sandbox
        .confine(&mut request, &trial.step.options.access(), workdir);
    let wrapper = launch::wrapper(&request)?;
    tree::force_file(spare, Path::new(".bin/runner"), 0o700, |file| {
        file.write_all(&wrapper)
    })
    .or_fault("cannot write the script that starts runner")?;
    let rest = std::env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    let mut folders = vec![programs.into_os_string()];
    folders.extend(trial.sandbox.python.programs(&request).map(Into::into));
    folders.push(rest);
    let variables = [
        ("PATH", folders.join(":".as_ref())),
        (runner::FAULT_FILE_VARIABLE, spare.join(FAULTS).into()),
    ];
    Ok(Program::new("bash")
        .args(["-c", &line])
        .dir(home)
        .envs(variables))
}

fn ask(checker: &Checker, run: &Run) -> Result<Result<Ruling, Problem>, Stop> {
    let sandbox = run.trial.sandbox;
    let copy = match StudentFiles(run.trial.dir).copy(sandbox)? {
        Ok(copy) => copy,
        Err(problem) => return Ok(Err(problem)),
    };
    let stdin = sandbox.temporary_file()?;
    let mut writer = BufWriter::new(&stdin);
    serde_json::to_writer(&mut writer, &run.report).or_fault("cannot write the checker's input")?;
    writer
        .write_all(b"\n")
        .and_then(|()| writer.rewind())
        .or_fault("cannot write the checker's input")?;
    drop(writer);

    let timeout = sandbox
        .time_left()?
        .map_or(checker.timeout, |left| left.min(checker.timeout));
    let spare = sandbox.new_dir()?;
    let program =
        program(&checker.command, run.trial, &copy, &spare)?.envs([("GRADER_WORKDIR", &*copy)]);
    sandbox.commentary.starting_outside(
        run.trial.dir,
        "the checker",
        &checker.command,
        format_args!("checker_timeout {}", Time(Some(timeout))),
    );
    let Output {
        ending,
        stdout,
        stderr,
    } = program
        .stdin(stdin)
        .timeout(timeout)
        .output()
        .or_fault("cannot start the checker")?;
    launch::check_fault_file(&spare.join(FAULTS), "the checker")?;
    let problem = match ending {
        Ending::TimedOut if timeout < checker.timeout => return Err(Stop::OutOfTime),
        Ending::TimedOut => format!(
            "it took more than {}: raise checker_timeout",
            Time(Some(timeout))
        ),
        Ending::Cancelled => "it was interrupted, or printed without end".into(),
        Ending::Finished(status) if !status.success() => format!("it ended with {status}"),
        Ending::Finished(_) => match parse(&stdout) {
            Ok(ruling) => return Ok(Ok(ruling)),
            Err(problem) => problem,
        },
    };
    let printed = text::excerpt([stdout, stderr].concat(), 30);
    Err(Error::Fault(format!(
        "the checker `{}` failed: {problem}\n{printed}",
        checker.command
    ))
    .into())
}

/// `command` in a form that works although its script has Windows line endings or, out of a zip, no execute bit.
fn runnable(command: &str, home: &Path, spare: &Path) -> Option<String> {
    let (shell, rest) = command
        .split_once(' ')
        .filter(|(first, _)| ["sh", "bash"].contains(first))
        .unwrap_or(("", command));
    let (script, arguments) = rest.split_once(' ').unwrap_or((rest, ""));
    let path = Some(home.join(script))
        .filter(|_| !script.starts_with('/') && (script.contains('/') || !shell.is_empty()))?;
    let saved = std::fs::read_to_string(&path).ok()?;
    let text = crate::support::files::read_staff_text(&path).ok()?;
    let interpreter = if shell.is_empty() {
        text.lines().next()?.strip_prefix("#!")?.trim()
    } else {
        shell
    };
    // Other interpreters read such a file, and look for their modules beside it.
    if text == saved || !interpreter.split(' ').any(|word| word.ends_with("sh")) {
        return Some(format!("{interpreter} {rest}"));
    }
    let copy = spare.join(path.file_name()?);
    std::fs::write(&copy, &text).ok()?;
    Some(format!(
        "{interpreter} {} {arguments}",
        crate::support::shell::quoted(copy)
    ))
}

/// The ruling is all of the output, or its last line.
pub fn parse(stdout: &[u8]) -> Result<Ruling, String> {
    let ruling: Ruling = (serde_json::from_slice(stdout)
        .or_else(|_| serde_json::from_slice(LastLine::find(stdout))))
    .map_err(|cause| format!(r#"it did not print {{"passed": true}} or the like ({cause})"#))?;
    if ruling
        .leaderboard
        .as_ref()
        .is_some_and(|figures| figures.len() > MOST_FIGURES)
    {
        return Err(format!(
            "its leaderboard has more than {MOST_FIGURES} figures"
        ));
    }
    match ruling.score {
        Some(score) if !(0.0..=1.0).contains(&score) => {
            Err(format!("its score, {score}, is not from 0 to 1"))
        }
        _ => Ok(ruling),
    }
}
