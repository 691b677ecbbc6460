//! The grade stage: one command, whose exit code is the score and whose output is the feedback.

use std::ffi::OsString;
use std::fs;
use std::io::{self, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use runner::{Report, Request, Size, Status, signals};

use super::config::{Argv, Grader, Worker};
use super::feedback::Collector;
use super::stage::{Place, VARIABLES, why_not_started};
use super::verdict::{self, Verdict};
use super::{Root, log, orphans, script};
use crate::error::{Context, Error, Result};
use crate::execute::{check_fault_file, runner_path};
use crate::staff::{self, Ending};

/// How the command ended, before its exit code is judged.
enum End {
    Exited(i32),
    Aborted(String),
}

/// Runs `argv` as `config` says. The output is worth showing even after a fault.
pub fn run(place: &Place, config: &Grader, argv: &Argv) -> (Result<Verdict>, Vec<u8>) {
    let words = place.expand(&argv.0);
    if let Some(script) = place
        .job
        .and_then(|directory| script::missing(&words, directory))
    {
        let fix = "A script of the repository is $AUTOGRAD_GRADER_ROOT/NAME.";
        return (
            Err(Error::Fault(format!(
                "grade_command's {} does not exist. {fix}",
                script.display()
            ))),
            Vec::new(),
        );
    }
    let (collector, pipe) = match Collector::start().or_fault("cannot collect the output") {
        Ok(started) => started,
        Err(error) => return (Err(error), Vec::new()),
    };
    let from_setup = orphans::children();
    let end = match config.is_sandboxed() {
        true => run_sandboxed(place, config, &words, pipe),
        false => run_unconfined(place, config, argv, pipe),
    };
    orphans::end_all_but(&from_setup);
    let output = collector.finish();
    let verdict = end.and_then(|end| match (end, script::failed_user_switch(&output)) {
        (_, Some(tool)) if config.sandbox.is_none() => Err(script::needs_a_choice(tool)),
        (End::Exited(code), _) => verdict::of_exit(code as u8, config.max_score, &words, &output),
        (End::Aborted(reason), _) => Ok(Verdict::Aborted(reason)),
    });
    (verdict, output)
}

fn run_sandboxed(
    place: &Place,
    config: &Grader,
    words: &[OsString],
    pipe: PipeWriter,
) -> Result<End> {
    let private = place.root.scratch()?;
    let report_path = private.path().join("report.json");
    let mut request = request(place, config, words);
    request.report = Some(report_path.clone());

    let mut command = place.command(runner_path()?);
    command.args(request.to_args());
    let ending = run_merged(command, pipe, Duration::MAX, place).or_fault("cannot start runner")?;
    let report =
        fs::read(report_path).or_fault(format_args!("runner gave no report ({ending:?})"))?;
    let report: Report = serde_json::from_slice(&report).or_fault("cannot read runner's report")?;
    report
        .warnings
        .iter()
        .for_each(|warning| log(format_args!("warning: {warning}")));
    match (report.status, report.exit_code) {
        (Status::Exited, Some(code)) => Ok(End::Exited(code)),
        (Status::StartFailed, _) => Err(Error::Fault(format!(
            "grade_command could not start. {}",
            report.message
        ))),
        (Status::SandboxError | Status::Cancelled, _) => Err(Error::Fault(report.message)),
        (Status::Timeout, _) => Ok(timed_out(config)),
        _ => Ok(End::Aborted(report.message)),
    }
}

fn request(place: &Place, config: &Grader, words: &[OsString]) -> Request {
    let directory = place.job.expect("the grade stage has a job");
    let mut request = Request::new(words);
    request.timeout = config.timeout();
    request.memory = config.memory.unwrap_or(request.memory);
    request.max_processes = config
        .max_processes
        .map_or(request.max_processes, |count| count.get().into());
    request.max_file_size = config.max_file_size.unwrap_or(request.max_file_size);
    request.max_disk = config.max_disk.unwrap_or(request.max_disk);
    request.stack = config.stack;
    request.net = config.net.unwrap_or_default();
    // The collector bounds what is kept, so a talkative command still gets its score.
    request.passthrough = true;
    request.max_output = Size(None);
    request.workdir = Some(directory.into());
    request.hide = secrets(place.root);
    request.ro = script::own_files(words, directory, &place.root.repository());
    request
        .ro
        .extend(place.expand(&config.ro).into_iter().map(PathBuf::from));
    request.env = VARIABLES
        .iter()
        .map(Into::into)
        .chain(place.expand(&config.env))
        .collect();
    request
}

/// The root, and what its links or the worker's configuration lead to outside it.
fn secrets(root: &Root) -> Vec<PathBuf> {
    let mut paths = vec![root.repository(), root.worker_config(), root.ssh()];
    if let Ok(Worker { grader_repo, .. }) = Worker::read(&root.worker_config()) {
        paths.extend(grader_repo.private_key().map(|key| root.path().join(key)));
        paths.push(
            root.path()
                .join(grader_repo.repo_url.trim_start_matches("file://")),
        );
    }
    let outside = paths
        .into_iter()
        .flat_map(fs::canonicalize)
        .filter(|path| !path.starts_with(root.path()));
    outside.chain([root.path().into()]).collect()
}

fn run_unconfined(place: &Place, config: &Grader, argv: &Argv, pipe: PipeWriter) -> Result<End> {
    let timeout = config.timeout().0.unwrap_or(Duration::MAX);
    let private = place.root.scratch()?;
    let (mut command, faults) = (place.staff_command(argv), private.path().join("faults"));
    command.env(runner::FAULT_FILE_VARIABLE, &faults);
    let ending = run_merged(command, pipe, timeout, place);
    check_fault_file(&faults, "grade_command")?;
    match ending {
        Ok(Ending::Finished(status)) => Ok(match status.signal() {
            Some(signal) => End::Aborted(signals::explain(signal)),
            None => End::Exited(status.code().expect("no signal ended it")),
        }),
        Ok(Ending::TimedOut) => Ok(timed_out(config)),
        Ok(Ending::Cancelled) => Err(Error::Fault("grade_command was cancelled".into())),
        Err(error) => Err(Error::Fault(format!(
            "`{}` in grade_command could not start: {}",
            argv.0[0],
            why_not_started(&error)
        ))),
    }
}

/// Takes the command by value, because it holds the pipe open until it is dropped.
fn run_merged(
    mut command: Command,
    pipe: PipeWriter,
    timeout: Duration,
    place: &Place,
) -> io::Result<Ending> {
    staff::run_until(
        command.stdout(pipe.try_clone()?).stderr(pipe),
        timeout,
        place.cancelled,
    )
}

fn timed_out(config: &Grader) -> End {
    End::Aborted(format!(
        "The grade command timed out: it passed its time limit (grade_timeout) of {}.",
        config.timeout()
    ))
}
