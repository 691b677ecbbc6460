//! What is kept between runs, in a folder that only its owner can enter.
//!
//! ```text
//! state.json                          the version of this layout
//! assignments/A/register.json         the students, their pinned commits and their last published scores
//! assignments/A/results/TASK/S.jsonl  one result
//! assignments/A/earlier/TASK/         the results that those replaced
//! run/                                snapshots and batches of the run in progress
//! ```

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::adjustments::Adjustment;
use super::digest::file_name;
use super::record::Summary;
use super::version::Version;
use crate::support::error::{Context, Error, Result};
use crate::support::files::write_atomically_with;

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Identity {
    version: u32,
    /// Tells this class's files from another's in a shared `working_dir`.
    #[serde(default)]
    id: String,
    /// Keeps pseudonyms from being worked out from names.
    #[serde(default)]
    salt: String,
}

/// Whoever has one is the only run of this class.
pub struct State {
    folder: PathBuf,
    identity: Identity,
    _lock: File,
}

/// One assignment, as of the last run.
#[derive(Default, Serialize, Deserialize)]
pub struct Register {
    pub name: String,
    /// Each task, and how often `--regrade` has asked for it. A regrade that is cut short is finished by the next run.
    pub tasks: Vec<(String, u32)>,
    pub students: Vec<Enrolled>,
    /// By task.
    #[serde(default)]
    pub versions: BTreeMap<String, Version>,
    /// The students came from a platform's download.
    #[serde(default)]
    pub is_download: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Enrolled {
    pub name: String,
    pub id: String,
    pub pin: Option<Pin>,
    /// By task: why the last run gave no result.
    pub problems: BTreeMap<String, Problem>,
    /// The score as it was last published.
    pub published: Option<String>,
    /// What stands for them in the state, where their name alone could be another's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The key of the teammate under which their group's results are stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub teammate: Option<String>,
    /// By task: the late penalty, in percent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub penalties: BTreeMap<String, f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adjustment: Option<Adjustment>,
}

impl Enrolled {
    pub fn key(&self) -> &str {
        self.key.as_deref().unwrap_or(&self.name)
    }

    /// The key under which their results are stored.
    pub fn results_key(&self) -> &str {
        self.teammate.as_deref().unwrap_or(self.key())
    }
}

/// The commit to grade.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pin {
    /// A hash of the repository's address and the deadline. With `tip`, it decides `commit`.
    pub basis: String,
    pub tip: String,
    /// Empty when none is on time.
    pub commit: String,
    pub fetched_at: Timestamp,
}

/// Why there is no new result. It is never a score, and the next run tries again.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    NotFetched(String),
    Fault(String),
    /// They handed in nothing.
    Absent,
}

impl Problem {
    pub fn message(&self) -> &str {
        match self {
            Self::NotFetched(message) | Self::Fault(message) => message,
            Self::Absent => "Nothing was handed in.",
        }
    }
}

pub enum Turn {
    Now(State),
    /// After a wait, in which the configuration may have changed.
    AfterWaiting(State),
    /// A run that is already waiting will do the same work.
    NotNeeded,
}

