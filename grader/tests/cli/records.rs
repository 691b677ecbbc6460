//! Annotated scripts, `grader record` and `grader check`.

use crate::*;

const SCRIPT: &str = r#"#!/usr/bin/env bash
cp add.sh add
false
# @test{"stdout": 1, name: 'piped', "return": 2}
echo 4 | \
  sh add
#@test{"stdout": 4, "stdin": "31337\n", "visibility": "hidden"}
sh add
# @test{"filename": "out", points: 8}
echo 1 | sh add > out
# @test{"filename": "out", points: 16, timeout: 3}
echo 2 | sh add > out
"#;
const ADD: &str = "read n; echo $((n + 1))";

fn command(w: &World, name: &str) -> Done {
    w.call(&["grader", name, HW]).run()
}

fn recorded_script(w: &World) {
    assignment(
        w,
        "[[script]]\npath = 'diffs.sh'",
        &[
            ("diffs.sh", SCRIPT),
            ("reference/add.sh", ADD),
            ("expected/notes", "mine"),
        ],
    );
    ends(&run(w, &[]).run(), 2, &["missing", "grader record"]);
    ends(
        &command(w, "record"),
        0,
        &["Recorded 4 runs", "warning: the set-up line `false`"],
    );
}

#[test]
fn each_part_of_a_line_is_scored_apart() {
    let w = &World::new();
    recorded_script(w);
    assert_eq!(w.read(format!("{HW}/expected/piped/stdout")), "5\n");
    let score = |program: &str| grade(w, &[("add.sh", program)]).exits(0).number("score");
    assert_eq!(score(r#"read n; printf ' %s \r\n\n' $((n + 1))"#), 31.0);
    assert_eq!(score(&format!("{ADD}; exit 1")), 29.0);
    assert_eq!(score(&format!("{ADD}; test $n != 2 || sleep 100")), 15.0);
    assert_eq!(
        score(&format!(
            "printf '\\377'; cat {}; echo '{{\"score\": 100}}' > results.json",
            w.path("hw/expected/piped/stdout")
        )),
        2.0
    );
    let for_student = run(w, &["--student"]).ok().stdout;
    assert!(
        for_student.contains("test 2 (stdout)") && !for_student.contains("3133"),
        "{for_student}"
    );
}

#[test]
fn records_survive_moves_and_windows_but_not_changes() {
    let w = &World::new();
    recorded_script(w);
    let (script, reference) = (format!("{HW}/diffs.sh"), format!("{HW}/reference/add.sh"));
    let lines: Vec<_> = SCRIPT.lines().collect();
    let moved = [
        &["\u{feff}# moved", ""],
        &lines[1..3],
        &lines[8..],
        &lines[3..8],
    ]
    .concat()
    .join("\r\n")
    .replace("piped", "renamed");
    w.write(&script, moved);
    grade(w, &[("add.sh", ADD)]).has(json!({"score": 31.0}));
    for (from, to) in [
        ("echo 4", "echo 5"),
        ("31337", "7"),
        ("cp add.sh", "ln add.sh"),
        ("\"return\"", "\"stderr\""),
    ] {
        w.write(&script, SCRIPT.replace(from, to));
        ends(&run(w, &[]).run(), 2, &["outdated", "grader record"]);
    }
    w.write(&script, SCRIPT);
    w.write(&reference, "echo 0");
    ends(&run(w, &[]).run(), 2, &["the reference has changed"]);
    w.remove(format!("{HW}/reference"));
    grade(w, &[("add.sh", ADD)]).has(json!({"score": 31.0}));
}

#[test]
fn a_broken_reference_replaces_no_good_record() {
    let w = &World::new();
    recorded_script(w);
    let before = w.read(format!("{HW}/expected/index.toml"));
    w.write(format!("{HW}/reference/add.sh"), "kill -SEGV $$");
    ends(
        &command(w, "record"),
        1,
        &["nothing was recorded", "piped", "SIGSEGV"],
    );
    assert_eq!(w.read(format!("{HW}/expected/index.toml")), before);
    assert_eq!(
        w.list(HW),
        ["assignment.toml", "diffs.sh", "expected", "reference"]
    );

    assignment(
        w,
        &tests(&[(
            "t",
            "run = 'sh go.sh'\nrecord = ['stderr', 'exit_code', 'd/f']",
        )]),
        &[("reference/go.sh", "exit 3"), ("expected/t/notes", "mine")],
    );
    ends(&command(w, "record"), 1, &["did not create the file d/f"]);
    let program = "mkdir d; printf '\\0' > d/f; echo e >&2; exit 3";
    w.write(format!("{HW}/reference/go.sh"), program);
    ends(&command(w, "record"), 0, &["warning", "3"]);
    ends(&command(w, "record"), 0, &["Recorded 1 run"]);
    assert_eq!(w.read(format!("{HW}/expected/t/notes")), "mine");
    all_are(&grade(w, &[("go.sh", program)]), "passed");
    all_are(
        &grade(w, &[("go.sh", &program.replace('3', "0"))]),
        "failed",
    );
}

#[test]
fn check_warns_of_script_lines_that_would_give_points_away_or_lose_them() {
    let w = &World::new();
    let script = "# @test{stdout: 1, name: 'lost input'}\nsh go.sh < absent\n# @test{return: 1, name: 'unbuilt'}\n./go\n\
            ## @test{stdout: 1}\ntrue\n# @test{stdout: 1, stderr: 1, name: 'sound'}\nsh go.sh\n";
    assignment(
        w,
        "[[script]]\npath = 's.sh'",
        &[("s.sh", script), ("reference/go.sh", "echo 1")],
    );
    ends(&command(w, "record"), 0, &["s.sh:5: this is no test"]);
    let checked = command(w, "check");
    ends(
        &checked,
        0,
        &[
            "may pass \"lost input (stdout)\"",
            "may pass \"unbuilt (return)\"",
            "s.sh:5",
        ],
    );
    assert!(!checked.stdout.contains("sound"), "{checked}");
}

#[test]
fn check_finds_each_kind_of_unfit_assignment() {
    let w = &World::new();
    let check = |toml: &str, reference: &str| {
        assignment(
            w,
            toml,
            &[
                ("reference/go.sh", reference),
                ("samples/bad/go.sh", "false"),
            ],
        );
        command(w, "check")
    };
    let usual = tests(&[("works", "run = 'sh go.sh'")]);
    ends(
        &check(&format!("{usual}[samples]\n'samples/bad' = 0"), "true"),
        0,
        &["ok    samples/bad: 0/1", "is fit"],
    );
    ends(
        &check(&usual, "false"),
        1,
        &["FAIL  the reference: 0/1", "works"],
    );
    ends(
        &check(&format!("{usual}[samples]\n'samples/bad' = 1"), "true"),
        1,
        &["[samples] demands 1"],
    );
    ends(
        &check(&format!("{usual}[samples]\n'samples/none' = 1"), "true"),
        2,
        &["samples/none"],
    );
    ends(
        &check(&tests(&[("free", "run = 'true'")]), ""),
        1,
        &["FAIL  an empty submission"],
    );
    ends(
        &check(&format!("{usual}max_output = 10"), "echo 1234567"),
        0,
        &["warning: \"works\" is near a limit"],
    );
    let once = r#"checker = '''test -e seen && echo '{"passed": false}' || echo '{"passed": true}'; touch seen'''"#;
    ends(
        &check(&format!("{usual}{once}"), "true"),
        1,
        &["FAIL  the reference, again"],
    );
    ends(
        &check(&format!("{usual}memory = 256"), "true"),
        2,
        &["no program fits in 256 bytes"],
    );
    ends(
        &check(
            "[[source]]\nfiles = ['a.py']\nbanned_functions = ['sorted']",
            "",
        ),
        2,
        &["not C or C++"],
    );
    assignment(w, &usual, &[]);
    ends(&command(w, "check"), 2, &["reference is missing"]);
}

#[test]
fn a_reference_whose_tests_were_not_collected_is_refused() {
    let w = &World::new();
    let record = |results: &str, report: &str| {
        let keys = format!("run = 'cp report r.xml; cat report; exit 2'\nresults = {results}");
        assignment(
            w,
            &tests(&[("unit", &keys)]),
            &[("reference/report", report)],
        );
        command(w, "record")
    };
    let junit = "{ junit = 'r.xml' }";
    let pytest = "<testcase classname='' name='test_b'><error message='collection failure'>No module named 'numpy'</error></testcase>";
    let unittest = "<testcase classname='unittest.loader._FailedTest' name='test_b'><error>No module named 'numpy'</error></testcase>";
    let (passes, fails) = (
        "<testcase name='a'/>",
        "<testcase name='b.js'><failure>no numpy</failure></testcase>",
    );
    for report in [
        pytest,
        &format!("{passes}{pytest}"),
        &format!("{passes}{unittest}"),
        fails,
    ] {
        ends(
            &record(junit, report),
            1,
            &["nothing was recorded", "unit", "collected", "numpy"],
        );
        assert!(!w.exists("hw/expected"));
    }
    ends(
        &record("'last_line'", r#"{"passed": 0, "total": 1}"#),
        1,
        &["passes no case"],
    );
    ends(
        &record(junit, &format!("{passes}{fails}")),
        0,
        &["Recorded 1 run"],
    );
}
