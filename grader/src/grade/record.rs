//! Runs the reference, and stores what it did as the expected results.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use super::schedule::{self, At, Outcome, Ready};
use super::workspace::Built;
use super::{Options, gates, reference, with_predecessors};
use crate::checks::missing::{Lookup, StaffText, Symptoms};
use crate::checks::plain::file_limit;
use crate::checks::python_need;
use crate::checks::step::{Run, Trial};
use crate::checks::{Check, Problem, StudentFiles, dialogue, ending, frameworks};
use crate::load::records::{self, CASES, EXIT_CODE, FOLDER, INDEX, Index, OUTCOME, SUITE};
use crate::load::{FILE_NAME, expand_suite};
use crate::model::assignment::{Assignment, Job, Part, Step};
use crate::model::feedback::Feedback;
use crate::model::results::Status;
use crate::model::suite::{Listed, Suite};
use crate::model::test::{Content, Exit, Kind, Target, Test};
use crate::process::sandbox::{Sandbox, Settings, Stop};
use crate::process::{interrupt, surroundings};
use crate::submission::reference_sources;
use crate::support::error::{Context, Error, Result};
use crate::support::{files, text, tree};

const INDEX_HEADER: &str = "# Written by `grader record`: for each folder here, a fingerprint of the command and input that it is for.\n";
/// Git would otherwise change line endings in a checkout on Windows.
const GIT_ATTRIBUTES: &str = "*/** -text\n";

#[derive(Default)]
pub struct Recording {
    pub runs: usize,
    pub warnings: Vec<String>,
}

/// One part's new records, beside the old ones until all parts have theirs.
struct Draft<'a> {
    part: &'a Part,
    dir: tempfile::TempDir,
    index: Index,
    old_folders: Vec<String>,
}

/// Replaces the records of all parts, or of none.
pub fn record(assignment: &Assignment, options: &Options) -> Result<Recording> {
    let sandbox = Sandbox::new(
        assignment,
        &[],
        &Settings {
            time_budget: Some(std::time::Duration::MAX),
            ..options.sandbox.clone()
        },
    )?;
    python_need::check_assignment(assignment, &sandbox)?;
    let mut recording = Recording::default();
    recording.warnings.extend(
        assignment
            .parts
            .iter()
            .flat_map(|part| &part.warnings)
            .cloned(),
    );
    recording
        .warnings
        .extend(surroundings::warnings(assignment.options()));
    recording
        .warnings
        .extend_from_slice(&sandbox.python.warnings);
    let mut drafts = Vec::new();
    for part in assignment
        .parts
        .iter()
        .filter(|part| part.steps().any(records::is_recorded))
    {
        drafts.push(draft(
            part,
            &sandbox,
            options.workers(assignment),
            &mut recording.warnings,
        )?);
    }
    interrupt::check()?;
    recording.runs = drafts.iter().map(|draft| draft.index.runs.len()).sum();
    drafts.into_iter().try_for_each(Draft::commit)?;
    Ok(recording)
}

