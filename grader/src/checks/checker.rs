//! A checker: a staff command that judges a run from outside the sandbox.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};
use std::path::Path;
use std::process::Command;

use runner::{Report, Time};
use serde::Deserialize;

use super::{Problem, StudentFiles};
use crate::assignment::Checker;
use crate::error::{Context, Error, Result};
use crate::grade::sandbox::{Sandbox, Stop};
use crate::last_line::LastLine;
use crate::staff::{self, Ending};
use crate::{execute, text};

const MAX_OUTPUT: u64 = 4 << 20;

#[derive(Debug, Deserialize)]
pub struct Ruling {
    pub passed: bool,
    /// From 0 to 1.
    pub score: Option<f64>,
    pub output: Option<String>,
}

/// `home` is the assignment's folder, and `dir` the test's.
pub fn run(
    checker: &Checker,
    home: &Path,
    report: &Report,
    dir: &Path,
    sandbox: &Sandbox,
) -> Result<Result<Ruling, Problem>, Stop> {
    let files = match StudentFiles(dir).snapshot()? {
        Ok(files) => files.without_links(),
        Err(problem) => return Ok(Err(problem)),
    };
    let copy = sandbox.copy_of(&files)?;
    let [mut stdin, stdout, stderr] = [
        sandbox.temporary_file()?,
        sandbox.temporary_file()?,
        sandbox.temporary_file()?,
    ];
    let mut writer = BufWriter::new(&stdin);
    serde_json::to_writer(&mut writer, report).or_fault("cannot write the checker's input")?;
    writer
        .write_all(b"\n")
        .and_then(|()| writer.flush())
        .or_fault("cannot write the checker's input")?;
    drop(writer);

    let timeout = sandbox
        .time_left()?
        .map_or(checker.timeout, |left| left.min(checker.timeout));
    let spare = sandbox.new_dir()?;
    let line = runnable(&checker.command, home, &spare).unwrap_or_else(|| checker.command.clone());
    let mut start = || {
        stdin.rewind()?;
        let mut command = Command::new("bash");
        command
            .args(["-c", &line])
            .current_dir(home)
            .env("GRADER_WORKDIR", &*copy);
        command
            .stdin(stdin.try_clone()?)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        staff::run_until(&mut command, timeout, &execute::INTERRUPTED)
    };
    let problem = match start().or_fault("cannot start the checker")? {
        Ending::TimedOut if timeout < checker.timeout => return Err(Stop::OutOfTime),
        Ending::TimedOut => format!(
            "it took more than {}: raise checker_timeout",
            Time(Some(timeout))
        ),
        Ending::Cancelled => "it was interrupted".into(),
        Ending::Finished(status) if !status.success() => format!("it ended with {status}"),
        Ending::Finished(_) => match parse(&read(&stdout)?) {
            Ok(ruling) => return Ok(Ok(ruling)),
            Err(problem) => problem,
        },
    };
    let printed = text::excerpt([read(&stdout)?, read(&stderr)?].concat(), 30);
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
    let text = crate::files::read_staff_text(&path).ok()?;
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
        shlex::try_quote(copy.to_str()?).ok()?
    ))
}

fn read(mut file: &File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()
        .and_then(|()| file.take(MAX_OUTPUT).read_to_end(&mut bytes))
        .or_fault("cannot read the checker's output")?;
    Ok(bytes)
}

/// The ruling is all of the output, or its last line.
fn parse(stdout: &[u8]) -> Result<Ruling, String> {
    let ruling: Ruling = (serde_json::from_slice(stdout)
        .or_else(|_| serde_json::from_slice(LastLine::find(stdout))))
    .map_err(|cause| format!(r#"it did not print {{"passed": true}} or the like ({cause})"#))?;
    match ruling.score {
        Some(score) if !(0.0..=1.0).contains(&score) => {
            Err(format!("its score, {score}, is not from 0 to 1"))
        }
        _ => Ok(ruling),
    }
}
