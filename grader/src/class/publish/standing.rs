//! A class's results, summed over its tasks and ranked.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::path::PathBuf;

use crate::class::adjustments::Adjustment;
use crate::class::record::{Summary, Tally};
use crate::class::state::{Problem, Register, State};
use crate::model::policy::late_score;
use crate::support::error::Result;
use crate::support::text;

/// One assignment. Its entries are in the order of rank.
pub struct Standing {
    pub name: String,
    pub tasks: Vec<String>,
    pub entries: Vec<Entry>,
    pub is_download: bool,
}

pub struct Entry {
    pub name: String,
    pub id: String,
    /// No other student has the same.
    pub key: String,
    pub has_namesake: bool,
    pub commit: String,
    pub parts: Vec<Part>,
    pub adjustment: Option<Adjustment>,
    /// What the assignment is worth for most of the class.
    usual_max_score: Option<f64>,
}

/// One task. With both a result and a problem, the result is an earlier run's, and stands.
pub struct Part {
    pub task: String,
    pub path: PathBuf,
    pub result: Option<Summary>,
    pub problem: Option<Problem>,
    /// For lateness.
    pub percent_off: f64,
}

impl Part {
    pub fn error(&self) -> Option<&str> {
        match &self.result {
            Some(result) => result.error.as_deref(),
            None => self.problem.as_ref().map(Problem::message),
        }
    }

    pub fn warning(&self) -> Option<String> {
        self.result
            .as_ref()
            .and(self.problem.as_ref())
            .map(|problem| format!("This is an earlier result. {}", problem.message()))
    }

    pub fn tally(&self) -> Tally {
        self.result
            .as_ref()
            .map(|result| result.all)
            .unwrap_or_default()
    }
}

impl Entry {
    pub fn tally(&self) -> Tally {
        self.parts
            .iter()
            .map(Part::tally)
            .fold(Tally::default(), Tally::plus)
    }

    pub fn visible_tally(&self) -> Tally {
        self.parts
            .iter()
            .filter_map(|part| Some(part.result.as_ref()?.visible))
            .fold(Tally::default(), Tally::plus)
    }

    pub fn has_error(&self) -> bool {
        self.parts.iter().any(|part| part.error().is_some())
    }

    /// The name, with the id where that could be another's.
    pub fn label(&self) -> String {
        match self.has_namesake {
            true => format!("{} ({})", self.name, self.id),
            false => self.name.clone(),
        }
    }

    /// Staff have replaced what the tests gave.
    pub fn has_set_score(&self) -> bool {
        self.adjustment
            .as_ref()
            .is_some_and(|it| it.score.is_some())
    }

    /// After the late penalty and the adjustment. `None` while a task has no result, so that a fault is never written down
    /// as a low score.
    pub fn score(&self) -> Option<f64> {
        let earned = |part: &Part| {
            let score = part.result.as_ref()?.all.score;
            Some(if part.percent_off > 0.0 {
                late_score(score, part.percent_off, 0.0)
            } else {
                score
            })
        };
        let earned = self.parts.iter().map(earned).sum();
        self.adjustment
            .as_ref()
            .map_or(earned, |it| it.apply(earned))
    }

    /// `None` also if it is an earlier result, shown in place of one that could not be had.
    pub fn current_score(&self) -> Option<f64> {
        let is_current = self.parts.iter().all(|part| part.problem.is_none());
        self.score().filter(|_| is_current || self.has_set_score())
    }

