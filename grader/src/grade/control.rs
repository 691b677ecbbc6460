//! Decides whose fault a failure is.
//!
//! When a step has failed in a way that the machine could have caused, the same step is run on the reference. If that
//! fails too, the fault is ours. Without a reference, the tools that staff's own text names are looked up instead.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::gates::Gate;
use super::pass::Pass;
use super::schedule::At;
use super::sheet::Sheet;
use super::{Options, reference};
use crate::checks::missing::{Lookup, StaffText};
use crate::checks::step::stopped;
use crate::model::assignment::{Assignment, Part};
use crate::model::results::{Status, TestResult};
use crate::model::test::Kind;
use crate::process::company::Company;
use crate::process::sandbox::{Sandbox, Settings, Stop};
use crate::support::code_spans::plain;
use crate::support::error::{Error, Result};
use crate::support::files::write_atomically;

/// The control's own time, where the submission's is limited. It fits in what a class adds to a SLURM job's limit.
const TIME: Duration = Duration::from_secs(90);

/// A job of a part by its number, or `None` for the build.
type Subject = Option<usize>;

/// A result that may not be the submission's doing.
#[derive(Serialize, Deserialize)]
struct Doubt {
    /// The numbers of its step in the job, and of its test in the step.
    place: (usize, usize),
    name: String,
    /// What is missing, if something is.
    lack: Option<String>,
    /// The tool is in a branch, which the reference may not take.
    is_conditional: bool,
    /// The reference should pass it, since it has points or holds up the rest.
    matters: bool,
    /// For staff.
    account: String,
}

/// For each subject, the reference's doubts. `None` where the reference could not be run that far.
type Answers = BTreeMap<Subject, Option<Vec<Doubt>>>;

pub struct Control<'a> {
    pub assignment: &'a Assignment,
    pub options: &'a Options,
    /// The submission's, in which the reference gets a turn alone.
    pub company: &'a Company,
    pub uses_reference: bool,
}

