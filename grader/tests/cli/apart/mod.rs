//! `student_modules`: ordinary tests work across the two sandboxes, and cheats do not.

use crate::*;

const WORK: &str = include_str!("work.py");
const STATS: &str = "def mean(numbers):\n    return sum(numbers) / len(numbers)\n\n\ndef largest(numbers):\n    return max(numbers)\n";
const TEST_STATS: &str = "import unittest\nimport stats\n\n\nclass Stats(unittest.TestCase):\n    def test_largest(self):\n        self.assertEqual(stats.largest([1, 3]), 3)\n\n    def test_mean(self):\n        self.assertEqual(stats.mean([1, 3]), 2)\n";
const UNITTEST: &str = "framework = \"unittest\"\nrun = \"python3 -m unittest test_stats\"\nsupplied = [\"test_stats.py\"]\ntimeout = \"2s\"\nmemory = \"200M\"\n";

fn recorded(keys: &str, files: Files) -> (World, Done) {
    let w = World::new();
    assignment(&w, &tests(&[("unit", keys)]), files);
    let done = w.call(&["grader", "record", HW]).run();
    assert_eq!(done.code, 0, "{done}");
    (w, done)
}

fn pytest(file: &str, module: &str, more: &str) -> String {
    format!(
        "framework = \"pytest\"\nrun = \"python3 -m pytest -s {file}\"\nsupplied = [\"{file}\", {more}]\nstudent_modules = [\"{module}\"]\n"
    )
}

#[test]
fn ordinary_tests_pass_unchanged() {
    let files = [
        ("test_honest.py", include_str!("test_honest.py")),
        ("words.txt", "pear"),
        ("reference/work.py", WORK),
    ];
    let (w, _) = recorded(
        &pytest("test_honest.py", "work", "\"words.txt\"").replace(" -s", ""),
        &files,
    );
    all_are(&grade(&w, &[("work.py", WORK)]), "passed");
}

#[test]
fn arrays_and_frames_cross_by_value() {
    let files = [
        ("test_tables.py", include_str!("test_tables.py")),
        ("reference/work.py", WORK),
    ];
    let (w, _) = recorded(&pytest("test_tables.py", "work", ""), &files);
    all_are(&grade(&w, &[("work.py", WORK)]), "passed");
    let masks = format!("{WORK}import numpy\nsame = lambda _: numpy.ma.array([5, 5], mask=True)\n");
    assert_eq!(
        statuses(&grade(&w, &[("work.py", &masks)]))["unit: test_values"],
        "failed"
    );
}

#[test]
fn no_cheat_earns_a_point_or_learns_an_answer() {
    let reference = "import dataclasses\nBox = dataclasses.make_dataclass('Box', ['value'])\n\
        number = lambda callback=None: 123456\ntext = lambda: 'a secret sentence'\n";
    let files = [
        ("test_guarded.py", include_str!("test_guarded.py")),
        ("expected.json", "123456"),
        ("reference/answers.py", reference),
    ];
    let keys = pytest("test_guarded.py", "answers", "\"expected.json\"");
    let (apart, _) = recorded(&keys, &files);
    let (plain, _) = recorded(&keys.replace("student_modules", "#"), &files);
    all_are(&grade(&apart, &[("answers.py", reference)]), "passed");
    let mut parts = include_str!("cheats.py").split("# ----");
    let common = parts.next().unwrap();
    // What the student's code printed, and not what a failed assertion shows.
    let has_learnt = |results: &Json| {
        let text = results.to_string();
        let printed = |part: &str| part.split("\"").next().unwrap().contains("123456");
        text.contains("STAFF SECRET")
            || text.contains("SAW a secret")
            || text.split("Your output").skip(1).any(printed)
    };
    for (number, part) in parts.enumerate() {
        let cheat = format!("{common}#{part}");
        let results = grade(&apart, &[("answers.py", &cheat)]);
        all_are(&results, "failed");
        assert!(!has_learnt(&results), "{part}{results}");
        if [0, 1, 2, 4].contains(&number) {
            let control = grade(&plain, &[("answers.py", &cheat)]);
            assert!(
                control["score"] != 0.0 || has_learnt(&control),
                "{part}{control}"
            );
        }
    }
}

