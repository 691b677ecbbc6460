//! `grader class`: a whole class, on local cores or SLURM, in three stages: fetch, grade, publish.

use std::collections::HashMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use self::batch::Batch;
use self::config::{Assignment, Config, Sbatch, Task};
use self::fetch::Class;
use self::hiding::Hidden;
use self::progress::Progress;
use self::publish::Report;
use self::sources::Listing;
use self::sources::download::Platform;
use self::state::{Problem, State, Turn};
pub use self::worker::work;
use crate::process::{interrupt, launch};
use crate::support::error::{Context, Error, Result};
use crate::support::tree;

mod adjustments;
mod batch;
mod config;
mod digest;
mod enrol;
mod fetch;
mod github;
mod hiding;
mod late;
mod local;
mod progress;
mod publish;
mod record;
mod repository;
mod similarity;
mod slurm;
mod sources;
mod state;
mod token;
mod version;
mod worker;

pub struct Choices {
    pub local: bool,
    pub regrade: bool,
    pub jobs: Option<NonZeroUsize>,
    /// The id or name of the only student to grade.
    pub student: Option<String>,
    /// An absolute path.
    pub similarity: Option<PathBuf>,
}

/// By assignment and student: the tasks that gave no result.
type Problems = HashMap<(String, String), Vec<(String, Problem)>>;

/// What the stages of one run share.
struct Run<'a> {
    config: &'a Config,
    choices: &'a Choices,
    state: State,
    progress: Progress,
    problems: Mutex<Problems>,
}

pub fn run(path: &Path, choices: &Choices) -> Result<ExitCode> {
    let mut config = load(path, choices)?;
    let progress = Progress::new();
    let on_waiting = || progress.say("another run of this class is in progress; waiting for it");
    let must_run = choices.regrade || choices.student.is_some() || choices.similarity.is_some();
    let state = match State::take_turn(&config.state_dir, must_run, on_waiting)? {
        Turn::Now(state) => state,
        Turn::AfterWaiting(state) => {
            config = load(path, choices)?;
            state
        }
        Turn::NotNeeded => {
            progress.say("another run of this class is in progress, and one more is waiting, so this run stops and leaves the work to them");
            return Ok(ExitCode::SUCCESS);
        }
    };
    interrupt::listen(interrupt::PATIENT)?;
    let run = Run {
        config: &config,
        choices,
        state,
        progress,
        problems: Mutex::default(),
    };
    let outcome = slurm::adopt(&run).and_then(|()| run.fetch_and_grade());
    run.progress.clear();
    match outcome {
        Ok((classes, report)) => {
            let status = publish::publish(&run, &classes, report);
            run.clean_up().and(status)
        }
        Err(cause) if interrupt::requested() => {
            run.progress.say(format!(
                "{cause}; the finished results are kept, and the next run carries on from them"
            ));
            Ok(interrupt::exit_status().into())
        }
        Err(cause) => Err(cause),
    }
}

fn load(path: &Path, choices: &Choices) -> Result<Config> {
    let config = config::load(path)?;
    launch::runner_path()?;
    for assignment in &config.assignments {
        if let Some(root) = &choices.similarity {
            similarity::folder_for(root, assignment)?;
        }
        let on_slurm = assignment
            .tasks
            .iter()
            .find(|task| task.tests.is_some() && task.slurm.is_some());
        if let Some(task) = on_slurm.filter(|_| !choices.local && !slurm::is_installed()) {
            return Err(Error::Invalid(format!(
                "{}: the task `{}` has a slurm_backend, but sbatch is not on the PATH; \
                 add its folder (cron's PATH is short), or pass --local to grade on this machine",
                assignment.place, task.name
            )));
        }
    }
    Ok(config)
}

impl<'a> Run<'a> {
    fn work_folder(&self) -> PathBuf {
        match &self.config.working_dir {
            Some(folder) => folder.join(format!("class-{}", self.state.id())),
            None => self.state.folder().join("work"),
        }
    }

