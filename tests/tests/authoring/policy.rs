use e2e::{Host, Value, json, on};

use crate::{assert_mentions, write_all};

const ASSIGNMENT: &str = r#"
[[test]]
run = "cat answer"
checker = "sh judge.sh"
points = 100

[late]
percent = 10
per = "1d"

[submission_limit]
count = 2
per = "24h"
"#;

#[test]
fn one_students_week() {
    on(&[Host::Gradescope], |w| {
        // The submission is its own score, and an empty one breaks the checker.
        let judge = r#"echo "{\"passed\": false, \"score\": $(cat "$GRADER_WORKDIR/answer")}""#;
        write_all(
            w,
            "/autograder/source",
            &[("assignment.toml", ASSIGNMENT), ("judge.sh", judge)],
        );
        let mut previous: Vec<Value> = Vec::new();
        for (time, answer, score, words) in [
            ("01T10:00", "0.5", 50.0, "attempt 1"),
            ("01T11:00", "", 50.0, "does not count"),
            ("01T12:00", "0.8", 80.0, "attempt 2"),
            ("01T13:00", "1", 80.0, "again from 2030-03-02 10:00"),
            ("02T10:30", "0.85", 80.0, "penalty is 10%"),
            ("02T13:00", "1", 90.0, "penalty is 10%"),
        ] {
            let time = format!("2030-03-{time}:00.123456-08:00");
            let due = json!({"due_date": "2030-03-01T23:00:00.000000-08:00"});
            let metadata =
                json!({"created_at": time, "assignment": due, "previous_submissions": previous});
            w.write("/autograder/submission_metadata.json", metadata.to_string());
            w.write("/autograder/submission/answer", answer);
            w.call(&["grader", "gradescope"]).cwd("/autograder").ok();

            let results = e2e::Json::parse(&w.read("/autograder/results/results.json"));
            let total = results["score"]
                .as_f64()
                .or(results["tests"][0]["score"].as_f64());
            assert_eq!(total, Some(score), "{time}: {results}");
            assert_mentions(results.text("output"), &[words]);
            previous
                .iter_mut()
                .for_each(|entry| drop(entry["results"].take()));
            previous.push(
                json!({"submission_time": time, "score": score.to_string(), "results": *results}),
            );
        }
    });
}
