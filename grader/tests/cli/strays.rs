//! Files that would steer staff's tools, or stand in for the program's work.

use crate::submissions::*;
use crate::*;

const STEERING: &str = "would change how the course's tools run";

/// Those of `files` that reach the test, under an assignment that would run `command`.
fn arriving(keys: &str, command: &str, staffs: Files, files: Files) -> Vec<String> {
    let w = &World::new();
    let run = format!("find . -type f; exit 0; {command}");
    assignment(
        w,
        &format!("{keys}\n[[test]]\nname = 't'\nrun = '{run}'\nexit_code = 1"),
        staffs,
    );
    let result = named(&grade(w, files), "t");
    let listed: Vec<&str> = result.text("output").lines().map(str::trim).collect();
    let names = files.iter().map(|(name, _)| name.to_string());
    names
        .filter(|name| listed.contains(&&*format!("./{name}")))
        .collect()
}

#[test]
fn staffs_makefile_is_used() {
    if lacks(&[MAKE]) {
        return;
    }
    let w = &World::new();
    let supplied = [("supplied/Makefile", "# The makefile\nall:\n\t@echo staff\n")];
    let test = |who| format!("[[test]]\nrun = 'make'\nstdout = \"{who}\\n\"");
    let own = "all:\n\t@echo student\n";
    assignment(w, &test("staff"), &supplied);
    let files = [("makefile", own), ("GNUmakefile", own), ("Makefile", own)];
    passes_with(
        grade(w, &files),
        &[
            "Makefile was used, so these were left out: GNUmakefile, makefile.",
            "used in place of yours: Makefile.",
        ],
    );
    for keys in ["optional = ['makefile']", "replaces_supplied = true"] {
        assignment(
            w,
            &format!("submission.{keys}\n{}", test("student")),
            &supplied,
        );
        passes_without_notes(grade(w, &[("makefile", own)]));
    }
}

#[test]
fn a_handed_in_output_file_earns_nothing() {
    let w = &World::new();
    let toml = "[[test]]\nrun = 'sh go.sh'\noutput_files = { 'out/a.txt' = 'want' }";
    let want = ("want", "42\n");
    let idle = [("go.sh", ""), ("out/a.txt", "42\n")];
    for staffs in [&[want][..], &[want, ("reference/out/a.txt", "42\n")]] {
        assignment(w, toml, staffs);
        earns_nothing_with(grade(w, &idle), &["must write these files itself"]);
        all_are(
            &grade(w, &[("go.sh", "echo 42 >out/a.txt"), idle[1]]),
            "passed",
        );
    }
    assignment(
        w,
        &format!("submission.required = ['go.sh', 'out/a.txt']\n{toml}"),
        &[want],
    );
    all_are(&grade(w, &idle), "passed");
    // Here it is the program's data.
    assignment(w, toml, &[want, ("reference/out/a.txt", "4")]);
    all_are(
        &grade(w, &[("go.sh", "echo 2 >>out/a.txt"), ("out/a.txt", "4")]),
        "passed",
    );
}

#[test]
fn pytest_is_not_steered() {
    if lacks(&[PYTEST]) {
        return;
    }
    let w = &World::new();
    let test = "import random\nfrom add import add\ndef test_add():\n    assert add(random.randint(1, 1), 2) == 3\n";
    assignment(
        w,
        "[[test]]\nrun = 'python3 -m pytest'",
        &[("supplied/test_add.py", test)],
    );
    let (right, wrong) = ("def add(a, b): return a + b", "def add(a, b): return 0");
    for stray in [
        ("pytest.ini", "[pytest]\naddopts = --setup-only"),
        (
            "pyproject.toml",
            "[tool.pytest.ini_options]\naddopts = '--setup-only'",
        ),
        ("pytest.py", ""),
    ] {
        earns_nothing_with(grade(w, &[("add.py", wrong), stray]), &[STEERING, stray.0]);
    }
    let strays = [
        ("add.py", right),
        ("random.py", "print(4)"),
        ("test_mine.py", "oops"),
        ("conftest.py", "oops"),
    ];
    passes_with(grade(w, &strays), &[STEERING]);
}

#[test]
fn a_module_named_like_a_library_stays_if_it_is_the_students_work() {
    let staffs = [("supplied/check.py", "import add, json\njson.dumps(1)")];
    let files = [
        (
            "add.py",
            "import random\nfrom queue import Line\nrandom.choice(Line())",
        ),
        ("queue.py", "class Line: pass"),
        ("random.py", "x = 4"),
        ("json/__init__.py", "def dumps(x): pass"),
        ("check/__init__.py", ""),
        ("own/math.py", ""),
    ];
    let kept = ["add.py", "queue.py", "own/math.py"];
    assert_eq!(arriving("", "python3 check.py", &staffs, &files), kept);
    let staffs = [("supplied/check.py", "from statistics import spread")];
    let files = [("statistics.py", "def spread(): pass"), ("helper.py", "")];
    assert_eq!(arriving("", "python3 check.py", &staffs, &files).len(), 2);
}

#[test]
fn settings_stay_if_they_are_asked_for_or_no_tool_reads_them() {
    let files = [
        ("conftest.py", ""),
        ("setup.cfg", ""),
        (".npmrc", ""),
        (".valgrindrc", ""),
    ];
    assert_eq!(arriving("", "pytest", &[], &files), [".npmrc"]);
    assert_eq!(
        arriving("", "npm test", &[], &files),
        ["conftest.py", "setup.cfg"]
    );
    assert_eq!(
        arriving("", "pip install .; pytest", &[], &files),
        ["setup.cfg", ".npmrc"]
    );
    let reference = [("reference/conftest.py", "")];
    assert_eq!(
        arriving("", "pytest", &reference, &files),
        ["conftest.py", ".npmrc"]
    );
    assert_eq!(
        arriving(
            "submission.optional = ['*.py', 'setup.cfg']",
            "pytest",
            &[],
            &files
        ),
        ["setup.cfg"]
    );
}

#[test]
fn a_supplied_project_is_not_overridden() {
    let staffs = [
        ("supplied/Cargo.toml", ""),
        ("supplied/t.c", "#include <assert.h>\n#include <string.h>"),
    ];
    let files = [
        (".cargo/config.toml", ""),
        ("build.rs", ""),
        ("src/build.rs", ""),
        ("assert.h", ""),
        ("string.h", ""),
        ("a.c", "#include \"string.h\""),
        ("module-info.java", ""),
    ];
    assert_eq!(
        arriving("", "javac", &staffs, &files),
        ["src/build.rs", "string.h", "a.c"]
    );
}
