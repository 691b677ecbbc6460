//! `each`, `all_or_nothing`, `needs` and `failure`.

use crate::wording::snapshot;
use crate::*;

const DATA: Files = &[
    ("data/10.in", "10\n"),
    ("data/10.ans", "20\n"),
    ("data/2.in", "2\n"),
    ("data/2.ans", "4\n"),
    ("data/.2.in", ""),
];
const DOUBLES: &str =
    "each = 'data/*.in'\nrun = 'sh go.sh'\nstdin_file = '{path}'\nstdout_file = '{base}.ans'";
const RIGHT: Files = &[("go.sh", "read n; echo $((n + n))")];
const HALF_RIGHT: Files = &[("go.sh", "echo 4")];

#[test]
fn each_file_is_a_test_and_they_share_the_points() {
    let w = &World::new();
    assignment(w, &tests(&[("d", &format!("{DOUBLES}\npoints = 5"))]), DATA);
    grade(w, HALF_RIGHT).has(json!({"score": 2.5, "max_score": 5.0, "tests": [{"name": "d: 2.in"}, {"name": "d: 10.in"}]}));
    assignment(w, &format!("[[test]]\n{DOUBLES}"), DATA);
    grade(w, RIGHT)
        .has(json!({"score": 2.0, "tests": [{"name": "data/2.in"}, {"name": "data/10.in"}]}));
}

#[test]
fn a_command_that_names_the_file_gets_it_alone_and_can_be_recorded() {
    let w = &World::new();
    let keys = "each = 'in/**/*.txt'\nrun = 'path=P; cat {path} \"{path}\"; echo ${path}; find in -type f | wc -l'\nrecord = ['stdout']";
    let files = [
        ("in/it's $a.txt", "A"),
        ("in/deep/b.txt", "B"),
        ("reference/x", ""),
    ];
    assignment(w, &tests(&[("t {base}", keys)]), &files);
    w.call(&["grader", "record", HW]).ok();
    assert_eq!(w.read("hw/expected/t-in-it-s-a/stdout"), "AAP\n1\n");
    assert_eq!(w.read("hw/expected/t-in-deep-b/stdout"), "BBP\n1\n");
    all_are(&grade(w, &[]), "passed");
}

#[test]
fn all_or_nothing_holds_under_only_and_in_a_last_line() {
    let w = &World::new();
    assignment(
        w,
        &tests(&[("d", &format!("{DOUBLES}\nall_or_nothing = true"))]),
        DATA,
    );
    for (files, score) in [(RIGHT, 1), (HALF_RIGHT, 0)] {
        grade(w, files).has(json!({"score": f64::from(2 * score)}));
        run(w, &["--format", "json", "--only", "2.in"])
            .json()
            .has(json!({"score": f64::from(score), "max_score": 1.0}));
        run(w, &["--format", "last_line"])
            .json()
            .has(json!({"passed": 2 * score, "total": 2}));
    }
}

#[test]
fn all_or_nothing_holds_for_reports_and_unfinished_tests() {
    let w = &World::new();
    let list = [
        (
            "junit",
            "run = 'cp report r.xml'\nresults = { junit = 'r.xml' }",
        ),
        ("line", "run = 'cat line'\nresults = 'last_line'"),
    ];
    assignment(
        w,
        &format!("[defaults]\nall_or_nothing = true\n{}", tests(&list)),
        &[],
    );
    for (second, passed, score) in [("", 2, 2.0), ("<failure/>", 1, 0.0)] {
        let report = format!("<r><testcase name='a'/><testcase name='b'>{second}</testcase></r>");
        let line = json!({"passed": passed, "total": 2, "times": []}).to_string();
        grade(w, &[("report", &report), ("line", &line)]).has(json!({"score": score}));
    }
    let slow = "each = 'data/*.in'\nrun = 'grep -q 2 {path} || sleep 60'\nall_or_nothing = true\ntimeout = 60";
    assignment(
        w,
        &format!("time_budget = '2s'\n{}", tests(&[("t", slow)])),
        DATA,
    );
    grade(w, &[]).has(json!({"score": 0.0, "tests": [{}, {"status": "skipped"}]}));
}

