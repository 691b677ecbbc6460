//! The layout of `$AUTOGRAD_ROOT`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::log;
use crate::support::error::{Context, Error, Result};
use crate::support::tree;

const JOB_PREFIX: &str = "job_";
/// Long enough that no folder of staff's is taken for a job's.
const RANDOM_LETTERS: usize = 16;

pub struct Root(PathBuf);

impl Root {
    pub fn from_environment() -> Result<Self> {
        let Some(path) = std::env::var_os("AUTOGRAD_ROOT").filter(|path| !path.is_empty()) else {
            return Err(Error::Invalid(
                "set AUTOGRAD_ROOT to autograd's folder, such as /opt/autograd".into(),
            ));
        };
        fs::canonicalize(&path)
            .map(Self)
            .or_invalid(format_args!("AUTOGRAD_ROOT is {}", path.display()))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn repository(&self) -> PathBuf {
        self.0.join("_grader")
    }

    pub(super) fn grader_config(&self) -> PathBuf {
        self.repository().join("configuration.yml")
    }

    pub(super) fn worker_config(&self) -> PathBuf {
        self.0.join("_conf/configuration.yml")
    }

    pub(super) fn ssh(&self) -> PathBuf {
        self.0.join("_ssh")
    }

    /// A private `job_*` folder. If its owner is killed, the next worker to start removes it.
    pub(super) fn scratch(&self) -> Result<TempDir> {
        tempfile::Builder::new()
            .prefix(JOB_PREFIX)
            .rand_bytes(RANDOM_LETTERS)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&self.0)
            .or_fault(format_args!("cannot make a folder in {}", self.0.display()))
    }

    /// While this is held, no worker changes the repository or removes job folders.
    pub(super) fn lock_for_job(&self) -> Result<File> {
        let lock = self.lock_file()?;
        lock.lock_shared().or_fault("cannot lock AUTOGRAD_ROOT")?;
        Ok(lock)
    }

    /// Waits until no job runs here, and removes what killed ones left.
    pub(super) fn lock_and_sweep(&self) -> Result<File> {
        let lock = self.lock_file()?;
        if lock.try_lock().is_err() {
            log("waiting for another worker in this AUTOGRAD_ROOT to pause");
            lock.lock().or_fault("cannot lock AUTOGRAD_ROOT")?;
        }
        for entry in fs::read_dir(&self.0)
            .or_fault("cannot list AUTOGRAD_ROOT")?
            .flatten()
        {
            if is_scratch_name(&entry.file_name().to_string_lossy()) {
                remove(&entry.path());
            }
        }
        Ok(lock)
    }

    fn lock_file(&self) -> Result<File> {
        let path = self.0.join("_lock");
        let opened = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path);
        opened.or_fault(format_args!("cannot write {}", path.display()))
    }
}

fn is_scratch_name(name: &str) -> bool {
    name.strip_prefix(JOB_PREFIX)
        .is_some_and(|rest| rest.len() == RANDOM_LETTERS && rest.chars().all(char::is_alphanumeric))
}

pub(super) fn remove(directory: &Path) {
    if let Err(error) = tree::remove(directory) {
        log(format_args!(
            "warning: cannot remove {}: {error}",
            directory.display()
        ));
    }
}