impl Control<'_> {
    /// Turns the failures that are not the submission's doing into faults. Its directories must be gone by now.
    pub fn review(&self, sheets: &mut [Sheet]) -> Result<()> {
        let is_suspect = |sheet: &Sheet| {
            let of_steps = sheet
                .steps
                .values()
                .map(|it| (&it.symptoms, it.results.iter().flatten().any(has_failed)));
            let of_build = (&sheet.build_symptoms, sheet.build.iter().any(has_failed));
            of_steps
                .chain([of_build])
                .any(|(symptoms, failed)| failed || symptoms.has_complaints())
        };
        if !sheets.iter().any(is_suspect) {
            return Ok(());
        }
        let sandbox = self.sandbox(Duration::MAX)?;
        let mut lookup = Lookup::new(&sandbox);
        for sheet in sheets {
            let doubts = doubts(sheet, &mut lookup);
            let answers =
                self.answers(sheet.part, doubts.keys().copied().collect(), &mut lookup)?;
            // The build comes first, and its fault leaves no other result.
            for (subject, doubts) in doubts {
                let answer = answers.get(&subject).and_then(Option::as_deref);
                for doubt in doubts {
                    if let Some(cause) = fault(&doubt, answer) {
                        mark(sheet, subject, &doubt, Error::Fault(cause).into());
                    }
                }
            }
        }
        Ok(())
    }

    fn sandbox(&self, time: Duration) -> Result<Sandbox> {
        let mut sandbox = Sandbox::new(
            self.assignment,
            &[],
            &Settings {
                time_budget: Some(time),
                company: None,
                ..self.options.sandbox.clone()
            },
        )?;
        sandbox.commentary.set_owner("control");
        Ok(sandbox)
    }

    /// A class keeps them, so that each is worked out once.
    fn answers(
        &self,
        part: &Part,
        mut subjects: Vec<Subject>,
        lookup: &mut Lookup,
    ) -> Result<Answers> {
        let mut answers = Answers::new();
        let number = self
            .assignment
            .parts
            .iter()
            .position(|it| std::ptr::eq(it, part))
            .unwrap_or_default();
        let file = |subject: Subject| {
            let name = subject.map_or("build".into(), |job| job.to_string());
            self.options
                .controls
                .as_ref()
                .map(|folder| folder.join(format!("control-{number}-{name}.json")))
        };
        let mut recall = |subjects: &mut Vec<Subject>| {
            subjects.retain(|&subject| {
                let kept = file(subject)
                    .and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
                kept.map(|answer| answers.insert(subject, answer)).is_none()
            });
            subjects.is_empty()
        };
        if !self.uses_reference || part.reference.is_none() || recall(&mut subjects) {
            return Ok(answers);
        }
        let _turn = self.company.enter_alone()?;
        if recall(&mut subjects) {
            return Ok(answers);
        }
        for (subject, answer) in self.run_reference(part, subjects, lookup)? {
            if let Some((file, text)) = file(subject).zip(serde_json::to_vec(&answer).ok()) {
                // Another worker would only have to work it out again.
                _ = write_atomically(&file, &text);
            }
            answers.insert(subject, answer);
        }
        Ok(answers)
    }

    fn run_reference(
        &self,
        part: &Part,
        subjects: Vec<Subject>,
        lookup: &mut Lookup,
    ) -> Result<Answers> {
        let own_budget = self.assignment.time_budget.and_then(|budget| budget.0);
        let sandbox = self.sandbox(
            self.options
                .sandbox
                .time_budget
                .or(own_budget)
                .map_or(Duration::MAX, |_| TIME),
        )?;
        let (submission, sheets) = (
            Mutex::new(reference(part)?),
            Mutex::new(vec![Sheet::new(part)]),
        );
        let chosen = super::with_predecessors(part, |job| subjects.contains(&Some(job)));
        Pass {
            sheets: &sheets,
            sandbox: &sandbox,
            workers: 1,
            changed: &|| (),
            explains: false,
            heeds_needs: false,
            keeper: None,
        }
        .run(vec![(&submission, chosen)])?;
        let sheet = sheets.into_inner().expect("no worker panicked").remove(0);

        let mut doubts = doubts(&sheet, lookup);
        let was_judged =
            |result: &TestResult| matches!(result.status, Status::Passed | Status::Failed);
        let answer = |subject: Subject| {
            let has_run = match subject {
                None => sheet.build.as_ref().is_some_and(was_judged),
                Some(job) => sheet
                    .steps
                    .iter()
                    .any(|(at, it)| at.job == job && it.results.iter().flatten().any(was_judged)),
            };
            (
                subject,
                has_run.then(|| doubts.remove(&subject).unwrap_or_default()),
            )
        };
        Ok(subjects.into_iter().map(answer).collect())
    }
}

fn has_failed(result: &TestResult) -> bool {
    result.status == Status::Failed
}

