//! `cargo test`, by the lines that Rust's test harness prints.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::steering::{not_started, owned, program};
use super::watch::keep;
use super::{Event, Framework, Outcome, Reader, Steering, Verdict};
use crate::checks::ending::pattern;
use crate::support::error::Result;

/// How the options start that choose what to build.
const TARGETS: [&str; 7] = [
    "--lib",
    "--bin",
    "--test",
    "--all-targets",
    "--doc",
    "--example",
    "--bench",
];
/// Staff's options for the harness that still hold.
const KEPT: [&str; 3] = ["--ignored", "--include-ignored", "--exact"];

const ABOUT_DEATH: [&str; 2] = ["error: test failed, to rerun", "Caused by:"];

pub struct Cargo;

impl Framework for Cargo {
    fn steer(&self, steering: &mut Steering) -> Result<()> {
        let chosen = steering.chosen;
        let is_test = |words: &[&str]| {
            program(words) == "cargo" && words.iter().any(|word| ["test", "t"].contains(word))
        };
        // With `quiet`, even from a configuration file, cargo does not say which program it runs.
        steering.set("CARGO_TERM_QUIET", false);
        let is_found = steering.rewrite(|words| is_test(words).then(|| steered(words, chosen)));
        is_found
            .then_some(())
            .ok_or_else(|| not_started("cargo test"))
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Lines>::default()
    }

    fn start_up(&self) -> Duration {
        Duration::from_secs(60)
    }
}

fn steered(words: &[&str], chosen: Option<&[&str]>) -> Vec<String> {
    let (for_cargo, for_harness) = words.split_at(
        words
            .iter()
            .position(|word| *word == "--")
            .unwrap_or(words.len()),
    );
    let mut all = for_cargo.to_vec();
    all.retain(|word| !["-q", "--quiet", "-v", "--verbose", "--no-fail-fast"].contains(word));
    // That leaves out the documentation's tests, which are the student's own.
    if !all
        .iter()
        .any(|word| TARGETS.iter().any(|start| word.starts_with(start)))
    {
        all.push("--tests");
    }
    all.extend(["--no-fail-fast", "--", "--test-threads=1", "--nocapture"]);
    let mut rest = for_harness.iter().copied();
    while let Some(word) = rest.next() {
        match word {
            "--test-threads" | "--format" | "--color" | "--logfile" | "-Z" => _ = rest.next(),
            "--skip" => all.extend([word].into_iter().chain(rest.next())),
            _ if KEPT.contains(&word) || word.starts_with("--skip=") || !word.starts_with('-') => {
                all.push(word)
            }
            _ => (),
        }
    }
    if let Some(ids) = chosen {
        all.retain(|word| *word != "--exact");
        all.push("--exact");
        all.extend(
            ids.iter()
                .map(|id| id.split_once(".rs::").map_or(*id, |(_, name)| name)),
        );
    }
    owned(&all)
}

#[derive(Default)]
struct Lines {
    /// The main file of the program that is running, and that program.
    source: String,
    binary: String,
    running: Option<Running>,
    /// The compiler's first error, until the line that has its place.
    error: Option<String>,
}

#[derive(Default)]
struct Running {
    id: String,
    binary: String,
    should_panic: bool,
    /// From the announcement of the last panic.
    panic: String,
    /// A line that ends like a verdict. The case may have printed it, so only what follows can tell.
    held: Option<String>,
}

/// What the case left on the line before its verdict, and that verdict.
fn verdict(line: &str) -> Option<(&str, Verdict)> {
    let with = |ending, verdict| line.strip_suffix(ending).map(|before| (before, verdict));
    let ignored =
        (line == "ignored" || line.starts_with("ignored, ")).then_some(("", Verdict::Skipped));
    ignored
        .or(with("ok", Verdict::Passed))
        .or(with("FAILED", Verdict::Failed))
}

