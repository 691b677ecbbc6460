//! `framework`, with pytest, unittest, GoogleTest and CTest.

use crate::*;

const STATS: &str = "def mean(numbers):\n    return sum(numbers) / len(numbers)\ndef largest(numbers):\n    return max(numbers)\n";
const PYTEST_FILE: &str = "import pytest\nfrom stats import largest, mean\n\
    def test_mean():\n    assert mean([1, 3]) == 2\n\
    @pytest.mark.parametrize('n', [3, 31337])\ndef test_largest(n):\n    assert largest([1, n]) == n\n\
    @pytest.mark.skip\ndef test_later():\n    pass\n\
    def test_last():\n    assert mean([5]) == 5\n";
const PYTEST_KEYS: &str = "framework = 'pytest'\nrun = 'python3 -m pytest -x test_stats.py'\nsupplied = ['test_stats.py']\ntimeout = '1s'\n";

pub fn recorded(w: &World, toml: &str, files: Files) {
    assignment(w, toml, files);
    w.call(&["grader", "record", HW]).ok();
}

fn pytest(w: &World, more: &str) {
    recorded(
        w,
        &(tests(&[("t", PYTEST_KEYS)]) + more),
        &[
            ("test_stats.py", PYTEST_FILE),
            ("reference/stats.py", STATS),
        ],
    );
}

