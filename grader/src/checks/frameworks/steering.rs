//! What a framework adds to staff's command.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use runner::Request;

use super::Framework;
use crate::checks::step::Trial;
use crate::model::assignment::Command;
use crate::support::error::{Context, Error, Result};
use crate::support::shell::{self, Target};
use crate::support::tree;

/// In the work directory. Tools that look for tests pass over a name with a dot.
pub const FOLDER: &str = ".grader-suite";
const STAND_INS: &str = "bin";

/// The name of a call's program, without its folder.
pub fn program<'a>(words: &[&'a str]) -> &'a str {
    words[0].rsplit('/').next().unwrap_or_default()
}

pub fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

pub fn not_started(tool: &str) -> Error {
    Error::Fault(format!(
        "`run` must start {tool} itself, and not through a script, so that grader can add options to it"
    ))
}

/// A submission may have put modules or programs of its own there.
pub(super) fn clear(dir: &Path) -> Result<()> {
    tree::take_over(dir)
        .and_then(|()| tree::remove(&dir.join(FOLDER)))
        .or_fault("cannot clear a framework's folder")
}

pub struct Steering<'a> {
    /// Staff's command, as it will run.
    pub command: String,
    /// The ids of the cases to run, or `None` for all.
    pub chosen: Option<&'a [&'a str]>,
    dir: &'a Path,
    env: Vec<String>,
    has_stand_ins: bool,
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
            has_stand_ins: false,
        };
        framework.steer(&mut steering)?;
        (options.env, options.tty) = (steering.env, None);
        let command = match staffs {
            Command::Shell(_) => Command::Shell(steering.command),
            Command::Script(_) => Command::Script(steering.command),
        };
        let mut request = trial.sandbox.request(&command, &options, trial.dir)?;
        if steering.has_stand_ins {
            let folder = trial.dir.join(FOLDER).join(STAND_INS);
            let script = format!("PATH={}:$PATH exec \"$@\"", shell::quoted(folder));
            request
                .command
                .splice(..0, ["sh", "-c", &script, "sh"].map(Into::into));
        }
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
        self.write_with_mode(name, content, 0o644)
    }

    /// Puts a script in front of the `PATH`, so that it runs in place of a program.
    pub fn stand_in(&mut self, program: &str, script: &str) -> Result<()> {
        self.has_stand_ins = true;
        self.write_with_mode(&format!("{STAND_INS}/{program}"), script, 0o755)
            .map(drop)
    }

    /// A name for what one run leaves to the next, at which no submission can have put files of its own.
    pub fn unguessable(name: &str) -> String {
        static TOKEN: LazyLock<uuid::Uuid> = LazyLock::new(uuid::Uuid::new_v4);
        format!("{name}-{}", TOKEN.simple())
    }

    fn write_with_mode(&self, name: &str, content: impl AsRef<[u8]>, mode: u32) -> Result<PathBuf> {
        tree::force_file(self.dir, &Path::new(FOLDER).join(name), mode, |file| {
            file.write_all(content.as_ref())
        })
        .or_fault("cannot write a framework's file")
        .map(|()| self.folder().join(name))
    }

    pub fn set(&mut self, name: &str, value: impl std::fmt::Display) {
        self.env.push(format!("{name}={value}"));
    }

    /// Staff's own value, if they give one, wins.
    pub fn set_default(&mut self, name: &str, value: impl std::fmt::Display) {
        self.env.insert(0, format!("{name}={value}"));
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
            return Err(not_started(tool));
        }
        Ok(())
    }

    /// Replaces the words of each call, behind any wrapper, for which `edit` gives new ones, and says if there was one.
    /// A word that is kept stays as staff wrote it, so the shell still expands it.
    pub fn rewrite(&mut self, edit: impl Fn(&[&str]) -> Option<Vec<String>>) -> bool {
        let (script, mut is_found) = (shell::read(&self.command), false);
        let mut untouched = self.command.len();
        for call in script.calls.iter().rev() {
            let first = match script.targets(call, "").first() {
                Some(Target::Known(words)) if call.words.ends_with(words) => {
                    call.words.len() - words.len()
                }
                _ => 0,
            };
            // The words after a redirection stay where they are.
            let spans = &call.spans[first..];
            let spans = &spans[..spans.partition_point(|span| span.end <= call.end)];
            let texts = &call.texts()[first..first + spans.len()];
            let Some(words) = (!spans.is_empty() && call.end <= untouched)
                .then(|| edit(texts))
                .flatten()
            else {
                continue;
            };
            let written = |word: &String| match texts.iter().position(|text| text == word) {
                Some(at) => self.command[spans[at].clone()].into(),
                None => shell::quoted(word),
            };
            let text = Vec::from_iter(words.iter().map(written)).join(" ");
            self.command
                .replace_range(spans[0].start..spans[spans.len() - 1].end, &text);
            (is_found, untouched) = (true, spans[0].start);
        }
        is_found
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
