//! `grader class`: a whole class, on local cores or SLURM, in three stages: fetch, grade, publish.

use std::collections::HashMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use self::batch::Batch;
use self::config::{Assignment, Config, Sbatch, Task};
use self::hiding::Hidden;
use self::progress::Progress;
use self::publish::Report;
use self::sources::Listing;
use self::state::{Problem, State, Turn};
pub use self::worker::work;
use crate::process::{interrupt, launch};
use crate::support::error::{Context, Error, Result};
use crate::support::tree;

mod batch;
mod config;
mod digest;
mod fetch;
mod github;
mod hiding;
mod local;
mod progress;
mod publish;
mod record;
mod repository;
mod slurm;
mod sources;
mod state;
mod token;
mod worker;

pub struct Choices {
    pub local: bool,
    pub regrade: bool,
    pub jobs: Option<NonZeroUsize>,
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
    let state = match State::take_turn(&config.state_dir, choices.regrade, on_waiting)? {
        Turn::Now(state) => state,
        Turn::AfterWaiting(state) => {
            config = load(path, choices)?;
            state
        }
        Turn::NotNeeded => {
            progress.say("another run of this class is in progress, and one more is waiting; leaving the work to them");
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
        Ok(report) => {
            let status = publish::publish(&run, report);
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
                    report.fault(
                        assignment,
                        "its source lists no students now, so the earlier results stand",
                    );
                }
                Ok(listing) => listings.push((assignment, listing)),
                Err(Error::Fault(cause)) => report.fault(assignment, &cause),
                Err(invalid) => return Err(invalid),
            }
            interrupt::check()?;
        }
        Ok(listings)
    }

    fn fetch_and_grade(&self) -> Result<Report> {
        let mut report = Report::default();
        let mut listings = self.list(&mut report)?;
        let origins = listings
            .iter()
            .flat_map(|(_, listing)| &listing.students)
            .map(|student| &student.origin);
        let hidden = Hidden::new(
            self.config,
            [self.state.folder(), &self.work_folder()],
            origins,
        );
        listings.retain(|(assignment, _)| !assignment.is_skipped());
        for (assignment, _) in &listings {
            for task in &assignment.tasks {
                hidden.check(assignment, task)?;
                task.warnings
                    .iter()
                    .for_each(|warning| self.progress.say(format!("warning: {warning}")));
            }
        }

        self.clean_up()?;
        self.progress.begin(
            "fetching",
            listings
                .iter()
                .map(|(_, listing)| listing.students.len())
                .sum(),
        );
        let (mut registers, mut batches) = (Vec::new(), Vec::new());
        for (assignment, listing) in listings {
            let fetched = fetch::fetch(self, assignment, listing)?;
            self.state.save(&fetched.register)?;
            report.fetched(assignment, &fetched);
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
        let mut problems = self.problems.lock().expect("no other thread is running");
        for register in registers.iter_mut().filter(|_| !batches.is_empty()) {
            for student in &mut register.students {
                student.problems.extend(
                    problems
                        .remove(&(register.name.clone(), student.name.clone()))
                        .unwrap_or_default(),
                );
            }
            self.state.save(register)?;
        }
        graded.map(|()| report)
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
