//! Late penalties and submission limits on Gradescope.
//!
//! Everything is reckoned from the submission's own time and never from the clock, so a regrade gives the same answer.

mod history;

#[cfg(test)]
mod tests;

use std::path::Path;

use serde_json::{Map, Value, json};

use history::{History, Ledger};

use crate::model::policy::{Late, Policy, late_score};
use crate::support::error::{Context, Result};
use crate::support::files::read_staff_text;

/// The submission that is being graded, and those before it.
pub struct Attempt {
    history: Result<History>,
}

impl Attempt {
    /// Reads `submission_metadata.json`. Without it no rule applies, and the results say why.
    pub fn read(path: &Path) -> Self {
        let history =
            read_staff_text(path).and_then(|text| History::parse(&text).or_fault(path.display()));
        Self { history }
    }

    /// The whole results file, if this submission is over the limit and must not be graded.
    pub fn refusal(&self, policy: &Policy) -> Option<Value> {
        let (limit, history) = (
            policy.submission_limit.as_ref()?,
            self.history.as_ref().ok()?,
        );
        let next = limit.next_allowed(&history.attempts(), history.submitted.instant)?;
        let mut results = json!({
            "output_format": "text",
            "output": format!(
                "This submission was not graded: {limit}. It does not count as an attempt, and you keep your last score. {}",
                match next {
                    Some(next) => format!("You can submit again from {}.", history.submitted.show(next)),
                    None => "You have no attempts left.".into(),
                }
            ),
            "score": history.standing_score().unwrap_or(0.0),
        });
        match history.standing_results() {
            Some(earlier) => carry_over(earlier, &mut results),
            None => hide_total(&mut results),
        }
        history.ledger(false).store(&mut results);
        Some(results)
    }

    /// Applies the late penalty to a results file, and notes in it what later submissions need to know.
    pub fn finish(&self, policy: &Policy, results: &mut Value, is_fault: bool) {
        let history = match &self.history {
            Ok(history) => history,
            Err(cause) => {
                if policy.late.is_some() || policy.submission_limit.is_some() {
                    announce(
                        results,
                        &format!(
                            "For staff: no late penalty or submission limit was applied: {cause}"
                        ),
                    );
                }
                return Ledger::without_history(is_fault).store(results);
            }
        };
        if let Some(late) = &policy.late {
            penalise(late, history, results);
        }
        if is_fault {
            keep_standing_score(history, results);
        }
        if let Some(limit) = &policy.submission_limit {
            let notice = if is_fault {
                "This submission does not count as an attempt.".into()
            } else {
                let used = limit
                    .counted(&history.attempts(), history.submitted.instant)
                    .len()
                    + 1;
                format!("This is attempt {used}: {limit}.")
            };
            announce(results, &notice);
        }
        history.ledger(is_fault).store(results);
    }
}

fn penalise(late: &Late, history: &History, results: &mut Value) {
    let Some(due) = history.due else {
        return announce(
            results,
            "For staff: no late penalty was applied, because Gradescope gave no due date.",
        );
    };
    let percent = late.percent_off(history.submitted.instant.duration_since(due));
    if percent == 0.0 {
        return;
    }
    results["score"] = json!(late_score(total(results), percent, history.best_score()));
    // No score is named, since hidden tests are part of it.
    let earlier = (history.best_score() > 0.0).then_some(
        " It never takes the score below what an earlier submission earned. If an earlier submission was better, you can \
         activate that one under Submission History."
    );
    let notice = format!(
        "This submission is late: it was due at {} and arrived at {}. The penalty is {percent}% of its score.{}",
        history.submitted.show(due),
        history.submitted.show(history.submitted.instant),
        earlier.unwrap_or_default(),
    );
    announce(results, &notice);
}

/// Gradescope makes the newest submission the active one, so a fault of ours would otherwise wipe out a score.
fn keep_standing_score(history: &History, results: &mut Value) {
    if let Some(standing) = history
        .standing_score()
        .filter(|standing| *standing > total(results))
    {
        results["score"] = json!(standing);
        hide_total(results);
    }
    if history.standing_score().is_some() {
        announce(
            results,
            "The grader's fault does not lower the score that you had.",
        );
    }
}

fn total(results: &Value) -> f64 {
    let tests = results["tests"].as_array().into_iter().flatten();
    results["score"]
        .as_f64()
        .unwrap_or_else(|| tests.filter_map(|test| test["score"].as_f64()).sum())
}

/// An earlier score may include hidden tests, and Gradescope shows the total unless some test is hidden.
fn hide_total(results: &mut Value) {
    let marker = json!({"name": "The score is an earlier submission's", "status": "passed", "visibility": "hidden"});
    match results["tests"].as_array_mut() {
        Some(tests) => tests.push(marker),
        None => results["tests"] = json!([marker]),
    }
}

fn carry_over(earlier: &Map<String, Value>, results: &mut Value) {
    for key in [
        "tests",
        "leaderboard",
        "visibility",
        "test_output_format",
        "test_name_format",
    ] {
        if let Some(mut value) = earlier.get(key).filter(|value| !value.is_null()).cloned() {
            // Gradescope hands results back with a null for each field that they lacked.
            for entry in value
                .as_array_mut()
                .into_iter()
                .flatten()
                .filter_map(Value::as_object_mut)
            {
                entry.retain(|_, field| !field.is_null());
            }
            results[key] = value;
        }
    }
}

fn announce(results: &mut Value, notice: &str) {
    let output = format!(
        "{notice}\n\n{}",
        results["output"].as_str().unwrap_or_default()
    );
    results["output"] = json!(output.trim_end());
}