fn doubts(sheet: &Sheet, lookup: &mut Lookup) -> BTreeMap<Subject, Vec<Doubt>> {
    let (part, mut doubts) = (sheet.part, BTreeMap::<_, Vec<_>>::new());
    let mut add = |subject, place, result: &TestResult, lack: Option<(String, bool)>, matters| {
        if lack.is_some() || result.is_doubtful && matters {
            doubts.entry(subject).or_default().push(Doubt {
                place,
                name: result.name.clone(),
                is_conditional: lack.as_ref().is_some_and(|lack| lack.1),
                lack: lack.map(|lack| lack.0),
                matters,
                account: plain(&format!("{}\n{}", result.message, result.output)),
            });
        }
    };
    // The student's files may have replaced the part's.
    let of_part = if part.submission.replaces_supplied {
        &[]
    } else {
        &part.supplied[..]
    };
    if let Some((build, result)) = part.build.as_ref().zip(sheet.build.as_ref()) {
        let text = StaffText {
            command: &build.run,
            options: &build.options,
            supplied: of_part,
        };
        let tool = lookup
            .missing_tool(text, has_failed(result), &sheet.build_symptoms)
            .filter(|_| has_failed(result));
        add(
            None,
            (0, 0),
            result,
            tool.map(|it| (it.advice(), it.is_conditional)),
            !build.goes_on || build.points > 0.0,
        );
    }
    for (at, judged) in &sheet.steps {
        let job = &part.jobs[at.job];
        let supplied = [of_part, &job.supplied].concat();
        // A test rests on the set-up lines before it.
        let lines = sheet.steps.range(At { step: 0, ..*at }..=*at);
        let lines: Vec<_> = lines
            .filter(|(line, it)| *line == at || it.results.is_empty())
            .collect();
        for (index, (test, results)) in job.steps[at.step]
            .tests
            .iter()
            .zip(&judged.results)
            .enumerate()
        {
            let (options, mut lacks) = (&job.steps[at.step].options, [None, None]);
            for result in results
                .iter()
                .filter(|result| result.status != Status::Error)
            {
                let lack = lacks[usize::from(has_failed(result))].get_or_insert_with(|| {
                    let tool = lines.iter().find_map(|(line, it)| {
                        let step = &job.steps[line.step];
                        step.commands().find_map(|command| {
                            let text = StaffText {
                                command: command.text(),
                                options: &step.options,
                                supplied: &supplied,
                            };
                            lookup.missing_tool(text, has_failed(result), &it.symptoms)
                        })
                    });
                    let needs_valgrind = matches!(test.kind, Kind::Memory(_)) && result.is_doubtful;
                    tool.map(|it| (it.advice(), it.is_conditional)).or_else(|| {
                        let is_broken = needs_valgrind
                            && lookup
                                .fails("valgrind --command-line-only=yes --vgdb=no true", options);
                        is_broken.then(|| {
                            (
                                "valgrind cannot run any program here: try `valgrind true`".into(),
                                false,
                            )
                        })
                    })
                });
                // A failure with words for staff is a fault, unless the reference shows otherwise.
                let lack = lack
                    .clone()
                    .or(result.staff_output.clone().map(|cause| (cause, false)));
                add(
                    Some(at.job),
                    (at.step, index),
                    result,
                    lack,
                    result.max_score > 0.0,
                );
            }
        }
    }
    doubts
}

/// Why `doubt` is our fault, if it is. `answer` has the reference's doubts about the same subject.
fn fault(doubt: &Doubt, answer: Option<&[Doubt]>) -> Option<String> {
    let Some(answer) = answer else {
        return doubt.lack.clone();
    };
    match answer
        .iter()
        .find(|its| (its.place, &its.name) == (doubt.place, &doubt.name))
    {
        Some(its) if its.lack.is_some() => its.lack.clone(),
        // Only the first line reaches a class's grades file.
        Some(its) if its.matters => Some(format!(
            "the reference solution fails this too, so the machine or the assignment is at fault\n{}",
            its.account
        )),
        _ => doubt.lack.clone().filter(|_| doubt.is_conditional),
    }
}

fn mark(sheet: &mut Sheet, subject: Subject, doubt: &Doubt, fault: Stop) {
    let results = match subject {
        None => {
            sheet.gate = Gate::Stopped(fault.clone());
            sheet.sources.clear();
            sheet.steps.clear();
            sheet.build.as_mut_slice()
        }
        Some(job) => match sheet.steps.get_mut(&At {
            job,
            step: doubt.place.0,
        }) {
            Some(judged) => &mut judged.results[doubt.place.1][..],
            None => return,
        },
    };
    for result in results
        .iter_mut()
        .filter(|result| result.name == doubt.name)
    {
        *result = stopped(
            TestResult::new(&result.name, result.max_score, result.visibility),
            &fault,
        );
    }
}
