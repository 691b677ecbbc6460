//! The half of a source rule that runs in the sandbox, in the directory of the student's files.

use std::collections::{BTreeMap, BTreeSet};

use super::compiler::{Place, Unit, line_marker};
use super::syntax::{Reference, base_name, outline};
use super::{Finding, Inspection, headers};
use crate::support::error::Result;
use crate::support::text;

const MAX_FINDINGS: usize = 100;

/// What all the student's files come to.
#[derive(Default)]
struct Program {
    sources: BTreeMap<String, String>,
    includes: Vec<(String, Place)>,
    references: Vec<(Reference, Place)>,
    definitions: Vec<(String, Place)>,
}

pub fn run(inspection: &Inspection) -> Result<Vec<Finding>> {
    let units: Vec<Unit> = inspection
        .files
        .iter()
        .map(|file| Unit::new(file, inspection))
        .collect();
    let mut program = Program::default();
    for unit in &units {
        if let Err(detail) = program.add(unit)? {
            let sentence = format!(
                "{} cannot be checked, because it does not compile",
                unit.file
            );
            return Ok(vec![Finding {
                sentence,
                detail: text::excerpt(detail, 15),
            }]);
        }
    }

    let mut broken: BTreeSet<(Place, String)> = BTreeSet::new();
    for (file, source) in &program.sources {
        let markers = source
            .lines()
            .zip(1..)
            .filter(|(text, _)| line_marker(text).is_some());
        let sentence = "has a line marker, which would hide code from this check";
        broken.extend(markers.map(|(_, line)| {
            (
                Place {
                    file: file.clone(),
                    line,
                },
                sentence.into(),
            )
        }));
    }
    for (header, place) in &program.includes {
        if let Some(why) = headers::objection(header, place, inspection) {
            broken.insert((place.clone(), format!("includes {header}, which {why}")));
        }
    }
    for (reference, place) in &program.references {
        if let Some(name) = program.banned(reference, inspection) {
            broken.insert((place.clone(), format!("uses {name}, which is not allowed")));
        }
    }
    let mut findings: Vec<_> = broken
        .iter()
        .take(MAX_FINDINGS)
        .map(|(place, what)| program.finding(place, what))
        .collect();
    findings.extend(program.missing_functions(&units, &inspection.required_functions)?);
    Ok(findings)
}

impl Program {
    /// Reads a unit twice: as the compiler does, which sees through macros, and as it is written, which sees into
    /// the branches that other flags would take.
    fn add(&mut self, unit: &Unit) -> Result<Result<(), String>> {
        let expanded = match unit.expand()? {
            Ok(expanded) => expanded,
            Err(said) => return Ok(Err(said)),
        };
        let found = outline(&expanded.text, unit.is_cpp);
        let place = |row: usize| expanded.places[row.min(expanded.places.len() - 1)].clone();
        self.definitions.extend(
            found
                .definitions
                .into_iter()
                .map(|(name, row)| (name, place(row))),
        );
        self.references.extend(
            found
                .references
                .into_iter()
                .map(|it| (place(it.row), it))
                .map(|(place, it)| (it, place)),
        );

        let places = expanded
            .places
            .iter()
            .chain(expanded.includes.iter().map(|(_, place)| place));
        let files: BTreeSet<&str> = places
            .map(|place| place.file.as_str())
            .chain([unit.file])
            .collect();
        let mut calls = Vec::new();
        let mut macros = BTreeSet::new();
        for file in files {
            let source =
                String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned();
            let found = outline(&source, unit.is_cpp);
            let place = |row: usize| Place {
                file: file.into(),
                line: row + 1,
            };
            self.includes.extend(
                found
                    .includes
                    .into_iter()
                    .map(|(header, row)| (header, place(row))),
            );
            calls.extend(
                found
                    .references
                    .into_iter()
                    .filter(|it| it.is_call)
                    .map(|it| (place(it.row), it)),
            );
            macros.extend(found.macros);
            self.sources.insert(file.into(), source);
        }
        self.references.extend(
            calls
                .into_iter()
                .filter(|(_, it)| !macros.contains(&it.name))
                .map(|(place, it)| (it, place)),
        );
        self.includes.extend(expanded.includes);
        Ok(Ok(()))
    }

    fn finding(&self, place: &Place, what: &str) -> Finding {
        let line = self
            .sources
            .get(&place.file)
            .and_then(|source| source.lines().nth(place.line.checked_sub(1)?));
        let sentence = text::brief(format!("{}:{} {what}", place.file, place.line), 400);
        Finding {
            sentence,
            detail: text::brief(line.unwrap_or_default().trim(), 200),
        }
    }

    /// The banned function that `reference` is to. The student's own function of that name is not it.
    fn banned<'a>(&self, reference: &Reference, inspection: &'a Inspection) -> Option<&'a String> {
        let name = base_name(&reference.name);
        let banned = inspection
            .banned_functions
            .iter()
            .find(|it| base_name(it) == name.trim_start_matches("__builtin_"))?;
        let is_standard = reference.name.trim_start_matches("::").starts_with("std::");
        (is_standard
            || !self
                .definitions
                .iter()
                .any(|(own, _)| base_name(own) == name))
        .then_some(banned)
    }

    fn missing_functions(&self, units: &[Unit], required: &[String]) -> Result<Vec<Finding>> {
        let prototypes: Vec<(&str, &str)> = required
            .iter()
            .filter(|it| it.contains('('))
            .map(|it| (name_in(it), it.as_str()))
            .collect();
        let mut defined = BTreeSet::new();
        for unit in units {
            if defined.len() < prototypes.len() {
                defined.extend(
                    prototypes
                        .iter()
                        .zip(unit.defines(&prototypes)?)
                        .filter(|(_, yes)| *yes)
                        .map(|(it, _)| it.1),
                );
            }
        }
        let missing = required
            .iter()
            .filter(|wanted| !defined.contains(wanted.as_str()))
            .filter_map(|wanted| {
                let name = name_in(wanted);
                match self
                    .definitions
                    .iter()
                    .find(|(own, _)| own == name || own.ends_with(&format!("::{name}")))
                {
                    Some(_) if !wanted.contains('(') => None,
                    Some((_, place)) => Some(self.finding(
                        place,
                        &format!("defines {name} with other types than `{wanted}`"),
                    )),
                    None => Some(Finding {
                        sentence: format!("The function `{wanted}` is not defined"),
                        detail: String::new(),
                    }),
                }
            });
        Ok(missing.collect())
    }
}

/// `twice` in `int twice(int)`.
fn name_in(prototype: &str) -> &str {
    let head = prototype.split('(').next().unwrap_or(prototype).trim();
    let end = head.find("operator").unwrap_or(head.len());
    &head[head[..end].rfind([' ', '*', '&']).map_or(0, |at| at + 1)..]
}
