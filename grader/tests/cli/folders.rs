//! tritongrader's folders, and the ways in which that tool failed on them.

use crate::*;

#[test]
fn both_spellings_are_read_in_order() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let toml = "[[folder]]\npath = 'a'\nprefix = 'Unit '\npoints = 2\n[folder.tests.10]\npoints = 5\nvisibility = 'hidden'\n\
                    [[folder]]\npath = 'b'\ncommands_prefix = 'run'\nexpected_stdout_prefix = 'want'\n";
    assignment(
        w,
        toml,
        &[
            ("a/in/cmd2", "cat"),
            ("a/in/test2", "x"),
            ("a/exp/out2", "x"),
            ("a/in/cmd-10", "echo e >&2; exit 3"),
            ("a/exp/err-10", "e\n"),
            ("a/exp/status-10", "3\r\n"),
            (
                "b/run1",
                "\u{feff}#!/usr/bin/env python3\r\nprint(input())\r\nexit(1)\r\n",
            ),
            ("b/in-1", "y\r\n"),
            ("b/want1", "y\r\n"),
        ],
    );
    let expected = json!([{"name": "Unit 2", "score": 2.0}, {"name": "Unit 10", "score": 5.0, "visibility": "hidden"}, {"name": "b/1", "score": 1.0}]);
    grade(w, &[]).has(json!({ "tests": expected }));
}

#[test]
fn explaining_a_difference_leaves_the_expected_file_alone() {
    let w = &World::new();
    assignment(
        w,
        "[[folder]]\npath = 't'",
        &[("t/cmd1", "printf 'ok\\377 \\n'"), ("t/out1", "ok \n")],
    );
    named(&grade(w, &[]), "1").says("output", "ok\\xFF");
    assert_eq!(w.read(format!("{HW}/t/out1")), "ok \n");
}
