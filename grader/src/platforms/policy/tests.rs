use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::policy::SubmissionLimit;

const HOUR: i64 = 3600;

/// A time, in seconds after the due date.
fn at(seconds: i64) -> String {
    let due: Timestamp = "2030-03-01T23:00:00-08:00".parse().unwrap();
    (due + SignedDuration::from_secs(seconds))
        .display_with_offset(jiff::tz::offset(-8))
        .to_string()
}

fn late(keys: &str) -> Policy {
    Policy {
        late: Some(toml::from_str(keys).unwrap()),
        submission_limit: None,
    }
}

fn limit(keys: &str) -> Policy {
    Policy {
        late: None,
        submission_limit: Some(toml::from_str(keys).unwrap()),
    }
}

fn attempt(metadata: &Value) -> Attempt {
    Attempt {
        history: History::parse(&metadata.to_string()).or_fault("metadata"),
    }
}

fn graded(score: f64) -> Value {
    json!({"tests": [{"name": "secret", "score": score, "max_score": 100, "visibility": "hidden"}]})
}

/// One student's submissions, kept as Gradescope keeps them.
#[derive(Default)]
struct Student {
    previous: Vec<Value>,
}

impl Student {
    fn metadata(&self, time: i64) -> Value {
        json!({"created_at": at(time), "assignment": {"due_date": at(0)}, "previous_submissions": self.previous})
    }

    fn add(&mut self, entry: Value) {
        if let Some(newest) = self.previous.last_mut() {
            newest["results"].take();
        }
        self.previous.push(entry);
    }

    /// `earned` is `None` for a fault. Returns whether the submission was let through, and its results.
    fn submit(&mut self, policy: &Policy, time: i64, earned: Option<f64>) -> (bool, Value) {
        let attempt = attempt(&self.metadata(time));
        let refusal = attempt.refusal(policy);
        let let_through = refusal.is_none();
        let results = refusal.unwrap_or_else(|| {
            let mut results = graded(earned.unwrap_or(0.0));
            attempt.finish(policy, &mut results, earned.is_none());
            results
        });
        self.add(json!({"submission_time": at(time), "score": total(&results).to_string(), "results": results}));
        (let_through, results)
    }
}

#[test]
fn takes_a_share_for_each_period_begun_after_the_grace() {
    let policy = late("percent = 10\nper = '1 Day'\ngrace = '5m'\nmax_percent = 25");
    for (time, score) in [
        (-1, 80.0),
        (300, 80.0),
        (301, 72.0),
        (24 * HOUR + 300, 72.0),
        (25 * HOUR, 64.0),
        (99 * HOUR, 60.0),
    ] {
        assert_eq!(
            total(&Student::default().submit(&policy, time, Some(80.0)).1),
            score,
            "{time}"
        );
    }
    let (_, results) = Student::default().submit(&late("percent = 50"), 99 * HOUR, Some(77.0));
    let output = results["output"].as_str().unwrap();
    assert_eq!(results["score"], 38.5);
    assert!(
        output.contains("due at 2030-03-01 23:00:00 (UTC-08:00)") && output.contains("50%"),
        "{output}"
    );
    assert!(
        !output.contains("77") && !output.contains("38.5"),
        "{output}"
    );
}

#[test]
fn a_members_extension_moves_the_groups_due_date() {
    let mut metadata = Student::default().metadata(HOUR);
    metadata["users"] =
        json!([{"assignment": {"due_date": at(0)}}, {"assignment": {"due_date": at(HOUR)}}, {}]);
    let mut results = graded(80.0);
    attempt(&metadata).finish(&late("percent = 50"), &mut results, false);
    assert_eq!(total(&results), 80.0);
}

#[test]
fn a_refusal_keeps_the_earlier_tests_hidden_and_says_when_to_return() {
    let (policy, mut student) = (limit("count = 1\nper = '2h'"), Student::default());
    student.submit(&policy, -3 * HOUR, Some(60.0));
    student.previous[0]["results"]["tests"][0]["tags"] = Value::Null;
    let (let_through, results) = student.submit(&policy, -2 * HOUR, Some(100.0));
    assert!(
        !let_through
            && results["output"]
                .as_str()
                .unwrap()
                .contains("from 2030-03-01 22:00:01"),
        "{results}"
    );
    assert_eq!(
        (&results["score"], &results["tests"]),
        (&json!(60.0), &graded(60.0)["tests"])
    );
}