    fn slurm_for<'t>(&self, task: &'t Task) -> Option<&'t Sbatch> {
        task.slurm.as_ref().filter(|_| !self.choices.local)
    }

    fn note_problem(&self, assignment: &str, task: &str, student: &str, problem: Problem) {
        let mut problems = self
            .problems
            .lock()
            .expect("nothing panics while noting a problem");
        problems
            .entry((assignment.into(), student.into()))
            .or_default()
            .push((task.into(), problem));
    }

    /// Every list is read before anything is fetched, so that a bad one stops the run before any work.
    fn list(&self, report: &mut Report) -> Result<Vec<(&'a Assignment, Listing)>> {
        let api = github::Api::new(&self.config.github, &self.config.token, &self.progress);
        let mut listings = Vec::new();
        for assignment in &self.config.assignments {
            let list = || sources::list(assignment, &self.config.folder, &api);
            if assignment.is_skipped() {
                // Its submissions must stay hidden while the others are graded.
                listings.extend(
                    assignment
                        .source
                        .path()
                        .and_then(|_| list().ok())
                        .map(|listing| (assignment, listing)),
                );
                continue;
            }
            let had_students = self
                .state
                .register(&assignment.name)?
                .is_some_and(|known| !known.students.is_empty());
            match list() {
                Ok(listing) if listing.students.is_empty() && had_students => {
                    let why = assignment.source.why_empty();
                    let cause = format!(
                        "no students were found this time, so the earlier results are still used; {why}"
                    );
                    report.fault(assignment, &cause);
                }
                Ok(listing) => listings.push((assignment, listing)),
                Err(Error::Fault(cause)) => report.fault(assignment, &cause),
                Err(invalid) => return Err(invalid),
            }
            interrupt::check()?;
        }
        Ok(listings)
    }

    /// Matches what staff have written to the students who are listed.
    fn class(&self, assignment: &'a Assignment, listing: Listing) -> Result<Class<'a>> {
        let invalid = |problem| Error::Invalid(format!("{}: {problem}", assignment.place));
        if listing.students.is_empty() {
            let why = assignment.source.why_empty();
            self.progress.say(format!(
                "warning: `{}` has no students; {why}",
                assignment.name
            ));
        } else if assignment.due.is_some()
            && listing
                .download
                .as_ref()
                .is_none_or(|it| it.platform != Platform::Gradescope)
        {
            return Err(invalid("`due` goes with Gradescope's export, since no other source says when work was handed in; remove it".into()));
        }
        let adjustments = assignment
            .adjustments
            .as_ref()
            .map(|path| adjustments::read(path, &listing));
        let chosen = self
            .choices
            .student
            .as_ref()
            .map(|id| listing.finder().find(id));
        Ok(Class {
            assignment,
            adjustments: adjustments.transpose()?.unwrap_or_default(),
            chosen: chosen.transpose().map_err(invalid)?.flatten(),
            listing,
        })
    }

    fn fetch_and_grade(&self) -> Result<(Vec<Class<'a>>, Report)> {
        let mut report = Report::default();
        let mut listings = self.list(&mut report)?;
        let origins = listings
            .iter()
            .flat_map(|(_, listing)| &listing.students)
            .map(|student| &student.origin);
        let work = self.work_folder();
        let mut ours = vec![self.state.folder(), &work];
        let exports = self.choices.similarity.iter().flat_map(|root| {
            let folder = |assignment: &Assignment| root.join(digest::file_name(&assignment.name));
            self.config.assignments.iter().map(folder)
        });
        let exports: Vec<_> = exports.collect();
        ours.extend(exports.iter().map(PathBuf::as_path));
        let hidden = Hidden::new(self.config, ours, origins);
        listings.retain(|(assignment, _)| !assignment.is_skipped());
        let classes = listings
            .into_iter()
            .map(|(assignment, listing)| self.class(assignment, listing));
        let mut classes: Vec<_> = classes.collect::<Result<_>>()?;
        if let Some(id) = &self.choices.student {
            if let Some(first) = classes
                .first()
                .filter(|_| classes.iter().all(|it| it.chosen.is_none()))
            {
                return Err(Error::Invalid(format!(
                    "--student: {}",
                    first.listing.finder().nobody(id)
                )));
            }
            classes.retain(|class| class.chosen.is_some());
        }
        for Class { assignment, .. } in &classes {
            for task in &assignment.tasks {
                hidden.check(assignment, task)?;
                task.warnings
                    .iter()
                    .for_each(|warning| self.progress.say(format!("warning: {warning}")));
            }
        }

        self.clean_up()?;
        let (mut registers, mut batches) = (Vec::new(), Vec::new());
        for class in &classes {
            let (assignment, fetched) = (class.assignment, fetch::fetch(self, class)?);
            self.state.save(&fetched.register)?;
            report.fetched(assignment, &fetched);
            if let Some(root) = &self.choices.similarity {
                let folder = similarity::folder_for(root, assignment)?;
                similarity::write(&folder, assignment, &fetched)?;
                report.wrote_similarity(assignment, &folder);
            }
            for (task, units) in fetched.work.iter().filter(|(_, units)| !units.is_empty()) {
                batches.push((
                    *task,
                    Batch::create(
                        self,
                        assignment,
                        task,
                        hidden.for_task(&task.options),
                        units,
                    )?,
                ));
            }
            registers.push(fetched.register);
        }

        self.problems
            .lock()
            .expect("no other thread is running")
            .clear();
        let graded = self.grade(&batches);
        let problems = self.problems.lock().expect("no other thread is running");
        for register in registers.iter_mut().filter(|_| !batches.is_empty()) {
            for student in &mut register.students {
                let key = (register.name.clone(), student.results_key().into());
                student
                    .problems
                    .extend(problems.get(&key).into_iter().flatten().cloned());
            }
            self.state.save(register)?;
        }
        graded.map(|()| (classes, report))
    }

    /// Tasks start in order. Only one that is `blocking` holds back those after it.
    fn grade(&self, batches: &[(&Task, Batch)]) -> Result<()> {
        let jobs = self
            .choices
            .jobs
            .or(self.config.jobs)
            .or(std::thread::available_parallelism().ok());
        let cores = &local::Cores::new(jobs.map_or(1, usize::from));
        self.progress
            .begin("grading", batches.iter().map(|(_, batch)| batch.size).sum());
        std::thread::scope(|scope| {
            let mut running = Vec::new();
            for (task, batch) in batches {
                let grade = move || match self.slurm_for(task) {
                    Some(sbatch) => slurm::grade(self, batch, sbatch),
                    None => local::grade(self, batch, cores),
                };
                if task.blocking {
                    grade()?
                } else {
                    running.push(scope.spawn(grade))
                }
            }
            running.into_iter().try_for_each(|task| {
                task.join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }

    /// Removes what this run, or a killed one, no longer needs.
    fn clean_up(&self) -> Result<()> {
        // A killed run's workers may still be ending. Each has a folder of its own, so what stays is in nobody's way.
        let _ = tree::remove(&self.work_folder().join(worker::SCRATCH));
        let _ = fs::remove_dir(self.work_folder());
        let folder = self.state.run_folder();
        tree::remove(&folder).or_fault(format_args!("cannot remove {}", folder.display()))
    }
}
