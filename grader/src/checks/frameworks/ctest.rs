//! CTest, by the lines that it prints with `--verbose`.

use std::sync::LazyLock;

use nix::libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
use regex::Regex;

use super::steering::program;
use super::{Event, Framework, Outcome, Reader, Steering, Verdict};
use crate::support::error::Result;

const CRASHES: [(&str, i32); 5] = [
    ("SegFault", SIGSEGV),
    ("aborted", SIGABRT),
    ("Numerical", SIGFPE),
    ("Illegal", SIGILL),
    ("Bus error", SIGBUS),
];
/// How the lines start that CTest itself prints before a test's output.
const PREAMBLE: [&str; 4] = [
    "Test command: ",
    "Working Directory: ",
    "Environment variable",
    " ",
];

pub struct Ctest;

impl Framework for Ctest {
    fn steer(&self, steering: &mut Steering) -> Result<()> {
        let mut more = ["--verbose", "--parallel", "1"].map(String::from).to_vec();
        more.extend(
            steering
                .pattern()
                .into_iter()
                .flat_map(|pattern| ["-R".into(), pattern]),
        );
        steering.add_arguments("ctest", |words| {
            (program(words) == "ctest").then(|| more.clone())
        })
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Lines>::default()
    }
}

#[derive(Default)]
struct Lines {
    /// The number and the name of the test that is running.
    running: Option<(String, String)>,
    is_past_preamble: bool,
}

impl Reader for Lines {
    fn line(&mut self, line: &str) -> Vec<Event> {
        static START: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^ +Start +(\d+): (.+)$").expect("the pattern is valid"));
        static END: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^ *\d+/\d+ Test +#\d+: .*? \.*(?: +|\*\*\*)(\S.*?) +[\d.]+ sec$")
                .expect("the pattern is valid")
        });
        if let Some((_, [number, name])) = START.captures(line).map(|found| found.extract()) {
            (self.running, self.is_past_preamble) =
                (Some((format!("{number}: "), name.into())), false);
            return vec![Event::start(name)];
        }
        let Some((prefix, name)) = &self.running else {
            return vec![Event::printed(line)];
        };
        if let Some(text) = line.strip_prefix(prefix) {
            let is_own = self.is_past_preamble
                || !PREAMBLE.iter().any(|start| text.starts_with(start))
                    && !text.starts_with("Test timeout");
            self.is_past_preamble |= text.starts_with("Test timeout");
            return Vec::from_iter(is_own.then(|| Event::printed(text)));
        } else if !END.is_match(line) {
            return Vec::new();
        }
        // The name may hold anything, so the verdict is what follows it.
        let said = line
            .split_once(name.as_str())
            .map_or(line, |(_, rest)| rest);
        let said = said.rsplit_once("***").map_or("Passed", |(_, rest)| rest);
        let outcome = match said {
            "Passed" => Verdict::Passed.into(),
            _ if said.contains("Disabled") || said.contains("Skipped") => Verdict::Skipped.into(),
            _ if said.starts_with("Timeout") => Outcome {
                message: "The case ran past the time limit that CTest gives it.".into(),
                ..Verdict::Error.into()
            },
            _ if said.starts_with("Not Run") => Outcome {
                message:
                    "The case could not start: its program was not built, or its set-up failed."
                        .into(),
                ..Verdict::Error.into()
            },
            _ => Outcome {
                signal: CRASHES
                    .iter()
                    .find(|(word, _)| said.contains(word))
                    .map(|crash| crash.1),
                ..Verdict::Error.into()
            },
        };
        Vec::from_iter(
            self.running
                .take()
                .map(|(_, name)| Event::End(name, outcome)),
        )
    }
}
