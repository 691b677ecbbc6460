//! Grades one submission: take its files, build, check the source, run the tests.

mod build;
mod gates;
mod job;
pub mod record;
mod schedule;

use std::path::{Path, PathBuf};
use std::time::Instant;

use job::Judge;

use crate::checks::step::{blank, stopped};
use crate::load::{load_unrecorded, records};
use crate::model::assignment::{Assignment, Part, Step};
use crate::model::results::{Ranking, Results, Status, TestResult};
use crate::model::test::{Kind, Test};
use crate::process::interrupt;
use crate::process::sandbox::{Sandbox, Settings, Stop};
use crate::submission::{Submission, reference_sources};
use crate::support::error::{Error, Result};
use crate::support::text;

#[derive(Clone, Default)]
pub struct Options {
    /// How many tests run at a time. Zero is one for each core.
    pub jobs: usize,
    /// Run only the tests whose name contains this.
    pub only: Option<String>,
    pub sandbox: Settings,
}

/// What is graded.
#[derive(Clone, Copy)]
pub enum HandIn<'a> {
    /// A folder or a zip.
    Path(&'a Path),
    /// Each part's own reference.
    Reference,
    Empty,
}

impl Options {
    fn workers(&self) -> usize {
        if self.jobs > 0 {
            self.jobs
        } else {
            std::thread::available_parallelism().map_or(1, Into::into)
        }
    }

    /// Each test of `steps`, and whether it was asked for. A test and its memory check go together.
    fn selection<'a>(
        &'a self,
        steps: impl Iterator<Item = &'a Step>,
        part: &'a Part,
    ) -> impl Iterator<Item = (&'a Test, bool)> {
        let is_named = move |test| {
            self.only
                .as_ref()
                .is_none_or(|only| blank(test, part).name.contains(only))
        };
        steps.flat_map(move |step| {
            let by_memory = step
                .tests
                .iter()
                .any(|test| matches!(test.kind, Kind::Memory(_)) && is_named(test));
            step.tests
                .iter()
                .map(move |test| (test, by_memory || is_named(test)))
        })
    }
}

/// The assignment in `dir`, ready to grade with. Missing or outdated records are an error.
pub fn load(dir: &Path) -> Result<Assignment> {
    let mut assignment = load_unrecorded(dir)?;
    assignment
        .parts
        .iter_mut()
        .try_for_each(|part| records::attach(part, reference_sources))?;
    Ok(assignment)
}

/// An error means that nothing could be graded. A fault that hit only some tests gives those the status `error`.
pub fn grade(assignment: &Assignment, submission: &Path, options: &Options) -> Result<Results> {
    grade_hand_in(assignment, HandIn::Path(submission), options)
}

pub fn grade_hand_in(
    assignment: &Assignment,
    hand_in: HandIn,
    options: &Options,
) -> Result<Results> {
    let began = Instant::now();
    let selects_any = |part: &Part| {
        options
            .selection(part.steps(), part)
            .any(|(_, asked)| asked)
    };
    if let Some(only) = options
        .only
        .as_ref()
        .filter(|_| !assignment.parts.iter().any(selects_any))
    {
        return Err(Error::Invalid(format!("no test has `{only}` in its name")));
    }
    let (mut submission, secrets) = match hand_in {
        HandIn::Path(path) => (open(path, assignment, options)?, vec![path]),
        HandIn::Reference | HandIn::Empty => (Submission::empty(), Vec::new()),
    };
    let sandbox = Sandbox::new(assignment, &secrets, &options.sandbox)?;
    let mut results = Results {
        message: assignment.message.as_ref().map(text::visible),
        ..Results::new(&assignment.name)
    };
    for part in assignment
        .parts
        .iter()
        .filter(|part| options.only.is_none() || selects_any(part))
    {
        if let HandIn::Reference = hand_in {
            submission = reference(part)?;
        }
        grade_part(part, &mut submission, &sandbox, options, &mut results)?;
    }
    interrupt::check()?;
    let out_of_time = stopped(TestResult::default(), &Stop::OutOfTime).message;
    if results.tests.iter().any(|test| test.message == out_of_time) {
        results.notes.push(
            "The time for the whole submission ran out. Finished tests keep their scores, and the rest earn nothing."
                .into(),
        );
    }
    let log = sandbox.into_log();
    if let Some(refusal) = log.first_refusal.filter(|_| !log.worked) {
        return Err(refusal);
    }
    results
        .warnings
        .extend(log.warnings.iter().take(10).map(text::one_line));
    results.wall_ms = (began.elapsed().as_secs_f64() * 1e3).round();
    results.add_up();
    Ok(results)
}

