//! Drives the `git` program.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use super::program::{Ending, Output, Program};
use crate::support::error::{Context, Error, Result};

const TIMEOUT: Duration = Duration::from_secs(600);

/// git in one directory. It asks no questions and runs no hooks.
#[derive(Clone)]
pub struct Git {
    directory: PathBuf,
    environment: Vec<(OsString, OsString)>,
    settings: usize,
    max_file_size: Option<u64>,
}

impl Git {
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self {
            directory: directory.into(),
            environment: Vec::new(),
            settings: 0,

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

    /// For a stranger's repository, which may unfold without end.
    pub fn max_file_size(self, bytes: u64) -> Self {
        Self {
            max_file_size: Some(bytes),
            ..self
        }
    }

    /// Its output, less the final line break. A failure carries git's own message, and none of the arguments.
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        let git = match self.max_file_size {
            Some(bytes) => {
                let limited = format!(
                    "ulimit -c 0; ulimit -f {} 2>&-; exec git \"$@\"",
                    bytes / 512
                );
                Program::new("/bin/sh").args(["-c", &limited, "git"])
            }
            None => Program::new("git"),
        };
        let git = git
            // A hook that calls grader has these set to its own repository.
            .without(|name, _| ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].contains(&name))
            .args([OsStr::new("-C"), self.directory.as_ref()])
            .args(args)
            .envs(self.environment.iter().cloned())
            .envs([("GIT_CONFIG_COUNT", self.settings.to_string())]);
        let Output {
            ending,
            stdout,
            stderr,
        } = git.timeout(TIMEOUT).output().or_fault("cannot run git")?;
        let text = |bytes| {
            String::from_utf8_lossy(bytes)
                .trim_end_matches('\n')
                .to_owned()
        };
        Err(Error::Fault(match ending {
            _ if ending.is_success() => return Ok(text(&stdout)),
            Ending::Finished(status) => format!("git failed ({status}): {}", text(&stderr)),
            Ending::Cancelled => "git was interrupted".into(),
            Ending::TimedOut => format!("git did not finish in {} minutes", TIMEOUT.as_secs() / 60),
        }))
    }
}
