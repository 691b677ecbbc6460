//! What a framework adds to staff's command.

use std::io::Write;
use std::path::{Path, PathBuf};

use runner::Request;

use super::Framework;
use crate::checks::step::Trial;
use crate::model::assignment::Command;
use crate::support::error::{Context, Error, Result};
use crate::support::shell::{self, Target};
use crate::support::tree;

/// In the work directory. Tools that look for tests pass over a name with a dot.
const FOLDER: &str = ".grader-suite";

pub struct Steering<'a> {
    /// Staff's command, as it will run.
    pub command: String,
    /// The ids of the cases to run, or `None` for all.
    pub chosen: Option<&'a [&'a str]>,
    dir: &'a Path,
    env: Vec<String>,
}

impl<'a> Steering<'a> {
    /// With `joins_streams`, errors go to the output, so that the two keep their order.
    pub(super) fn request(
        trial: Trial<'a>,
        framework: &dyn Framework,
        chosen: Option<&'a [&'a str]>,
        joins_streams: bool,
    ) -> Result<Request> {
        let staffs = trial
            .step
            .command
            .as_ref()
            .expect("loading demands a command");
        let mut options = trial.step.options.clone();
        let mut steering = Self {
            command: staffs.text().into(),
            chosen,
            dir: trial.dir,
            env: options.env,
        };
        framework.steer(&mut steering)?;
        (options.env, options.tty) = (steering.env, None);
        let command = match staffs {
            Command::Shell(_) => Command::Shell(steering.command),
            Command::Script(_) => Command::Script(steering.command),
        };
        let mut request = trial.sandbox.request(&command, &options, trial.dir)?;
        if joins_streams {
            request
                .command
                .splice(..0, ["sh", "-c", "exec \"$@\" 2>&1", "sh"].map(Into::into));
        }
        Ok(request)
    }

    /// Where [`Self::write`] puts its files.
    pub fn folder(&self) -> PathBuf {
        self.dir.join(FOLDER)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        tree::force_file(self.dir, &Path::new(FOLDER).join(name), 0o644, |file| {
            file.write_all(content.as_ref())
        })
        .or_fault("cannot write a framework's file")
        .map(|()| self.folder().join(name))
    }

    pub fn set(&mut self, name: &str, value: impl std::fmt::Display) {
        self.env.push(format!("{name}={value}"));
    }

    /// Puts `value` in front of what staff give the variable, in `env` or in the command itself.
    pub fn prepend(&mut self, name: &str, value: &str, separator: char) {
        let start = format!("{name}=");
        let staffs = self.env.iter().rev().find_map(|variable| {
            variable
                .strip_prefix(&start)
                .map(str::to_owned)
                .or(std::env::var(name).ok().filter(|_| variable == name))
        });
        self.set(
            name,
            staffs.map_or(value.into(), |staffs| format!("{value}{separator}{staffs}")),
        );
        self.command = self.command.replace(
            &start,
            &format!("{start}{}", shell::quoted(format!("{value}{separator}"))),
        );
    }

    /// Adds words to each call of the tool. `more` gets a call's words, behind any wrapper, and gives `None` for another program.
    pub fn add_arguments(
        &mut self,
        tool: &str,
        more: impl Fn(&[&str]) -> Option<Vec<String>>,
    ) -> Result<()> {
        let (script, before) = (shell::read(&self.command), self.command.len());
        let mut calls: Vec<_> = script.calls.iter().collect();
        calls.sort_by_key(|call| std::cmp::Reverse(call.end));
        for call in calls {
            let added = script
                .targets(call, "")
                .into_iter()
                .find_map(|target| match target {
                    Target::Known(words) => more(
                        &words
                            .iter()
                            .map(|word| word.text.as_str())
                            .collect::<Vec<_>>(),
                    ),
                    Target::Unknown => None,
                });
            let text: String = added
                .iter()
                .flatten()
                .map(|word| format!(" {}", shell::quoted(word)))
                .collect();
            self.command.insert_str(call.end, &text);
        }
        if self.command.len() == before {
            return Err(Error::Fault(format!(
                "`run` must start {tool} itself, and not through a script, so that grader can add options to it"
            )));
        }
        Ok(())
    }

    /// A regular expression for just the chosen ids.
    pub fn pattern(&self) -> Option<String> {
        let literal = |id: &&str| {
            id.chars()
                .flat_map(|c| {
                    r"\.+*?()|[]{}^$"
                        .contains(c)
                        .then_some('\\')
                        .into_iter()
                        .chain([c])
                })
                .collect::<String>()
        };
        self.chosen.map(|ids| {
            format!(
                "^({})$",
                ids.iter().map(literal).collect::<Vec<_>>().join("|")
            )
        })
    }
}