#[test]
fn submissions_that_are_still_being_graded_count() {
    let (policy, mut student) = (limit("count = 2"), Student::default());
    student.submit(&policy, 0, Some(60.0));
    student.add(json!({"submission_time": at(1), "score": null, "results": {}}));
    let (let_through, results) = student.submit(&policy, 2, Some(100.0));
    assert_eq!(
        (
            let_through,
            total(&results),
            &results["tests"][0]["visibility"]
        ),
        (false, 60.0, &json!("hidden"))
    );
}

#[test]
fn a_broken_chain_of_ledgers_is_read_in_the_students_favour() {
    for failure in [
        json!({"autograder_error": true}),
        json!({"score": 0, "results": {"score": 0}}),
    ] {
        let (policy, mut student) = (limit("count = 1"), Student::default());
        student.submit(&policy, 0, None);
        student.add(failure);
        student.previous[1]["submission_time"] = json!(at(1));
        assert!(student.submit(&policy, 2, Some(1.0)).0);
        assert!(!student.submit(&policy, 3, Some(1.0)).0);
    }
}

#[test]
fn a_regrade_ignores_later_submissions() {
    let policy = Policy {
        late: late("percent = 50").late,
        ..limit("count = 1")
    };
    let mut student = Student::default();
    student.submit(&Policy::default(), 10, Some(100.0));
    student.submit(&Policy::default(), 20, Some(100.0));
    let (let_through, results) = student.submit(&policy, 10, Some(100.0));
    assert_eq!((let_through, total(&results)), (true, 50.0));
}

#[test]
fn unreadable_metadata_costs_the_student_nothing_and_is_named() {
    let policy = Policy {
        late: late("percent = 50").late,
        ..limit("count = 1")
    };
    let attempt = attempt(&json!({"created_at": "01/02/2030"}));
    let mut results = graded(80.0);
    attempt.finish(&policy, &mut results, false);
    assert!(
        attempt.refusal(&policy).is_none()
            && results["output"].as_str().unwrap().contains("01/02/2030")
    );
    assert_eq!(total(&results), 80.0);
}

#[test]
fn refuses_senseless_tables() {
    for keys in [
        "percent = 101",
        "percent = nan",
        "per = '1d'",
        "percent = 1\nper = '1'",
        "percent = 1\nper = '0s'",
    ] {
        assert!(toml::from_str::<Late>(keys).is_err(), "{keys}");
    }
    assert!(toml::from_str::<SubmissionLimit>("count = 0").is_err());
}

/// Gaps between submissions, and what each earns; `None` is a fault.
fn submissions() -> impl Strategy<Value = Vec<(i64, Option<f64>)>> {
    prop::collection::vec(
        (1..3 * HOUR, prop::option::weighted(0.8, 0.0..100.0)),
        1..30,
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn refuses_exactly_when_the_period_is_full(steps in submissions(), count in 1..4usize, hours in 1..8i64) {
        let policy = limit(&format!("count = {count}\nper = '{hours}h'"));
        let (mut student, mut time, mut standing, mut graded_at) = (Student::default(), 0, 0.0, Vec::new());
        for (gap, earned) in steps {
            time += gap;
            let (let_through, results) = student.submit(&policy, time, earned);
            prop_assert_eq!(let_through, graded_at.iter().filter(|&&then| time - then < hours * HOUR).count() < count);
            if let Some(earned) = earned.filter(|_| let_through) {
                graded_at.push(time);
                standing = earned;
            }
            prop_assert!((total(&results) - standing).abs() < 1e-9);
        }
    }

    #[test]
    fn lateness_neither_adds_points_nor_takes_earlier_ones(steps in submissions(), percent in 0.0..100.0) {
        let policy = late(&format!("percent = {percent:?}\nper = '5h'"));
        let (mut student, mut time, mut best) = (Student::default(), -10 * HOUR, 0.0f64);
        for (gap, earned) in steps.into_iter().filter_map(|(gap, earned)| Some((gap, earned?))) {
            time += gap;
            let score = total(&student.submit(&policy, time, Some(earned)).1);
            prop_assert!(score <= earned && score >= best.min(earned) && (time > 0 || score == earned));
            best = best.max(score);
        }
    }

    #[test]
    fn later_is_never_cheaper(first in -HOUR..900 * HOUR, wait in 0..900 * HOUR, percent in 0.0..100.0) {
        let late = late(&format!("percent = {percent:?}\nper = '1d'\ngrace = '1h'")).late.unwrap();
        let [sooner, later] = [first, first + wait].map(|time| late.percent_off(SignedDuration::from_secs(time)));
        prop_assert!(0.0 <= sooner && sooner <= later && later <= 100.0);
    }
}
