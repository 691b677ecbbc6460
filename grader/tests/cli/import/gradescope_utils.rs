use super::grade;
use crate::*;

const RUN_AUTOGRADER: &str = "#!/usr/bin/env bash
touch $HOME/was-run
cp /autograder/submission/shapes.py /autograder/source/shapes.py
cd /autograder/source
python3 run_tests.py
";

const RUN_TESTS: &str = "import unittest
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner

if __name__ == '__main__':
    cases = unittest.defaultTestLoader.discover('tests')
    with open('/autograder/results/results.json', 'w') as out:
        JSONTestRunner(stream=out, visibility='after_published').run(cases)
";

const SHAPE_TESTS: &str = r#"import subprocess, unittest
from gradescope_utils.autograder_utils.decorators import *
import shapes

class Shapes(unittest.TestCase):
    @weight(1)
    @number("1.1")
    @visibility("visible")
    @hide_errors("Think again.")
    def test_area(self):
        """area"""
        self.assertEqual(shapes.area(2, 3), 6)

    @partial_credit(20)
    @tags("more")
    def test_several(self, set_score=None):
        """several"""
        set_score(10 * (shapes.area(2, 2) == 4) + 10 * (shapes.area(1, 5) == 5))

    @weight(300)
    def test_program(self):
        """program"""
        code = "import shapes; print(shapes.area(4, 4))"
        said = subprocess.check_output(["python3", "-c", code], cwd="/autograder/submission")
        self.assertEqual(said, open("/autograder/source/answer.txt", "rb").read())

    @leaderboard("size", "asc")
    def test_rank(self, set_leaderboard_value=None):
        set_leaderboard_value(7)
"#;

const FILE_TESTS: &str = r#"import unittest
from gradescope_utils.autograder_utils.decorators import weight
from gradescope_utils.autograder_utils.files import check_submitted_files

class Files(unittest.TestCase):
    @weight(4000)
    def test_files(self):
        """files"""
        self.assertEqual(check_submitted_files(["answer.txt"]), [])
"#;

const RIGHT: &str = "def area(a, b):\n    return a * b\n";
const WRONG: &str = "def area(a, b):\n    return a + b\n";
const SOLUTION: Files = &[("shapes.py", RIGHT), ("answer.txt", "mine")];

const AUTOGRADER: Files = &[
    ("run_autograder", RUN_AUTOGRADER),
    ("run_tests.py", RUN_TESTS),
    (
        "setup.sh",
        "apt-get install -y python3-pip\npip3 install -r /autograder/source/requirements.txt\n",
    ),
    ("requirements.txt", "gradescope_utils>=0.4\n"),
    ("tests/test_shapes.py", SHAPE_TESTS),
    ("tests/test_files.py", FILE_TESTS),
    ("answer.txt", "16\n"),
];

fn import(w: &World, source: &str) -> String {
    w.remove(HW);
    w.call(&["grader", "import", source, HW]).ok().stdout
}

fn record(w: &World, solution: Files) {
    fill(w, "hw/reference", solution);
    w.call(&["grader", "record", HW]).ok();
}

#[test]
fn scores_as_the_decorators_say() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    fill(w, "old", AUTOGRADER);
    fill(w, "old/solution", SOLUTION);
    let said = import(w, "old");
    assert!(!said.contains("put your solution") && !w.exists("../home/was-run"));
    assert!(!w.exists("hw/supplied/gradescope/source/solution") && !w.exists("hw/setup.sh"));
    w.call(&["grader", "record", HW]).ok();
    w.call(&["grader", "check", HW]).ok();

    let results = grade(w, &[("shapes.py", WRONG)]);
    results.has(json!({"score": 10, "max_score": 4321}));
    named(&results, "area").has(json!({"visibility": "visible", "message": "Think again."}));
    named(&results, "several").has(json!({"visibility": "after_published"}));
    grade(w, &[("hw/shapes.py", RIGHT)]).has(json!({"score": 321}));
    grade(w, &[("answer.txt", "")]).has(json!({"score": 4000, "max_score": 4321}));
}

#[test]
fn takes_a_zip_from_windows_with_a_wrapper_folder() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    for (name, text) in AUTOGRADER {
        let ending = if *name == "answer.txt" { "\n" } else { "\r\n" };
        w.write(format!("old/hw 1/{name}"), text.replace('\n', ending));
    }
    w.sh("python3 -m zipfile -c old.zip old").ok();
    assert_mentions(
        &import(w, "old.zip"),
        &["put your solution", "grader record"],
    );
    record(w, SOLUTION);
    grade(w, &[("shapes.py", WRONG), ("answer.txt", "")]).has(json!({"score": 4010}));
}

#[test]
fn a_copy_of_everything_does_not_replace_the_tests() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    fill(w, "old", AUTOGRADER);
    w.remove("old/tests");
    w.write("old/tests/test_shapes.py", SHAPE_TESTS);
    let script = "cp -r submission/* source\nexport PYTHONPATH=/autograder/source\n\
                  timeout 60 python source/start.py > results/results.json 2>&1\n";
    w.write("old/run_autograder", script);
    let start = RUN_TESTS.replace("'tests'", "'source/tests'");
    w.write("old/start.py", start);
    import(w, "old");
    record(w, &[("shapes.py", RIGHT)]);
    let lenient = SHAPE_TESTS.replace("assertEqual", "assertNotEqual");
    grade(
        w,
        &[("shapes.py", WRONG), ("tests/test_shapes.py", &lenient)],
    )
    .has(json!({"score": 10, "max_score": 321}));
}

