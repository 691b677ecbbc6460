//! Pins a commit of a student's repository and takes its files, without running anything of theirs.
//!
//! The clone is bare and short-lived. What is graded is a zip of one commit, with no `.git` in it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::config::Config;
use super::digest;
use super::state::Pin;
use super::token::TOKEN_VARIABLE;
use crate::process::git::Git;
use crate::process::interrupt;
use crate::support::error::{Context, Error, Result};

const LARGEST_FILE: u64 = 1 << 30;
const RETRIES: u32 = 2;
/// A commit's own `.gitattributes` could otherwise call staff's filters, or leave files out.
const PLAIN_FILES: &str =
    "* -export-ignore -export-subst -filter -ident -text -working-tree-encoding\n";
/// GitHub says "not found" both of a missing repository and of a private one that the token may not see.
const ACCESS_FAULTS: [&str; 4] = [
    "not found",
    "could not read Username",
    "Authentication failed",
    "returned error: 403",
];
/// How git says that the repository is at fault, rather than the network or our credentials.
const REPOSITORY_FAULTS: [&str; 5] = [
    "does not exist",
    "does not appear to be a git repository",
    "not allowed",
    "blocked",
    "is not supported",
];
const MACHINE_FAULTS: [&str; 4] = [
    "No space left",
    "Disk quota exceeded",
    "cannot run",
    "unable to fork",
];
const PASSING_FAULTS: [&str; 8] = [
    "returned error: 5",
    "returned error: 429",
    "RPC failed",
    "early EOF",
    "Connection reset",
    "timed out",
    "Empty reply",
    "Operation too slow",
];

/// Why a submission was not fetched.
pub enum Failure {
    /// It is missing, or not what it should be.
    Submission(String),
    /// The network, the server or our credentials may be the cause.
    Unreachable(String),
    Ours(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let said = error.to_string();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        let message = format!("The repository could not be fetched: {said}");
        if says(&["SIGXFSZ", "File too large", "died of signal 25"]) {
            Self::Submission("The repository, or its files, are larger than 1 GB.".into())
        } else if !said.starts_with("git ") || says(&MACHINE_FAULTS) {
            Self::Ours(message)
        } else if says(&ACCESS_FAULTS) {
            Self::Unreachable(format!(
                "{message}\nEither it does not exist, or your token ({TOKEN_VARIABLE}) or SSH key gives no access to it."
            ))
        } else if says(&REPOSITORY_FAULTS) {
            Self::Submission(message)
        } else {
            Self::Unreachable(message)
        }
    }
}

/// An older git would ignore the settings that `Git` passes in its environment.
pub fn check_git() -> Result<()> {
    let said = Git::new("/").run(["--version"])?;
    let numbers: Vec<u32> = said
        .split([' ', '.'])
        .filter_map(|part| part.parse().ok())
        .take(2)
        .collect();
    if numbers[..] < [2, 31][..] {
        Err(Error::Fault(format!(
            "git 2.31 or later is needed, not {said}"
        )))
    } else {
        Ok(())
    }
}

pub struct Fetcher {
    git: Git,
}

