//! Where one submission's commands run: private directories, what is hidden from them, and the time that is left.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::Write;
use std::ops::Deref;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use runner::{Net, Report, Request, Status, Time};

use super::commentary::Commentary;
use super::company::{Company, Signs};
use super::launch::Launch;
use super::network::{self, Network};
use super::python::{self, Python, Refusal, Secrets};
use super::{bash, interrupt, launch, machine, surroundings};
use crate::model::assignment::{Assignment, Command};
use crate::model::options::RunOptions;
use crate::model::results::Visibility;
use crate::model::test::Content;
use crate::support::error::{Context, Error, Result};
use crate::support::files::in_memory;
use crate::support::tree;

/// Where a command file that starts with `#!` is put.
const SCRIPT: &str = "./.grader-command";
/// The timeout of a run that `grader` times case by case. It is never reached, and has the waiting measured.
pub const WATCHED: Duration = Duration::from_secs(1_000_000);

#[derive(Clone, Default)]
pub struct Settings {
    /// More paths to hide from every command. Those that do not exist are passed over.
    pub hide: Vec<PathBuf>,
    /// Replaces the assignment's own. Tests that it cuts off are `skipped`.
    pub time_budget: Option<Duration>,
    /// Where the work directories are made. Default: the temporary directory.
    pub scratch: Option<PathBuf>,
    /// These have the last word on every request to `runner`.
    pub overrides: RunOptions,
    /// The file by which the workers of a class take turns. With it, waiting for others does not use up the time budget.
    pub company: Option<PathBuf>,
    /// Whether each command is printed as it runs.
    pub verbose: bool,
}

/// Why a test has no verdict.
#[derive(Clone, Debug)]
pub enum Stop {
    OutOfTime,
    /// Of the grader or the assignment.
    Fault(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

/// A private directory, which is removed with whatever students' code left in it.
pub struct WorkDir(PathBuf);

impl WorkDir {
    pub fn within(parent: &Path) -> Result<Self> {
        let make = || {
            tempfile::Builder::new()
                .prefix("grader-")
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent.canonicalize()?)
        };
        let made = make().or_fault(format_args!(
            "cannot make a work directory in {}",
            parent.display()
        ))?;
        Ok(Self(made.keep()))
    }
}

impl Deref for WorkDir {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for WorkDir {
    fn drop(&mut self) {
        if let Err(cause) = tree::remove(&self.0) {
            eprintln!("grader: cannot remove {}: {cause}", self.0.display());
        }
    }
}

#[derive(Default)]
pub struct Log {
    /// Whether `runner` has carried out any run.
    pub worked: bool,
    pub first_refusal: Option<Error>,
    pub warnings: BTreeSet<String>,
}

pub struct Sandbox {
    /// Holds all work directories, and is hidden, so that no run sees another's.
    scratch: WorkDir,
    hidden: Vec<PathBuf>,
    pub python: Python,
    deadline: Option<Instant>,
    /// Time that does not count towards the deadline.
    uncounted: Mutex<Duration>,
    pub commentary: Commentary,
    overrides: RunOptions,
    next_dir: AtomicUsize,
    log: Mutex<Log>,
    pub company: Company,
    /// What the runs in each directory have shown since that was last asked for.
    signs: Mutex<HashMap<PathBuf, Signs>>,
}

impl Sandbox {
    /// `secrets` are hidden, like the assignment and what `settings` name.
    pub fn new(assignment: &Assignment, secrets: &[&Path], settings: &Settings) -> Result<Self> {
        launch::runner_path()?;
        let parent = settings.scratch.clone().unwrap_or_else(std::env::temp_dir);
        let scratch = WorkDir::within(&parent)?;

        let of_parts = assignment
            .parts
            .iter()
            .flat_map(|part| part.outside.iter().chain([&part.dir]));
        let all = of_parts
            .chain([&assignment.dir, &scratch.0])
            .chain(&settings.hide)
            .map(PathBuf::as_path);
        let mut hidden: Vec<PathBuf> = all
            .chain(secrets.iter().copied())
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        hidden.retain(|path| path.is_file() || path.is_dir());
        hidden.sort();
        let references = assignment.parts.iter().flat_map(|part| &part.reference);
        let samples = assignment.samples.iter();
        let solutions = samples
            .map(|sample| assignment.dir.join(&sample.path))
            .chain(references.cloned())
            .chain(secrets.iter().map(Into::into));
        let secrets = Secrets::new(hidden.iter().chain(&settings.overrides.hide), solutions);
        let python = Python::of_caller(&secrets, &scratch)?;
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        let budget = settings
            .time_budget
            .or(assignment.time_budget.and_then(|budget| budget.0));
        let mut tests = assignment
            .parts
            .iter()
            .flat_map(|part| part.steps())
            .flat_map(|step| &step.tests);
        Ok(Self {
            company: Company::new(
                settings
                    .company
                    .clone()
                    .unwrap_or_else(|| scratch.join("company")),
                settings.company.is_some(),
                tests.any(|test| test.visibility != Visibility::Visible),
            ),
            signs: Mutex::default(),
            uncounted: Mutex::default(),
            commentary: Commentary::new(settings.verbose),
            scratch,
            hidden,
            deadline: budget.and_then(|budget| Instant::now().checked_add(budget)),
            overrides: settings.overrides.clone(),
            next_dir: AtomicUsize::new(0),
            log: Mutex::new(Log {
                warnings: python.warnings.iter().cloned().collect(),
                ..Log::default()
            }),
            python,
        })
    }

