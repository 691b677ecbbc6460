use super::courses::tritongrader::{COURSE, SCRIPT, SOLUTION};
use super::grade;
use crate::*;

#[test]
fn scores_as_the_script_did() {
    let w = &World::new();
    fill(w, "old", COURSE);
    let said = w.call(&["grader", "import", "old/tests", "hw"]).ok().stdout;
    assert_mentions(&said, &["grade.py:9", "CustomTestCase (4 points)"]);
    assert!(!w.exists("../home/was-run"));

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
}

#[test]
fn several_autograders_become_parts() {
    let w = &World::new();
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
    fill(w, "old", &files);
    w.write("old/grade.py", script);
    assert_mentions(
        &w.call(&["grader", "import", "old", "hw"]).ok().stdout,
        &["grade.py:9"],
    );
    let tests =
        json!([{"name": "a: x", "visibility": "hidden"}, {"name": "b: x"}, {"name": "b: again"}]);
    grade(w, &[("b.sh", "echo b")]).has(json!({"score": 430, "max_score": 432, "tests": tests}));
}

#[test]
fn a_folder_alone_gives_a_point_for_each_test() {
    let w = &World::new();
    let files = [
        ("in/cmd-1", "sh a.sh"),
        ("exp/out-1", "a\n"),
        ("in/cmd-2", "sh a.sh"),
        ("exp/status-2", "1"),
    ];
    fill(w, "old", &files);
    assert_mentions(
        &w.call(&["grader", "import", "old", "hw"]).ok().stdout,
        &["No grading script"],
    );
    grade(w, &[("a.sh", "echo a")]).has(json!({"score": 1, "max_score": 2}));
}

#[test]
fn names_a_broken_script_or_a_missing_test() {
    let w = &World::new();
    fill(w, "old", COURSE);
    for (from, to, words) in [
        ("range(2, 4)", "range(2, 6)", ["grade.py:12", "cmd5"]),
        ("SOURCE =", "= =", ["grade.py", "Python"]),
    ] {
        w.write("old/grade.py", SCRIPT.replace(from, to));
        assert_refused(w.call(&["grader", "import", "old", "hw"]).run(), 2, &words);
        assert!(!w.exists("hw"));
    }
}
