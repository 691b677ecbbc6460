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

macro_rules! suites {
    ($($framework:ident: $tools:expr,)*) => {$(
        #[test]
        fn $framework() {
            if lacks(&$tools) {
                return;
            }
            let w = &World::new();
            let done = w.call(&["grader", "init", HW, "--framework", stringify!($framework)]).ok();
            assert_mentions(&done.stdout, &["grader record hw"]);
            w.call(&["grader", "record", HW]).ok();
            w.call(&["grader", "check", HW]).ok();
        }
    )*};
}

suites! {
    pytest: [PYTEST],
    unittest: [PYTHON],
    junit: [JDK, JUNIT],
    gtest: [GXX, GTEST],
    catch2: [GXX, CATCH2],
    ctest: [GCC, MAKE, CMAKE],
    cargo: [CARGO],
    go: [GO],
}

#[test]
fn a_framework_must_fit_the_language() {
    let w = &World::new();
    let init = |language| {
        w.call(&[
            "grader",
            "init",
            HW,
            "--framework",
            "junit",
            "--language",
            language,
        ])
    };
    assert_refused(init("python").run(), 2, &["leave out --language"]);
    init("java").ok();
}