fn draft<'a>(
    part: &'a Part,
    sandbox: &Sandbox,
    workers: usize,
    warnings: &mut Vec<String>,
) -> Result<Draft<'a>> {
    let failed = |why: String| Error::Fault(format!("nothing was recorded.\n{}", why.trim_end()));
    let (submission, lookup) = (
        Mutex::new(reference(part)?),
        Mutex::new(Lookup::new(sandbox)),
    );
    let lack = |command: &str, options, own: &[_], has_failed, symptoms: &Symptoms| {
        let text = StaffText {
            command,
            options,
            supplied: &[&part.supplied[..], own].concat(),
        };
        let tool = lookup
            .lock()
            .expect("no worker panicked")
            .missing_tool(text, has_failed, symptoms);
        tool.map(|tool| tool.advice())
    };
    let prepared = gates::prepare_build(part, &submission, sandbox)?;
    let Built {
        intake,
        result,
        symptoms,
        workspace,
        ..
    } = prepared.built;
    if let Some(refusal) = intake.refusal {
        return Err(failed(format!(
            "The reference solution would not be accepted as a submission. {refusal}"
        )));
    }
    let mut build_time = Some(prepared.build_time);
    if let Some((step, result)) = part
        .build
        .as_ref()
        .zip(result)
        .filter(|(_, it)| it.status != Status::Passed)
    {
        let lack = lack(&step.run, &step.options, &[], true, &symptoms);
        let is_allowed = step.goes_on && result.status == Status::Failed && lack.is_none();
        let said = format!(
            "{}\n{}{}",
            result.message,
            result.output,
            (lack.or(result.staff_output)).map_or(String::new(), |cause| format!("\n{cause}"))
        );
        if !is_allowed {
            return Err(failed(format!("The reference does not build. {said}")));
        }
        warnings.push(format!("the reference does not build. {said}"));
        build_time = None;
    }
    let workspace = workspace.map_err(|gate| failed(gate.apply(Default::default()).message))?;

    let mut draft = Draft::new(part)?;
    let folders = draft.name_folders()?;
    let ready = Ready {
        part,
        number: 0,
        files: Vec::new(),
        chosen: with_predecessors(part, |job| folders[job].iter().any(Option::is_some)),
        submission: &submission,
        build_time,
        idle: Mutex::new(vec![workspace]),
        uses_keys: OnceLock::new(),
    };
    let work = |_: &Ready, at: At, dir: &Path, _: &[&Stored]| {
        let (job, folder) = (&part.jobs[at.job], folders[at.job][at.step].as_deref());
        let step = &job.steps[at.step];
        let trial = Trial {
            part,
            step,
            sandbox,
            dir,
            files: &[],
            set_up: &Feedback::default(),
        };
        let checks = trial.prepare()?;
        let (stored, symptoms) = match (step.tests.first().map(|test| &test.kind), folder) {
            (Some(Kind::Suite(suite)), Some(folder)) => {
                let (listed, symptoms) = frameworks::list(trial, suite.tool)?;
                (
                    listed.map_or_else(
                        |problem| Ok(Err(problem)),
                        |listed| store_suite(job, suite, listed, folder),
                    ),
                    symptoms,
                )
            }
            _ => trial.run(|run| {
                (
                    store(&run, &checks, folder),
                    Symptoms::of(&run.report, &step.tests),
                )
            })?,
        };
        let stored = Stored(stored?.map_err(|problem| problem.message));
        let command = step.command.as_ref().map_or("", |command| command.text());
        match lack(
            command,
            &step.options,
            &job.supplied,
            stored.has(Status::Failed),
            &symptoms,
        ) {
            Some(advice) => Err(Error::Fault(advice).into()),
            None => Ok(stored),
        }
    };
    let outcomes = Mutex::new(BTreeMap::new());
    let publish = |_: &Ready, at, outcome: &Result<Stored, Stop>| {
        _ = outcomes
            .lock()
            .expect("no worker panicked")
            .insert(at, outcome.clone())
    };
    schedule::run(&[ready], sandbox, workers, &work, &publish, None);

    let mut problems = Vec::new();
    for (at, outcome) in outcomes.into_inner().expect("no worker panicked") {
        let step = &part.jobs[at.job].steps[at.step];
        let what = match step.tests.first() {
            Some(test) => format!("\"{}{}\"", part.prefix, test.name),
            None => format!(
                "the set-up line `{}`",
                step.command.as_ref().map_or("", |command| command.text())
            ),
        };
        match outcome {
            Ok(Stored(Ok(warning))) => {
                warnings.extend(warning.map(|warning| format!("{what}: {warning}")))
            }
            Ok(Stored(Err(problem))) => {
                problems.push(format!("The reference fails {what}. {problem}"))
            }
            Err(Stop::Fault(cause)) => problems.push(format!("Cannot run {what}: {cause}")),
            Err(Stop::OutOfTime) => problems.push(format!(
                "The time_budget ran out before {what} could be recorded."
            )),
        }
    }
    if problems.is_empty() {
        Ok(draft)
    } else {
        Err(failed(problems.join("\n")))
    }
}