impl Fetcher {
    pub fn new(config: &Config, folder: &Path) -> Self {
        let mut git = Git::new(folder)
            .env("LC_ALL", "C")
            .env("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh")
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap_or(folder))
            .env("SSH_ASKPASS", "false")
            .env("SSH_ASKPASS_REQUIRE", "force")
            .config("core.fsync", "none")
            .config("http.lowSpeedLimit", "100")
            .config("http.lowSpeedTime", "60");
        if let Some(token) = config.token.secret() {
            let key = format!("credential.{}.helper", config.github.git_origin());
            let helper = r#"!f() { printf 'username=x-access-token\npassword=%s\n' "$GRADER_GIT_TOKEN"; }; f"#;
            // The empty value drops staff's own helpers for this server, one of which might store the token.
            git = git
                .config(&key, "")
                .config(&key, helper)
                .env("GRADER_GIT_TOKEN", token);
        }
        Self { git }
    }

    /// Writes `snapshot` if `is_wanted` says so of the pinned commit. `earlier` can save the clone.
    pub fn pin(
        &self,
        url: &str,
        deadline: Option<Timestamp>,
        earlier: Option<&Pin>,
        is_wanted: impl Fn(&str) -> bool,
        snapshot: &Path,
    ) -> Result<Pin> {
        let fetched_at = Timestamp::now();
        let basis = digest::of(&[url, &format!("{deadline:?}")]);
        if let Some(pin) = earlier
            .filter(|pin| pin.basis == basis && !pin.tip.is_empty() && !is_wanted(&pin.commit))
            && self.has_tip(url, &pin.tip)?
        {
            return Ok(Pin {
                fetched_at,
                ..pin.clone()
            });
        }
        let folder = tempfile::tempdir_in(snapshot.parent().unwrap_or(snapshot))
            .or_fault("cannot make a folder")?;
        let clone = folder.path().join("clone");
        let tip = self.clone_tip(url, deadline.is_none(), &clone)?;
        let commit = match deadline.filter(|_| !tip.is_empty()) {
            Some(deadline) => {
                let on_time = format!("--min-age={}", deadline.as_second());
                inside(&clone).run([
                    "rev-list",
                    "--max-count=1",
                    "--first-parent",
                    &on_time,
                    &tip,
                ])?
            }
            None => tip.clone(),
        };
        if !commit.is_empty() && is_wanted(&commit) {
            let info = clone.join("info");
            let override_attributes = fs::create_dir_all(&info)
                .and_then(|()| fs::write(info.join("attributes"), PLAIN_FILES));
            override_attributes.or_fault("cannot write in the clone")?;
            let arguments = ["archive", "--format=zip", "-0", &commit, "-o"].map(Path::new);
            inside(&clone)
                .max_file_size(LARGEST_FILE)
                .run(arguments.into_iter().chain([snapshot]))?;
        }
        Ok(Pin {
            basis,
            tip,
            commit,
            fetched_at,
        })
    }

    fn has_tip(&self, url: &str, tip: &str) -> Result<bool> {
        if local_tip(Path::new(url)).is_some_and(|found| found == tip) {
            return Ok(true);
        }
        let references = retrying(|| self.git.run(["ls-remote", "--", url, "HEAD"]))?;
        Ok(references
            .lines()
            .any(|line| line.split_once('\t') == Some((tip, "HEAD"))))
    }

    /// The newest commit of the default branch; empty if there is none.
    fn clone_tip(&self, url: &str, tip_only: bool, clone: &Path) -> Result<String> {
        let attempt = |options: &[&str]| {
            let fixed = [
                "clone",
                "--quiet",
                "--bare",
                "--no-local",
                "--no-tags",
                "--single-branch",
                "--template=",
            ];
            let arguments = [&fixed, options, &["--", url]].concat();
            retrying(|| {
                let _ = fs::remove_dir_all(clone);
                self.git
                    .clone()
                    .max_file_size(LARGEST_FILE)
                    .run(arguments.iter().map(Path::new).chain([clone]))
            })?;
            inside(clone).run([
                "rev-list",
                "--max-count=1",
                "--ignore-missing",
                "HEAD",
                "--",
            ])
        };
        let tip = match attempt(if tip_only { &["--depth=1"] } else { &[] }) {
            Err(error) if error.to_string().contains("does not support shallow") => attempt(&[])?,
            tip => tip?,
        };
        if !tip.is_empty() {
            return Ok(tip);
        }
        // A bare repository's HEAD often still names `master` when the student has pushed `main`.
        let listed = retrying(|| self.git.run(["ls-remote", "--heads", "--", url]))?;
        let branches: Vec<&str> = listed
            .lines()
            .filter_map(|line| Some(line.split_once("\trefs/heads/")?.1))
            .collect();
        match branches
            .iter()
            .find(|name| branches.len() == 1 || ["main", "master"].contains(name))
        {
            Some(branch) => attempt(&[&format!("--branch={branch}")]),
            None if branches.is_empty() => Ok(String::new()),
            None => Err(Error::Fault(
                "git says that its default branch does not exist".into(),
            )),
        }
    }
}

fn inside(clone: &Path) -> Git {
    Git::new(clone).env("GIT_DIR", clone)
}

/// Reading two small files is far quicker than asking git, which is asked whenever this finds nothing.
fn local_tip(repository: &Path) -> Option<String> {
    let folder = [repository.join(".git"), repository.into()]
        .into_iter()
        .find(|path| path.is_absolute() && path.is_dir())?;
    let read = |name: &str| {
        let path = folder.join(name);
        path.symlink_metadata()
            .ok()
            .filter(|file| file.is_file() && file.len() < 1024)?;
        Some(fs::read_to_string(path).ok()?.trim_end().to_owned())
    };
    read(read("HEAD")?.strip_prefix("ref: ")?)
}

fn retrying(run: impl Fn() -> Result<String>) -> Result<String> {
    for attempt in 0..RETRIES {
        match run() {
            Err(error)
                if PASSING_FAULTS
                    .iter()
                    .any(|words| error.to_string().contains(words)) =>
            {
                interrupt::sleep(Duration::from_secs(1 << attempt))?;
            }
            done => return done,
        }
    }
    run()
}
