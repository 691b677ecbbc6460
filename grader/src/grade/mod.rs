//! Grades one submission: take its files, build, check the source, run the tests.

mod build;
mod control;
mod gates;
mod groups;
mod judge;
pub mod keep;
mod leaderboard;
mod pass;
pub mod record;
mod rerun;
mod schedule;
mod sheet;
mod workspace;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use self::control::Control;
use self::keep::Keeper;
use self::pass::Pass;
use self::sheet::{Sheet, UNFINISHED};
use crate::checks::python_need;
use crate::checks::step::{blank, stopped};
use crate::load::{load_unrecorded, records};
use crate::model::assignment::{Assignment, Part, Step};
use crate::model::results::{Results, TestResult};
use crate::model::test::{Kind, Test};
use crate::process::sandbox::{Sandbox, Settings, Stop};
use crate::process::{interrupt, surroundings};
use crate::submission::{Submission, reference_sources};
use crate::support::code_spans::trusted;
use crate::support::error::{Error, Result};
use crate::support::text;

#[derive(Clone, Default)]
pub struct Options {
    /// How many tests run at a time. Zero leaves that to the assignment.
    pub jobs: usize,
    /// Run only the tests whose name contains this.
    pub only: Option<String>,
    pub sandbox: Settings,
    /// The folder in which a class keeps what the reference did as the control.
    pub controls: Option<PathBuf>,
    /// Gets the builds and tests that fail. Its folder must be among the hidden paths.
    pub keeper: Option<Arc<Keeper>>,
}

/// Takes the results so far.
pub type Save<'a> = dyn Fn(&Results) + Sync + 'a;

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
    fn workers(&self, assignment: &Assignment) -> usize {
        let asked = std::num::NonZeroUsize::new(self.jobs).or(assignment.jobs);
        asked
            .or(std::thread::available_parallelism().ok())
            .map_or(1, Into::into)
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
    assignment
        .parts
        .iter_mut()
        .try_for_each(crate::load::groups::link)?;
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
    grade_saving(assignment, hand_in, options, None)
}

/// `save` gets the results so far after the build and after each test. Nothing is cleaned up before it has had them all.
pub fn grade_saving(
    assignment: &Assignment,
    hand_in: HandIn,
    options: &Options,
    save: Option<&Save>,
) -> Result<Results> {
    let began = Instant::now();
    let asks_for = |part: &Part, steps: &[Step]| {
        options
            .selection(steps.iter(), part)
            .any(|(_, asked)| asked)
    };
    let is_wanted = |part: &&Part| {
        options.only.is_none() || part.jobs.iter().any(|job| asks_for(part, &job.steps))
    };
    let parts: Vec<&Part> = assignment.parts.iter().filter(is_wanted).collect();
    if let Some(only) = options.only.as_ref().filter(|_| parts.is_empty()) {
        return Err(Error::Invalid(format!("no test has `{only}` in its name")));
    }
    let (submissions, secrets) = match hand_in {
        HandIn::Path(path) => (vec![open(path, assignment, options)?], vec![path]),
        HandIn::Reference => (
            parts
                .iter()
                .map(|part| reference(part))
                .collect::<Result<_>>()?,
            Vec::new(),
        ),
        HandIn::Empty => (vec![Submission::empty()], Vec::new()),
    };
    let submissions: Vec<_> = submissions.into_iter().map(Mutex::new).collect();
    let chosen = parts.iter().map(|part| {
        let wanted = groups::jobs_to_run(part, |job| asks_for(part, &job.steps));
        with_predecessors(part, |job| wanted[job])
    });
    let plans = submissions.iter().cycle().zip(chosen).collect();

    let sandbox = Sandbox::new(assignment, &secrets, &options.sandbox)?;
    python_need::check_assignment(assignment, &sandbox)?;
    let sheets = Mutex::new(
        parts
            .iter()
            .map(|part| Sheet::new(part))
            .collect::<Vec<_>>(),
    );
    let so_far = || {
        results_of(
            assignment,
            &sheets.lock().expect("no worker panicked"),
            options,
            began,
        )
    };
    let workspaces = std::thread::scope(|scope| {
        // Tests do not wait for a save, and those that end during one share the next.
        let (news, waiting) = mpsc::sync_channel(1);
        if let Some(save) = save {
            scope.spawn(move || {
                for () in waiting {
                    let began = Instant::now();
                    save(&so_far());
                    std::thread::sleep(began.elapsed() * 4);
                }
            });
        }
        let changed = &|| _ = news.try_send(());
        Pass {
            sheets: &sheets,
            sandbox: &sandbox,
            workers: options.workers(assignment),
            changed,
            explains: true,
            heeds_needs: true,
            keeper: options.keeper.as_deref(),
        }
        .run(plans)
    })?;
    let log = sandbox.take_log();
    if let Some(refusal) = log.first_refusal.filter(|_| !log.worked) {
        return Err(refusal);
    }
    drop(workspaces);

    let uses_reference = matches!(hand_in, HandIn::Path(_));
    let control = Control {
        assignment,
        options,
        company: &sandbox.company,
        uses_reference,
    };
    control.review(&mut sheets.lock().expect("no worker panicked"))?;
    interrupt::check()?;
    let mut results = so_far();
    let warnings = surroundings::warnings(assignment.options().chain([&options.sandbox.overrides]));
    results.warnings.extend(
        warnings
            .iter()
            .chain(log.warnings.iter().take(10))
            .map(text::one_line),
    );
    Ok(results)
}

/// The numbers of the jobs that are wanted. In a shared directory a test may rest on those before it.
fn with_predecessors(part: &Part, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
    let last = (0..part.jobs.len()).rfind(|&job| is_wanted(job));
    (0..part.jobs.len())
        .filter(|&job| is_wanted(job) || part.shared_directory && Some(job) < last)
        .collect()
}

fn results_of(
    assignment: &Assignment,
    sheets: &[Sheet],
    options: &Options,
    began: Instant,
) -> Results {
    let mut results = Results {
        message: (assignment.message.as_ref()).map(|message| trusted(&text::visible(message))),
        ..Results::new(&assignment.name)
    };
    sheets
        .iter()
        .for_each(|sheet| sheet.add_to(&mut results, options));
    let out_of_time = stopped(TestResult::default(), &Stop::OutOfTime).message;
    for (message, cause) in [
        (&*out_of_time, "The time for the whole submission ran out."),
        (
            UNFINISHED,
            "The grader was stopped before it could finish, perhaps for lack of time or memory.",
        ),
    ] {
        if results.tests.iter().any(|test| test.message == message) {
            results.notes.push(format!(
                "{cause} Finished tests keep their scores, and the rest earn nothing."
            ));
        }
    }
    results.wall_ms = (began.elapsed().as_secs_f64() * 1e3).round();
    results.add_up();
    results.settle_code_spans();
    results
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
