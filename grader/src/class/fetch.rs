//! The first stage: pins what each student has handed in, and finds what is left to grade.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Run;
use super::batch::Unit;
use super::config::{Assignment, Task, Tests};
use super::digest::{self, Owner};
use super::record::Summary;
use super::repository::{Failure, Fetcher, check_git};
use super::sources::{Listing, Origin, Student};
use super::state::{Enrolled, Pin, Problem, Register, private_folder};
use crate::process::{interrupt, queue};
use crate::support::error::{Context, Error, Result};

/// Fetching waits on the network, not on cores. GitHub allows far more.
const FETCHES_AT_ONCE: usize = 8;

pub struct Fetched<'a> {
    pub register: Register,
    /// For each task that is not skipped, the students to grade.
    pub work: Vec<(&'a Task, Vec<Unit>)>,
    pub notes: Vec<String>,
    /// No repository could be reached, which points at the network or the token.
    pub is_cut_off: bool,
}

/// A task that is to be run, with a hash of all that decides its results other than the submission.
struct Version<'a> {
    task: &'a Task,
    hash: String,
}

impl Version<'_> {
    fn key(&self, commit: &str) -> String {
        digest::of(&[self.hash.as_str(), commit])
    }
}

struct Pinned {
    pin: Pin,
    files: PathBuf,
    /// For each task, whether it must be graded.
    due: Vec<bool>,
}

pub fn fetch<'a>(run: &Run, assignment: &'a Assignment, listing: Listing) -> Result<Fetched<'a>> {
    let earlier = run.state.register(&assignment.name)?.unwrap_or_default();
    let rounds: HashMap<_, _> = earlier.tasks.into_iter().collect();
    let round = |task: &Task| {
        rounds.get(&task.name).unwrap_or(&0)
            + u32::from(run.choices.regrade && task.tests.is_some())
    };
    let active = assignment.tasks.iter().filter(|task| task.tests.is_some());
    let versions: Vec<_> = active
        .map(|task| version(run, task, round(task)))
        .collect::<Result<_>>()?;
    let mut known: HashMap<_, _> = earlier
        .students
        .into_iter()
        .map(|student| (student.name.clone(), student))
        .collect();

    let snapshots = run
        .state
        .run_folder()
        .join("snapshots")
        .join(digest::file_name(&assignment.name));
    private_folder(&snapshots)?;
    if listing
        .students
        .iter()
        .any(|student| matches!(student.origin, Origin::Repository(_)))
    {
        check_git()?;
    }
    let fetcher = Fetcher::new(run.config, &snapshots);
    let outcomes = queue::map(&listing.students, FETCHES_AT_ONCE, |student| {
        let earlier = known
            .get(&student.name)
            .and_then(|known| known.pin.as_ref());
        let snapshot = snapshots.join(digest::file_name(&student.name) + ".zip");
        let outcome = pin(
            run, assignment, &versions, student, earlier, &fetcher, &snapshot,
        );
        if outcome.is_err() {
            // It may be as large as the limit that it ran into.
            let _ = std::fs::remove_file(&snapshot);
        }
        run.progress.advance();
        outcome
    });
    interrupt::check()?;

    let is_unreachable =
        |outcome: &Result<Pinned, Failure>| matches!(outcome, Err(Failure::Unreachable(_)));
    let mut fetched = Fetched {
        register: Register {
            name: assignment.name.clone(),
            tasks: assignment
                .tasks
                .iter()
                .map(|task| (task.name.clone(), round(task)))
                .collect(),
            students: Vec::new(),
        },
        work: versions
            .iter()
            .map(|version| (version.task, Vec::new()))
            .collect(),
        notes: listing.notes,
        is_cut_off: outcomes.iter().all(Result::is_err) && outcomes.iter().any(is_unreachable),
    };
    for (student, outcome) in listing.students.into_iter().zip(outcomes) {
        let mut enrolled = Enrolled {
            id: student.id,
            ..known.remove(&student.name).unwrap_or_default()
        };
        enrolled.name = student.name;
        enrolled
            .problems
            .retain(|task, _| versions.iter().all(|version| version.task.name != *task));
        match outcome {
            Ok(Pinned { pin, files, due }) => {
                fetched
                    .notes
                    .extend(late_change(&enrolled, &pin, assignment.deadline));
                for ((version, (_, units)), _) in versions
                    .iter()
                    .zip(&mut fetched.work)
                    .zip(due)
                    .filter(|(_, due)| *due)
                {
                    units.push(Unit {
                        student: enrolled.name.clone(),
                        key: version.key(&pin.commit),
                        commit: pin.commit.clone(),
                        files: Some(files.clone()).filter(|_| !pin.commit.is_empty()),
                        is_late: pin.commit.is_empty() && !pin.tip.is_empty(),
                        is_snapshot: matches!(student.origin, Origin::Repository(_)),
                    });
                }
                enrolled.pin = Some(pin);
            }
            Err(failure) => {
                let problem = match failure {
                    Failure::Submission(cause) | Failure::Unreachable(cause) => {
                        Problem::NotFetched(run.config.token.redact(&cause))
                    }
                    Failure::Ours(cause) => Problem::Fault(run.config.token.redact(&cause)),
                };
                enrolled.problems.extend(
                    versions
                        .iter()
                        .map(|version| (version.task.name.clone(), problem.clone())),
                );
            }
        }
        fetched.register.students.push(enrolled);
    }
    Ok(fetched)
}

