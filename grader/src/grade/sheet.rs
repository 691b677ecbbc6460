//! What is known of one part so far, and the results that follow from it.

use std::collections::BTreeMap;

use super::gates::{self, Gate};
use super::judge::Judged;
use super::schedule::At;
use super::{Options, build, groups, leaderboard};
use crate::checks::missing::Symptoms;
use crate::checks::step::blank;
use crate::model::assignment::Part;
use crate::model::groups::Member;
use crate::model::results::{Results, Status, TestResult};
use crate::model::test::{Kind, Test};
use crate::support::code_spans::trusted;

pub const UNFINISHED: &str = "The grader was stopped before this could finish.";

pub struct Sheet<'a> {
    pub part: &'a Part,
    pub refusal: Option<String>,
    pub notes: Vec<String>,
    pub build: Option<TestResult>,
    pub build_symptoms: Symptoms,
    pub sources: Vec<TestResult>,
    pub steps: BTreeMap<At, Judged>,
    /// For each name in `needs`, how many of its first members are known to have passed.
    pub passed_members: BTreeMap<String, usize>,
    /// Gives a result to whatever has none.
    pub gate: Gate,
}

/// A test, and its results so far.
pub struct Row<'a> {
    pub at: At,
    pub test: &'a Test,
    /// `--only` does not leave it out.
    pub is_asked: bool,
    pub results: Vec<TestResult>,
}

impl<'a> Sheet<'a> {
    pub fn new(part: &'a Part) -> Self {
        Self {
            part,
            refusal: None,
            notes: Vec::new(),
            build: None,
            build_symptoms: Symptoms::default(),
            sources: Vec::new(),
            steps: BTreeMap::new(),
            passed_members: BTreeMap::new(),
            gate: Gate::Closed(UNFINISHED.into()),
        }
    }

    pub fn add_to(&self, results: &mut Results, options: &Options) {
        let Self { part, gate, .. } = self;
        for note in self.refusal.iter().chain(&self.notes) {
            if !results.notes.contains(note) {
                results.notes.push(note.clone());
                results
                    .format_errors
                    .extend(self.refusal.clone().filter(|refusal| refusal == note));
            }
        }
        let build = part.build.iter().map(|step| {
            self.build
                .clone()
                .unwrap_or_else(|| gate.apply(build::blank(step, part)))
        });
        let unchecked = part
            .sources
            .iter()
            .skip(self.sources.len())
            .map(|rule| gate.apply(gates::blank(rule, part)));
        results
            .tests
            .extend(build.chain(self.sources.iter().cloned()).chain(unchecked));
        // Staff wrote these names. A report in the sandbox can give its cases any other.
        let tests = part.steps().flat_map(|step| &step.tests);
        let named = (tests.map(|test| blank(test, part)))
            .chain(part.build.iter().map(|it| build::blank(it, part)))
            .chain(part.sources.iter().map(|it| gates::blank(it, part)));
        for result in named {
            results.code_spans.settle(&mut trusted(&result.name));
        }
        let mut rows = self.rows(options);
        groups::settle(&mut rows, &part.prefix);
        results.leaderboard.extend(leaderboard::entries(&rows));
        for row in rows {
            // A fault in what the asked tests rest on must not look like the student's failure.
            let is_shown = |it: &TestResult| {
                row.is_asked || it.status == Status::Error && part.relies_on(row.test)
            };
            results
                .tests
                .extend(row.results.into_iter().filter(is_shown));
        }
    }

    /// A suite's cases fail with the cause of a build that stopped them.
    fn unrun(&self, test: &Test) -> TestResult {
        let (blank, goes_on) = (
            blank(test, self.part),
            self.part.build.iter().any(|it| it.goes_on),
        );
        match self
            .build
            .as_ref()
            .filter(|build| build.status == Status::Failed && !goes_on)
        {
            Some(build) if matches!(test.kind, Kind::Case(_)) => {
                blank.with(Status::Failed, &build.message)
            }
            _ => self.gate.apply(blank),
        }
    }

    fn rows(&self, options: &Options) -> Vec<Row<'a>> {
        let (part, mut rows) = (self.part, Vec::new());
        for (job, steps) in part.jobs.iter().map(|job| &job.steps).enumerate() {
            for (step, keys) in steps.iter().enumerate() {
                let at = At { job, step };
                let asked = options.selection([keys].into_iter(), part);
                for (index, (_, is_asked)) in asked.enumerate() {
                    let test = &keys.tests[index];
                    let results = match self.steps.get(&at) {
                        Some(judged) => judged.results[index].clone(),
                        None => vec![self.unrun(test)],
                    };
                    rows.push(Row {
                        at,
                        test,
                        is_asked,
                        results,
                    });
                }
            }
        }
        rows
    }

    /// Whether all that `name` stands for in a test's `needs` has passed.
    pub fn has_passed(&mut self, name: &str) -> bool {
        let members = self.part.needs.members_of(name);
        let known = self.passed_members.get(name).copied().unwrap_or_default();
        let more = members[known..]
            .iter()
            .take_while(|member| all_passed(self.results_of(**member)));
        let passed = known + more.count();
        self.passed_members.insert(name.into(), passed);
        passed == members.len()
    }

    fn results_of(&self, member: Member) -> &[TestResult] {
        match member {
            Member::Build => self.build.as_slice(),
            Member::Source(index) => self.sources.get(index..=index).unwrap_or_default(),
            Member::Test { job, step, test } => self
                .steps
                .get(&At { job, step })
                .map_or(&[], |it| &it.results[test]),
        }
    }
}

pub fn all_passed(results: &[TestResult]) -> bool {
    !results.is_empty() && results.iter().all(|it| it.status == Status::Passed)
}
