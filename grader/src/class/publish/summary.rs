//! What a run says at its end: students' failures apart from ours, and whose score changed.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use super::handback::Instructions;
use super::standing::Entry;
use crate::class::config::Assignment;
use crate::class::fetch::Fetched;
use crate::class::record::Whole;
use crate::class::state::Problem;
use crate::model::results::Status;
use crate::support::text;

/// What happened in this run, by assignment.
#[derive(Default)]
pub struct Report(HashMap<String, Events>);

#[derive(Default)]
struct Events {
    /// How many results were due; `None` if nothing was fetched.
    due: Option<usize>,
    active_tasks: Vec<String>,
    notes: Vec<String>,
    faults: Vec<String>,
    changes: Vec<String>,
    instructions: Instructions,
}

impl Report {
    fn of(&mut self, assignment: &str) -> &mut Events {
        self.0.entry(assignment.into()).or_default()
    }

    pub fn fault(&mut self, assignment: &Assignment, cause: &str) {
        self.of(&assignment.name).faults.push(cause.into());
    }

    pub fn fetched(&mut self, assignment: &Assignment, fetched: &Fetched) {
        let events = self.of(&assignment.name);
        events.due = Some(fetched.work.iter().map(|(_, units)| units.len()).sum());
        events.active_tasks = fetched
            .work
            .iter()
            .map(|(task, _)| task.name.clone())
            .collect();
        events.notes.clone_from(&fetched.notes);
        if fetched.is_cut_off {
            events
                .faults
                .push("no repository could be reached; check the network and the token".into());
        }
    }

    pub fn wrote_similarity(&mut self, assignment: &Assignment, folder: &Path) {
        let folder = folder.display();
        let note = format!(
            "The students' own files are in {folder}: give JPlag that folder, or Dolos {folder}/info.csv"
        );
        self.of(&assignment.name).notes.push(note);
    }

    pub fn handed_back(&mut self, assignment: &str, instructions: Instructions) {
        self.of(assignment).instructions = instructions;
    }

    pub fn changed(&mut self, assignment: &str, student: &str, from: &str, to: &str) {
        self.of(assignment)
            .changes
            .push(format!("{student}: {from} -> {to}"));
    }

    /// The text for one assignment, and whether any of it was our fault.
    pub fn summarise(&mut self, name: &str, entries: &[&Entry]) -> (String, bool) {
        let mut events = std::mem::take(self.of(name));
        let mut absent = Vec::new();
        let (mut failures, mut not_fetched, mut ungraded) = (Vec::new(), Vec::new(), 0);
        for entry in entries {
            if entry.adjustment.is_some() && entry.score().is_none() {
                let unused = "has no score to adjust; to give them one, use the column `score`";
                events.notes.push(format!("{} {unused}", entry.label()));
            }
            for part in entry
                .parts
                .iter()
                .filter(|part| events.active_tasks.contains(&part.task))
            {
                let kept = if part.result.is_some() {
                    " (their earlier result is still used)"
                } else {
                    ""
                };
                match &part.problem {
                    Some(Problem::Absent) => absent.push(format!("{}{kept}", entry.label())),
                    Some(Problem::NotFetched(cause)) => {
                        not_fetched.push(format!("{}{kept}: {cause}", entry.label()))
                    }
                    Some(Problem::Fault(cause)) => {
                        events.faults.push(format!(
                            "{} / {}{kept}: {cause}",
                            part.task,
                            entry.label()
                        ));
                        ungraded += 1;
                    }
                    None => failures.extend(
                        part.error()
                            .map(|cause| format!("{} / {}: {cause}", part.task, entry.label())),
                    ),
                }
            }
        }
        let zeros = entries.iter().filter_map(|entry| zero(entry)).collect();
        not_fetched.dedup();
        absent.dedup();
        let steps = (1..).zip(&events.instructions.steps);
        let steps = steps
            .map(|(number, step)| format!("{number}. {step}"))
            .collect();

        let is_perfect = |entry: &&&Entry| {
            !entry.has_error() && entry.tally().passed == entry.tally().total.max(1)
        };
        let mut out = format!(
            "{}: {}",
            text::one_line(name),
            text::count(entries.len(), "student")
        );
        let _ = write!(
            out,
            ", {} passing every test; ",
            entries.iter().filter(is_perfect).count()
        );
        out += &match events.due {
            Some(0) => "nothing new to grade\n".into(),
            Some(due) => format!(
                "{}\n",
                text::count(due.saturating_sub(ungraded), "new result")
            ),
            None if events.faults.is_empty() => "skipped\n".into(),
            None => "not graded\n".to_owned(),
        };
        for (heading, lines) in [
            (
                "Submissions that score 0 because they could not be tested",
                &failures,
            ),
            ("Submissions that earned no points", &zeros),
            ("Submissions that could not be fetched", &not_fetched),
            ("Students who handed in nothing", &absent),
            (
                "Faults of the grader or the machine, which you should fix before you run this again",
                &events.faults,
            ),
            ("Scores that changed", &events.changes),
            ("Notes", &events.notes),
            (
                "Grades that are left out of the upload, or that you should check afterwards",
                &events.instructions.exceptions,
            ),
            (
                "To return the grades and feedback, follow these steps in order",
                &steps,
            ),
        ] {
            if !lines.is_empty() {
                let _ = writeln!(out, "  {heading} ({}):", lines.len());
                lines
                    .iter()
                    .for_each(|line| out += &format!("    {}\n", text::brief(line, 600)));
            }
        }
        (out, !events.faults.is_empty())
    }
}

/// With the cause, since that is often a slip such as a wrong file name.
fn zero(entry: &Entry) -> Option<String> {
    if entry.current_score()? > 0.0 || entry.max_score()? == 0.0 || entry.has_error() {
        return None;
    }
    let cause = entry.parts.iter().find_map(|part| {
        let tests = Whole::read(&part.path).ok()??.tests;
        let first = tests.into_iter().find(|it| it.status != Status::Passed)?;
        Some(format!(": {}", first.message))
    });
    Some(entry.label() + &cause.unwrap_or_default())
}
