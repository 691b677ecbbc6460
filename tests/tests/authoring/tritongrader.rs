use e2e::{json, on};

use crate::{LAPTOP, assert_mentions, assert_refused, grade, write_all};

pub const SOLUTION: &str = "read n || exit 3; echo $((n * 2))\n";

const SCRIPT: &str = r#"import os
from tritongrader.autograder import Autograder

open("/srv/work/was-run", "w")
SOURCE = "twice.sh"
ag = Autograder("Twice", "/autograder/submission/", "/autograder/source/tests/", required_files=[SOURCE],
                supplied_files=["build.sh"], build_command=f"sh build.sh {SOURCE}", compile_points=1)
ag.add_test(BasicTestCase("./twice </dev/null", name="no input", point_value=10, expected_retcode=3))
ag.add_test(CustomTestCase(count_lines, "style", point_value=4))
loader = ag.io_tests_bulk_loader(prefix="IO ", default_timeout=20, commands_prefix="cmd", test_input_prefix="test",
                                 expected_stdout_prefix="out", expected_stderr_prefix="err")
loader.add("1", 100).add_list([(str(n), 1000) for n in range(2, 4)], prefix="secret ", hidden=True)
GradescopeResultsFormatter(src=ag, message="Good luck", hidden_tests_setting="after_published").export()
"#;

pub const COURSE: &[(&str, &str)] = &[
    ("grade.py", SCRIPT),
    (
        "tests/build.sh",
        "sh -n $1 && cp $1 twice && chmod +x twice\n",
    ),
    ("tests/in/cmd1", "./twice"),
    ("tests/in/test1", "1\n"),
    ("tests/exp/out1", "2\n"),
    ("tests/exp/err1", ""),
    ("tests/in/cmd2", "#!/bin/bash\n./twice <<< 4 | tee kept\n"),
    ("tests/exp/out2", "8\n"),
    ("tests/exp/err2", ""),
    ("tests/in/cmd3", "cat kept"),
    ("tests/exp/out3", "8\n"),
    ("tests/exp/err3", ""),
    ("tests/exp/status-3", "0\n"),
    ("tests/in/cmd4", "echo the script does not list this one"),
    ("tests/exp/out4", ""),
];

#[test]
fn scores_as_the_script_did() {
    on(LAPTOP, |w| {
        write_all(w, "old", COURSE);
        let said = w.call(&["grader", "import", "old/tests", "hw"]).ok().stdout;
        assert_mentions(&said, &["grade.py:9", "CustomTestCase (4 points)"]);
        assert!(!w.exists("was-run"));

        let secret = |name: &str| json!({"name": name, "visibility": "after_published"});
        let tests = json!([{}, {"name": "no input"}, {"name": "IO 1"}, secret("IO secret 2"), secret("IO secret 3")]);
        grade(w, &[("twice.sh", SOLUTION), ("build.sh", "exit 1")])
            .has(json!({"score": 2111, "tests": tests}));
        for (program, score) in [
            ("echo 2", 101),
            ("echo 8; exit 3", 2011),
            ("echo '2 '", 1),
            ("if", 0),
        ] {
            grade(w, &[("twice.sh", program)]).has(json!({"score": score, "max_score": 2111}));
        }
    });
}

#[test]
fn several_autograders_become_parts() {
    on(LAPTOP, |w| {
        let script = r#"from tritongrader import *
def part(name, points):
    ag = Autograder(name, "s", os.path.dirname(__file__) + "/" + name, [name + ".sh"], arm=False)
    ag.io_tests_bulk_loader(default_timeout=20).add("x", points, True)
    return ag
part("a", 2)
part("b", 30).add_test(IOTestCase("b/in/cmd-x", "none", "b/exp/out-x", "none", None, "again", 400))
for name in os.listdir("more"):
    first.io_tests_bulk_loader().add_list([(name, 1)])
"#;
        let files = [
            ("a/in/cmd-x", "sh a.sh"),
            ("a/exp/out-x", "a\n"),
            ("b/in/cmd-x", "sh b.sh"),
            ("b/exp/out-x", "b\n"),
        ];
        write_all(w, "old", &files);
        w.write("old/grade.py", script);
        assert_mentions(
            &w.call(&["grader", "import", "old", "hw"]).ok().stdout,
            &["grade.py:9"],
        );
        let tests = json!([{"name": "a: x", "visibility": "hidden"}, {"name": "b: x"}, {"name": "b: again"}]);
        grade(w, &[("b.sh", "echo b")])
            .has(json!({"score": 430, "max_score": 432, "tests": tests}));
    });
}

#[test]
fn a_folder_alone_gives_a_point_for_each_test() {
    on(LAPTOP, |w| {
        let files = [
            ("in/cmd-1", "sh a.sh"),
            ("exp/out-1", "a\n"),
            ("in/cmd-2", "sh a.sh"),
            ("exp/status-2", "1"),
        ];
        write_all(w, "old", &files);
        assert_mentions(
            &w.call(&["grader", "import", "old", "hw"]).ok().stdout,
            &["No grading script"],
        );
        grade(w, &[("a.sh", "echo a")]).has(json!({"score": 1, "max_score": 2}));
    });
}

#[test]
fn names_a_broken_script_or_a_missing_test() {
    on(LAPTOP, |w| {
        write_all(w, "old", COURSE);
        for (from, to, words) in [
            ("range(2, 4)", "range(2, 6)", ["grade.py:12", "cmd5"]),
            ("SOURCE =", "= =", ["grade.py", "Python"]),
        ] {
            w.write("old/grade.py", SCRIPT.replace(from, to));
            assert_refused(w.call(&["grader", "import", "old", "hw"]).run(), 2, &words);
            assert!(!w.exists("hw"));
        }
    });
}
