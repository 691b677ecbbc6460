//! Staff's commands: their variables, their directory, and the stages that run outside the sandbox.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::{Captures, Regex};

use super::Root;
use super::config::Argv;
use crate::process::program::{Ending, Program};
use crate::support::error::{Error, Result};

const VARIABLES: [&str; 3] = ["AUTOGRAD_ROOT", "AUTOGRAD_GRADER_ROOT", "AUTOGRAD_JOB_DIR"];
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Where commands run: in the job's directory or, before there is a job, in the repository.
pub struct Place<'a> {
    pub root: &'a Root,
    pub job: Option<&'a Path>,
}

impl Place<'_> {
    fn variable(&self, name: &OsStr) -> Option<OsString> {
        match name.to_str() {
            Some("AUTOGRAD_ROOT") => Some(self.root.path().into()),
            Some("AUTOGRAD_GRADER_ROOT") => Some(self.root.repository().into()),
            Some("AUTOGRAD_JOB_DIR") => self.job.map(Into::into),
            _ => env::var_os(name),
        }
    }

    pub fn expand(&self, words: &[String]) -> Vec<OsString> {
        words
            .iter()
            .map(|word| expand(word, |name| self.variable(name)))
            .collect()
    }

    /// `$AUTOGRAD_ROOT` and its kin.
    pub fn variables(&self) -> impl Iterator<Item = (&str, OsString)> {
        VARIABLES
            .into_iter()
            .filter_map(|name| Some((name, self.variable(name.as_ref())?)))
    }

    /// A command with all of the worker's rights. It finds `runner` and `grader` on its `PATH`.
    pub fn staff_command(&self, argv: &Argv) -> Program {
        let words = self.expand(&argv.0);
        let path = env::var_os("PATH").zip(env::current_exe().ok());
        Program::new(&words[0])
            .args(&words[1..])
            .dir(self.job.map_or_else(|| self.root.repository(), Into::into))
            .without(|name, _| VARIABLES.contains(&name))
            .envs(self.variables())
            .envs(path.map(|(path, own)| {
                (
                    "PATH",
                    [path, own.with_file_name("").into()].join(":".as_ref()),
                )
            }))
    }

    /// Runs one command of the list `key`. Its output goes to the log alone: it may have read secrets.
    pub fn run(&self, key: &str, argv: &Argv) -> Result<()> {
        let command = self.staff_command(argv).streams(io::stderr(), io::stderr());
        let problem = match command.timeout(COMMAND_TIMEOUT).run() {
            Ok(Ending::Finished(status)) if status.success() => return Ok(()),
            Ok(Ending::Finished(status)) => format!("failed ({status})"),
            Ok(Ending::TimedOut) => format!(
                "did not finish in {} minutes",
                COMMAND_TIMEOUT.as_secs() / 60
            ),
            Ok(Ending::Cancelled) => "was cancelled".into(),
            Err(error) => format!("could not start: {}", why_not_started(&error)),
        };
        Err(Error::Fault(format!("`{}` in {key} {problem}", argv.0[0])))
    }
}

pub fn why_not_started(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => {
            "not found, or its #! line names no program or has a Windows line ending".into()
        }
        io::ErrorKind::PermissionDenied => {
            "not executable; commit it with `git add --chmod=+x`".into()
        }
        _ => error.to_string(),
    }
}

/// Replaces `$NAME` and `${NAME}` as autograd did: an unknown name, and a shell's `$1`, `$?` or `$$`, with nothing.
fn expand(word: &str, variable: impl Fn(&OsStr) -> Option<OsString>) -> OsString {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$(?:\{([^}]*)\}|([-*#$@!?0-9]|[A-Za-z_][A-Za-z0-9_]*))")
            .expect("a valid pattern")
    });
    let value = |found: &Captures| {
        let (_, [name]) = found.extract();
        variable(OsStr::from_bytes(name))
            .unwrap_or_default()
            .into_vec()
    };
    OsString::from_vec(REFERENCE.replace_all(word.as_bytes(), value).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_expand_once_and_unknown_ones_to_nothing() {
        let variable = |name: &OsStr| (name == "A").then(|| "x $A".into());
        for (word, expanded) in [
            ("$A/b", "x $A/b"),
            ("${A}b$A", "x $Abx $A"),
            ("<$Ab|$?|$$|${A:-b}|${}>", "<||||>"),
            ("$12", "2"),
            ("$$A", "A"),
            ("$(date) 5$", "$(date) 5$"),
            ("* ~ `é`", "* ~ `é`"),
        ] {
            assert_eq!(expand(word, variable), expanded, "{word}");
        }
    }
}