fn open(path: &Path, assignment: &Assignment, options: &Options) -> Result<Submission> {
    if path.canonicalize().is_ok_and(|path| path == assignment.dir) {
        let example = assignment.dir.join("reference");
        return Err(Error::Invalid(format!(
            "the submission is the assignment itself: name one such as {}",
            example.display()
        )));
    }
    // A course's repository may hold the assignment, or last time's results, beside the student's files.
    let mut excluded: Vec<PathBuf> = options
        .sandbox
        .hide
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    excluded.push(assignment.dir.clone());
    Submission::open(path, &excluded)
}

fn reference(part: &Part) -> Result<Submission> {
    let missing = || {
        Error::Invalid(format!(
            "{} is missing: put the staff solution there",
            part.dir.join("reference").display()
        ))
    };
    Submission::open(part.reference.as_deref().ok_or_else(missing)?, &[])
}

fn grade_part(
    part: &Part,
    submission: &mut Submission,
    sandbox: &Sandbox,
    options: &Options,
    results: &mut Results,
) -> Result<()> {
    let (dir, intake) = build::stage(part, submission, sandbox)?;
    for note in intake.refusal.iter().chain(&intake.notes) {
        if !results.notes.contains(note) {
            results.notes.push(note.clone());
            results
                .format_errors
                .extend(intake.refusal.clone().filter(|refusal| refusal == note));
        }
    }

    let built = gates::build(
        part,
        &dir,
        intake.refusal.clone(),
        sandbox,
        &mut results.tests,
    )?;
    let built = gates::sources(part, built, submission, sandbox, &mut results.tests)?;
    let mut built = match built {
        Ok(built) => built,
        Err(gate) => {
            let tests = options
                .selection(part.steps(), part)
                .filter(|(_, asked)| *asked);
            results
                .tests
                .extend(tests.map(|(test, _)| gate.apply(blank(test, part))));
            return Ok(());
        }
    };
    built.cache();
    let is_selected = |index: &usize| {
        options
            .selection(part.jobs[*index].steps.iter(), part)
            .any(|(_, asked)| asked)
    };
    let last = (0..part.jobs.len()).rfind(is_selected);
    // In a shared directory a test may rest on those before it.
    let chosen: Vec<usize> = (0..part.jobs.len())
        .filter(|index| is_selected(index) || (part.shared_directory && Some(*index) < last))
        .collect();
    let judge = Judge {
        part,
        sandbox,
        files: &intake.files,
    };
    let judged = schedule::each_job(
        part,
        &chosen,
        &built,
        sandbox,
        options.workers(),
        |index, dir| judge.job(&part.jobs[index], dir),
    );
    let tests = options.selection(
        chosen.iter().flat_map(|index| &part.jobs[*index].steps),
        part,
    );
    for ((test, _), own) in tests
        .zip(judged.into_iter().flatten())
        .filter(|((_, asked), _)| *asked)
    {
        let timed = || own.iter().filter(|result| result.timed);
        if let Some(name) = test
            .leaderboard
            .as_ref()
            .filter(|_| timed().count() > 0 && timed().all(|it| it.status == Status::Passed))
        {
            let seconds = (timed().map(|result| result.wall_ms).sum::<f64>() * 10.0).round() / 1e4;
            results.leaderboard.push(Ranking {
                name: text::one_line(name),
                value: seconds.into(),
                order: Some("asc".into()),
                visibility: test.visibility,
            });
        }
        results.tests.extend(own);
    }
    Ok(())
}