#[test]
fn needs_orders_the_tests_and_only_runs_what_is_needed() {
    let w = &World::new();
    let list = [
        (
            "third",
            "run = 'true'\nneeds = ['second']\nvisibility = 'hidden'",
        ),
        ("second", "run = 'true'\nneeds = ['d', 'build']"),
        ("by one", "run = 'true'\nneeds = ['d: 2.in']"),
        ("d", DOUBLES),
    ];
    assignment(
        w,
        &format!(
            "[build]\nrun = 'test ! -e broken'\ncontinue = true\n{}",
            tests(&list)
        ),
        DATA,
    );
    let only = |score: f64| {
        _ = run(w, &["--format", "json", "--only", "third"])
            .json()
            .has(json!({"score": score, "max_score": 1.0}))
    };
    all_are(&grade(w, RIGHT), "passed");
    only(1.0);
    let results = statuses(&grade(w, HALF_RIGHT));
    assert_eq!(
        ["third", "second", "by one"].map(|name| &results[name]),
        ["skipped", "skipped", "passed"]
    );
    only(0.0);
    named(&grade(w, &[RIGHT[0], ("broken", "")]), "second")
        .says("message", "\"build\" did not pass");
}

#[test]
fn defaults_can_make_all_others_wait_and_a_fault_there_is_no_zero() {
    let w = &World::new();
    let list = [("later", "run = 'true'"), ("first", "checker = 'exit 1'")];
    assignment(
        w,
        &format!("[defaults]\nneeds = ['first']\n{}", tests(&list)),
        &[],
    );
    let results = run(w, &["--format", "json", "--only", "later"]).json();
    results
        .exits(1)
        .has(json!({"tests": [{"status": "skipped"}, {"status": "error"}]}));
}

#[test]
fn mistakes_are_refused_at_their_line() {
    let w = &World::new();
    let pair = |a: &str, b: &str| {
        tests(&[
            ("one", &format!("run = 'true'\n{a}")),
            ("two", &format!("run = 'true'\n{b}")),
        ])
    };
    let mixed = "[[folder]]\npath = 'f'\nall_or_nothing = true\nexit_code = 0\n[folder.tests.2]\nvisibility = 'hidden'\n";
    let files = [("f/cmd1", "true"), ("f/cmd2", "true")];
    for (toml, words) in [
        (pair("each = 'none/*.in'", ""), "no file matches"),
        (pair("needs = ['twoo']", ""), "did you mean `two`?"),
        (pair("needs = ['one']", ""), "circle"),
        (
            pair("needs = ['two']", "needs = ['one']"),
            "circle, through \"one\", \"two\"",
        ),
        (
            pair("needs = ['two']", "visibility = 'after_due_date'"),
            "reveal",
        ),
        (
            format!("shared_directory = true\n{}", pair("needs = ['two']", "")),
            "runs after it",
        ),
        (mixed.into(), "reveal"),
    ] {
        assignment(w, &toml, &files);
        assert_refused(run(w, &[]).run(), 2, &[words, "assignment.toml:"]);
    }
    assignment(w, &format!("{mixed}[folder.tests.1]\npoints = 0"), &files);
    grade(w, &[]).has(json!({"score": 1.0}));
}

#[test]
fn what_students_read() {
    let w = &World::new();
    let list = [
        (
            "d",
            &*format!("{DOUBLES}\nall_or_nothing = true\nfailure = 'Not twice {{path}}.'"),
        ),
        (
            "later",
            "run = 'true'\nneeds = ['d']\nfailure = 'Never shown.'",
        ),
    ];
    assignment(w, &tests(&list), DATA);
    fill(w, HAND_IN, HALF_RIGHT);
    snapshot("groups", &run(w, &["--student"]).run().stdout);
}