/// A warning if the command failed, or why its run is no answer.
#[derive(Clone)]
struct Stored(Result<Option<String>, String>);

impl Outcome for Stored {
    fn has(&self, status: Status) -> bool {
        status == Status::Failed && self.0 != Ok(None)
    }
}

/// Returns a warning, if the reference does not pass all cases.
fn store_suite(
    job: &Job,
    suite: &Suite,
    (listed, failing): (Vec<Listed>, Vec<String>),
    folder: &Path,
) -> Result<Result<Option<String>, Problem>> {
    let text = serde_json::to_string_pretty(&listed).or_fault(SUITE)? + "\n";
    expand_suite(job, suite, listed).or_invalid(FILE_NAME)?;
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(folder.join(SUITE), text))
        .or_fault(folder.display())?;
    Ok(Ok((!failing.is_empty()).then(|| {
        format!(
            "the reference does not pass\n{}",
            text::excerpt(failing.join("\n"), 12).trim_end()
        )
    })))
}

/// Writes what the tests of `step` take from the run into `folder`. Returns a warning, if the command failed.
fn store(
    run: &Run,
    checks: &[Box<dyn Check + '_>],
    folder: Option<&Path>,
) -> Result<Result<Option<String>, Problem>> {
    let (Trial { step, dir, .. }, report) = (run.trial, &run.report);
    if let Some(message) = run
        .beside
        .message
        .as_ref()
        .filter(|_| run.beside.fails || report.exit_code != Some(0))
    {
        return Ok(Err(Problem::new(format!(
            "{message}\n{}",
            run.beside.feedback
        ))));
    }
    let is_call = |test: &Test| matches!(test.kind, Kind::Call(_));
    let is_meant = |test: &Test| {
        is_call(test)
            || matches!(test.exit, Exit::Code(code) if report.exit_code == Some(code.into()))
    };
    let warning = (!step.tests.iter().any(is_meant)
        && report.status != runner::Status::WaitingForInput
        && (report.exit_code != Some(0)
            || step.tests.iter().any(|it| matches!(it.exit, Exit::Code(_)))))
    .then(|| {
        format!(
            "the reference's command failed. {}\n{}",
            report.message,
            text::excerpt(&report.error_output().0, 9)
        )
        .trim_end()
        .to_owned()
    });
    let Some(folder) = folder else {
        return Ok(Ok(warning));
    };
    let write = |name: &Path, bytes: &[u8]| {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, bytes))
            .or_fault(path.display())
    };
    for (test, check) in step
        .tests
        .iter()
        .zip(checks)
        .filter(|(test, _)| !matches!(test.kind, Kind::Memory(_)))
    {
        // No submission can pass a test with a crash or a limit, so it is no answer.
        if let Some(problem) = ending::abnormal(report, test.exit)
            .filter(|_| !matches!(test.kind, Kind::Reported(_)) || report.exit_code.is_none())
        {
            return Ok(Err(problem));
        }
        if let Err(problem) = dialogue::check_ending(test, run) {
            return Ok(Err(problem));
        }
        if test.exit == Exit::Unrecorded {
            write(
                Path::new(EXIT_CODE),
                format!("{}\n", report.exit_code.unwrap_or_default()).as_bytes(),
            )?;
        }
        for (target, _) in test
            .expected
            .iter()
            .filter(|(_, content)| matches!(content, Content::Unrecorded))
        {
            let name = records::file_for(target);
            match target {
                Target::Stdout => write(&name, &dialogue::compared_output(test, report))?,
                Target::Stderr => write(&name, &report.stderr.0)?,
                Target::File(path) => match StudentFiles(dir).read(path, file_limit(step, 0))? {
                    Ok(bytes) => write(&name, &bytes)?,
                    Err(problem) => return Ok(Err(problem)),
                },
            }
        }
        let name = if is_call(test) { OUTCOME } else { CASES };
        match check.cases(run)? {
            Ok(cases) => cases
                .iter()
                .try_for_each(|cases| write(Path::new(name), cases.as_bytes()))?,
            Err(problem) => return Ok(Err(problem)),
        }
    }
    Ok(Ok(warning))
}

