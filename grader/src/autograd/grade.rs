//! The grade stage: one command, whose exit code is the score and whose output is the feedback.

use std::ffi::OsString;
use std::fs;
use std::io::PipeWriter;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use runner::{Request, Size, Status, signals};

use super::config::{Argv, Grader};
use super::stage::{Place, why_not_started};
use super::verdict::{self, Verdict};
use super::worker_config::Worker;
use super::{Root, log, script};
use crate::model::options::RunOptions;
use crate::process::collect::Collector;
use crate::process::program::Ending;
use crate::process::surroundings;
use crate::process::{launch, orphans};
use crate::support::error::{Context, Error, Result};

const KEPT_AT_EACH_END: usize = 512 << 10;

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
    let (collector, pipe) =
        match Collector::start([KEPT_AT_EACH_END; 2]).or_fault("cannot collect the output") {
            Ok(started) => started,
            Err(error) => return (Err(error), Vec::new()),
        };
    let from_setup = orphans::children();
    let end = match config.is_sandboxed() {
        true => run_sandboxed(place, config, &words, pipe),
        false => run_unconfined(place, config, argv, pipe),
    };
    orphans::end_all_but(&from_setup);
    let (output, _) = collector.finish();
    let is_malformed = || script::has_syntax_error(&words, &place.root.repository());
    let verdict = end.and_then(|end| match end {
        End::Exited(code) => {
            verdict::of_exit(code as u8, config.max_score, &words, &output, is_malformed)
        }
        End::Aborted(reason) => Ok(Verdict::Aborted(reason)),
    });
    (verdict, output)
}

fn run_sandboxed(
    place: &Place,
    config: &Grader,
    words: &[OsString],
    pipe: PipeWriter,
) -> Result<End> {
    let report = launch::run_live(
        &request(place, config, words),
        pipe,
        place.root.scratch()?.path(),
    )?;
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

        (Status::Timeout, _) => Ok(timed_out(config)),
        _ => Ok(End::Aborted(report.message)),
    }
}

fn request(place: &Place, config: &Grader, words: &[OsString]) -> Request {
    let directory = place.job.expect("the grade stage has a job");
    let mut request = Request::new(words);
    // The collector bounds what is kept, so a talkative command still gets its score.
    request.max_output = Size(None);
    request.workdir = Some(directory.into());
    request.ro = script::own_files(words, directory, &place.root.repository());
    request
        .ro
        .extend(place.expand(&config.ro).into_iter().map(PathBuf::from));
    let variables = place
        .variables()
        .map(|(name, value)| [name.into(), value].join("=".as_ref()));
    surroundings::fix(&mut request, &RunOptions::default());
    request
        .env
        .extend(variables.chain(place.expand(&config.env)));
    let (timeout, limits, hide) = (Some(config.timeout()), config.limits(), secrets(place.root));
    RunOptions {
        timeout,
        limits,
        hide,
        net: config.net,
        ..RunOptions::default()
    }
    .apply(&mut request);
    surroundings::make_timeout_fair(&mut request);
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
    let faults = private.path().join("faults");
    let command = place
        .staff_command(argv)
        .envs([(runner::FAULT_FILE_VARIABLE, &faults)])
        .timeout(timeout);
    let ending = pipe
        .try_clone()
        .and_then(|copy| command.streams(copy, pipe).run());
    launch::check_fault_file(&faults, "grade_command")?;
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

fn timed_out(config: &Grader) -> End {
    End::Aborted(format!(
        "The grade command timed out: it passed its time limit (grade_timeout) of {}.",
        config.timeout()
    ))
}
