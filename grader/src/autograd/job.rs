//! `grader autograd job`: the set-up, grade and clean-up stages of one job.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read, Write};
use std::process::{ExitCode, Stdio};

use super::config::Grader;
use super::message::{Job, MAX_JOB_BYTES};
use super::stage::Place;
use super::verdict::Verdict;
use super::{Root, grade, log, root, script};
use crate::process::program::{Ending, Program};
use crate::process::{interrupt, orphans};
use crate::support::error::{Context, Error, Result};

/// Prints the result, unless the job or the configuration is unreadable or the job is cancelled.
pub fn run(root: &Root) -> Result<ExitCode> {
    if orphans::children().is_empty() {
        return run_here(root).map(|()| ExitCode::SUCCESS);
    }
    // A shell with background jobs has executed this process. A new one has no child that it did not start.
    interrupt::listen(interrupt::PATIENT)?;
    match Program::grader()
        .args(["autograd", "job"])
        .stdin(Stdio::inherit())
        .run()
        .or_fault("cannot start the job")?
    {
        Ending::Finished(status) => Ok(status
            .code()
            .map_or(ExitCode::FAILURE, |code| (code as u8).into())),
        _ => Err(Error::Fault("the job was cancelled".into())),
    }
}

fn run_here(root: &Root) -> Result<()> {
    let mut message = Vec::new();
    io::stdin()
        .take(MAX_JOB_BYTES as u64 + 1)
        .read_to_end(&mut message)
        .or_fault("cannot read the job")?;
    let job = Job::parse(&message)?;
    let config = Grader::read(&root.grader_config())?;

    let _lock = root.lock_for_job()?;
    interrupt::listen(interrupt::PATIENT)?;
    orphans::adopt()?;
    let directory = root.scratch()?.keep();
    let (verdict, output) = run_stages(
        &Place {
            root,
            job: Some(&directory),
        },
        &config,
        &job,
    );
    orphans::end_all_but(&HashSet::new());
    root::remove(&directory);
    if interrupt::requested() {
        return Err(Error::Fault("the job was cancelled".into()));
    }

    let result = match &verdict {
        Ok(Verdict::Score(score)) => job.graded(*score, output),
        Ok(Verdict::Aborted(reason)) => job.aborted(reason, output),
        Err(error) => job.failed(error, output),
    };
    writeln!(io::stdout(), "{result}").or_fault("cannot print the result")?;
    verdict.map(drop)
}

fn run_stages(place: &Place, config: &Grader, job: &Job) -> (Result<Verdict>, Vec<u8>) {
    let graded = match set_up(place, config, job) {
        Ok(()) => grade::run(place, config, &config.grade_command),
        Err(error) => (Err(error), Vec::new()),
    };
    for argv in &config.cleanup_commands {
        if interrupt::requested() {
            break;
        }
        if let Err(error) = place.run("cleanup_commands", argv) {
            log(format_args!("warning: {error}"));
        }
    }
    graded
}

fn set_up(place: &Place, config: &Grader, job: &Job) -> Result<()> {
    check_undecided_sandbox(place, config)?;
    let data = place
        .job
        .expect("the set-up stage has a job")
        .join("job_data.json");
    fs::write(data, job.json).or_fault("cannot write job_data.json")?;
    let done = config
        .setup_commands
        .iter()
        .try_for_each(|argv| place.run("setup_commands", argv));
    done.or_fault("The set-up failed")
}

pub(super) fn check_undecided_sandbox(place: &Place, config: &Grader) -> Result<()> {
    match config.sandbox {
        Some(_) => Ok(()),
        None => script::check_fit_for_sandbox(
            &place.expand(&config.grade_command.0),
            config.setup_commands.iter().map(|argv| &argv.0[..]),
            &place.root.repository(),
        ),
    }
}
