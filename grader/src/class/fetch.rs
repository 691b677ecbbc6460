//! The first stage: pins what each student has handed in, and finds what is left to grade.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::adjustments::Adjustment;
use super::batch::Unit;
use super::config::{Assignment, Task};
use super::digest::{self, Owner};
use super::enrol::enrol;
use super::record::Summary;
use super::repository::{Failure, Fetcher, check_git};
use super::sources::{Listing, Origin};
use super::state::{Enrolled, Pin, Problem, Register, private_folder};
use super::version::Version;
use super::{Run, late};
use crate::process::{interrupt, queue};
use crate::submission::bundle;
use crate::support::error::{Error, Result};
use crate::support::tree;

/// Fetching waits on the network, not on cores. GitHub allows far more.
const FETCHES_AT_ONCE: usize = 8;

/// An assignment's students, and what staff have said of them. Each is known by their place in the listing.
pub struct Class<'a> {
    pub assignment: &'a Assignment,
    pub listing: Listing,
    pub adjustments: HashMap<usize, Adjustment>,
    /// Whom `--student` names.
    pub chosen: Option<usize>,
}

pub struct Fetched<'a> {
    pub register: Register,
    /// For each task that is not skipped, the students to grade.
    pub work: Vec<(&'a Task, Vec<Unit>)>,
    /// With `--similarity`: each student's place in the register, and their files.
    pub files: Vec<(usize, PathBuf)>,
    pub notes: Vec<String>,
    /// No repository could be reached, which points at the network or the token.
    pub is_cut_off: bool,
}

struct Pinned {
    pin: Pin,
    files: PathBuf,
    /// For each task, whether it must be graded.
    due: Vec<bool>,
}

/// The register of this run, with what the last one knew of each student, and the tasks to run.
fn register<'a>(run: &Run, class: &Class<'a>) -> Result<(Register, Vec<(&'a Task, Version)>)> {
    let Class {
        assignment,
        listing,
        ..
    } = class;
    let earlier = run.state.register(&assignment.name)?.unwrap_or_default();
    let rounds: HashMap<_, _> = earlier.tasks.into_iter().collect();
    let regrades_all = run.choices.regrade && run.choices.student.is_none();
    let round = |task: &Task| {
        rounds.get(&task.name).unwrap_or(&0) + u32::from(regrades_all && task.tests.is_some())
    };
    let (mut versions, mut active): (BTreeMap<_, _>, _) = (earlier.versions, Vec::new());
    for task in assignment.tasks.iter().filter(|task| task.tests.is_some()) {
        let version = Version::of(run, task, round(task), versions.get(&task.name))?;
        versions.insert(task.name.clone(), version.clone());
        active.push((task, version));
    }

    let is_first = earlier.students.is_empty();
    // Somebody of that name who has left the class may have results here.
    let is_unused = |name: &str| {
        let mut results = assignment
            .tasks
            .iter()
            .map(|task| run.state.result(&assignment.name, &task.name, name));
        is_first || !results.any(|path| path.exists())
    };
    let mut students = enrol(&listing.students, earlier.students, |name| {
        listing.download.is_none() && is_unused(name)
    });
    for (at, student) in students.iter_mut().enumerate() {
        student.adjustment = class.adjustments.get(&at).cloned();
    }
    let register = Register {
        name: assignment.name.clone(),
        tasks: assignment
            .tasks
            .iter()
            .map(|task| (task.name.clone(), round(task)))
            .collect(),
        students,
        versions,
        is_download: listing.download.is_some(),
    };
    Ok((register, active))
}

pub fn fetch<'a>(run: &Run, class: &Class<'a>) -> Result<Fetched<'a>> {
    let Class {
        assignment,
        listing,
        ..
    } = class;
    let (register, versions) = register(run, class)?;
    let ids: HashMap<_, _> = listing.students.iter().map(|it| &it.id).zip(0..).collect();
    // Whose files count for a student: their own, or a teammate's.
    let owner = |at: usize| match &listing.students[at].origin {
        Origin::Teammate(id) => ids[id],
        _ => at,
    };
    let is_wanted =
        |at: &usize| run.choices.student.is_none() || class.chosen.map(owner) == Some(owner(*at));
    let wanted: Vec<usize> = (0..listing.students.len()).filter(is_wanted).collect();
    let has_files = |at: &usize| {
        !matches!(
            listing.students[*at].origin,
            Origin::Teammate(_) | Origin::Absent
        )
    };
    let owners: Vec<usize> = wanted.iter().copied().filter(has_files).collect();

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
    run.progress.begin("fetching", owners.len());
    let outcomes = queue::map(&owners, FETCHES_AT_ONCE, |&at| {
        let (origin, student) = (&listing.students[at].origin, &register.students[at]);
        let ending = if matches!(origin, Origin::Repository(_)) {
            ".zip"
        } else {
            ""
        };
        let snapshot = snapshots.join(digest::file_name(student.key()) + ending);
        let outcome = pin(
            run, assignment, &versions, origin, student, &fetcher, &snapshot,
        );
        let is_needed =
            |pinned: &Pinned| pinned.due.contains(&true) || run.choices.similarity.is_some();
        if !outcome.as_ref().is_ok_and(is_needed) {
            // It may be as large as the limit that it ran into.
            let _ = tree::remove(&snapshot);
        }
        run.progress.advance();
        outcome
    });
    interrupt::check()?;

    let is_unreachable =
        |outcome: &Result<Pinned, Failure>| matches!(outcome, Err(Failure::Unreachable(_)));
    let mut fetched = Fetched {
        register,
        work: versions
            .iter()
            .map(|(task, _)| (*task, Vec::new()))
            .collect(),
        files: Vec::new(),
        notes: [listing.notes.clone(), late::notes(assignment, listing)].concat(),
        is_cut_off: outcomes.iter().all(Result::is_err) && outcomes.iter().any(is_unreachable),
    };
    if listing.download.is_some() && assignment.returned.is_none() {
        let advice = "No grades or feedback are written for the platform. To get them, name a folder in `return_dir`";
        fetched.notes.push(advice.into());
    }
    let mut problems: HashMap<usize, Problem> = HashMap::new();
    for (at, outcome) in owners.into_iter().zip(outcomes) {
        let (origin, student) = (
            &listing.students[at].origin,
            &mut fetched.register.students[at],
        );
        let Pinned { pin, files, due } = match outcome {
            Ok(pinned) => pinned,
            Err(failure) => {
                let problem = match failure {
                    Failure::Submission(cause) | Failure::Unreachable(cause) => {
                        Problem::NotFetched(run.config.token.redact(&cause))
                    }
                    Failure::Ours(cause) => Problem::Fault(run.config.token.redact(&cause)),
                };
                problems.insert(at, problem);
                continue;
            }
        };
        fetched
            .notes
            .extend(late_change(student, &pin, assignment.deadline));
        let files = Some(files).filter(|_| !pin.commit.is_empty());
        let tasks = versions.iter().zip(&mut fetched.work).zip(due);
        for (((_, version), (_, units)), _) in tasks.filter(|(_, due)| *due) {
            units.push(Unit {
                student: student.key().into(),
                key: version.key(&pin.commit),
                commit: pin.commit.clone(),
                files: files.clone(),
                is_late: pin.commit.is_empty() && !pin.tip.is_empty(),
                is_snapshot: matches!(origin, Origin::Repository(_)),
                is_download: matches!(origin, Origin::Packed(_)),
            });
        }
        fetched.files.extend(
            files
                .filter(|_| run.choices.similarity.is_some())
                .map(|files| (at, files)),
        );
        student.pin = Some(pin);
    }
    for at in wanted {
        let students = &mut fetched.register.students;
        let teammate = (owner(at) != at).then(|| students[owner(at)].key().into());
        let problem = match listing.students[at].origin {
            Origin::Absent => Some(&Problem::Absent),
            _ => problems.get(&owner(at)),
        };
        let student = &mut students[at];
        student.teammate = teammate;
        for (task, _) in &versions {
            student.problems.remove(&task.name);
            student
                .problems
                .extend(problem.map(|problem| (task.name.clone(), problem.clone())));
        }
        late::update(
            &mut student.penalties,
            assignment,
            listing.download.as_ref(),
            &student.id,
        );
    }
    Ok(fetched)
}

