//! `grades_file`, written one student at a time, since it holds everyone's output.

use std::io::{self, Write};

use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::standing::{Entry, Part, Standing};
use crate::class::config::GradesFormat;
use crate::class::record::Details;
use crate::model::disclosure;

const TASK_FIELDS: [&str; 5] = ["status", "error", "stdout", "avg_runtime", "data"];

pub fn write(out: &mut dyn Write, standings: &[Standing], format: GradesFormat) -> io::Result<()> {
    let assignments = standings
        .iter()
        .map(|standing| (&standing.name, Entries(&standing.entries, format)));
    serde_json::Serializer::pretty(&mut *out).collect_map(assignments)?;
    out.write_all(b"\n")
}

struct Entries<'a>(&'a [Entry], GradesFormat);

impl Serialize for Entries<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.0.len()))?;
        for entry in self.0 {
            let by_task = entry
                .parts
                .iter()
                .map(|part| Ok((part.task.clone(), task(entry, part)?)));
            let by_task = by_task
                .collect::<io::Result<_>>()
                .map_err(S::Error::custom)?;
            let mut fields = match self.1 {
                GradesFormat::Flat => flat(entry, by_task),
                GradesFormat::PerTask => per_task(entry, by_task),
            };
            let warning = entry.joined(|part| Some(disclosure::fault(&part.warning()?).into()));
            if !warning.is_empty() {
                fields["warning"] = warning.into();
            }
            if entry.has_namesake {
                fields["id"] = entry.id.as_str().into();
            }
            list.serialize_element(&fields)?;
        }
        list.end()
    }
}

fn status(has_error: bool) -> &'static str {
    if has_error { "error" } else { "graded" }
}

/// This file often ends up on a web site.
fn error(part: &Part) -> Option<String> {
    let error = part.error()?;
    Some(
        if part.result.is_some() {
            error
        } else {
            disclosure::fault(error)
        }
        .into(),
    )
}

fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

fn task(entry: &Entry, part: &Part) -> io::Result<Value> {
    let details = if part.result.is_some() {
        Details::read(&part.path)?
    } else {
        Details::default()
    };
    let mut fields = json!({
        "name": entry.name,
        "commit_hash": short(part.result.as_ref().map_or(&entry.commit, |result| &result.commit)),
        "status": status(part.error().is_some()),
        "error": error(part).unwrap_or_default(),
        "stdout": null,
        "avg_runtime": part.tally().runtime().unwrap_or_default(),
    });
    (fields["stdout"], fields["data"]) = (details.stdout.into(), details.data);
    Ok(fields)
}

fn flat(entry: &Entry, by_task: Map<String, Value>) -> Value {
    let tally = entry.tally();
    let graded: Vec<&Value> = by_task
        .values()
        .map(|task| &task["data"])
        .filter(|data| !data.is_null())
        .collect();
    let data = match graded[..] {
        [] => Value::Null,
        [only] => only.clone(),
        _ => {
            let times: Vec<_> = graded
                .iter()
                .filter_map(|data| data["times"].as_array())
                .flatten()
                .collect();
            let mut sum = json!({"passed": tally.passed, "total": tally.total, "times": times});
            if graded.iter().any(|data| data.get("max_score").is_some()) {
                (sum["score"], sum["max_score"]) = (tally.score.into(), tally.max_score.into());
            }
            sum
        }
    };
    let mut stdout = String::new();
    for output in by_task
        .values()
        .filter_map(|task| task["stdout"].as_str())
        .filter(|output| !output.is_empty())
    {
        stdout += if stdout.is_empty() || stdout.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        stdout += output;
    }
    Value::from_iter([
        ("name", entry.name.as_str().into()),
        ("commit_hash", short(&entry.commit).into()),
        ("status", status(entry.has_error()).into()),
        ("error", entry.joined(error).into()),
        ("stdout", stdout.into()),
        ("avg_runtime", tally.runtime().unwrap_or_default().into()),
        ("data", data),
        ("by_task", by_task.into()),
    ])
}

fn per_task(entry: &Entry, mut by_task: Map<String, Value>) -> Value {
    let mut fields = json!({"name": entry.name, "commit_hash": entry.commit, "tasks": Vec::from_iter(by_task.keys())});
    for field in TASK_FIELDS {
        fields[field] = by_task
            .iter_mut()
            .map(|(name, task)| (name.clone(), task[field].take()))
            .collect();
    }
    fields
}
