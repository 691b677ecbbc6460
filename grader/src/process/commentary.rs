//! What `--verbose` prints: each command as it starts, with its limits, and how it ended.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use runner::{Report, Request, Size, Time};

use super::sandbox::WATCHED;
use crate::support::shell::pasteable;
use crate::support::terminal::tell;
use crate::support::text;

/// Every line starts with the name of what it is about, so the lines of parallel tests can be told apart.
#[derive(Default)]
pub struct Commentary {
    is_on: bool,
    /// Whose code runs, unless it is the submission's.
    owner: Option<&'static str>,
    /// What each work directory is being used for.
    names: Mutex<HashMap<PathBuf, String>>,
}

impl Commentary {
    pub fn new(is_on: bool) -> Self {
        Self {
            is_on,
            ..Self::default()
        }
    }

    pub fn set_owner(&mut self, owner: &'static str) {
        self.owner = Some(owner);
    }

    /// Names the runs in `dir` from now on.
    pub fn name(&self, dir: &Path, name: impl Display) {
        if self.is_on {
            let name = text::one_line(name.to_string());
            let mut names = self.names.lock().expect("no worker panicked");
            names.insert(dir.into(), name);
        }
    }

    /// For a second directory of the test that runs in `first`.
    pub fn name_after(&self, dir: &Path, first: &Path, role: &str) {
        self.name(dir, format_args!("{}, {role}", self.name_of(first)));
    }

    fn name_of(&self, dir: &Path) -> String {
        let names = self.names.lock().expect("no worker panicked");
        names.get(dir).cloned().unwrap_or_default()
    }

    pub fn starting(&self, request: &Request) {
        self.say(request.workdir.as_deref(), || {
            let words: Vec<_> = request.command.iter().map(pasteable).collect();
            vec![
                format!("$ {}", words.join(" ")),
                format!("limits: {}", limits(request)),
            ]
        });
    }

    pub fn ended(&self, request: &Request, report: &Report) {
        self.say(request.workdir.as_deref(), || {
            let ending = match report.status {
                runner::Status::Cancelled => "grader stopped it.".into(),
                _ => text::brief(&report.message, 300),
            };
            vec![format!("ended after {:.0} ms: {ending}", report.wall_ms)]
        });
    }

    /// For a suite, whose cases `grader` times itself.
    pub fn timing_cases(&self, dir: &Path, timeout: Time) {
        self.say(Some(dir), || {
            vec![format!("each case has a timeout of {timeout}")]
        });
    }

    /// For staff's checker or interactor. `limit` is in words.
    pub fn starting_outside(&self, dir: &Path, who: &str, command: &str, limit: impl Display) {
        self.say(Some(dir), || {
            vec![
                format!("$ {}", text::one_line(command)),
                format!("limits: {limit}, and no others, because {who} runs outside the sandbox"),
            ]
        });
    }

    fn say(&self, dir: Option<&Path>, lines: impl FnOnce() -> Vec<String>) {
        let Some(dir) = dir.filter(|_| self.is_on) else {
            return;
        };
        let owner = self.owner.map(|owner| format!("{owner}: "));
        let name = owner.unwrap_or_default() + &self.name_of(dir);
        let lines = lines().into_iter().map(|line| format!("[{name}] {line}\n"));
        tell(&lines.collect::<String>());
    }
}

/// By their keys in `assignment.toml`.
fn limits(request: &Request) -> String {
    let timeout = match request.timeout {
        Time(Some(WATCHED)) => "timeout as above".into(),
        time => format!("timeout {time}"),
    };
    let mut limits = vec![
        timeout,
        format!("cpu {}", request.cpu),
        format!("memory {}", rounded(request.memory)),
        format!("max_output {}", request.max_output),
        format!("max_processes {}", request.max_processes),
        format!("max_file_size {}", request.max_file_size),
        format!("max_disk {}", rounded(request.max_disk)),
    ];
    limits.extend(request.stack.map(|size| format!("stack {size}")));
    limits.push(format!("net {:?}", request.net).to_lowercase());
    limits.join(", ")
}

/// A limit that comes from the size of the machine is no round number.
fn rounded(size: Size) -> Size {
    let whole_megabytes = |bytes: u64| match bytes >> 20 {
        0..64 => bytes,
        megabytes => megabytes << 20,
    };
    Size(size.0.map(whole_megabytes))
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use proptest::prelude::*;

    use super::*;
    use crate::process::program::Program;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, ..crate::seeded() })]

        #[test]
        fn a_shell_reads_back_any_word_and_a_terminal_obeys_none(
            words in prop::collection::vec(prop::collection::vec(
                prop_oneof![1..=255u8, prop::sample::select(&b"\n\t\\%'\"`$!-() 1\x1b"[..])], 0..8), 1..30),
        ) {
            let quoted: Vec<_> = words.iter().map(|word| pasteable(OsStr::from_bytes(word))).collect();
            let line = format!("printf '%s\\0' {}", quoted.join(" "));
            prop_assert!(line.chars().all(|c| c == '\n' || !c.is_control()));
            let wanted: Vec<u8> = words.iter().flat_map(|word| [word, &b"\0"[..]].concat()).collect();
            for shell in ["sh", "bash"] {
                let printed = Program::new(shell).args(["-c", &line]).output().unwrap().stdout;
                prop_assert_eq!(&printed, &wanted, "{}", line);
            }
        }
    }
}