    pub fn python_refusal(&self) -> Option<&Refusal> {
        let refusal = self.python.refusal.as_ref();
        refusal.filter(|_| !python::sets_path(&self.overrides.env))
    }

    pub fn new_dir(&self) -> Result<WorkDir> {
        let path = self
            .scratch
            .join(self.next_dir.fetch_add(1, Ordering::Relaxed).to_string());
        tree::make_private_dir(&path).or_fault("cannot make a work directory")?;
        Ok(WorkDir(path))
    }

    /// A file without a name.
    pub fn temporary_file(&self) -> Result<File> {
        tempfile::tempfile_in(&*self.scratch).or_fault("cannot make a temporary file")
    }

    pub fn time_left(&self) -> Result<Option<Duration>, Stop> {
        interrupt::check()?;
        let lost = if self.company.is_class {
            self.company.lost_time()
        } else {
            Duration::ZERO
        };
        let lost = lost + *self.uncounted.lock().expect("no worker panicked");
        match self
            .deadline
            .and_then(|deadline| deadline.checked_add(lost))
            .map(|deadline| deadline.saturating_duration_since(Instant::now()))
        {
            Some(Duration::ZERO) => Err(Stop::OutOfTime),
            left => Ok(left),
        }
    }

    /// For work that is no part of grading, and so must not use up the submission's time.
    pub fn off_the_clock<T>(&self, work: impl FnOnce() -> T) -> T {
        let (began, outcome) = (Instant::now(), work());
        *self.uncounted.lock().expect("no worker panicked") += began.elapsed();
        outcome
    }

    pub fn take_log(&self) -> Log {
        let mut log = std::mem::take(&mut *self.log.lock().expect("no worker panicked"));
        log.warnings.extend(self.company.take_warnings());
        log
    }

    pub fn take_signs(&self, dir: &Path) -> Signs {
        self.signs
            .lock()
            .expect("no worker panicked")
            .remove(dir)
            .unwrap_or_default()
    }

    pub fn move_signs(&self, from: &Path, to: &Path) {
        self.note(to, self.take_signs(from));
    }

    fn note(&self, dir: &Path, signs: Signs) {
        self.signs
            .lock()
            .expect("no worker panicked")
            .entry(dir.into())
            .or_default()
            .add(signs);
    }

    /// What to ask of `runner`, for `command` in `dir`.
    pub fn request(&self, command: &Command, options: &RunOptions, dir: &Path) -> Result<Request> {
        // An earlier command in this directory may have locked it.
        tree::take_over(dir).or_fault("cannot open a work directory")?;
        let mut request = match command {
            Command::Shell(text) => bash::request(text, dir),
            Command::Script(text) => {
                tree::force_file(dir, Path::new(&SCRIPT[2..]), 0o755, |file| {
                    writeln!(file, "{text}")
                })
                .or_fault("cannot write the command file")?;
                Request::new([SCRIPT])
            }
        };
        self.confine(&mut request, options, dir);
        Ok(request)
    }

    pub fn confine(&self, request: &mut Request, options: &RunOptions, dir: &Path) {
        request.workdir = Some(dir.into());
        request.hide.clone_from(&self.hidden);
        surroundings::fix(request, options);
        machine::set_limits(request, dir);
        options.apply(request);
        self.overrides.apply(request);
        self.python.open(request);
    }

