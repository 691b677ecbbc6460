//! `go test`, by its events in JSON. A case is a test function, with all its subtests.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;

use super::steering::{not_started, owned, program};
use super::watch::keep;
use super::{Event, Framework, MOST_CASES, Outcome, Reader, Steering, Verdict};
use crate::checks::ending::pattern;
use crate::support::error::Result;
use crate::support::text;

pub struct Go;

impl Framework for Go {
    fn steer(&self, steering: &mut Steering) -> Result<()> {
        // The home folder is new for each run, and a cache there would have each compile everything again.
        steering.set_default(
            "GOCACHE",
            steering
                .folder()
                .join(Steering::unguessable("go"))
                .display(),
        );
        let names = steering
            .chosen
            .map(|ids| Vec::from_iter(ids.iter().filter_map(|id| id.rsplit('.').next())));
        let run = names.map(|names| format!("-run=^({})$", names.join("|")));
        let is_found = steering.rewrite(|words| {
            (program(words) == "go" && words.contains(&"test")).then(|| {
                let (for_go, for_tests) = words.split_at(
                    words
                        .iter()
                        .position(|word| *word == "-args")
                        .unwrap_or(words.len()),
                );
                let ours = [
                    "-json",
                    "-count=1",
                    "-p=1",
                    "-parallel=1",
                    "-failfast=false",
                ];
                owned(&[for_go, &ours, run.as_deref().as_slice(), for_tests].concat())
            })
        });
        is_found.then_some(()).ok_or_else(|| not_started("go test"))
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Stream>::default()
    }

