//! What is graded again, what is kept, and runs that are killed or overlap.

use std::fs::File;

use e2e::{Running, World, json, on, wait_until};
use nix::sys::signal::Signal;

use crate::support::*;

#[test]
fn only_what_changed_is_graded_again() {
    on(ONE, |w| {
        enrol(
            w,
            &[
                ("ann", &verdict(2, "1")),
                ("bo", &verdict(1, "1")),
                ("cy", "echo 42"),
            ],
        );
        w.write(
            "roster.csv",
            w.read("roster.csv").replace("ann,/", "ann,file:///"),
        );
        let everyone = ["ann", "bo", "cy"];
        assert_eq!(graded(&class(w).ok()), everyone);
        let first = w.read("leaderboard.json");
        let done = class(w).ok();
        assert!(
            graded(&done).is_empty() && w.read("leaderboard.json") == first,
            "{done}"
        );

        commit(w, "bo", &verdict(2, "1"));
        commit(w, "ann", &verdict(2, "2"));
        let done = class(w).ok();
        assert_eq!(graded(&done), ["ann", "bo"]);
        says(
            &done.stdout,
            "Scores that changed (1):\n    bo: 1/2 -> 2/2\n",
        );
        assert_eq!(
            w.list(".grader-state/grader-config/assignments/hw/earlier/cpu")
                .len(),
            2
        );

        assert_eq!(graded(&class(w).arg("--regrade").ok()), everyone);
        assert_eq!(graded(&class(w).ok()), [""; 0]);
        w.script("test.sh", "#!/bin/sh\nsh go.sh # edited\n");
        assert_eq!(graded(&class(w).ok()), everyone);
        w.write("data/input", "1");
        configure(
            w,
            "",
            ROSTER,
            &["{name: cpu, test_script_path: test.sh, ro: data}"],
        );
        assert_eq!(graded(&class(w).ok()), everyone);
        w.write("data/input", "2");
        assert_eq!(graded(&class(w).ok()), everyone);
    });
}

#[test]
fn a_change_to_an_assignment_folder_is_noticed() {
    on(USUAL, |w| {
        enrol(w, &[("ann", "echo 4")]);
        configure(w, "", ROSTER, &[doubling(w)]);
        class(w).ok();
        assert_eq!(graded(&class(w).ok()), [""; 0]);
        w.write(
            "/srv/hw/assignment.toml",
            w.read("/srv/hw/assignment.toml").replace("62674", "4"),
        );
        says(&class(w).ok().stdout, "ann: 1/5 -> 5/5");
    });
}

#[test]
fn regrading_one_task_or_assignment_keeps_the_others() {
    on(ONE, |w| {
        enrol(w, &[("ann", &verdict(2, "1"))]);
        w.write("leaderboard.json", "{\"from another tool\": []}");
        configure(
            w,
            "",
            ROSTER,
            &[SCRIPT, "{name: io, test_script_path: test.sh}"],
        );
        class(w).ok();
        says(
            &w.read(".grader-state/grader-config/grades-before-first-run.json"),
            "another tool",
        );

        commit(w, "ann", &verdict(1, "1"));
        configure(
            w,
            "",
            ROSTER,
            &[SCRIPT, "{name: io, test_script_path: test.sh, skip: true}"],
        );
        class(w).arg("--regrade").ok();
        let kept =
            json!({"by_task": {"cpu": {"data": {"passed": 1}}, "io": {"data": {"passed": 2}}}});
        entry(w, "ann").has(kept.clone());

        configure(
            w,
            "",
            &format!("{ROSTER}, skip: true"),
            &[SCRIPT, "{name: io, test_script_path: test.sh}"],
        );
        says(&class(w).arg("--regrade").ok().stdout, "skipped");
        entry(w, "ann").has(kept.clone());

        // The same task and commit under another assignment are work of their own.
        configure(w, "", ROSTER, &[SCRIPT]);
        w.write(
            "grader-config.yaml",
            w.read("grader-config.yaml")
                .replace("name: hw", "name: next"),
        );
        assert_eq!(graded(&class(w).ok()), ["ann"]);
        grades(w).has(json!({"hw": [kept], "next": [{"data": {"passed": 1}}]}));
    });
}

