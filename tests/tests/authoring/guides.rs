//! The manual's commands and the sample workflow, run as they are written.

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

#[test]
fn the_workflow_packages_what_passes_and_fails_for_the_rest() {
    on(&[Host::Ubuntu], |w| {
        let workflow = w.read(format!("{REPO}/examples/workflows/check.yml"));
        let steps: Vec<_> = workflow
            .split("run: |\n")
            .skip(1)
            .map(|rest| rest.split("\n\n").next().unwrap())
            .collect();
        w.sh("grader init good --language python && cp -r good bad && cp bad/samples/*/* bad/reference").ok();
        w.sh(&format!(
            "mkdir tools temp && tar -cf - -C {}/.. $(basename {0}) | gzip -1 >tools/grader.tar.gz",
            e2e::DIST
        ))
        .ok();

        let step = |index: usize| w.call(&["bash", "-ec", steps[index]]);
        step(0)
            .env("RUNNER_TEMP", format!("{}/temp", e2e::WORK))
            .env("GITHUB_PATH", "path")
            .ok();
        let done = step(1)
            .env("PATH", format!("{}:/usr/bin:/bin", w.read("path").trim()))
            .run();
        assert_eq!(
            (done.code, w.list("zips")),
            (1, vec!["good.zip".into()]),
            "{done}"
        );
        assert_mentions(&(done.stdout + &done.stderr), &["negative numbers"]);
    });
}