impl Running {
    fn print(&mut self, line: &str) -> Option<Event> {
        static PANIC: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(.*?)(thread '.* panicked at .*)"));
        if let Some((_, [before, panic])) = PANIC.captures(line).map(|found| found.extract()) {
            self.panic = format!("{panic}\n");
            return Some(Event::Printed(before.into()));
        } else if self.panic.is_empty() {
            return Some(Event::printed(line));
        } else if !line.starts_with("note: run with `RUST_BACKTRACE") {
            keep(&mut self.panic, &format!("{line}\n"));
        }
        None
    }

    fn outcome(&self, verdict: Verdict) -> Outcome {
        // Before Rust 1.73 the message came first, in quotes.
        static PANIC: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?s)panicked at (?:'(?<old>.*)', )?(?<file>[^\n]+?):(?<line>\d+):\d+(?::\n(?<new>.*)|\n)",
            )
        });
        let mut outcome = Outcome {
            details: self.panic.clone(),
            ..verdict.into()
        };
        if let Some(found) = PANIC
            .captures(&self.panic)
            .filter(|_| verdict == Verdict::Failed)
        {
            let said = found
                .name("old")
                .or(found.name("new"))
                .map_or("", |it| it.as_str());
            outcome.message = said.split_whitespace().collect::<Vec<_>>().join(" ");
            outcome.places.extend(
                found["line"]
                    .parse()
                    .map(|line| (found["file"].into(), line)),
            );
            if !said.starts_with("assertion") {
                outcome.verdict = Verdict::Error;
            }
        } else if self.should_panic && verdict == Verdict::Failed {
            outcome.message = "The code should have panicked, but did not.".into();
        }
        outcome
    }
}

impl Lines {
    /// Ends the running case, if the line that it holds was its last.
    fn settle(&mut self) -> Vec<Event> {
        let Some(case) = self.running.take_if(|case| case.held.is_some()) else {
            return Vec::new();
        };
        let (before, verdict) = case.held.as_deref().and_then(verdict).unwrap_or_default();
        vec![
            Event::Printed(before.into()),
            Event::End(case.id.clone(), case.outcome(verdict)),
        ]
    }

    /// The events of a line that starts a case, and the rest of that line.
    fn start<'a>(&mut self, line: &'a str) -> Option<(Vec<Event>, &'a str)> {
        static START: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^test (\S+)( - should panic|) \.\.\. (.*)"));
        let [name, mode, rest] = START.captures(line)?.extract().1;
        let id = format!("{}::{name}", self.source);
        match &self.running {
            Some(case) if case.id == id => return Some((Vec::new(), rest)),
            Some(case) if case.held.is_none() && case.binary == self.binary => return None,
            _ => (),
        }
        let mut events = self.settle();
        events.push(Event::start(&id));
        self.running = Some(Running {
            id,
            binary: self.binary.clone(),
            should_panic: !mode.is_empty(),
            ..Running::default()
        });
        Some((events, rest))
    }

    fn outside_cases(&mut self, line: &str) -> Vec<Event> {
        let mut events = vec![Event::printed(line)];
        match (line.trim_start().strip_prefix("--> "), self.error.take()) {
            (Some(place), Some(error)) => events.push(Event::Broken(
                String::new(),
                Outcome::not_compiled(&format!("{place}: {error}")),
            )),
            _ => {
                self.error = line
                    .split_once(": ")
                    .filter(|(kind, _)| kind.starts_with("error"))
                    .map(|(_, said)| said.into())
            }
        }
        events
    }
}

impl Reader for Lines {
    fn line(&mut self, line: &str) -> Vec<Event> {
        static PROGRAM: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"     Running (?:unittests )?(.+\.rs) \((.+)\)$"));
        static DEATH: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"process didn't exit successfully: .* \((signal|exit status): (\d+)")
        });
        let (mut events, line) = self.start(line).unwrap_or((Vec::new(), line));
        if let Some((_, [source, binary])) = PROGRAM.captures(line).map(|found| found.extract()) {
            (self.source, self.binary) = (source.into(), binary.into());
            // A case that is still running has exited, whatever it printed last.
            self.running.iter_mut().for_each(|case| case.held = None);
            return events;
        }
        let Some(case) = &mut self.running else {
            return self.outside_cases(line);
        };
        if let Some(death) = DEATH.captures(line).filter(|_| line.contains(&case.binary)) {
            let outcome = match &death[1] {
                "signal" => Outcome {
                    signal: death[2].parse().ok(),
                    ..case.outcome(Verdict::Error)
                },
                _ => Outcome::exited(death[2].parse().ok()),
            };
            events.extend(self.running.take().map(|case| Event::End(case.id, outcome)));
        } else if case.held.is_some() && (line == "failures:" || line.starts_with("test result: "))
        {
            events.extend(self.settle());
        } else if !line.is_empty()
            && case.binary == self.binary
            && !ABOUT_DEATH.iter().any(|start| line.starts_with(start))
        {
            events.extend(case.held.take().and_then(|held| case.print(&held)));
            match verdict(line) {
                Some(_) => case.held = Some(line.into()),
                None => events.extend(case.print(line)),
            }
        }
        events
    }

    fn unfinished(&mut self, line: &str) -> Vec<Event> {
        self.start(line).unwrap_or_default().0
    }
}
