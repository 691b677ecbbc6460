use super::courses::diff_engine::{COURSE, SOLUTION};
use super::grade;
use crate::*;

fn import(w: &World) -> String {
    w.call(&["grader", "import", "old", "hw"]).ok().stdout
}

#[test]
fn scores_as_the_engine_did() {
    if lacks(&[MAKE]) {
        return;
    }
    let w = &World::new();
    fill(w, "old", COURSE);
    assert_mentions(
        &import(w),
        &[
            "grade.sh:12: `../unit-tests.sh` was left out",
            "grader record hw",
        ],
    );
    w.call(&["grader", "record", "hw"]).ok();
    assert!(!w.exists("../home/was-run") && w.exists("hw/samples/SAMPLE-SOLUTION-1/twice.sh"));
    assert_mentions(&w.read("hw/assignment.toml"), &["apt = [\"make\"]"]);

    let with = |change: &str| SOLUTION.replace("echo done", &format!("{change}; echo done"));
    for (why, files, score) in [
        (
            "a missing file only warns",
            [("twice.sh", SOLUTION), ("Makefile", "not taken")],
            111.5,
        ),
        (
            "the student's files come last",
            [("twice.sh", SOLUTION), ("factor", "3")],
            101.5,
        ),
        (
            "tests run after a failed build",
            [("twice.sh", "if"), ("factor", "2")],
            1.0,
        ),
        (
            "an extra blank line fails",
            [("twice.sh", &with("echo")), ("factor", "2")],
            101.5,
        ),
        (
            "spaces are free",
            [("twice.sh", "printf '  42 \\r'"), ("factor", "2")],
            11.0,
        ),
    ] {
        assert_eq!(
            grade(w, &files)
                .has(json!({"max_score": 111.5}))
                .number("score"),
            score,
            "{why}"
        );
    }
}

#[test]
fn reads_a_course_that_was_saved_on_windows() {
    if lacks(&[MAKE]) {
        return;
    }
    let w = &World::new();
    fill(w, "old", COURSE);
    for script in ["old/grade.sh", "old/diffs.sh", "old/apt-get.sh"] {
        w.write(
            script,
            format!("\u{feff}{}", w.read(script).replace('\n', "\r\n")),
        );
    }
    import(w);
    w.call(&["grader", "record", "hw"]).ok();
    grade(w, &[("twice.sh", SOLUTION)]).has(json!({"score": 111.5}));
}

#[test]
fn lists_what_the_engine_got_wrong_or_allowed() {
    let w = &World::new();
    fill(w, "old", COURSE);
    w.write(
        "old/diffs.sh",
        "#@test{stdout: 1}\n../helper.py\n#@test{\"output\": \"hint\"}\ntrue\n",
    );
    w.sh("echo secret > private; ln -s \"$PWD/private\" old/BUILD-FILES/link")
        .ok();
    assert_mentions(
        &import(w),
        &[
            "diffs.sh:1",
            "../helper.py",
            "`output`",
            "hw/diffs.sh:3",
            "BUILD-FILES/link",
        ],
    );
    assert!(!w.exists("hw/supplied/link"));
}

#[test]
fn overwrites_nothing_and_names_what_it_cannot_read() {
    let w = &World::new();
    fill(w, "old", COURSE);
    w.write("hw/supplied/factor", "mine");
    assert_refused(
        w.call(&["grader", "import", "old", "hw"]).run(),
        2,
        &["hw/supplied/factor"],
    );
    assert_eq!(
        (w.list("hw"), w.read("hw/supplied/factor")),
        (vec!["supplied".into()], "mine".into())
    );

    w.sh("mkfifo old/BUILD-FILES/pipe").ok();
    for (source, cause) in [
        ("old", "pipe"),
        ("hw", "autograding.json"),
        ("nowhere", "nowhere"),
    ] {
        assert_refused(
            w.call(&["grader", "import", source, "new"]).run(),
            2,
            &[cause],
        );
        assert!(!w.exists("new"));
    }
}