impl<'a> Draft<'a> {
    fn new(part: &'a Part) -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix(".expected-")
            .tempdir_in(&part.dir)
            .or_fault(part.dir.display())?;
        let is_plain =
            |name: &String| tree::inner_path(Path::new(name)).is_some() && !name.contains('/');
        let old_folders = Index::read(part)?
            .into_iter()
            .flat_map(|old| old.runs.into_keys())
            .filter(is_plain)
            .collect();
        Ok(Self {
            part,
            dir,
            index: Index::of(part, reference_sources)?,
            old_folders,
        })
    }

    /// For each step of each job, the folder for its records. Files that staff keep in `expected/` stay theirs.
    fn name_folders(&mut self) -> Result<Vec<Vec<Option<PathBuf>>>> {
        let existing = fs::read_dir(self.part.dir.join(FOLDER))
            .into_iter()
            .flatten()
            .flatten();
        let mut taken: BTreeSet<String> = existing
            .map(|entry| entry.file_name().display().to_string())
            .collect();
        self.old_folders
            .iter()
            .for_each(|name| _ = taken.remove(name));
        let mut folder = |(step, fingerprint): (&Step, Option<String>)| {
            let (fingerprint, slug) = (fingerprint?, slug(&step.tests.first()?.name));
            let name = [slug.clone(), format!("{slug}-{fingerprint}")]
                .into_iter()
                .find(|name| taken.insert(name.clone()))?;
            self.index.runs.insert(name.clone(), fingerprint);
            Some(self.dir.path().join(name))
        };
        let jobs = self
            .part
            .jobs
            .iter()
            .zip(records::fingerprints(&self.part.jobs)?);
        Ok(jobs
            .map(|(job, fingerprints)| {
                job.steps
                    .iter()
                    .zip(fingerprints)
                    .map(&mut folder)
                    .collect()
            })
            .collect())
    }

    /// Cut short, this leaves records that are missing, and never wrong ones.
    fn commit(self) -> Result<()> {
        let home = self.part.dir.join(FOLDER);
        let index = INDEX_HEADER.to_owned() + &toml::to_string(&self.index).or_fault(INDEX)?;
        let clear = || {
            fs::create_dir_all(&home)?;
            if !home.join(".gitattributes").exists() {
                fs::write(home.join(".gitattributes"), GIT_ATTRIBUTES)?;
            }
            self.old_folders
                .iter()
                .try_for_each(|name| tree::remove(&home.join(name)))
        };
        clear().or_fault(home.display())?;
        files::write_atomically(&home.join(INDEX), index.as_bytes())?;
        self.index
            .runs
            .keys()
            .try_for_each(|name| fs::rename(self.dir.path().join(name), home.join(name)))
            .or_fault(home.display())
    }
}

/// A folder's name for a test. The parts of a script's line share one, so what tells them apart is left out.
fn slug(name: &str) -> String {
    let name = name
        .strip_prefix("Checking ")
        .and_then(|rest| rest.split_once(" from "))
        .map_or(name, |(_, command)| command);
    let name = ["stdout", "stderr", "return"]
        .iter()
        .find_map(|part| name.strip_suffix(&format!(" ({part})")))
        .unwrap_or(name);
    let words: Vec<_> = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let slug: String = words.join("-").to_lowercase().chars().take(60).collect();
    if slug.is_empty() { "test".into() } else { slug }
}
