//! Drives the `git` program.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::error::{Context, Error, Result};
use crate::staff::{self, Ending};

const TIMEOUT: Duration = Duration::from_secs(600);

/// git in one directory. It asks no questions and runs no hooks.
#[derive(Clone)]
pub struct Git {
    directory: PathBuf,
    environment: Vec<(OsString, OsString)>,
    settings: usize,
    cancelled: &'static AtomicBool,
    max_file_size: Option<u64>,
}

impl Git {
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Self {
            directory: directory.into(),
            environment: Vec::new(),
            settings: 0,
            cancelled: &NEVER,
            max_file_size: None,
        }
        .env("GIT_TERMINAL_PROMPT", "0")
        .config("core.hooksPath", "/dev/null")
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// A setting that stands in no file and on no command line, so it may be a secret.
    pub fn config(mut self, key: &str, value: impl Into<OsString>) -> Self {
        let index = self.settings;
        self.settings += 1;
        self.env(format!("GIT_CONFIG_KEY_{index}"), key)
            .env(format!("GIT_CONFIG_VALUE_{index}"), value)
    }

    /// Ends git once `cancelled` is set.
    pub fn until(self, cancelled: &'static AtomicBool) -> Self {
        Self { cancelled, ..self }
    }

    /// For a stranger's repository, which may unfold without end.
    pub fn max_file_size(self, bytes: u64) -> Self {
        Self {
            max_file_size: Some(bytes),
            ..self
        }
    }

    /// Its output, less the final line break. A failure carries git's own message, and none of the arguments.
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        let attempt = || -> io::Result<_> {
            let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
            let mut command = Command::new(if self.max_file_size.is_some() {
                "/bin/sh"
            } else {
                "git"
            });
            if let Some(bytes) = self.max_file_size {
                command.args([
                    "-c",
                    &format!(
                        "ulimit -c 0; ulimit -f {} 2>&-; exec git \"$@\"",
                        bytes / 512
                    ),
                    "git",
                ]);
            }
            // A hook that calls grader has these set to its own repository.
            for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
                command.env_remove(name);
            }
            command
                .arg("-C")
                .arg(&self.directory)
                .args(args)
                .envs(self.environment.iter().cloned())
                .env("GIT_CONFIG_COUNT", self.settings.to_string())
                .stdin(Stdio::null())
                .stdout(stdout.try_clone()?)
                .stderr(stderr.try_clone()?);
            Ok((
                staff::run_until(&mut command, TIMEOUT, self.cancelled)?,
                text(stdout)?,
                text(stderr)?,
            ))
        };
        match attempt().or_fault("cannot run git")? {
            (Ending::Finished(status), stdout, _) if status.success() => Ok(stdout),
            (Ending::Finished(status), _, stderr) => {
                Err(Error::Fault(format!("git failed ({status}): {stderr}")))
            }
            (Ending::Cancelled, ..) => Err(Error::Fault("git was interrupted".into())),
            _ => Err(Error::Fault(format!(
                "git did not finish in {} minutes",
                TIMEOUT.as_secs() / 60
            ))),
        }
    }
}

fn text(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes)
        .trim_end_matches('\n')
        .into())
}
