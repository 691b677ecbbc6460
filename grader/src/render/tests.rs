use proptest::prelude::*;

use super::*;
use crate::support::code_spans::{code, trusted};

fn results(tests: impl IntoIterator<Item = TestResult>) -> Results {
    let mut results = Results {
        tests: tests.into_iter().collect(),
        ..Results::new("x")
    };
    results.add_up();
    results
}

fn json(results: &Results, format: Format) -> (usize, Value) {
    let text = render(results, format, Style::default());
    (text.len(), serde_json::from_str(&text).unwrap())
}

#[test]
fn size_limits_count_after_escaping_and_cost_no_points() {
    let test = |name: &str, output: String| TestResult {
        output: output.into(),
        ..TestResult::new(name, 1.0, Visibility::Visible).with(Status::Passed, "")
    };
    let wordy = results(vec![test("t", "\"\n".repeat(60_000)); 12]);
    let many = results(vec![test(&"\"".repeat(500), String::new()); 2200]);
    for results in [wordy, many] {
        for (format, limit, points) in [
            (Format::Prairielearn, 1 << 20, "points"),
            (Format::Gradescope, 2 << 20, "score"),
        ] {
            let (size, json) = json(&results, format);
            let tests = json["tests"].as_array().unwrap();
            assert!(
                size <= limit
                    && tests
                        .iter()
                        .all(|test| test["output"].as_str().unwrap().len() < 100_000)
            );
            assert_eq!(
                tests
                    .iter()
                    .map(|test| test[points].as_f64().unwrap())
                    .sum::<f64>(),
                results.score
            );
        }
    }
}

#[test]
fn a_release_body_fits_github_and_keeps_every_reason() {
    let test = TestResult {
        output: "x\n".repeat(60_000).into(),
        ..TestResult::new("t", 1.0, Visibility::Visible).with(Status::Failed, "The reason.")
    };
    let body = classroom50::release_body(&results(vec![test; 5]));
    assert!(body.len() < 125_000, "{}", body.len());
    assert_eq!(body.matches("The reason.").count(), 5);
}

#[test]
fn the_smallest_miss_keeps_the_total_below_full_marks() {
    let nearly = TestResult {
        score: 1.0 - 1e-9,
        ..TestResult::new("t", 1.0, Visibility::Visible)
    };
    let text = render(&results([nearly]), Format::Text, Style::default());
    assert!(text.contains("Score: 0.999999/1"), "{text}");
}

/// Backticks, markup, and guesses at the marks of a code span.
const STUDENTS_TEXT: &str =
    "(`|<code>|</code>|</p>|&lt;|[a-z\"'<&]|`[\u{E0100}-\u{E01EF}]{4}){0,12}";

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_students_text_neither_makes_nor_breaks_a_code_span(
        before in STUDENTS_TEXT, inside in STUDENTS_TEXT, after in STUDENTS_TEXT,
    ) {
        let sentence = format!("[{before}{}{after}{}]", code(&inside), trusted("`<ours>`"));
        let mut test = TestResult::new("t", 1.0, Visibility::Visible).with(Status::Failed, &sentence);
        test.output.prose("", &sentence);
        let mut results = results([test]);
        results.settle_code_spans();
        prop_assert_eq!(&results.tests[0].message, &format!("[{before}`{inside}`{after}`<ours>`]"));

        let escaped = |text: &str| text.chars().map(|c| match c {
            '"' | '&' | '\'' | '<' | '>' => format!("&#{};", u32::from(c)),
            _ => c.into(),
        }).collect::<String>();
        let [before, inside, after] = [before, inside, after].map(|it| escaped(&it));
        let wanted = format!(">[{before}<code>{inside}</code>{after}<code>&#60;ours&#62;</code>]</p>");
        let page = render(&results, Format::Html, Style::default());
        prop_assert_eq!((page.matches(&wanted).count(), page.matches("<code>").count()), (2, 4), "{}", page);
    }

    #[test]
    fn whole_scores_add_up_and_are_full_only_if_earned(tests in prop::collection::vec((1..40u8, any::<bool>()), 1..12)) {
        let test = |(tenths, passed): &(u8, bool)| {
            TestResult::new("t", f64::from(*tenths) / 10.0, Visibility::Visible).with(if *passed { Status::Passed } else { Status::Failed }, "")
        };
        let results = results(tests.iter().map(test));
        let (_, json) = json(&results, Format::Classroom50);
        let (score, max) = (json["score"].as_i64().unwrap(), json["max-score"].as_i64().unwrap());
        prop_assert_eq!(json["tests"].as_array().unwrap().iter().map(|test| test["score"].as_i64().unwrap()).sum::<i64>(), score);
        prop_assert!((max as f64 - results.max_score).abs() <= 0.5001 && (score as f64 - results.score).abs() <= 1.5);
        prop_assert!(max == 0 || (score == max) == tests.iter().all(|(_, passed)| *passed));
        prop_assert!(results.score > 0.0 || score == 0);
    }

    #[test]
    fn shares_add_up_to_the_whole(points in 1..100u8, cases in 1..200usize) {
        let share = TestResult::new("t", f64::from(points) / cases as f64, Visibility::Visible).with(Status::Passed, "");
        prop_assert_eq!(results(vec![share; cases]).score, f64::from(points));
    }
}
