//! GoogleTest, by the lines that it prints. It takes its options from the environment.

use std::sync::LazyLock;

use regex::Regex;

use super::{Event, Framework, Outcome, Reader, Steering, Verdict};
use crate::support::error::Result;

pub struct Gtest;

impl Framework for Gtest {
    fn steer(&self, steering: &mut Steering) -> Result<()> {
        // On the command line, staff's own filter would beat the environment's, so there ours has to follow it.
        match steering.chosen.map(|ids| ids.join(":")) {
            Some(filter) if steering.command.contains("--gtest_filter") => {
                let has_filter =
                    |words: &[&str]| words.iter().any(|word| word.starts_with("--gtest_filter"));
                steering.add_arguments("GoogleTest", |words| {
                    has_filter(words).then(|| vec![format!("--gtest_filter={filter}")])
                })?;
            }
            Some(filter) => steering.set("GTEST_FILTER", filter),
            None => (),
        }
        steering.command = steering
            .command
            .replace("--gtest_brief=1", "")
            .replace("--gtest_brief", "");
        steering.set("GTEST_BRIEF", 0);
        Ok(())
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Lines>::default()
    }
}

#[derive(Default)]
struct Lines {
    running: Option<String>,
    /// The cases of the present test suite, which all fail if its set-up or teardown does.
    of_suite: Vec<String>,
    /// From the first line that announces a failure.
    failure: Vec<String>,
}

impl Lines {
    fn outcome(&mut self, verdict: Verdict) -> Outcome {
        let failure = std::mem::take(&mut self.failure);
        let is_part = |line: &&String| !line.trim().is_empty() && !line.ends_with(": Failure");
        let words: Vec<&str> = failure
            .iter()
            .skip(1)
            .take_while(is_part)
            .take(8)
            .map(|line| line.trim())
            .collect();
        let message = match words[..] {
            ["Expected equality of these values:", ref values @ ..] => {
                let sides = values
                    .chunk_by(|_, next| next.starts_with("Which is: "))
                    .take(2);
                let side =
                    |lines: &[&str]| lines.join(" ").replacen(" Which is: ", ", which is ", 1);
                format!(
                    "These should be equal: {}",
                    sides.map(side).collect::<Vec<_>>().join(", and ")
                )
            }
            _ => words.join(" "),
        };
        Outcome {
            message,
            details: failure.join("\n"),
            ..verdict.into()
        }
    }
}

impl Reader for Lines {
    fn line(&mut self, line: &str) -> Vec<Event> {
        static TAG: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"^(.*)\[( RUN      |       OK |  FAILED  |  SKIPPED |-{10}|={10})\] ([^ ,]+)",
            )
            .expect("the pattern is valid")
        });
        let Some((_, [before, tag, id])) = TAG.captures(line).map(|found| found.extract()) else {
            if self.failure.is_empty() && !line.ends_with(": Failure") {
                return vec![Event::printed(line)];
            }
            self.failure
                .extend((self.failure.len() < 200).then(|| line.into()));
            return Vec::new();
        };
        let mut events = vec![Event::Printed(before.into())];
        let verdict = match tag.trim() {
            "RUN" => {
                self.running = Some(id.into());
                self.of_suite.push(id.into());
                events.push(Event::start(id));
                return events;
            }
            "OK" if self.failure.is_empty() => Verdict::Passed,
            "SKIPPED" if self.failure.is_empty() => Verdict::Skipped,
            "OK" | "SKIPPED" | "FAILED" => Verdict::Failed,
            _ if self.running.is_some() => return events,
            _ => {
                let (failed, cases) =
                    (!self.failure.is_empty(), std::mem::take(&mut self.of_suite));
                let outcome = self.outcome(Verdict::Failed);
                events.extend(
                    cases
                        .into_iter()
                        .filter(|_| failed)
                        .map(|id| Event::End(id, outcome.clone())),
                );
                return events;
            }
        };
        // The summary at the end names the failed cases again.
        if self.running.take_if(|running| running == id).is_some() {
            events.push(Event::End(id.into(), self.outcome(verdict)));
        }
        events
    }
}