    /// Why the score is not what the tests gave, for the student and for staff.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = self.late_remarks();
        remarks.extend(self.adjustment.iter().flat_map(Adjustment::sentences));
        remarks
    }

    pub fn late_remarks(&self) -> Vec<String> {
        let late = self.joined(|part| {
            let is_penalised = part.percent_off > 0.0 && part.result.is_some();
            is_penalised.then(|| {
                format!(
                    "The work was late, which costs {}% of its score.",
                    part.percent_off
                )
            })
        });
        late.lines().map(text::one_line).collect()
    }

    /// `None` also where a task failed for the whole class, so that nothing says what it was worth.
    pub fn max_score(&self) -> Option<f64> {
        let is_known = |result: &Summary| result.error.is_none() || result.all.max_score > 0.0;
        self.parts
            .iter()
            .all(|part| part.result.as_ref().is_some_and(is_known))
            .then(|| self.tally().max_score)
            .or(self.usual_max_score.filter(|_| self.has_set_score()))
    }

    /// As the list of changes shows it.
    pub fn score_text(&self) -> Option<String> {
        let [score, of] = text::score(self.score()?, self.max_score().unwrap_or_default());
        Some(if self.has_error() && !self.has_set_score() {
            format!("{score} (error)")
        } else {
            format!("{score}/{of}")
        })
    }

    /// Each part's text, after its task's name where there are several.
    pub fn joined(&self, text: impl Fn(&Part) -> Option<String>) -> String {
        let label = |part: &Part| {
            if self.parts.len() > 1 {
                format!("{}: ", part.task)
            } else {
                String::new()
            }
        };
        self.parts
            .iter()
            .filter_map(|part| Some(label(part) + &text(part)?))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// Errors last; then most tests passed; then lowest mean time, with those that have none after their equals.
pub fn compare(
    (has_error, tally): (bool, Tally),
    (other_has_error, other): (bool, Tally),
) -> Ordering {
    let time = |tally: Tally| tally.runtime().unwrap_or(f64::INFINITY);
    has_error
        .cmp(&other_has_error)
        .then(other.passed.cmp(&tally.passed))
        .then(time(tally).total_cmp(&time(other)))
}

/// A script that fails says nothing of what it was worth, so that is taken from the class. Otherwise full marks in one
/// task and an error in another would look like full marks.
fn fill_in_max_score(entries: &mut [Entry], task: &str) {
    let parts = entries
        .iter_mut()
        .flat_map(|entry| &mut entry.parts)
        .filter(|part| part.task == task);
    let (failed, mut graded): (Vec<_>, Vec<_>) = parts
        .filter_map(|part| part.result.as_mut())
        .partition(|result| result.error.is_some() || result.all.total == 0);
    graded.sort_by(|one, other| one.all.max_score.total_cmp(&other.all.max_score));
    if let Some(usual) = graded.get(graded.len() / 2) {
        for result in failed {
            (result.all.max_score, result.visible.max_score) =
                (usual.all.max_score, usual.visible.max_score);
        }
    }
}

impl Standing {
    pub fn read(state: &State, register: &Register) -> Result<Self> {
        let tasks: Vec<String> = register
            .tasks
            .iter()
            .map(|(name, _)| name.clone())
            .collect();
        let (mut entries, mut names) = (Vec::new(), HashMap::<_, usize>::new());
        register
            .students
            .iter()
            .for_each(|it| *names.entry(&it.name).or_default() += 1);
        for student in &register.students {
            let mut parts = Vec::new();
            for task in &tasks {
                let path = state.result(&register.name, task, student.results_key());
                let (result, problem) =
                    (Summary::read(&path)?, student.problems.get(task).cloned());
                if result.is_some() || problem.is_some() {
                    parts.push(Part {
                        task: task.clone(),
                        path,
                        result,
                        problem,
                        percent_off: student.penalties.get(task).copied().unwrap_or_default(),
                    });
                }
            }
            let newest = parts
                .iter()
                .filter_map(|part| part.result.as_ref())
                .max_by_key(|result| result.graded_at);
            let commit = newest
                .map(|result| &result.commit)
                .or(student.pin.as_ref().map(|pin| &pin.commit));
            let commit = commit.cloned().unwrap_or_default();
            if !parts.is_empty() {
                entries.push(Entry {
                    name: student.name.clone(),
                    id: student.id.clone(),
                    key: student.key().into(),
                    has_namesake: names[&student.name] > 1,
                    commit,
                    parts,
                    adjustment: student.adjustment.clone(),
                    usual_max_score: None,
                });
            }
        }
        tasks
            .iter()
            .for_each(|task| fill_in_max_score(&mut entries, task));
        let mut known: Vec<f64> = entries.iter().filter_map(Entry::max_score).collect();
        known.sort_by(f64::total_cmp);
        for entry in &mut entries {
            entry.usual_max_score = known.get(known.len() / 2).copied();
        }
        let merit = |entry: &Entry| (entry.has_error(), entry.tally());
        entries.sort_by(|one, other| {
            compare(merit(one), merit(other)).then_with(|| one.name.cmp(&other.name))
        });
        Ok(Self {
            name: register.name.clone(),
            tasks,
            entries,
            is_download: register.is_download,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::last_line::LastLine;

    fn tally(passed: u32, times: &[f64]) -> Tally {
        Tally::new(&LastLine {
            passed,
            total: 9,
            times: times.into(),
        })
    }

    #[test]
    fn passing_counts_before_speed_and_errors_come_last() {
        let order = [
            (false, tally(2, &[0.0])),
            (false, tally(2, &[90.0])),
            (false, tally(2, &[])),
            (false, tally(1, &[1.0])),
            (false, tally(0, &[])),
            (true, tally(9, &[1.0])),
        ];
        assert!(order.is_sorted_by(|one, other| compare(*one, *other).is_lt()));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn tasks_add_up_like_one_list_of_times(
            one in prop::collection::vec(0.0..1e6, 0..5),
            other in prop::collection::vec(0.0..1e6, 0..5),
        ) {
            let (sum, whole) = (tally(1, &one).plus(tally(2, &other)), tally(3, &[one.clone(), other].concat()));
            prop_assert_eq!((sum.passed, sum.total, sum.timed), (3, 18, whole.timed));
            prop_assert!((sum.total_ms - whole.total_ms).abs() < 1e-6);
            prop_assert_eq!(Tally::default().plus(tally(1, &one)), tally(1, &one));
        }
    }
}
