//! The manual's commands, run as they are written.

use e2e::{Done, Host, Json, REPO, World, json, on};

use crate::courses::{autograding_json, diff_engine, tritongrader};
use crate::{LAPTOP, assert_mentions, guide, write_all};

fn follow(w: &World, page: &str) -> Done {
    w.call(&[
        "sh",
        "-ec",
        &guide::commands(&w.read(format!("{REPO}/docs/{page}.md")), false),
    ])
    .ok()
}

#[test]
fn authoring() {
    on(LAPTOP, |w| {
        follow(w, "authoring");
        assert!(w.exists("autograder.zip"));
    });
}

#[test]
fn gradescope_with_its_tables() {
    on(LAPTOP, |w| {
        follow(w, "gradescope");
        let page = w.read(format!("{REPO}/docs/gradescope.md"));
        let tables: String = page
            .split("```toml\n")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap())
            .collect();
        write_all(
            w,
            "hw",
            &[
                (
                    "assignment.toml",
                    &format!("[[test]]\nrun = 'true'\n{tables}"),
                ),
                ("more-setup.sh", ""),
            ],
        );
        w.call(&["grader", "run", "hw", "hw1/reference"]).ok();
    });
}

#[test]
fn prairielearn() {
    on(LAPTOP, |w| {
        follow(w, "prairielearn");
        assert_eq!(
            w.list("course/questions/largest"),
            ["info.json", "question.html", "tests"]
        );
        assert_mentions(
            &w.read("course/questions/largest/info.json"),
            &["prairielearn/grader-python"],
        );
    });
}

#[test]
fn classroom50() {
    on(&[Host::Ubuntu], |w| {
        follow(w, "classroom50");
        Json::parse(&w.read("checkout/result.json")).has(json!({"score": 10, "max-score": 10}));
        assert_mentions(&w.read("checkout/release-body.md"), &["Score: 10/10"]);
        assert_eq!(
            w.list("classroom50/cs1/autograders/hw1"),
            ["assignment.toml", "autograder.py", "grader-bin"]
        );
    });
}

#[test]
fn moving_from_the_diff_engine() {
    on(LAPTOP, |w| {
        write_all(w, "old-course", diff_engine::COURSE);
        follow(w, "moving-from-diff-engine");
    });
}

#[test]
fn moving_from_tritongrader() {
    on(LAPTOP, |w| {
        write_all(w, "old-course", tritongrader::COURSE);
        w.write("solution/twice.sh", tritongrader::SOLUTION);
        follow(w, "moving-from-tritongrader");
    });
}

#[test]
fn moving_from_autograding_json() {
    on(LAPTOP, |w| {
        w.write(
            "old-course/.github/classroom/autograding.json",
            autograding_json::tests().to_string(),
        );
        w.write("solution/greet.sh", autograding_json::SOLUTION);
        follow(w, "moving-from-autograding-json");
    });
}
