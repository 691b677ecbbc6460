//! A small class, graded on this machine.

use crate::*;

const CONFIG: &str = "\
assignments:
  - name: sums
    submissions_dir: students
    tasks:
      - { name: tests, assignment: hw }
      - { name: script, test_script_path: test.sh }
";

fn class() -> World {
    let w = World::new();
    let script = "#!/bin/sh\necho \"{\\\"passed\\\": $(grep -c 4 answer), \\\"total\\\": 1}\"\n";
    let files = [
        ("grader-config.yaml", CONFIG),
        (
            "hw/assignment.toml",
            "[[test]]\nrun = 'cat answer'\nstdout = '4'\npoints = 3",
        ),
        ("test.sh", script),
        ("students/ada/answer", "4"),
        ("students/bo/answer", "5"),
    ];
    fill(&w, "course", &files);
    w
}

fn grade_class(w: &World, options: &[&str]) -> Done {
    w.call(&[&["grader", "class"], options].concat())
        .cwd("course")
        .run()
}

#[test]
fn students_are_ranked_and_every_output_is_written() {
    let w = &class();
    ends(
        &grade_class(w, &[]),
        0,
        &["2 students, 1 passing every test"],
    );
    Json::parse(&w.read("course/leaderboard.json")).has(json!({"sums": [
        {"name": "ada", "status": "graded", "data": {"passed": 2, "total": 2}},
        {"name": "bo", "status": "graded", "data": {"passed": 0, "total": 2}},
    ]}));
    for output in ["gradebook.csv", "staff.html", "students.html"] {
        assert_mentions(
            &w.read(format!("course/leaderboard-{output}")),
            &["ada", "bo"],
        );
    }
}

#[test]
fn only_what_changed_is_graded_again() {
    let w = &class();
    ends(&grade_class(w, &[]), 0, &["4 new results"]);
    ends(&grade_class(w, &[]), 0, &["nothing new to grade"]);
    w.write("course/students/bo/answer", "4");
    ends(
        &grade_class(w, &[]),
        0,
        &[
            "2 passing every test; 2 new results",
            "Scores that changed (1)",
        ],
    );
    w.write("course/test.sh", "#!/bin/sh\nexit 1");
    ends(
        &grade_class(w, &[]),
        0,
        &[
            "2 new results",
            "Submissions that score 0 because they could not be tested (2)",
        ],
    );
    ends(&grade_class(w, &["--regrade"]), 0, &["4 new results"]);
}

#[test]
fn a_bad_configuration_is_status_2_and_grades_nobody() {
    let w = &class();
    w.write("course/grader-config.yaml", CONFIG.replace("tasks", "taks"));
    ends(&grade_class(w, &[]), 2, &["grader-config.yaml:4", "taks"]);
    assert!(!w.exists("course/leaderboard.json"));
}

#[test]
fn an_empty_state_file_counts_as_absent() {
    let w = &class();
    ends(&grade_class(w, &[]), 0, &["4 new results"]);
    w.sh("find course -name state.json | grep . | xargs truncate -s 0")
        .ok();
    ends(&grade_class(w, &[]), 0, &["nothing new to grade"]);
}

#[test]
fn the_word_runner_as_an_argument_leaves_a_script_in_the_sandbox() {
    let w = &class();
    w.write(
        "course/test.sh",
        "#!/bin/sh\ntimeout 60 make runner -- X=1 >&2\necho '{\"passed\": 1, \"total\": 1}'\n",
    );
    w.write(
        "course/students/bo/Makefile",
        format!("runner:\n\ttouch {}", w.path("course/escaped")),
    );
    ends(&grade_class(w, &[]), 0, &["4 new results"]);
    assert!(!w.exists("course/escaped"));
    w.sh("make runner").cwd("course/students/bo").ok();
    assert!(w.exists("course/escaped"));
}

#[test]
fn real_names_on_the_students_page_are_mentioned_once() {
    let w = &class();
    ends(&grade_class(w, &[]), 0, &["shows real names"]);
    assert!(!grade_class(w, &[]).stdout.contains("real names"));
}

#[test]
fn pages_show_our_and_staffs_code_as_code_and_students_backticks_as_text() {
    let w = &class();
    let toml = "message = 'Read `man cat`.'\n[[test]]\nname = 'the `answer`'\nrun = 'cat answer'\nstdout = '4'\n\
                hint = 'Try `<b>`.'\n[[test]]\nname = 'checked'\nrun = 'true'\nchecker = 'sh quote.sh'\n";
    let quote =
        r#"printf '{"passed": false, "output": "You said %s"}' "$(cat "$GRADER_WORKDIR/answer")""#;
    w.write("course/hw/assignment.toml", toml);
    w.write("course/hw/quote.sh", quote);
    w.write("course/students/bo/answer", "`x`<i>");
    let config = CONFIG.replace("    tasks:", "    return_dir: feedback\n    tasks:");
    w.write("course/grader-config.yaml", config);
    ends(&grade_class(w, &[]), 0, &[]);

    let alone = [
        "grader",
        "run",
        "course/hw",
        "course/students/bo",
        "--format",
        "html",
    ];
    let handed_back = w
        .sh("cat $(find course/feedback -name '*bo*.html')")
        .ok()
        .stdout;
    for page in [
        w.call(&alone).ok().stdout,
        handed_back,
        w.read("course/leaderboard-staff.html"),
    ] {
        assert_mentions(
            &page,
            &[
                "Read <code>man cat</code>.",
                "the <code>answer</code>",
                "is <code>`x`&#60;i&#62;</code>, but should be <code>4</code>.",
                "Try <code>&#60;b&#62;</code>.",
                "You said `x`&#60;i&#62;",
            ],
        );
        assert!(
            !page.contains("<code>x") && !page.contains(|c| c >= '\u{E0100}'),
            "{page}"
        );
    }
}