    /// Makes `request` one that works after `grader` has ended. What it needs of `grader`'s own is put into `folder`.
    pub fn detach(&self, request: &mut Request, folder: &Path) -> Result<()> {
        let mut programs = Vec::new();
        if let Some(python) = self.python.programs(request) {
            let copy = tree::force_dir(folder, Path::new("python"))
                .and_then(|copy| tree::Snapshot::take(&python)?.copy_to(&copy).map(|()| copy))
                .or_fault("cannot copy the scripts that start Python")?;
            request.ro.retain(|path| *path != python);
            request.ro.push(copy.clone());
            programs.push(copy);
        }
        programs.extend(surroundings::tell_runtimes(request, folder)?);
        if !programs.is_empty() && !python::sets_path(&request.env) {
            let mut variable = OsString::from("PATH=");
            variable.push(launch::search_path(&programs));
            request.env.push(variable);
        }
        if request.net == Net::Loopback {
            network::detach(request, folder)?;
        }
        request.hide.retain(|path| *path != *self.scratch);
        surroundings::make_timeout_fair(request);
        Ok(())
    }

    /// Runs `request` within the time that is left, and hands its report to `consume`.
    pub fn run<T: Send>(
        &self,
        request: Request,
        stdin: Option<&Content>,
        consume: impl FnOnce(Report) -> T + Send,
    ) -> Result<T, Stop> {
        self.run_with(
            request,
            Launch {
                stdin: self.input(stdin)?,
                ..Launch::default()
            },
            consume,
        )
    }

    pub fn run_with<T: Send>(
        &self,
        mut request: Request,
        launch: Launch,
        consume: impl FnOnce(Report) -> T + Send,
    ) -> Result<T, Stop> {
        self.time_left()?;
        self.commentary.starting(&request);
        let mut programs = Vec::from_iter(self.python.programs(&request));
        programs.extend(surroundings::tell_runtimes(&mut request, &self.scratch)?);
        let (dir, wants_loopback) = (
            request.workdir.clone().unwrap_or_default(),
            request.net == Net::Loopback,
        );
        let own_network = (wants_loopback && launch.network.is_none())
            .then(Network::loopback)
            .transpose()?;
        let network = launch
            .network
            .or(own_network.as_ref())
            .filter(|_| wants_loopback);
        network.inspect(|network| network.connect(&mut request));
        let unreachable = wants_loopback.then(|| network::unreachable_program(&dir)).flatten().map(|program| {
            format!(
                "{} is linked statically or written in Go, so it cannot use the network on Gradescope or another host \
                 without network namespaces.",
                program.display()
            )
        });
        let launch = Launch {
            programs: &programs,
            network,
            ..launch
        };
        let left = self
            .time_left()?
            .map(|left| left.max(Duration::from_millis(1)));
        // A platform's clock does not stop while a run waits, and a class's does.
        let (wall_left, fair_left) = if self.company.is_class {
            (None, left)
        } else {
            (left, None)
        };
        let fair_left = fair_left.filter(|left| request.timeout.0.is_none_or(|own| *left < own));
        request.timeout.0 = fair_left.or(request.timeout.0);
        surroundings::make_timeout_fair(&mut request);
        request.timeout = Time(wall_left);
        let is_cut_short = |report: &Report| {
            let is_past = |left: Duration| report.wall_ms + 1.0 >= left.as_secs_f64() * 1e3;
            report.status == Status::Timeout
                && (fair_left.is_some() || wall_left.is_some_and(is_past))
        };
        let outcome = launch::run_then(&request, launch, |mut report| {
            self.commentary.ended(&request, &report);
            self.note(&dir, self.company.observe(&request, &report));
            if let Some(why) = unreachable {
                if matches!(network, Some(Network::Emulated(_))) && report.exit_code != Some(0) {
                    report.stderr.0.extend(format!("\ngrader: {why}\n").bytes());
                }
                report.warnings.push(why);
            }
            let mut log = self.log.lock().expect("no worker panicked");
            log.worked = true;
            log.warnings.extend(report.warnings.drain(..).take(10));
            drop(log);
            (!is_cut_short(&report)).then(|| consume(report))
        });
        let note = |error: &Error| {
            _ = self
                .log
                .lock()
                .expect("no worker panicked")
                .first_refusal
                .get_or_insert(error.clone())
        };
        outcome.inspect_err(note)?.ok_or(Stop::OutOfTime)
    }

    pub fn input(&self, content: Option<&Content>) -> Result<Option<OwnedFd>> {
        let open = |content: &Content| match content {
            Content::File(path) => {
                File::open(path).or_fault(format_args!("cannot read {}", path.display()))
            }
            _ => in_memory(&content.bytes()?).or_fault("cannot hold a test's input"),
        };
        Ok(content.map(open).transpose()?.map(Into::into))
    }
}
