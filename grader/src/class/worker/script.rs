//! A task whose tests are a script, which gives its verdict on its last line.

use std::fs;
use std::io::Write;
use std::path::Path;

use runner::{Report, Request, Status};

use super::{staff_script, unpack};
use crate::checks::python_need;
use crate::class::batch::{Batch, Unit};
use crate::class::config::Confinement;
use crate::class::record::{Record, Tally};
use crate::class::state::private_folder;
use crate::model::last_line::LastLine;
use crate::model::results::Visibility;
use crate::process::company::{Company, Room, Signs};
use crate::process::python::{Python, Secrets, sets_path};
use crate::process::{launch, machine, surroundings};
use crate::support::error::{Context, Error, Result};
use crate::support::text;
use crate::support::tree;

pub fn grade(
    batch: &Batch,
    unit: &Unit,
    files: &Path,
    work: &Path,
    name: &str,
    confinement: Confinement,
) -> Result<Record> {
    let file = batch
        .company
        .clone()
        .unwrap_or_else(|| work.with_file_name("company"));
    let company = Company::new(file, true, false);
    company.fairly(Room::Shared(Visibility::Visible), true, || {
        let graded = tree::remove(work)
            .or_fault("cannot clear the work directory")
            .and_then(|()| private_folder(work))
            .and_then(|()| attempt(batch, unit, files, work, (name, confinement), &company));
        let signs = graded.as_ref().map_or(Signs::FAULT, |(_, signs)| *signs);
        // What it wrote must not be in the way of whoever comes next.
        if !batch.preserve_files {
            _ = tree::remove(work);
        }
        (graded.map(|(record, _)| record), signs)
    })?
}

fn attempt(
    batch: &Batch,
    unit: &Unit,
    files: &Path,
    work: &Path,
    (name, confinement): (&str, Confinement),
    company: &Company,
) -> Result<(Record, Signs)> {
    let mut script = batch.script(name);
    let content = fs::read(&script).or_fault(format_args!("cannot read {}", script.display()))?;
    let intake = unpack(
        files,
        work,
        &String::from_utf8_lossy(&content),
        unit.is_download,
        |folder| !unit.is_snapshot && !mentions(&content, folder),
    )?;
    if let Some(refusal) = intake.refusal {
        return Ok((Record::failed(refusal), Signs::default()));
    }
    // Staff code stays out of the work directory, where confined code could rewrite it while it runs.
    if confinement != Confinement::OwnCalls {
        tree::force_file(work, Path::new(name), 0o755, |file| {
            file.write_all(&content)
        })
        .or_fault("cannot copy the test script")?;
        script = work.join(name);
    }
    let names_its_interpreter = content.starts_with(b"#!") || content.starts_with(b"\x7fELF");
    let shell = (!names_its_interpreter).then(|| "bash".into());
    let mut request = Request::new(shell.into_iter().chain([script]));
    request.timeout = batch.timeout();
    let options = batch.overrides();
    surroundings::fix(&mut request, &options);
    // A script's own calls may run on other machines.
    if confinement == Confinement::Whole {
        machine::set_limits(&mut request, work);
    }
    options.apply(&mut request);

    let report = if confinement == Confinement::Whole {
        request.workdir = Some(work.into());
        surroundings::make_timeout_fair(&mut request);
        let scratch = work.parent().unwrap_or(work);
        let python = Python::of_caller(&Secrets::new(&options.hide, [files]), scratch)?;
        if !sets_path(&options.env) {
            python_need::check_script(&String::from_utf8_lossy(&content), &python)?;
        }
        python.open(&mut request);
        let mut programs = Vec::from_iter(python.programs(&request));
        programs.extend(surroundings::tell_runtimes(&mut request, scratch)?);
        launch::run_then(
            &request,
            launch::Launch {
                programs: &programs,
                ..Default::default()
            },
            |report| report,
        )?
    } else {
        staff_script::run(&request, work, confinement == Confinement::OwnCalls)?
    };
    if report.status == Status::StartFailed {
        return Err(Error::Fault(format!(
            "cannot start {name}: {}",
            report.message
        )));
    }
    request.workdir = Some(work.into());
    let (record, mut signs) = (
        judge(&report, &intake.notes),
        company.observe(&request, &report),
    );
    signs.has_failed =
        record.summary.error.is_some() || record.summary.all.passed < record.summary.all.total;
    Ok((record, signs))
}

/// Whether the script expects to find `folder`, which ends in a slash, in the submission.
fn mentions(script: &[u8], folder: &str) -> bool {
    let name = regex::escape(folder.trim_end_matches('/'));
    let pattern =
        format!(r#"(?m)^[^#\n]*(?:(?:^|[\s"'=]|\./){name}/|(?:cd|-C) ["']?(?:\./)?{name}\b)"#);
    regex::bytes::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(script))
}

fn judge(report: &Report, notes: &[String]) -> Record {
    let (stdout, stderr) = (&report.stdout.0, &report.stderr.0);
    let verdict = match report.exit_code {
        Some(0) => LastLine::parse(stdout),
        Some(code) => {
            let tail = &stderr[text::boundary(stderr, stderr.len().saturating_sub(1000))..];
            Err(format!(
                "The test script exited with status {code}. {}",
                text::visible(tail)
            )
            .trim_end()
            .into())
        }
        None => Err(report.message.clone()),
    };
    let mut record = match verdict {
        Ok(line) => {
            let mut record = Record::default();
            (record.summary.all, record.summary.visible) = (Tally::new(&line), Tally::new(&line));
            record.details.data = data(LastLine::find(stdout), &line);
            record
        }
        Err(error) => Record::failed(error),
    };
    if record.summary.error.is_some() || record.summary.all.passed < record.summary.all.total {
        let streams = [stdout, stderr].map(|stream| text::excerpt(stream, 24));
        let parts = notes
            .iter()
            .map(text::one_line)
            .chain(streams)
            .filter(|part| !part.is_empty());
        record.summary.excerpt = parts.collect::<Vec<_>>().join("\n");
    }
    record.details.stdout = report.stdout.text().into_owned();
    record
}

/// The whole line, with the script's further fields, unless it is nested so deeply that a reader might choke on it.
fn data(written: &[u8], line: &LastLine) -> serde_json::Value {
    fn depth(value: &serde_json::Value) -> usize {
        let items = value.as_array().into_iter().flatten();
        1 + items
            .chain(value.as_object().into_iter().flat_map(|map| map.values()))
            .map(depth)
            .max()
            .unwrap_or(0)
    }
    let whole = serde_json::from_slice(written)
        .ok()
        .filter(|whole| depth(whole) <= 32);
    let mut data =
        whole.unwrap_or_else(|| serde_json::json!({"passed": line.passed, "total": line.total}));
    if data["times"].is_null() {
        data["times"] = line.times.clone().into();
    }
    data
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_the_script_names_is_no_wrapper() {
        for script in [
            "gcc src/main.c",
            "cd src && make",
            "make -C ./src",
            "src/go.sh",
            "sh \"./src/go.sh\"",
        ] {
            assert!(mentions(script.as_bytes(), "src/"), "{script}");
        }
        for script in ["./src", "# see src/", "ls /usr/src/linux", "cd srcs"] {
            assert!(!mentions(script.as_bytes(), "src/"), "{script}");
        }
    }
}
