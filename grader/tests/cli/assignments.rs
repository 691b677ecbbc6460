use crate::*;

#[test]
fn a_broken_assignment_is_status_2_with_its_line_and_fix() {
    let w = &World::new();
    assignment(w, "name = 'x'\n[[test]]\nrun = 'true'\npionts = 2\n", &[]);
    ends(
        &run(w, &[]).run(),
        2,
        &["assignment.toml:4", "pionts = 2", "did you mean `points`?"],
    );
    ends(
        &w.call(&["grader", "run", "nowhere", HAND_IN]).run(),
        2,
        &["grader init"],
    );
    assignment(w, "[[test]]\nrun = 'true'", &[]);
    ends(
        &w.call(&["grader", "run", HW, "nowhere"]).run(),
        2,
        &["nowhere"],
    );
    ends(
        &w.call(&["grader", "run", HW, HW]).run(),
        2,
        &["the assignment itself"],
    );
    ends(&run(w, &["--only", "nothing"]).run(), 2, &["nothing"]);
    ends(
        &run(w, &["--output", "nowhere/out"]).run(),
        2,
        &["--output"],
    );
}

#[test]
fn a_missing_file_or_failed_build_skips_the_tests_unless_it_continues() {
    let w = &World::new();
    let toml = |more: &str| {
        format!(
            "[submission]\nrequired = ['a', 'b']\n{more}\n[build]\nrun = 'touch made; sh a'\npoints = 4\n{more}\n"
        ) + &tests(&[("t", "run = 'test -e made'\npoints = 2")])
    };
    assignment(w, &toml(""), &[]);
    let missing = grade(w, &[("a", ""), ("c", "")]);
    missing
            .exits(0)
            .has(json!({"score": 0.0, "max_score": 6.0, "format_errors": ["A required file is missing: b."]}));
    all_are(&missing, "skipped");
    let broken = grade(
        w,
        &[("a", "echo 'a:1: error: oops' >&2; exit 1"), ("b", "")],
    );
    broken
            .exits(0)
            .has(json!({"tests": [{"name": "build", "status": "failed"}, {"status": "skipped", "max_score": 2.0}]}));
    named(&broken, "build").says("message", "a:1: error: oops");
    assignment(w, &toml("continue = true"), &[]);
    grade(w, &[("a", "exit 1")])
        .has(json!({"score": 2.0, "notes": ["A required file is missing: b."]}));
}

#[test]
fn a_build_that_never_ends_is_explained() {
    let w = &World::new();
    assignment(w, "[build]\nrun = 'sleep 100'\ntimeout = '300ms'", &[]);
    named(&grade(w, &[]), "build")
        .has(json!({"status": "failed"}))
        .says("message", "300ms");
}

#[test]
fn parts_make_one_result_and_fail_apart() {
    let w = &World::new();
    let part = |file: &str| {
        format!("[submission]\nrequired = ['{file}']\n")
            + &tests(&[("t", &format!("run = 'sh {file}'"))])
    };
    let (a, b) = (part("go.sh"), part("go.sh"));
    assignment(
        w,
        "name = 'whole'\nparts = ['a', 'b']",
        &[("a/assignment.toml", &a), ("b/assignment.toml", &b)],
    );
    let results = grade(
        w,
        &[
            ("a/go.sh", "true"),
            (
                "b/go.sh",
                &format!("cat {}", w.path("hw/a/assignment.toml")),
            ),
        ],
    );
    results.has(
            json!({"name": "whole", "tests": [{"name": "a: t", "score": 1.0}, {"name": "b: t", "status": "failed"}]}),
        );
}

#[test]
fn a_compiled_program_sees_the_same_with_and_without_a_shell() {
    let w = &World::new();
    // The semicolon brings in bash. The directory differs from test to test.
    let list = [
        ("plain", "run = './env'\nstdout = 'x'"),
        ("shell", "run = './env;'\nstdout = 'x'"),
    ];
    assignment(
        w,
        &("[build]\nrun = 'cp /usr/bin/env .'\n".to_owned() + &tests(&list)),
        &[],
    );
    let results = grade(w, &[]);
    let variables = |name| {
        let output = named(&results, name).text("output").to_owned();
        let lines = output
            .lines()
            .filter_map(|line| line.split_once(" | ")?.1.split_once('='));
        let stable = lines.map(|(name, value)| {
            format!(
                "{name}={}",
                if value.starts_with("/tmp") || value.starts_with(&w.root) {
                    ""
                } else {
                    value
                }
            )
        });
        stable.collect::<std::collections::BTreeSet<_>>()
    };
    assert!(variables("plain").contains("_=./env"), "{results}");
    assert_eq!(variables("plain"), variables("shell"));
}
