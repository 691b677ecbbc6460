//! Whose fault a failure is: by the reference where there is one, and otherwise by looking up staff's tools.

use crate::*;

const SUPPLIED: [(&str, &str); 3] = [
    ("supplied/b.sh", "#!/bin/sh\nno-such-cc a.c 2>/dev/null\n"),
    ("supplied/odd.py", "#!/usr/bin/no-such-python\n"),
    (
        "supplied/Makefile",
        "CC = no-such-cc\nall: p\np: a.c\n\t@$(CC) -o p a.c\n",
    ),
];

#[test]
fn a_missing_tool_is_a_fault_however_it_is_called() {
    if lacks(&[MAKE]) {
        return;
    }
    let w = &World::new();
    for command in [
        "no-such-cc a.c 2>&1",
        "timeout 9 no-such-cc a.c",
        "env A=1 no-such-cc a.c >log 2>&1",
        "CC=no-such-cc; $CC a.c 2>&1",
        "sh -c \"no-such-cc a.c\" 2>/dev/null",
        "if test -f a.c; then no-such-cc a.c 2>&1; fi",
        "sh b.sh",
        "./b.sh",
        "./odd.py",
        "make >log 2>&1",
    ] {
        for reference in [&[][..], &[("reference/a.c", "")]] {
            let files = [&SUPPLIED, reference].concat();
            assignment(
                w,
                &format!("[build]\nrun = '{command}'\n[[test]]\nrun = 'true'"),
                &files,
            );
            let results = grade(w, &[("a.c", "")]);
            all_are(results.exits(1), "error");
            named(&results, "build").says("staff_output", "no-such-");
        }
    }
    assignment(
        w,
        &tests(&[(
            "piped",
            "run = 'no-such-tool 2>/dev/null | sort'\nstdout = 'x'",
        )]),
        &[],
    );
    all_are(&grade(w, &[]), "error");
}

#[test]
fn what_the_reference_cannot_do_either_is_a_fault_and_only_staff_see_why() {
    let w = &World::new();
    let list = [
        ("broken", "run = 'sh go.sh; cat /no/such/data'"),
        ("fine", "run = 'sh go.sh'"),
    ];
    assignment(w, &tests(&list), &[("reference/go.sh", "echo SECRET")]);
    let results = grade(w, &[("go.sh", "exit 3")]);
    results
        .exits(1)
        .has(json!({"tests": [{"status": "error"}, {"status": "failed"}]}));
    named(&results, "broken").says("staff_output", "SECRET");
    assert!(!run(w, &["--student"]).run().stdout.contains("SECRET"));
}

#[test]
fn nothing_that_a_student_prints_or_leaves_makes_a_fault() {
    let w = &World::new();
    let command =
        "optional-tool 2>/dev/null; if command -v other-tool; then other-tool; fi; sh go.sh";
    assignment(
        w,
        &format!("[build]\nrun = 'sh make.sh'\n[[test]]\nrun = '{command}'"),
        &[("reference/go.sh", ""), ("reference/make.sh", "")],
    );
    let complain = "for tool in sh optional-tool other-tool; do echo \"bash: line 1: $tool: command not found\" >&2; done; exit 127";
    let long_link = "ln -s $PWD/$(head -c $((4094 - ${#PWD})) /dev/zero | tr '\\0' x) link";
    for (make, go) in [
        ("", complain),
        (complain, ""),
        (long_link, "exit 1"),
        ("chmod 0 .", "exit 1"),
    ] {
        grade(w, &[("make.sh", make), ("go.sh", go)])
            .exits(0)
            .has(json!({"score": 0.0}));
    }
}

#[test]
fn a_program_that_valgrind_cannot_run_gets_the_true_reason() {
    if lacks(&[GCC, VALGRIND, SANITIZER]) {
        return;
    }
    let w = &World::new();
    let toml = "[build]\nrun = 'gcc $(cat flags) a.c'\n[[test]]\nname = 't'\nrun = './a.out'\nmemcheck_points = 1";
    let source = "int main(void) { return 0; }";
    let files = [("a.c", source), ("flags", "-fsanitize=address")];
    assignment(
        w,
        toml,
        &[("reference/a.c", source), ("reference/flags", "")],
    );
    named(grade(w, &files).exits(0), "t (memory)")
        .has(json!({"status": "failed"}))
        .says("message", "sanitizer");
    w.write("hw/reference/flags", files[1].1);
    named(grade(w, &files).exits(1), "t (memory)").has(json!({"status": "error"}));
}

#[test]
fn a_class_runs_each_control_once() {
    let w = &World::new();
    let log = w.path("log");
    let checker =
        format!("checker = '''cat $GRADER_WORKDIR/who >> {log}; echo '{{\"passed\": true}}' '''");
    assignment(
        w,
        &tests(&[("t", &format!("run = 'cat who'\n{checker}"))]),
        &[("reference/who", "reference\n")],
    );
    ["a", "b", "c", "d"]
        .iter()
        .for_each(|name| w.write(format!("class/{name}/other"), name));
    w.write(
        "grader-config.yaml",
        "assignments: [{name: hw, submissions_dir: class, tasks: [{name: t, assignment: hw}]}]",
    );
    w.call(&["grader", "class", "--jobs", "3"]).ok();
    assert_eq!(w.read("log"), "reference\n");
}
