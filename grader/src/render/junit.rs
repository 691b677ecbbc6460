//! JUnit XML, for CI systems.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Property, Report, TestCase, TestCaseStatus, TestSuite};

use super::headlines;
use crate::model::results::{Results, Status};
use crate::support::text;

pub(super) fn render(results: &Results) -> String {
    let time = |wall_ms: f64| Duration::try_from_secs_f64(wall_ms / 1e3).unwrap_or_default();
    let mut suite = TestSuite::new(results.name.as_str());
    suite
        .set_time(time(results.wall_ms))
        .set_system_out(headlines(results).join("\n"));
    suite.add_properties(scores(results.score, results.max_score));
    for test in &results.tests {
        let mut status = match test.status {
            Status::Passed => TestCaseStatus::success(),
            Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
            Status::Skipped => TestCaseStatus::skipped(),
        };
        status
            .set_message(test.message.as_str())
            .set_description(test.output.to_string());
        let mut case = TestCase::new(test.name.as_str(), status);
        case.set_classname(results.name.as_str())
            .set_time(time(test.wall_ms));
        case.add_properties(scores(test.score, test.max_score));
        suite.add_test_case(case);
    }
    let mut report = Report::new(results.name.as_str());
    report.add_test_suite(suite);
    report.to_string().expect("a string takes anything")
}

fn scores(score: f64, max_score: f64) -> [Property; 2] {
    let [score, max_score] = text::score(score, max_score);
    [
        Property::new("score", score),
        Property::new("max_score", max_score),
    ]
}