/// A line for each case.
fn summary(results: &Json) -> String {
    let line = |test: &Value| {
        format!(
            "{} {}/{} {}\n",
            test["name"],
            test["score"],
            test["max_score"],
            test["message"].as_str().unwrap()
        )
    };
    results["tests"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn a_pytest_case_loses_only_itself() {
    if lacks(&[PYTEST]) {
        return;
    }
    let w = &World::new();
    pytest(w, "");
    let in_mean = |body| {
        STATS.replace(
            "    return sum",
            &format!("    if len(numbers) > 1:\n        {body}\n    return sum"),
        )
    };
    let programs = [
        STATS.into(),
        in_mean("return 8"),
        in_mean("while True: pass"),
        in_mean("import os; os._exit(0)"),
        in_mean("numbers[9]"),
        in_mean("import pytest; pytest.skip()"),
        format!("def f(:\n{STATS}"),
        format!("input()\n{STATS}"),
        STATS.replace("largest", "larget"),
    ];
    let shown = programs.map(|program| summary(grade(w, &[("stats.py", &program)]).exits(0)));
    all_are(
        &grade(
            w,
            &[
                ("stats.py", STATS),
                (".grader-suite/json.py", "raise SystemExit"),
            ],
        ),
        "passed",
    );
    wording::snapshot("pytest", &shown.join("\n"));
    named(
        &grade(w, &[("stats.py", &in_mean("print('so far'); return 8"))]),
        "t: test_mean",
    )
    .says("output", "so far");
}

#[test]
fn the_timeout_is_for_each_case_and_a_passing_suite_runs_once() {
    if lacks(&[PYTEST]) {
        return;
    }
    let w = &World::new();
    w.mkdir("runs");
    let runs = w.path("runs");
    pytest(w, &format!("rw = ['{runs}']"));
    let slow = format!(
        "import time\nopen('{runs}/n', 'a').write('x')\n{}",
        STATS.replace("    return", "    time.sleep(0.4)\n    return")
    );
    all_are(&grade(w, &[("stats.py", &slow)]), "passed");
    assert_eq!(w.read("runs/n"), "x");
}

#[test]
fn cases_take_their_own_keys_and_hidden_ones_run_apart() {
    if lacks(&[PYTEST]) {
        return;
    }
    let w = &World::new();
    pytest(
        w,
        "points = 6\n[test.cases]\n'*[31337]' = { name = 'Big', points = 10, visibility = 'hidden' }\n'test_la*' = { hint = 'Look.' }",
    );
    let spy = format!(
        "seen = []\n{}",
        STATS
            .replace("    return max", "    seen.append(numbers)\n    return max")
            .replace("    return sum(numbers)", "    print(seen)\n    return 0")
    );
    let results = grade(w, &[("stats.py", &spy)]);
    results.has(json!({"score": 12.0, "max_score": 16.0}));
    named(&results, "Big").has(json!({"visibility": "hidden"}));
    let last = named(&results, "t: test_last");
    assert!(
        !last
            .says("output", "[[1, 3]]")
            .says("output", "Look.")
            .text("output")
            .contains("31337")
    );

    w.write(
        "hw/assignment.toml",
        w.read("hw/assignment.toml")
            .replace("test_la*", "test_maen"),
    );
    assert_refused(
        run(w, &[]).run(),
        2,
        &["`test_maen`", "matches no case", "test_mean"],
    );
}

#[test]
fn a_command_may_start_pytest_twice_and_hidden_arguments_stay_hidden() {
    if lacks(&[PYTEST]) {
        return;
    }
    let w = &World::new();
    let keys = PYTEST_KEYS.replace("-x test_stats.py", "-k mean && python3 -m pytest -k large");
    let toml = tests(&[("t", &keys)]) + "cases = { test_largest = { visibility = 'hidden' } }";
    recorded(
        w,
        &toml,
        &[
            ("test_stats.py", PYTEST_FILE),
            ("reference/stats.py", STATS),
        ],
    );
    grade(w, &[("stats.py", &STATS.replace("/ len", "* len"))])
        .has(json!({"score": 2.0, "max_score": 3.0}));
    let shown = run(w, &["--student"]).ok().stdout;
    assert!(
        shown.contains("test_largest[case 3]") && !shown.contains("31337"),
        "{shown}"
    );
}

#[test]
fn a_suite_needs_records_and_a_reference_that_loads() {
    if lacks(&[PYTEST]) {
        return;
    }
    let w = &World::new();
    assignment(
        w,
        &tests(&[("t", PYTEST_KEYS)]),
        &[
            ("test_stats.py", PYTEST_FILE),
            ("reference/stats.py", "import nothing"),
        ],
    );
    assert_refused(run(w, &[]).run(), 2, &["grader record"]);
    assert_refused(
        w.call(&["grader", "record", HW]).run(),
        1,
        &["No module named 'nothing'"],
    );
}

#[test]
fn unittest_obeys_the_marks_of_gradescope_utils() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let suite = r#"import unittest
from stats import largest, mean
def mark(**marks):
    return lambda function: function.__dict__.update({f"__{name}__": value for name, value in marks.items()}) or function
class A(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.two = largest([2])
    @mark(weight=3, number="1.1", tags=("easy",))
    def test_a(self):
        """The mean of two"""
        self.assertEqual(mean([1, 3]), self.two)
    @mark(weight=2, hide_errors="Not yet.")
    def test_b(self):
        for n in (1, 2):
            with self.subTest(n):
                self.assertEqual(mean([n, n]), n)
class B(unittest.TestCase):
    @mark(weight=4, visibility="after_due_date")
    def test_part(self):
        B.test_part.__score__ = 4 if mean([1, 3]) == 2 else 1
    def test_unweighted(self):
        pass
    @mark(leaderboard_column="Size", leaderboard_sort_order="desc")
    def test_rank(self):
        B.test_rank.__leaderboard_value__ = mean([7])
if __name__ == "__main__":
    unittest.main(buffer=True)
"#;
    let mut shown = Vec::new();
    for command in [
        "python3 test_stats.py",
        "PYTHONPATH=. python3 -m unittest discover",
    ] {
        let toml = tests(&[("t", &format!("framework = 'unittest'\nrun = '{command}'"))]);
        recorded(
            w,
            &toml,
            &[
                ("supplied/test_stats.py", suite),
                ("reference/stats.py", STATS),
            ],
        );
        let programs = [
            STATS.into(),
            STATS.replace("max(numbers)", "1 / 0"),
            format!("input()\n{STATS}"),
            STATS.replace("/ len", "* len"),
        ];
        shown.extend(programs.map(|program| summary(&grade(w, &[("stats.py", &program)]))));
    }
    wording::snapshot("unittest", &shown.join("\n"));
    let sent = run(w, &["--format", "gradescope"]).json();
    named(&sent, "The mean of two").has(json!({"number": "1.1", "tags": ["easy"]}));
    sent.has(json!({"leaderboard": [{"name": "Size", "value": 7}]}));
}

#[test]
fn googletest_survives_a_crash_and_a_failed_teardown_counts() {
    if lacks(&[GXX, GTEST]) {
        return;
    }
    let w = &World::new();
    let suite = "#include <gtest/gtest.h>\nextern \"C\" int f(int);\nTEST(F, A) { EXPECT_EQ(f(1), 1); }\nTEST(F, B) { EXPECT_EQ(f(2), 2); }\n\
                 TEST(F, DISABLED_C) {}\nTEST(F, D) { EXPECT_TRUE(f(3) == 3); }\n\
                 struct G : testing::Test { static void TearDownTestSuite() { EXPECT_EQ(f(4), 4); } };\nTEST_F(G, E) {}\n";
    let toml = tests(&[(
        "t",
        "framework = 'gtest'\nrun = './t --gtest_filter=F.*:G.*'",
    )]) + "[build]\nrun = 'gcc -g -c f.c && g++ -o t suite.o f.o -lgtest -lgtest_main'";
    assignment(
        w,
        &toml,
        &[
            ("supplied/suite.cpp", suite),
            ("reference/f.c", "int f(int n) { return n; }"),
        ],
    );
    w.sh("g++ -c suite.cpp").cwd("hw/supplied").ok();
    w.call(&["grader", "record", HW]).ok();
    let wrong = "#include <stdio.h>\nint f(int n) {\n  printf(\"got %d\", n);\n  return n == 1 ? *(volatile int *)0 : n == 3 ? 3 : 8;\n}";
    let results = grade(w, &[("f.c", wrong)]);
    named(&results, "t: F.B").says("output", "got 2");
    wording::snapshot(
        "gtest",
        &[
            summary(&results),
            summary(&grade(w, &[("f.c", "int f(int n) { return m; }")])),
        ]
        .join("\n"),
    );
}

#[test]
fn ctest_runs_at_the_builds_path() {
    if lacks(&[GCC, MAKE, CMAKE]) {
        return;
    }
    let w = &World::new();
    let project = "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nenable_testing()\nadd_executable(a a.c)\n\
                   foreach(n 1 2 3 4 5)\nadd_test(\"case (${n})\" a ${n})\nendforeach()\nset_tests_properties(\"case (5)\" PROPERTIES DISABLED TRUE)\n";
    let toml = tests(&[(
        "t",
        "framework = 'ctest'\nrun = 'cd build && ctest -j4'\ntimeout = '1s'",
    )]) + "[build]\nrun = 'cmake -B build -DCMAKE_C_FLAGS=-g && cmake --build build'";
    recorded(
        w,
        &toml,
        &[
            ("supplied/CMakeLists.txt", project),
            ("reference/a.c", "int main(void) { return 0; }"),
        ],
    );
    let wrong = "#include <stdio.h>\nint main(int c, char **v) {\n  while (*v[1] == '1');\n  if (*v[1] == '2') *(volatile int *)0 = 1;\n  return *v[1] == '3' && puts(\"the reason\");\n}";
    wording::snapshot("ctest", &summary(&grade(w, &[("a.c", wrong)])));
}
