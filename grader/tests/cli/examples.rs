use crate::*;

fn is_fit(name: &str, sample: &str, feedback: &[&str]) {
    let w = &World::new();
    w.copy(format!("{REPO}/examples/{name}"), HW);
    ends(
        &w.call(&["grader", "check", HW]).run(),
        0,
        &["is fit to release"],
    );
    ends(
        &w.call(&["grader", "run", HW, &format!("{HW}/samples/{sample}")])
            .run(),
        0,
        feedback,
    );
}

#[test]
fn the_c_example() {
    if lacks(&[GCC, VALGRIND]) {
        return;
    }
    is_fit(
        "c",
        "sloppy",
        &[
            "`abca: yes`, but should be `abca: no`",
            "palindrome.c:11",
            "Score: 4/10",
        ],
    );
}

#[test]
fn the_queue_example_with_thread_sanitizer() {
    if lacks(&[THREAD_SANITIZER]) {
        return;
    }
    is_fit(
        "queue",
        "racy",
        &["ThreadSanitizer found an error at queue.c:", "data race"],
    );
}

#[test]
fn the_functions_example() {
    if lacks(&[PYTHON]) {
        return;
    }
    is_fit(
        "functions",
        "prints",
        &["It printed 3: did you mean to return it?", "Score: 3/5"],
    );
}

#[test]
fn the_python_example_with_pytest() {
    if lacks(&[PYTEST]) {
        return;
    }
    is_fit(
        "python",
        "upper-median",
        &["test_median_of_an_even_count", "assert 4 == 3"],
    );
}

#[test]
fn the_dialogue_example() {
    if lacks(&[PYTHON]) {
        return;
    }
    is_fit(
        "dialogue",
        "trusting",
        &[
            "Height: «-1»",
            "pyramid.py:1: ValueError",
            "ended before it read `2`",
            "Score: 2/4",
        ],
    );
}

#[test]
fn the_java_example_with_junit() {
    if lacks(&[JDK, JUNIT]) {
        return;
    }
    is_fit(
        "java",
        "no-signs",
        &["movesTheSignToTheTop", "expected: <-1/2> but was: <1/-2>"],
    );
}

#[test]
fn the_published_schema_is_current() {
    let w = &World::new();
    let published = w.read(format!("{REPO}/docs/assignment.schema.json"));
    assert!(
        w.call(&["grader", "schema"]).ok().stdout == published,
        "run: grader schema > docs/assignment.schema.json"
    );
}

#[test]
fn the_class_example() {
    if lacks(&[GCC]) {
        return;
    }
    let w = &World::new();
    w.copy(format!("{REPO}/examples/class"), "class");
    let done = w.call(&["grader", "class", "--local"]).cwd("class").run();
    ends(&done, 0, &["primes: 4 students"]);
    let grades = Json::parse(&w.read("class/leaderboard.json"));
    let passed = |name: &str| {
        let mut entries = grades["primes"].as_array().unwrap().iter();
        let data = &entries.find(|entry| entry["name"] == name).unwrap()["data"];
        data["passed"] == data["total"]
    };
    assert_eq!(
        ["sieve", "off-by-one", "typo"].map(passed),
        [true, false, false],
        "{grades}"
    );
}

#[test]
fn the_canvas_example() {
    let w = &World::new();
    w.copy(format!("{REPO}/examples/canvas"), "course");
    ends(
        &w.call(&["grader", "class"]).cwd("course").run(),
        0,
        &["3 grades"],
    );
    assert_mentions(
        &w.read("course/back/grades.csv"),
        &["a,Section 1,10\n", "b,Section 1,7.5\n", "c,Section 1,8\n"],
    );
}

#[test]
fn an_example_or_a_starter_that_can_be_cheated_says_so_at_its_top() {
    let w = &World::new();
    w.copy(format!("{REPO}/examples"), "examples");
    w.sh("for it in c cpp python java; do grader init $it --language $it; done
          for it in pytest unittest junit gtest catch2 ctest cargo go; do grader init $it --framework $it; done")
        .ok();
    let found = w.sh("find . -name assignment.toml").ok().stdout;
    assert!(found.lines().count() > 20, "{found}");
    for path in found.lines() {
        let text = w.read(path);
        let has = |word| {
            let mut keys = text.lines().filter(|line| !line.starts_with('#'));
            keys.any(|line| line.contains(word))
        };
        let is_judged_inside = has("framework =") && !has("student_modules =")
            || ["memcheck_points", "[[source]]", "results =", "-fsanitize"]
                .into_iter()
                .any(has);
        let can_be_copied = !has("visibility =");
        let says_so = text.lines().take(3).any(|line| line.contains("can cheat"));
        assert_eq!(is_judged_inside || can_be_copied, says_so, "{path}");
    }
}