fn pin(
    run: &Run,
    assignment: &Assignment,
    versions: &[(&Task, Version)],
    origin: &Origin,
    student: &Enrolled,
    fetcher: &Fetcher,
    snapshot: &Path,
) -> Result<Pinned, Failure> {
    interrupt::check()?;
    let stored = |(task, _): &(&Task, Version)| {
        Summary::read(
            &run.state
                .result(&assignment.name, &task.name, student.key()),
        )
    };
    let stored: Vec<_> = versions.iter().map(stored).collect::<Result<_>>()?;
    let due = |commit: &str| -> Vec<bool> {
        let needs_files = assignment.preserve_repo_files && !commit.is_empty();
        let is_current = |version: &Version, stored: &Summary| {
            stored.key == version.key(commit)
                && (stored.files_preserved || !needs_files)
                && !run.choices.regrade
        };
        let pairs = versions.iter().zip(&stored);
        pairs
            .map(|((_, version), stored)| {
                !stored
                    .as_ref()
                    .is_some_and(|stored| is_current(version, stored))
            })
            .collect()
    };

    let (pin, files) = match origin {
        Origin::Missing(reason) => return Err(Failure::Submission(reason.clone())),
        Origin::Teammate(_) | Origin::Absent => unreachable!("they have no files of their own"),
        Origin::Repository(url) => {
            let is_wanted =
                |commit: &str| due(commit).contains(&true) || run.choices.similarity.is_some();
            (
                fetcher.pin(
                    url,
                    assignment.deadline,
                    student.pin.as_ref(),
                    is_wanted,
                    snapshot,
                )?,
                snapshot,
            )
        }
        Origin::Files(path) => (pin_files(path)?, path.as_path()),
        Origin::Packed(files) => {
            let ours = |cause: Error| Failure::Ours(cause.to_string());
            private_folder(snapshot).map_err(ours)?;
            bundle::unpack(files, snapshot)
                .map_err(ours)?
                .map_err(Failure::Submission)?;
            (pin_files(snapshot)?, snapshot)
        }
    };
    Ok(Pinned {
        due: due(&pin.commit),
        pin,
        files: files.into(),
    })
}

fn pin_files(path: &Path) -> Result<Pin, Failure> {
    let commit = digest::of_tree(path, Owner::Student, &[]).map_err(|cause| {
        Failure::Submission(format!("The submission could not be read: {cause}"))
    })?;
    Ok(Pin {
        basis: String::new(),
        tip: commit.clone(),
        commit,
        fetched_at: Timestamp::now(),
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
