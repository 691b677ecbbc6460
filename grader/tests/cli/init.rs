use crate::*;

/// `check` also demands that the sample loses the hidden test's points.
fn passes_check(language: &str) {
    let w = &World::new();
    w.call(&["grader", "init", "new/hw", "--language", language])
        .ok();
    w.call(&["grader", "check", "new/hw"]).ok();
}

#[test]
fn c() {
    if lacks(&[GCC]) {
        return;
    }
    passes_check("c");
}

#[test]
fn cpp() {
    if lacks(&[GXX]) {
        return;
    }
    passes_check("C++");
}

#[test]
fn python() {
    if lacks(&[PYTHON]) {
        return;
    }
    passes_check("python");
}

#[test]
fn java() {
    if lacks(&[JDK]) {
        return;
    }
    passes_check("java");
}

#[test]
fn the_commented_tables_work_when_switched_on() {
    if lacks(&[GCC, VALGRIND]) {
        return;
    }
    let w = &World::new();
    w.call(&["grader", "init", "hw"]).ok();
    w.sh(r"sed -Ei 's/^# (\[|\w+ = )/\1/' hw/assignment.toml && grep -q '^\[late' hw/assignment.toml").ok();
    w.call(&["grader", "check", "hw"]).ok();
}

#[test]
fn fills_a_folder_but_overwrites_nothing() {
    let w = &World::new();
    w.write("hw/reference/largest.c", "mine");
    assert_refused(
        w.call(&["grader", "init", "hw"]).run(),
        2,
        &["hw/reference/largest.c"],
    );
    assert_eq!(
        (w.list("hw"), w.read("hw/reference/largest.c")),
        (vec!["reference".into()], "mine".into())
    );
    w.call(&["grader", "init", ".", "--language", "python"])
        .cwd("hw")
        .ok();
    assert_eq!(w.list("hw/reference"), ["largest.c", "largest.py"]);
}
