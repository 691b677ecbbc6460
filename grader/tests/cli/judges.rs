//! Checkers and test frameworks.

use crate::*;

#[test]
fn a_checker_may_be_saved_on_windows_and_lose_its_execute_bit() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let list = [
        ("a", "checker = './check.sh true'"),
        ("b", "checker = 'sh check.sh true'"),
        ("c", "checker = './check.py'"),
    ];
    assignment(
        w,
        &tests(&list),
        &[
            (
                "check.sh",
                "#!/bin/sh\r\nif true; then\r\necho \"{\\\"passed\\\": $1}\"\r\nfi\r\n",
            ),
            (
                "check.py",
                "\u{feff}#!/usr/bin/env python3\r\nimport sibling\r\n",
            ),
            ("sibling.py", "print('{\"passed\": true}')"),
        ],
    );
    all_are(&grade(w, &[]), "passed");
}

#[test]
fn a_broken_checker_is_an_error_whose_words_are_for_staff() {
    let w = &World::new();
    let list = [
        ("crash", "checker = 'echo SECRET >&2; exit 1'"),
        ("junk", "checker = 'echo yes'"),
        (
            "range",
            r#"checker = '''echo '{"passed": true, "score": 7}' '''"#,
        ),
        ("hang", "checker = 'sleep 100'\nchecker_timeout = '200ms'"),
    ];
    assignment(w, &tests(&list), &[]);
    let results = grade(w, &[]);
    all_are(results.exits(1), "error");
    named(&results, "crash").says("staff_output", "SECRET");
    let done = run(w, &["--format", "gradescope"]).run();
    assert!(
        !done.stdout.contains("SECRET")
            && done.stdout.contains("fault")
            && done.stderr.contains("SECRET"),
        "{done}"
    );
}

const REPORT: &str = r#"<testsuites><testsuite><testcase classname="T" name="a"/>
    <testcase classname="T" name="b"><failure message="1 &lt; 2">trace</failure></testcase>
    <testcase classname="T" name="c"><skipped/></testcase><testcase classname="T" name="d"/></testsuite></testsuites>"#;

#[test]
fn cases_share_the_points_and_no_report_is_a_failure() {
    let w = &World::new();
    assignment(
        w,
        &tests(&[(
            "t",
            "run = 'sh go.sh; exit 130'\nresults = { junit = '**/*.xml' }\npoints = 8",
        )]),
        &[],
    );
    let results = grade(
        w,
        &[
            ("go.sh", "mkdir out; cp report out/r.xml"),
            ("report", REPORT),
        ],
    );
    results.has(json!({"score": 4.0, "max_score": 8.0}));
    named(&results, "t: T.b")
        .says("message", "1 < 2")
        .says("output", "trace");
    let nested = "<a>".repeat(1_000_000);
    for (script, report, words) in [
        ("", REPORT, "before they wrote"),
        ("ln -s report r.xml", REPORT, "before they wrote"),
        (
            "cp report r.xml",
            "<testsuite><testcase name='a'/>",
            "ends too early",
        ),
        ("cp report r.xml", "<testsuite/>", "no test cases"),
        ("cp report r.xml", &nested, "nested too deeply"),
        ("truncate -s 100M r.xml", "", "larger than"),
    ] {
        let results = grade(
            w,
            &[
                ("go.sh", script),
                ("report", report),
                ("forged.xml", REPORT),
            ],
        );
        named(
            results
                .exits(0)
                .has(json!({"score": 0.0, "max_score": 8.0})),
            "t",
        )
        .says("message", words);
    }
}

#[test]
fn recorded_cases_decide_which_count() {
    let w = &World::new();
    let list = [
        (
            "t",
            "run = 'cp report r.xml'\nresults = { junit = 'r.xml' }\npoints = 6",
        ),
        ("l", "run = 'cat line'\nresults = 'last_line'\npoints = 100"),
    ];
    assignment(
        w,
        &tests(&list),
        &[
            ("reference/report", REPORT),
            (
                "reference/line",
                r#"{"passed": 4, "total": 4, "times": []}"#,
            ),
        ],
    );
    let report = r#"<r><testcase classname="T" name="a"/><testcase classname="T" name="c"/><testcase name="mine"/></r>"#;
    let files = [
        ("report", report),
        (
            "line",
            "noise\n{\"passed\": 1, \"total\": 1, \"times\": [2]}\n",
        ),
    ];
    grade(w, &files).has(json!({"score": 106.0}));
    w.call(&["grader", "record", HW]).ok();
    let results = grade(w, &files);
    results.has(json!({"score": 27.0, "tests": [{"name": "t: T.a"}, {"name": "t: T.b"}, {"message": "The case did not run."}, {}]}));
    run(w, &["--format", "last_line", "--only", "l"])
        .json()
        .has(json!({"passed": 1, "total": 4, "times": [2.0]}));
}