#[test]
fn an_earlier_result_outlives_a_lost_repository_a_fault_and_an_emptied_roster() {
    on(ONE, |w| {
        enrol(w, &[("ann", &verdict(2, "1")), ("bo", &verdict(1, "1"))]);
        class(w).ok();
        std::fs::remove_dir_all("/srv/repos/ann").unwrap();
        w.script("test.sh", "#!/no/such/interpreter\n");
        let done = class(w).run();
        assert_eq!(done.code, 1, "{done}");
        entry(w, "ann")
            .has(json!({"status": "graded", "data": {"passed": 2}}))
            .says("warning", "could not be fetched");
        entry(w, "bo")
            .has(json!({"status": "graded", "data": {"passed": 1}}))
            .says("warning", "test.sh");

        roster(w, &[]);
        assert_eq!(class(w).run().code, 1);
        assert_eq!(names(w), ["ann", "bo"]);
    });
}

#[test]
fn state_of_another_version_is_left_alone_and_a_torn_result_is_made_again() {
    on(ONE, |w| {
        enrol(w, &[("ann", &verdict(2, "1"))]);
        class(w).ok();
        let result = ".grader-state/grader-config/assignments/hw/results/cpu/ann.jsonl";
        let whole = w.read(result);
        w.write(result, &whole[..whole.len() - 9]);
        assert_eq!(graded(&class(w).ok()), ["ann"]);

        w.write(".grader-state/grader-config/state.json", "{\"version\": 2}");
        let done = class(w).run();
        assert!(
            done.code == 1 && done.stderr.contains("version 2") && w.exists(result),
            "{done}"
        );
    });
}

/// Starts a run in which `ann` is done, `bo` waits until `/srv/gate/open` exists, and `cy` has not begun.
fn start_stuck(w: &World, arguments: &[&str]) -> Running {
    let waits = "touch /srv/gate/reached; until [ -e /srv/gate/open ]; do sleep 0.0123; done";
    if !w.exists("roster.csv") {
        enrol(
            w,
            &[
                ("ann", &verdict(2, "1")),
                ("bo", &format!("{waits}; {}", verdict(2, "2"))),
                ("cy", &verdict(2, "3")),
            ],
        );
        configure(
            w,
            "jobs: 1",
            ROSTER,
            &["{name: cpu, test_script_path: test.sh, rw: /srv/gate}"],
        );
    }
    let _ = std::fs::remove_dir_all("/srv/gate");
    w.mkdir("/srv/gate");
    let running = arguments
        .iter()
        .fold(class(w), |call, argument| call.arg(argument))
        .spawn();
    wait_until("bo is being graded", || w.exists("/srv/gate/reached"));
    running
}

#[test]
fn a_killed_run_resumes_and_so_does_a_killed_regrade() {
    on(USUAL, |w| {
        let rounds = [
            (Signal::SIGKILL, &[][..], -9),
            (Signal::SIGINT, &["--regrade"], 130),
            (Signal::SIGTERM, &["--regrade"], 143),
        ];
        for (signal, arguments, status) in rounds {
            let running = start_stuck(w, arguments);
            running.signal(signal);
            assert_eq!(running.wait().code, status);
            wait_until("nothing of the run is left", || w.processes().is_empty());
            w.write("/srv/gate/open", "");
            assert_eq!(graded(&class(w).ok()), ["bo", "cy"], "after {signal}");
            assert_eq!(names(w), ["ann", "bo", "cy"]);
            assert_eq!(w.list("/srv/clones"), [""; 0]);
        }
    });
}

#[test]
fn a_second_run_waits_and_a_third_leaves() {
    on(ONE, |w| {
        let first = start_stuck(w, &[]);
        let second = class(w)
            .stderr(File::create("/srv/second.log").unwrap())
            .spawn();
        wait_until("the second run waits", || {
            w.read("/srv/second.log").contains("waiting")
        });
        says(&class(w).ok().stderr, "leaves the work to them");
        w.write("/srv/gate/open", "");
        assert_eq!(graded(&first.wait()), ["ann", "bo", "cy"]);
        let second = second.wait();
        assert!(
            second.code == 0 && second.stdout.contains("nothing new to grade"),
            "{second}"
        );
    });
}
