//! JUnit XML, in the dialects that tools really write.

mod recorded;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

pub use recorded::as_recorded;
use regex::Regex;
use verdict::Scope;

use super::xml::{self, Element};
use crate::model::feedback::Feedback;
use crate::model::results::Status;
use crate::support::code_spans::trusted;
use crate::support::text;

pub const MAX_CASES: usize = 10_000;
/// Failures past this many get their message, and no trace.
const MAX_TRACES: usize = 100;
const LONGEST_NAME: usize = 300;
/// A comment at the end of each report of Node's.
const NODE_SUMMARY: &str = "<!-- duration_ms ";

#[derive(Default)]
pub struct Case {
    /// Unique, and safe to show.
    pub id: String,
    pub status: Status,
    pub message: String,
    pub trace: Feedback,
    pub wall_ms: f64,
    file: Option<String>,
    is_disabled: bool,
    is_in_node_suite: bool,
}

/// The cases of one run's reports.
pub struct Cases<'a> {
    /// Where it ran. No other run has this path.
    dir: &'a Path,
    /// Names are made as the first release made them.
    keeps_old_names: bool,
    list: Vec<Case>,
    seen: HashMap<String, usize>,
    failures: usize,
    /// The first case that a failure around a whole program or file can still concern.
    program_start: usize,
}

/// What an element is inside of.
#[derive(Default)]
struct Around {
    is_node: bool,
    /// The names of the suites, each with a dot after it.
    suites: String,
}

/// A failure that is no case's own, as of a teardown.
struct Shared {
    message: String,
    trace: Feedback,
}

impl<'a> Cases<'a> {
    pub fn new(dir: &'a Path, keeps_old_names: bool) -> Self {
        Self {
            dir,
            keeps_old_names,
            list: Vec::new(),
            seen: HashMap::new(),
            failures: 0,
            program_start: 0,
        }
    }

    pub fn add(&mut self, report: &[u8]) -> Result<(), String> {
        let (document, problem) = xml::parse(report);
        problem.map_or(Ok(()), Err)?;
        let is_node = memchr::memmem::rfind(report, NODE_SUMMARY.as_bytes()).is_some();
        self.program_start = self.list.len();
        self.add_children(
            &document,
            &Around {
                is_node,
                ..Around::default()
            },
        )
    }

    /// Node writes nothing of a suite whose own code or `after` hook failed. Only its exit code tells.
    pub fn finish(mut self, exit_code: Option<i32>) -> Vec<Case> {
        if exit_code == Some(1) && self.list.iter().all(|case| case.status != Status::Failed) {
            let failure = Shared {
                message: trusted(
                    "A suite failed outside its cases, as in an `after` hook. Node does not report which one.",
                ),
                trace: Feedback::default(),
            };
            failure.apply(self.list.iter_mut().filter(|case| case.is_in_node_suite));
        }
        self.list
    }

    /// The recursion is as deep as `xml` allows.
    fn add_children(&mut self, parent: &Element, around: &Around) -> Result<(), String> {
        let mut suite_start = self.list.len();
        for element in &parent.children {
            if element.name != "testcase" {
                self.add_children(element, &around.enter(element))?;
                continue;
            }
            let is_blamed = verdict::of_fixture(element, parent).is_some_and(|(failure, scope)| {
                let start = match scope {
                    Scope::Suite => &mut suite_start,
                    Scope::Program => &mut self.program_start,
                };
                let start = std::mem::replace(start, self.list.len());
                self.blame(start, element, failure)
            });
            if is_blamed {
                continue;
            } else if self.list.len() == MAX_CASES {
                return Err(format!("it has more than {MAX_CASES} cases"));
            }
            let case = self.case(element, around);
            self.list.push(case);
        }
        Ok(())
    }

    /// Puts the `failure` of a `fixture` on the cases from the number `start` on, if any of them ran.
    fn blame(&mut self, start: usize, fixture: &Element, failure: &Element) -> bool {
        // Newer versions of Node say which file each case is from. GoogleTest names none for a fixture.
        let file = fixture
            .attribute("file")
            .map(|file| text::brief(file, LONGEST_NAME));
        let is_affected = |case: &Case| file.is_none() || case.file == file;
        // Skipped cases, as after a failed set-up, would hide the failure.
        let mut affected = self.list[start..].iter().filter(|case| is_affected(case));
        if affected.all(|case| case.status == Status::Skipped) {
            return false;
        }
        let (reason, trace) = self.explain(fixture, failure);
        let message = format!("The set-up or teardown around this case failed: {reason}.");
        Shared { message, trace }.apply(
            self.list[start..]
                .iter_mut()
                .filter(|case| is_affected(case)),
        );
        true
    }