fn pin(
    run: &Run,
    assignment: &Assignment,
    versions: &[Version],
    student: &Student,
    earlier: Option<&Pin>,
    fetcher: &Fetcher,
    snapshot: &Path,
) -> Result<Pinned, Failure> {
    interrupt::check()?;
    let stored = |version: &Version| {
        Summary::read(
            &run.state
                .result(&assignment.name, &version.task.name, &student.name),
        )
    };
    let stored: Vec<_> = versions.iter().map(stored).collect::<Result<_>>()?;
    let due = |commit: &str| -> Vec<bool> {
        let needs_files = assignment.preserve_repo_files && !commit.is_empty();
        let is_current = |version: &Version, stored: &Summary| {
            stored.key == version.key(commit) && (stored.files_preserved || !needs_files)
        };
        let pairs = versions.iter().zip(&stored);
        pairs
            .map(|(version, stored)| {
                !stored
                    .as_ref()
                    .is_some_and(|stored| is_current(version, stored))
            })
            .collect()
    };

    let (pin, files) = match &student.origin {
        Origin::Missing(reason) => return Err(Failure::Submission(reason.clone())),
        Origin::Repository(url) => (
            fetcher.pin(
                url,
                assignment.deadline,
                earlier,
                |commit| due(commit).contains(&true),
                snapshot,
            )?,
            snapshot,
        ),
        Origin::Files(path) => {
            let commit = digest::of_tree(path, Owner::Student, &[]).map_err(|cause| {
                Failure::Submission(format!("The submission could not be read: {cause}"))
            })?;
            (
                Pin {
                    basis: String::new(),
                    tip: commit.clone(),
                    commit,
                    fetched_at: Timestamp::now(),
                },
                path.as_path(),
            )
        }
    };
    Ok(Pinned {
        due: due(&pin.commit),
        pin,
        files: files.into(),
    })
}

fn version<'a>(run: &Run, task: &'a Task, round: u32) -> Result<Version<'a>> {
    let outputs = &run.config.outputs;
    let work = run.work_folder();
    let ours = [
        &outputs.grades_file,
        &outputs.gradebook_file,
        &outputs.staff_page,
        &outputs.student_page,
    ];
    let ours = ours
        .into_iter()
        .chain([&work, &run.config.path])
        .map(PathBuf::as_path)
        .chain([run.state.folder()]);
    let ours: Vec<&Path> = ours
        .chain(
            run.config
                .assignments
                .iter()
                .filter_map(|one| one.source.path()),
        )
        .collect();
    let tree = |path: &Path| {
        digest::of_tree(path, Owner::Staff, &ours)
            .or_fault(format_args!("cannot read {}", path.display()))
    };

    let mut parts = vec![match &task.tests {
        Some(Tests::Script {
            content,
            confinement,
        }) => format!("{confinement:?} {}", digest::of(&[content])),
        _ => task.inputs().map(tree).collect::<Result<_>>()?,
    }];
    // What a script reads from beside the configuration is part of the tests. Software elsewhere is not.
    for path in task
        .options
        .ro
        .iter()
        .filter(|path| path.starts_with(&run.config.folder) && **path != run.config.folder)
    {
        parts.push(tree(path)?);
    }
    let settings = serde_json::to_string(&(&task.options, run.slurm_for(task), round));
    parts.push(settings.map_err(|cause| Error::Invalid(format!("task {}: {cause}", task.name)))?);
    Ok(Version {
        task,
        hash: digest::of(&parts),
    })
}

/// Once a fetch has been made after the deadline, an honest student's pinned commit rarely changes.
fn late_change(student: &Enrolled, pin: &Pin, deadline: Option<Timestamp>) -> Option<String> {
    let earlier = student
        .pin
        .as_ref()
        .filter(|earlier| earlier.basis == pin.basis && earlier.commit != pin.commit)?;
    (earlier.fetched_at > deadline? && !pin.commit.is_empty()).then(|| {
        format!(
            "{}: commit {:.7} is dated before the deadline, but was pushed after {}",
            student.name,
            pin.commit,
            earlier.fetched_at.strftime("%F %R UTC")
        )
    })
}