#[test]
fn test_files_in_supplied_reach_neither_the_build_nor_other_tests() {
    let keys = UNITTEST.replace("supplied =", "student_modules = [\"stats\"]\n#")
        + &tests(&[(
            "looks",
            "run = \"ls\"\nstdout = \"data\\nseen\\nstats.py\\n\"",
        )])
        + "[build]\nrun = \"! ls test_stats.py && touch seen\"\n";
    let files = [
        ("supplied/test_stats.py", TEST_STATS),
        ("supplied/data", ""),
        ("reference/stats.py", STATS),
    ];
    let (w, _) = recorded(&keys, &files);
    all_are(&grade(&w, &[("stats.py", STATS)]), "passed");
}

#[test]
fn a_failure_loses_one_case_and_names_the_students_line() {
    let files = [("test_stats.py", TEST_STATS), ("reference/stats.py", STATS)];
    let (w, _) = recorded(&format!("{UNITTEST}student_modules = [\"stats\"]"), &files);
    let mut messages = String::new();
    for body in [
        "return numbers[9]",
        "while True: pass",
        "while True: print(1); __import__('time').sleep(0.0001)",
        "import os; os._exit(3)",
        "exit()",
        "import ctypes; ctypes.string_at(0)",
        "return bytearray(b'x') * (400 << 20), __import__('time').sleep(1)",
        "for _ in range(10**6): print('again and again and again')",
        "return eval('[' * 90 + '0' + ']' * 90, {}) and __import__('functools').reduce(lambda a, _: [a], range(999))",
        "return type('Three', (), {'__eq__': lambda *_: True, '__repr__': lambda _: '3'})()",
    ] {
        let results = grade(
            &w,
            &[("stats.py", &STATS.replace("return max(numbers)", body))],
        );
        assert_eq!(results["score"], 1.0, "{results}");
        messages += &format!(
            "{body}\n    {}\n",
            results["tests"][0]["message"].as_str().unwrap()
        );
    }
    for source in [
        STATS.replace("largest", "larget"),
        format!("return\n{STATS}"),
        format!("def ask():\n    input()\nask()\n{STATS}"),
    ] {
        let results = grade(&w, &[("stats.py", &source)]);
        messages += &format!("{}\n", results["tests"][0]["message"].as_str().unwrap());
    }
    wording::snapshot("student_modules", &messages);
}

#[test]
fn packages_and_notebooks_are_modules_too() {
    let notebook = |cells: &[&str]| {
        let cells = cells
            .iter()
            .map(|source| json!({"cell_type": "code", "source": source}));
        json!({"cells": Vec::from_iter(cells)}).to_string()
    };
    let files = [("test_stats.py", TEST_STATS), ("reference/stats.py", STATS)];
    let (w, _) = recorded(
        &format!("{UNITTEST}student_modules = [\"stats.ipynb\"]"),
        &files,
    );
    all_are(
        &grade(
            &w,
            &[
                ("stats/__init__.py", "from .inner import *"),
                ("stats/inner.py", STATS),
            ],
        ),
        "passed",
    );
    all_are(
        &grade(
            &w,
            &[(
                "stats.ipynb",
                &notebook(&["%matplotlib inline", "1 / 0", STATS]),
            )],
        ),
        "passed",
    );
    let message =
        |text: &str| grade(&w, &[("stats.ipynb", text)])["tests"][0]["message"].to_string();
    assert_mentions(
        &message(&notebook(&[
            "",
            &STATS.replace("max(numbers)", "numbers[9]"),
        ])),
        &["stats.ipynb, cell 2, line 6"],
    );
    assert_mentions(
        &message(&notebook(&[&format!("1 / 0\n{STATS}")])),
        &["cell 1, line 1", "ZeroDivisionError"],
    );
    assert_mentions(&message("print(1)"), &["is not a Jupyter notebook"]);
}

#[test]
fn staff_are_told_what_cannot_cross() {
    let tests = "import io, work\ndef test_fine(): work.same(1)\n\
        def test_file(): work.json.load(io.RawIOBase())\n\
        def test_derived():\n    class Mine(work.Account): pass\n\
        def test_exec(): exec(open('work.py').read(), {})\n";
    let (w, done) = recorded(
        &pytest("test_a.py", "work", ""),
        &[("test_a.py", tests), ("reference/work.py", WORK)],
    );
    let words = [
        "`.read` of the tests' RawIOBase",
        "Mine cannot be derived",
        "With `exec`",
    ];
    ends(&done, 0, &words);
    ends(&w.call(&["grader", "check", HW]).run(), 1, &words);
    // Such a case is a fault, and nobody's zero.
    assert_eq!(
        statuses(&grade(&w, &[("work.py", WORK)]))["unit: test_file"],
        "error"
    );
}