impl State {
    /// At most one run waits behind the one in progress, unless `must_run`, so that cron's runs do not pile up.
    pub fn take_turn(folder: &Path, must_run: bool, on_waiting: impl FnOnce()) -> Result<Turn> {
        let is_foreign = |name: &std::ffi::OsStr| {
            !name
                .to_str()
                .is_some_and(|name| name.ends_with(".lock") || name.starts_with(".tmp"))
        };
        let has_other_files = fs::read_dir(folder)
            .is_ok_and(|mut all| all.any(|one| one.is_ok_and(|one| is_foreign(&one.file_name()))));
        if has_other_files && !folder.join("state.json").exists() {
            return Err(Error::Invalid(format!(
                "{} holds other files; give state_dir a folder of its own",
                folder.display()
            )));
        }
        private_folder(folder)?;
        let doing = format!("cannot lock {}", folder.display());
        let open = |name| {
            File::options()
                .create(true)
                .append(true)
                .open(folder.join(name))
                .or_fault(&doing)
        };
        let is_taken = |file: &File| match file.try_lock() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(cause)) => Err(cause).or_fault(&doing),
        };
        let running = open("running.lock")?;
        if !is_taken(&running)? {
            return Self::open(folder, running).map(Turn::Now);
        }
        let waiting = open("waiting.lock")?;
        if is_taken(&waiting)? && !must_run {
            return Ok(Turn::NotNeeded);
        }
        on_waiting();
        running.lock().or_fault(&doing)?;
        Self::open(folder, running).map(Turn::AfterWaiting)
    }

    fn open(folder: &Path, lock: File) -> Result<Self> {
        let path = folder.join("state.json");
        let identity = match load::<Identity>(&path)? {
            Some(identity) => identity,
            None => {
                let random = || uuid::Uuid::new_v4().simple().to_string();
                let identity = Identity {
                    version: VERSION,
                    id: random()[..8].into(),
                    salt: random(),
                };
                store(&path, &identity)?;
                identity
            }
        };
        if identity.version != VERSION {
            let found = identity.version;
            return Err(Error::Fault(format!(
                "{} has version {found}, and this grader reads {VERSION}; upgrade grader",
                path.display()
            )));
        }
        Ok(Self {
            folder: folder.canonicalize().or_fault(folder.display())?,
            identity,
            _lock: lock,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn id(&self) -> &str {
        &self.identity.id
    }

    pub fn salt(&self) -> &str {
        &self.identity.salt
    }

    pub fn run_folder(&self) -> PathBuf {
        self.folder.join("run")
    }

    fn assignment(&self, name: &str) -> PathBuf {
        self.folder.join("assignments").join(file_name(name))
    }

    pub fn register(&self, assignment: &str) -> Result<Option<Register>> {
        load(&self.assignment(assignment).join("register.json"))
    }

    /// Those of assignments that have left the configuration too.
    pub fn registers(&self) -> Result<Vec<Register>> {
        let folders = subfolders(&self.folder.join("assignments"));
        folders
            .iter()
            .filter_map(|folder| load(&folder.join("register.json")).transpose())
            .collect()
    }

    pub fn save(&self, register: &Register) -> Result<()> {
        let folder = self.assignment(&register.name);
        private_folder(&folder)?;
        store(&folder.join("register.json"), register)
    }

    pub fn result(&self, assignment: &str, task: &str, student: &str) -> PathBuf {
        self.assignment(assignment)
            .join("results")
            .join(file_name(task))
            .join(file_name(student) + ".jsonl")
    }

    /// Makes the file `new` the student's result, and keeps the one that it replaces.
    pub fn accept(&self, assignment: &str, task: &str, student: &str, new: &Path) -> Result<()> {
        let path = self.result(assignment, task, student);
        if let Some(old) = Summary::read(&path)? {
            let folder = self
                .assignment(assignment)
                .join("earlier")
                .join(file_name(task));
            private_folder(&folder)?;
            let time = old.graded_at.strftime("%Y%m%dT%H%M%S%.3fZ");
            let kept = folder.join(format!("{}.{time}.jsonl", file_name(student)));
            fs::copy(&path, &kept).or_fault(format_args!("cannot write {}", kept.display()))?;
        }
        private_folder(path.parent().unwrap_or(&path))?;
        fs::rename(new, &path).or_fault(format_args!("cannot write {}", path.display()))
    }
}

pub fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect();
    found.sort();
    found
}

/// Makes a folder that is ours and closed to everyone else, and those above it that are missing.
pub fn private_folder(path: &Path) -> Result<()> {
    let make = || -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let folder = path.symlink_metadata()?;
        if !folder.is_dir() || folder.uid() != nix::unistd::geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user, or is a link"));
        }
        // runner lends search permission on the way to a work directory, which must not be taken away under it.
        if folder.mode() & 0o066 != 0 {
            fs::set_permissions(path, Permissions::from_mode(0o700))
        } else {
            Ok(())
        }
    };
    make().or_fault(format_args!("cannot use the folder {}", path.display()))
}

/// A file that a full disk or a power cut has left blank counts as absent, and is made again.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(content)
            if content
                .iter()
                .all(|byte| *byte == 0 || byte.is_ascii_whitespace()) =>
        {
            Ok(None)
        }
        read => {
            let content = read.or_fault(format_args!("cannot read {}", path.display()))?;
            serde_json::from_slice(&content).or_fault(format_args!(
                "{} is damaged (empty it, and it is made again)",
                path.display()
            ))
        }
    }
}

pub fn store(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically_with(path, 0o600, |out| Ok(serde_json::to_writer(out, value)?))
}
