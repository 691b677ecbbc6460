//! The result of one student in one task, as it is stored.
//!
//! The file has a line of JSON for the summary, one for the details and, for an assignment, one for the whole results. So a class
//! can be ranked without reading anyone's output.

use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::feedback::{Feedback, Section};
use crate::model::last_line::LastLine;
use crate::model::results::Results;
use crate::support::code_spans::CodeSpans;
use crate::support::error::{Context, Result};
use crate::support::files::write_atomically_with;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    /// Stands for the commit and the tests: while it is the same, there is nothing to grade again.
    pub key: String,
    pub commit: String,
    pub graded_at: Timestamp,
    pub files_preserved: bool,
    /// Why the student's work gave no score.
    pub error: Option<String>,
    pub all: Tally,
    /// Less the tests that students may not see.
    pub visible: Tally,
    pub tests: Vec<Mark>,
    /// For staff: what went wrong, cut short.
    pub excerpt: String,
    /// Of the excerpt, and of the tests' names and failures.
    #[serde(default, skip_serializing_if = "CodeSpans::is_empty")]
    pub code_spans: CodeSpans,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Details {
    pub stdout: String,
    pub data: Value,
}

#[derive(Default)]
pub struct Record {
    pub summary: Summary,
    pub details: Details,
    pub whole: Option<Whole>,
}

/// An assignment's results. Their own JSON keeps only the text of each test's output, so its layout is beside them.
#[derive(Serialize, Deserialize)]
pub struct Whole {
    results: Results,
    outputs: Vec<Vec<Section>>,
    #[serde(default, skip_serializing_if = "CodeSpans::is_empty")]
    code_spans: CodeSpans,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    pub name: String,
    pub passed: bool,
    pub visible: bool,
    /// How it failed, in words that are the same for everyone who failed in this way.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub failure: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: u64,
    pub total: u64,
    pub score: f64,
    pub max_score: f64,
    pub total_ms: f64,
    /// How many times `total_ms` is the sum of.
    pub timed: u64,
}

impl Tally {
    /// One point for each test.
    pub fn new(
        LastLine {
            passed,
            total,
            times,
        }: &LastLine,
    ) -> Self {
        let (passed, total) = (u64::from(*passed), u64::from(*total));
        let (total_ms, timed) = (times.iter().sum(), times.len() as u64);
        Self {
            passed,
            total,
            score: passed as f64,
            max_score: total as f64,
            total_ms,
            timed,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed + other.passed,
            total: self.total + other.total,
            score: self.score + other.score,
            max_score: self.max_score + other.max_score,
            total_ms: self.total_ms + other.total_ms,
            timed: self.timed + other.timed,
        }
    }

    pub fn runtime(&self) -> Option<f64> {
        (self.timed > 0).then(|| self.total_ms / self.timed as f64)
    }
}

impl Record {
    pub fn failed(error: impl Into<String>) -> Self {
        Self {
            summary: Summary {
                error: Some(error.into()),
                ..Summary::default()
            },
            ..Self::default()
        }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_atomically_with(path, 0o600, |out| {
            serde_json::to_writer(&mut *out, &self.summary)?;
            out.write_all(b"\n")?;
            serde_json::to_writer(&mut *out, &self.details)?;
            if let Some(whole) = &self.whole {
                out.write_all(b"\n")?;
                serde_json::to_writer(&mut *out, whole)?;
            }
            out.write_all(b"\n")
        })
    }
}

impl Summary {
    /// A file that a power cut has left incomplete counts as absent, and is made again.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let read = || -> io::Result<_> {
            let (mut reader, mut line) = (BufReader::new(File::open(path)?), Vec::new());
            reader.read_until(b'\n', &mut line)?;
            let is_whole = !reader.fill_buf()?.is_empty() && ends_a_line(reader.get_ref())?;
            Ok(serde_json::from_slice(&line).ok().filter(|_| is_whole))
        };
        match read() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.or_fault(format_args!("cannot read {}", path.display())),
        }
    }
}

fn ends_a_line(file: &File) -> io::Result<bool> {
    let mut last = [0];
    std::os::unix::fs::FileExt::read_exact_at(
        file,
        &mut last,
        file.metadata()?.len().saturating_sub(1),
    )?;
    Ok(last == *b"\n")
}

fn read_line<T: DeserializeOwned>(path: &Path, index: usize) -> io::Result<Option<T>> {
    let (mut reader, mut line) = (BufReader::new(File::open(path)?), Vec::new());
    (0..index).try_for_each(|_| reader.skip_until(b'\n').map(drop))?;
    reader.read_until(b'\n', &mut line)?;
    Ok((!line.is_empty())
        .then(|| serde_json::from_slice(&line))
        .transpose()?)
}

impl Details {
    pub fn read(path: &Path) -> io::Result<Self> {
        read_line(path, 1).map(Option::unwrap_or_default)
    }
}

impl Whole {
    pub fn new(mut results: Results) -> Self {
        let outputs = results
            .tests
            .iter_mut()
            .map(|test| std::mem::take(&mut test.output.0));
        Self {
            outputs: outputs.collect(),
            code_spans: std::mem::take(&mut results.code_spans),
            results,
        }
    }

    /// `None` for a test script, and for a result that was stored without them.
    pub fn read(path: &Path) -> io::Result<Option<Results>> {
        Ok(read_line(path, 2)?.map(
            |Self {
                 mut results,
                 outputs,
                 code_spans,
             }| {
                results.code_spans = code_spans;
                for (test, output) in results.tests.iter_mut().zip(outputs) {
                    test.output = Feedback(output);
                }
                results
            },
        ))
    }
}