    fn start_up(&self) -> Duration {
        Duration::from_secs(90)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Record {
    action: String,
    package: String,
    test: String,
    output: String,
}

impl Record {
    fn id(&self, function: &str) -> String {
        // Outside a module, a package is named after the work directory.
        match self.package.rsplit('/').next() {
            Some(name) if name != "command-line-arguments" && !self.package.starts_with("_/") => {
                format!("{name}.{function}")
            }
            _ => function.into(),
        }
    }
}

/// What a case has said, or a package outside its cases.
#[derive(Default)]
struct Account {
    printed: String,
    logged: String,
    /// Of the function and each subtest. Go does not tell `Log` from `Error`, and the error tends to come last.
    last_logs: BTreeMap<String, String>,
    is_logging: bool,
    first_failed: Option<String>,
    /// From the announcement of a panic.
    panic: String,
}

impl Account {
    fn hear(&mut self, test: &str, line: &str) {
        static LOG: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(.*?) {4,}([^ :]+\.go:\d+: (.*))"));
        let was_logging = std::mem::take(&mut self.is_logging);
        if !self.panic.is_empty()
            || line.starts_with("panic: ")
            || line.starts_with("fatal error: ")
        {
            keep(&mut self.panic, line);
        } else if let Some((_, [before, entry, said])) =
            LOG.captures(line).map(|found| found.extract())
        {
            keep(&mut self.printed, before);
            keep(&mut self.logged, &format!("{entry}\n"));
            self.is_logging = self.last_logs.len() < MOST_CASES;
            self.last_logs.extend(
                self.is_logging
                    .then(|| (test.into(), text::brief(said, 400))),
            );
        } else if let Some(log) = self
            .last_logs
            .get_mut(test)
            .filter(|_| was_logging && line.starts_with("        "))
        {
            keep(&mut self.logged, line);
            (*log, self.is_logging) = (
                text::brief(format!("{log} {}", line.trim()).trim_start(), 400),
                true,
            );
        } else {
            keep(&mut self.printed, line);
        }
    }

    fn outcome(self, verdict: Verdict) -> Outcome {
        static FRAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\t(.+\.go):(\d+)"));
        let failed = self.first_failed.unwrap_or_default();
        let log = self.last_logs.get(&failed).cloned().unwrap_or_default();
        let (verdict, message) = match (self.panic.lines().next(), failed.split_once('/')) {
            (Some(panic), _) => (
                Verdict::Error,
                panic.split(" [recovered").next().unwrap_or(panic).into(),
            ),
            _ if verdict == Verdict::Error => (verdict, Outcome::exited(None).message),
            (_, Some((_, subtest))) => (verdict, format!("{subtest}: {log}")),
            _ => (verdict, log),
        };
        let places = FRAME
            .captures_iter(&self.panic)
            .filter_map(|frame| Some((frame[1].into(), frame[2].parse().ok()?)));
        Outcome {
            message,
            places: places.collect(),
            details: self.logged + &self.panic,
            printed: Some(self.printed),
            ..verdict.into()
        }
    }
}

#[derive(Default)]
struct Stream {
    /// The cases that have started and not ended. All but one wait for their turn.
    open: BTreeMap<String, Account>,
    running: Option<String>,
    outside: Account,
}

impl Stream {
    fn end(&mut self, id: &str, test: &str, verdict: Verdict) -> Vec<Event> {
        if let Some(account) = self.open.get_mut(id).filter(|_| verdict == Verdict::Failed) {
            account.first_failed.get_or_insert(test.into());
        }
        if test.contains('/') {
            return Vec::new();
        }
        let ended = self
            .open
            .remove(id)
            .map(|account| Event::End(id.into(), account.outcome(verdict)));
        // The next parallel case may have gone on before this one was reported.
        self.running.take_if(|running| running == id);
        ended
            .into_iter()
            .chain(self.running.as_deref().map(Event::start))
            .collect()
    }

    fn end_package(&mut self, start_of_ids: String) -> Vec<Event> {
        let Self {
            mut open,
            running,
            outside,
        } = std::mem::take(self);
        let died = running.and_then(|id| open.remove_entry(&id));
        Vec::from_iter(match died {
            Some((id, account)) => Some(Event::End(id, account.outcome(Verdict::Error))),
            None => (!outside.panic.is_empty())
                .then(|| Event::Broken(start_of_ids, outside.outcome(Verdict::Error))),
        })
    }

    fn output(&mut self, id: &str, record: &Record) -> Vec<Event> {
        static OWN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^(.*?) *(?:--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)|=== [A-Z]+ .*)\n")
        });
        let own = OWN.captures(&record.output);
        let line = own.as_ref().map_or(record.output.as_str(), |own| &own[1]);
        self.open
            .get_mut(id)
            .unwrap_or(&mut self.outside)
            .hear(&record.test, line);
        let mut events = vec![Event::Printed(line.into())];
        // Before Go 1.20, a verdict that follows an unfinished line makes no event.
        if let Some((verdict, test)) = own
            .as_ref()
            .filter(|_| !line.is_empty())
            .and_then(|own| own.get(2).zip(own.get(3)))
        {
            events.extend(self.end(id, test.as_str(), verdict_of(verdict.as_str())));
        }
        events
    }
}

fn verdict_of(word: &str) -> Verdict {
    match word {
        "pass" | "PASS" => Verdict::Passed,
        "skip" | "SKIP" => Verdict::Skipped,
        _ => Verdict::Failed,
    }
}

fn of_compiler(line: &str) -> Vec<Event> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\./)?(\S+\.go:\d+:\d+: .*)"));
    let broken = ERROR
        .captures(line)
        .map(|error| Event::Broken(String::new(), Outcome::not_compiled(&error[1])));
    [Event::printed(line)].into_iter().chain(broken).collect()
}

impl Reader for Stream {
    fn line(&mut self, line: &str) -> Vec<Event> {
        let Ok(record) = serde_json::from_str::<Record>(line) else {
            return of_compiler(line);
        };
        let id = record.id(record.test.split('/').next().unwrap_or_default());
        match record.action.as_str() {
            "build-output" => of_compiler(record.output.trim_end()),
            "output" => self.output(&id, &record),
            "run" | "cont" if self.open.len() < MOST_CASES => {
                self.open.entry(id.clone()).or_default();
                vec![Event::start(self.running.insert(id))]
            }
            "pass" | "fail" if record.test.is_empty() => self.end_package(id),
            "pass" | "fail" | "skip" => self.end(&id, &record.test, verdict_of(&record.action)),
            _ => Vec::new(),
        }
    }
}
