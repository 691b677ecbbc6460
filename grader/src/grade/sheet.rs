//! What is known of one part so far, and the results that follow from it.

use std::collections::BTreeMap;

use super::gates::{self, Gate};
use super::judge::Judged;
use super::schedule::At;
use super::{Options, build};
use crate::checks::missing::Symptoms;
use crate::checks::step::blank;
use crate::model::assignment::Part;
use crate::model::results::{Ranking, Results, Status, TestResult};
use crate::model::test::{Kind, Test};
use crate::support::text;

pub const UNFINISHED: &str = "The grader was stopped before this could finish.";

pub struct Sheet<'a> {
    pub part: &'a Part,
    pub refusal: Option<String>,
    pub notes: Vec<String>,
    pub build: Option<TestResult>,
    pub build_symptoms: Symptoms,
    pub sources: Vec<TestResult>,
    pub steps: BTreeMap<At, Judged>,
    /// Gives a result to whatever has none.
    pub gate: Gate,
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
        for (job, steps) in part.jobs.iter().map(|job| &job.steps).enumerate() {
            for (step, keys) in steps.iter().enumerate() {
                let asked = options
                    .selection([keys].into_iter(), part)
                    .enumerate()
                    .filter(|(_, (_, asked))| *asked);
                for (index, (test, _)) in asked {
                    match self.steps.get(&At { job, step }) {
                        Some(judged) => {
                            results
                                .leaderboard
                                .extend(ranking(test, &judged.results[index]));
                            results.tests.extend_from_slice(&judged.results[index]);
                        }
                        None => results.tests.push(
                            match self
                                .build
                                .as_ref()
                                .filter(|build| build.status == Status::Failed)
                            {
                                Some(build)
                                    if matches!(test.kind, Kind::Case(_))
                                        && !part.build.iter().any(|it| it.goes_on) =>
                                {
                                    blank(test, part).with(Status::Failed, &build.message)
                                }
                                _ => gate.apply(blank(test, part)),
                            },
                        ),
                    }
                }
            }
        }
    }
}

fn ranking(test: &Test, results: &[TestResult]) -> Option<Ranking> {
    let timed = || results.iter().filter(|result| result.timed);
    let name = test
        .leaderboard
        .as_ref()
        .filter(|_| timed().count() > 0 && timed().all(|it| it.status == Status::Passed))?;
    let seconds = (timed().map(|result| result.wall_ms).sum::<f64>() * 10.0).round() / 1e4;
    Some(Ranking {
        name: text::one_line(name),
        value: seconds.into(),
        order: Some("asc".into()),
        visibility: test.visibility,
    })
}