const PROGRAM_TESTS: &str = r#"import os, unittest
import subprocess32 as subprocess
from gradescope_utils.autograder_utils.decorators import weight

class Program(unittest.TestCase):
    @weight(1)
    def test_variable(self):
        self.assertEqual(os.environ["WORD"], "hello")

    @weight(20)
    def test_greeting(self):
        self.assertEqual(subprocess.check_output(["sh", "built"], timeout=25), b"hello\n")
"#;

#[test]
fn builds_and_stops_as_the_script_did() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let build = "FROM=/autograder/submission\ncp \"$FROM/greet.sh\" .\nsh -n greet.sh && cp greet.sh built\nsh -n greet.sh\n";
    let (start, end) = (
        "export WORD=hello\ncd source && bash build.sh\n",
        "python3 run_tests.py\n",
    );
    for (middle, broken_score) in [("", 1), ("[ -f built ] || exit 0\n", 0)] {
        let files = [
            ("run_autograder", &*format!("{start}{middle}{end}")),
            ("build.sh", build),
            ("run_tests.py", RUN_TESTS),
            ("tests/test_program.py", PROGRAM_TESTS),
            ("greet.sh", "echo hello"),
        ];
        fill(w, "old", &files);
        assert_mentions(&import(w, "old"), &["Check that reference/", "greet.sh"]);
        assert_mentions(&w.read("hw/assignment.toml"), &["timeout = \"30s\""]);
        w.call(&["grader", "record", HW]).ok();
        grade(w, &[("greet.sh", "echo hello")]).has(json!({"score": 21}));
        for files in [[("greet.sh", "if")], [("notes.txt", "")]] {
            let results = grade(w, &files);
            results.has(json!({"score": broken_score, "max_score": 21}));
            named(&results, "build").has(json!({"status": "failed"}));
        }
    }
}

#[test]
fn builds_in_the_submission_and_starts_the_tests_through_another_script() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let script = "#!/bin/bash -e\ncd /autograder/submission\nsh -n greet.sh\ncp greet.sh built\ncp built ../source\n\
                  cd ../source\nWORD=hello ./go.sh\n";
    let files = [
        ("run_autograder", script),
        (
            "go.sh",
            "#!/bin/sh\npython3.1 -m run_tests >../results/results.json\n",
        ),
        ("run_tests.py", RUN_TESTS),
        ("tests/test_program.py", PROGRAM_TESTS),
    ];
    fill(w, "old", &files);
    import(w, "old");
    assert!(!w.read("hw/assignment.toml").contains("built"));
    record(w, &[("greet.sh", "echo hello")]);
    for (program, score) in [("echo hello", 21), ("echo bye", 1), ("if", 0)] {
        grade(w, &[("greet.sh", program)]).has(json!({"score": score}));
    }
}

#[test]
fn says_what_it_cannot_carry_over() {
    let w = &World::new();
    fill(w, "old", AUTOGRADER);
    let arguments =
        "visibility=choose('submission_metadata.json'), post_processor=late, failfast=True";
    w.write(
        "old/run_tests.py",
        RUN_TESTS.replace("visibility='after_published'", arguments),
    );
    w.write(
        "old/run_autograder",
        format!("service db start\n{RUN_AUTOGRADER}python3 curve.py\n"),
    );
    w.write(
        "old/requirements.txt",
        "gradescope-utils\nnumpy==2.0 # arrays\n",
    );
    w.write("old/shapes.py", "def area(a, b):\n    pass\n");
    let notes = [
        "post_processor",
        "failfast",
        "which visibility",
        "[submission_limit]",
        "service db start",
        "curve.py",
        ": numpy==2.0.",
        "no whole solution: shapes.py",
        "put your solution",
    ];
    assert_mentions(&import(w, "old"), &notes);
    assert_mentions(
        &w.read("hw/assignment.toml"),
        &["visibility = \"hidden\"", "pip = [\"numpy==2.0\"]"],
    );
    assert!(!w.exists("hw/setup.sh"));

    w.write(
        "old/requirements.txt",
        "--index-url file:///wheels\nnumpy\n",
    );
    import(w, "old");
    assert_mentions(&w.read("hw/assignment.toml"), &["setup = \"setup.sh\""]);
    assert_mentions(
        &w.read("hw/setup.sh"),
        &["supplied/gradescope/source/requirements.txt"],
    );
}

#[test]
fn refuses_what_it_cannot_understand() {
    let w = &World::new();
    fill(w, "old/a", AUTOGRADER);
    fill(w, "old/b", AUTOGRADER);
    w.write("old/b/run_autograder", "make grade\n");
    w.write("cut.zip", b"PK\x03\x04 and no more");
    for (source, words) in [
        ("old", ["several autograders", "a, b"]),
        ("old/b", ["starts the tests", "run_tests.py"]),
        ("cut.zip", ["cannot unpack", "cut.zip"]),
    ] {
        assert_refused(w.call(&["grader", "import", source, HW]).run(), 2, &words);
        assert!(!w.exists(HW));
    }
}