    fn case(&mut self, element: &Element, around: &Around) -> Case {
        let seconds = element
            .attribute("time")
            .and_then(|time| time.parse().ok())
            .filter(|it| (0.0..1e9).contains(it));
        let (status, message, trace) = match verdict::of_case(element) {
            verdict::Verdict::Passed => (Status::Passed, "Passed.".into(), Feedback::default()),
            verdict::Verdict::Skipped => (
                Status::Skipped,
                "The case was skipped, so it earns nothing.".into(),
                Feedback::default(),
            ),
            verdict::Verdict::Failed(failure) => {
                let (reason, trace) = self.explain(element, failure);
                (Status::Failed, format!("The case failed: {reason}."), trace)
            }
        };
        Case {
            id: self.id(element, around),
            status,
            message,
            trace,
            wall_ms: seconds.unwrap_or(0.0) * 1e3,
            file: element
                .attribute("file")
                .map(|file| text::brief(file, LONGEST_NAME)),
            is_disabled: element.attribute("status") == Some("disabled"),
            is_in_node_suite: around.is_node && !around.suites.is_empty(),
        }
    }

    fn id(&mut self, element: &Element, around: &Around) -> String {
        let class = match element.attribute("classname") {
            // Node gives all cases this class, so that only their suites tell them apart.
            Some("test")
                if around.is_node && !around.suites.is_empty() && !self.keeps_old_names =>
            {
                around.suites.strip_suffix('.')
            }
            class => class,
        };
        let names: Vec<_> = [class, element.attribute("name")]
            .into_iter()
            .flatten()
            .filter(|it| !it.is_empty())
            .collect();
        let whole = without_source_folder(&names.join("."));
        let id = text::brief(
            text::without_folder(whole.as_bytes(), self.dir),
            LONGEST_NAME,
        );
        let id = Some(id.trim())
            .filter(|id| !id.is_empty())
            .unwrap_or("case");
        match self
            .seen
            .entry(id.into())
            .and_modify(|count| *count += 1)
            .or_insert(1)
        {
            1 => id.into(),
            count => format!("{id} ({count})"),
        }
    }

    /// The reason in a few words, and the details.
    fn explain(&mut self, case: &Element, failure: &Element) -> (String, Feedback) {
        let plain = |said: &str| {
            text::without_folder(&text::without_colour(said.as_bytes()), self.dir).into_owned()
        };
        let mut trace = Feedback::default();
        self.failures += 1;
        if self.failures <= MAX_TRACES {
            trace.code("Details", plain(&verdict::details(failure)), 30);
            for (stream, title) in [("system-out", "Output"), ("system-err", "Error output")] {
                trace.code(title, plain(case.text_of(stream).unwrap_or_default()), 15);
            }
        }
        let reason = verdict::reason(failure);
        (text::brief(plain(reason.trim_end_matches('.')), 200), trace)
    }
}

impl Around {
    fn enter(&self, element: &Element) -> Self {
        let name = element
            .attribute("name")
            .filter(|_| element.name == "testsuite");
        // Where the summary is cut off, only Node's suites have all of these.
        let is_node = self.is_node
            || ["disabled", "errors", "hostname"]
                .iter()
                .all(|key| element.attribute(key).is_some())
                && element
                    .children
                    .iter()
                    .any(|case| case.attribute("classname") == Some("test"));
        let suites = match name {
            Some(name) if self.suites.len() < LONGEST_NAME => {
                format!("{}{}.", self.suites, text::brief(name, LONGEST_NAME))
            }
            _ => self.suites.clone(),
        };
        Self { is_node, suites }
    }
}

impl Shared {
    /// Fails those of `cases` that have passed. The first of them shows the details.
    fn apply<'a>(mut self, cases: impl Iterator<Item = &'a mut Case>) {
        for case in cases.filter(|case| case.status == Status::Passed) {
            (case.status, case.message) = (Status::Failed, self.message.clone());
            case.trace = std::mem::take(&mut self.trace);
        }
    }
}

/// doctest's class is the source file, as the compiler was given it. CMake gives an absolute path.
fn without_source_folder(id: &str) -> String {
    static FOLDER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^/(?:[^/]*/)*?([^/]+\.(?:cpp|cc|cxx|c\+\+|C|cu|h|hh|hpp|hxx)\.)")
            .expect("a valid pattern")
    });
    if id.starts_with('/') {
        FOLDER.replace(id, "$1").into()
    } else {
        id.into()
    }
}
