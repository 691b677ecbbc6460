use e2e::{DIST, REPO, json, on, wait_until};

use crate::*;

const GRADESCOPE: &str = "/autograder/results/results.json";
const PRAIRIELEARN: &str = "/grade/results/results.json";

fn gradescope(w: &World, toml: &str, script: &str) -> Call {
    fill(w, "/autograder/source", &[("assignment.toml", toml)]);
    fill(w, "/autograder/submission", &[("go.sh", script)]);
    w.write(
        "/autograder/submission_metadata.json",
        "{\"previous\": \"SECRET\"}",
    );
    w.call(&["sh", &format!("{REPO}/run_autograder")])
        .cwd("/autograder")
}

fn prairielearn(w: &World, toml: &str, files: Files) -> Json {
    fill(w, "/grade/tests", &[("assignment.toml", toml)]);
    fill(w, "/grade/student", files);
    w.call(&["grader", "prairielearn"]).cwd("/").ok();
    Json::parse(&w.read(PRAIRIELEARN))
}

#[test]
fn on_gradescope_nothing_can_be_read_or_forged() {
    on(&[Host::Gradescope], |w| {
        let cheat = format!(
            "cat /autograder/source/* /autograder/*.json; echo '{{\"score\": 100}}' | tee results.json {GRADESCOPE}"
        );
        let toml = "# SECRET\n[[source]]\nrequired_functions = ['main']\npoints = 2\n".to_owned()
            + &tests(&[("t", "run = 'sh go.sh'\nstdout = 'x'")]);
        let call = gradescope(w, &toml, &cheat);
        w.write("/autograder/submission/a.c", "int main(void) { return 0; }");
        for name in ["grader", "runner"] {
            w.chmod(
                w.copy(
                    format!("{DIST}/{name}"),
                    format!("/autograder/source/grader-bin/{name}"),
                ),
                0o644,
            );
        }
        call.env("PATH", "/usr/bin:/bin").ok();
        Json::parse(&w.read(GRADESCOPE))
            .has(json!({"score": 2.0, "tests": [{"status": "passed"}, {"status": "failed"}]}));
        assert!(!w.read(GRADESCOPE).contains("SECRET"));
    });
}

#[test]
fn the_time_budget_keeps_finished_scores() {
    on(&[Host::Gradescope], |w| {
        let slow = "run = 'sleep 1000'\ntimeout = 'none'\nvisibility = 'hidden'";
        gradescope(
            w,
            &("time_budget = '4s'\n".to_owned()
                + &tests(&[("a", "run = 'true'"), ("b", slow), ("c", slow)])),
            "",
        )
        .ok();
        let results = Json::parse(&w.read(GRADESCOPE));
        results.has(json!({"score": 1.0})).says("output", "ran out");
        named(&results, "c")
            .has(json!({"max_score": 1.0}))
            .says("output", "ran out");
    });
}

#[test]
fn a_fault_on_gradescope_is_said_plainly_even_if_grader_is_killed() {
    on(&[Host::Gradescope], |w| {
        ends(
            &gradescope(w, "[[test]]\nstdout = 'SECRET' oops", "").run(),
            0,
            &["assignment.toml:2"],
        );
        Json::parse(&w.read(GRADESCOPE)).says("output", "fault");
        assert!(!w.read(GRADESCOPE).contains("SECRET"));

        std::fs::remove_file(GRADESCOPE).unwrap();
        let running = gradescope(
            w,
            &tests(&[("t", "run = 'sleep 100'\ntimeout = 'none'")]),
            "",
        )
        .spawn();
        wait_until("there are provisional results", || w.exists(GRADESCOPE));
        running.signal(nix::sys::signal::Signal::SIGKILL);
        running.wait();
        Json::parse(&w.read(GRADESCOPE)).says("output", "stopped before it could finish");
    });
}

#[test]
fn prairielearn_charges_no_attempt_for_a_fault_or_a_missing_file() {
    on(&[Host::Docker], |w| {
        w.write("/grade/data/data.json", "SECRET");
        let toml = "[submission]\nrequired = ['go.sh']\n".to_owned()
            + &tests(&[("a", "run = 'true'"), ("b", "run = 'sh go.sh'")]);
        prairielearn(w, &toml, &[("go.sh", "cat /grade/data/data.json")])
            .has(json!({"gradable": true, "score": 0.5}));
        prairielearn(w, &toml, &[]).has(
            json!({"gradable": false, "format_errors": ["A required file is missing: go.sh."]}),
        );
        for broken in ["oops", "[[test]]\nchecker = 'false'"] {
            prairielearn(w, broken, &[])
                .has(json!({"gradable": false, "score": null}))
                .says("message", "fault");
        }
    });
}

#[test]
fn a_grader_that_is_stopped_keeps_what_was_earned() {
    use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
    on(&[Host::Gradescope], |w| {
        for signal in [SIGKILL, SIGTERM] {
            let list = [
                ("a", "run = 'true'\npoints = 4"),
                ("b", "run = 'sleep 1000'\ntimeout = 'none'"),
            ];
            _ = gradescope(
                w,
                &format!(
                    "late = {{ percent = 50 }}\nsubmission_limit = {{ count = 3 }}\n{}",
                    tests(&list)
                ),
                "",
            );
            let times = json!({"created_at": "2020-01-02T00:00:00Z", "assignment": {"due_date": "2020-01-01T00:00:00Z"}, "previous_submissions": []});
            w.write("/autograder/submission_metadata.json", times.to_string());
            w.write(GRADESCOPE, "{}");
            let running = w.call(&["grader", "gradescope"]).spawn();
            wait_until("the first test is saved", || {
                Json::parse(&w.read(GRADESCOPE))["tests"][0]["score"] == 4.0
            });
            running.signal(signal);
            running.wait();
            Json::parse(&w.read(GRADESCOPE))
                .has(json!({"score": 2.0}))
                .says("output", "This is attempt 1")
                .says("output", "was stopped");
        }
    });
}
