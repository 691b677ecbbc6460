use crate::*;

pub const FORMATS: [&str; 8] = [
    "text",
    "json",
    "gradescope",
    "prairielearn",
    "classroom50",
    "junit",
    "html",
    "last_line",
];

fn with_secrets(w: &World) {
    let list = [
        (
            "open",
            "run = \"printf '<script>\\\\033]0;t\\\\007\\\\0\\\\377debug: {'\"\nstdout = 'x'",
        ),
        ("fast", "run = 'true'\nleaderboard = 'speed'"),
        (
            "secret",
            "run = 'cat; echo SECRET >&2'\nstdin = 'SECRET'\nstdout = 'SECRET2'\nhint = 'SECRET'\nvisibility = 'after_due_date'",
        ),
        (
            "cases",
            "run = 'echo \"<testcase name=\\\"SECRET\\\"/>\" > r.xml'\nresults = { junit = 'r.xml' }\nvisibility = 'hidden'",
        ),
    ];
    assignment(
        w,
        &("message = '<b>Ask</b>'\n".to_owned() + &tests(&list)),
        &[],
    );
}

#[test]
fn only_staffs_formats_show_hidden_tests_and_all_keep_text_as_text() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    with_secrets(w);
    for format in FORMATS {
        let (usual, student) = (
            run(w, &["--format", format]).ok(),
            run(w, &["--format", format, "--student"]).ok(),
        );
        assert_eq!(
            usual.stdout.contains("SECRET"),
            ["text", "json", "gradescope"].contains(&format),
            "{usual}"
        );
        assert!(
            !student.stdout.contains("SECRET") && student.stderr.is_empty(),
            "{student}"
        );
        let text = &usual.stdout;
        assert!(
            !text.contains(['\0', '\x1b', '\x07']) && !text.contains("\\u00"),
            "{usual}"
        );
        assert!(
            !["html", "junit"].contains(&format)
                || !(text.contains("<script") || text.contains("<b>")),
            "{usual}"
        );
    }
    let xml = run(w, &["--format", "junit"]).ok().stdout;
    let count = "import sys, xml.etree.ElementTree as x; print(len(x.parse(sys.stdin).findall('.//failure')))";
    assert_eq!(
        w.call(&["python3", "-c", count]).input(xml).ok().stdout,
        "2\n"
    );
}

#[test]
fn each_platform_gets_its_own_fields() {
    let w = &World::new();
    with_secrets(w);
    let of = |format| run(w, &["--format", format]).env("CLASSROOM", "cs1").json();
    of("gradescope").has(json!({
            "score": 2.0, "output": "<b>Ask</b>", "output_format": "text", "leaderboard": [{"name": "speed", "order": "asc"}],
            "tests": [{"status": "failed", "output_format": "text"}, {"status": "passed"}, {"visibility": "after_due_date"}, {}],
        }));
    of("prairielearn").has(json!({"gradable": true, "score": 0.5, "tests": [{"points": 0.0, "max_points": 1.0}, {}, {"output": ""}, {}]}));
    of("classroom50").has(
        json!({"schema": "classroom50/result/v1", "classroom": "cs1", "score": 2, "max-score": 4}),
    );
    of("last_line").has(json!({"passed": 2, "total": 4}));
}

#[test]
fn merging_adds_tests_and_keeps_hidden_ones_hidden() {
    let w = &World::new();
    assignment(w, &tests(&[("t", "run = 'true'")]), &[]);
    let theirs = r#"{"score": 2, "output": "SECRET", "visibility": "hidden", "tests": [{"name": "style", "score": 2, "max_score": 3, "number": "7", "output": "SECRET"}]}"#;
    w.write("results.json", theirs);
    assert!(
        !run(w, &["--merge", "results.json", "--format", "html"])
            .ok()
            .stdout
            .contains("SECRET")
    );
    run(
        w,
        &[
            "--merge",
            "results.json",
            "--output",
            "results.json",
            "--format",
            "gradescope",
        ],
    )
    .ok();
    let merged = json!({"score": 3.0, "tests": [{"name": "t"}, {"name": "style", "number": "7", "visibility": "hidden"}, {"output": "SECRET", "visibility": "hidden"}]});
    Json::parse(&w.read("results.json")).has(merged);
    w.write("junk.json", "{}");
    ends(&run(w, &["--merge", "junk.json"]).run(), 2, &["junk.json"]);
}

#[test]
fn a_merged_total_overrides_its_tests_as_on_gradescope() {
    let w = &World::new();
    assignment(w, &tests(&[("t", "run = 'true'")]), &[]);
    let merge = |theirs: Value, format| {
        w.write("theirs.json", theirs.to_string());
        run(w, &["--merge", "theirs.json", "--format", format])
    };
    let scored = json!([{"score": 6, "max_score": 10}]);
    for (theirs, score, max_score) in [
        (json!({"score": 3, "tests": scored}), 4.0, 11.0),
        (json!({"score": 0, "tests": scored}), 1.0, 11.0),
        (json!({"score": 8, "tests": scored}), 9.0, 11.0),
        (json!({"tests": scored}), 7.0, 11.0),
        (
            json!({"score": 5, "tests": [{"status": "passed"}]}),
            6.0,
            6.0,
        ),
        (json!({"score": 5, "tests": [{"max_score": 8}]}), 6.0, 9.0),
        (json!({"score": 5, "tests": []}), 6.0, 6.0),
    ] {
        let results = merge(theirs, "json").json();
        results.has(json!({"score": score, "max_score": max_score}));
    }

    let late = json!({"score": 3, "output": "Late: 50% off", "tests": scored});
    merge(late.clone(), "gradescope").json().has(json!({
        "score": 4.0, "output": "Late: 50% off", "tests": [{}, {"score": 6.0}, {"score": -3.0, "max_score": 0.0}],
    }));
    merge(late.clone(), "last_line")
        .json()
        .has(json!({"total": 2}));
    merge(late.clone(), "classroom50")
        .json()
        .has(json!({"score": 4}));

    let fault = json!({"score": 0, "tests": [], "extra_data": {"grader": {"fault": true}}});
    ends(&merge(fault, "text").run(), 1, &["No score"]);
    assignment(w, &tests(&[("t", "run = 'true'\nchecker = 'false'")]), &[]);
    ends(
        &merge(late, "text").run(),
        1,
        &["No score", "Late: 50% off"],
    );
}

#[test]
fn a_terminal_gets_colour() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    assignment(w, &tests(&[("t", "run = 'true'")]), &[]);
    w.mkdir(HAND_IN);
    let in_terminal = || {
        w.call(&[
            "python3",
            "-c",
            "import pty, sys; pty.spawn(sys.argv[1:])",
            "grader",
            "run",
            HW,
            HAND_IN,
        ])
    };
    assert!(
        in_terminal()
            .env("TERM", "xterm")
            .ok()
            .stdout
            .contains("\x1b[32m")
    );
    assert!(
        !in_terminal()
            .env("NO_COLOR", "1")
            .ok()
            .stdout
            .contains('\x1b')
    );
}

#[test]
fn one_failure_in_300_is_not_shown_as_full_marks() {
    let w = &World::new();
    let toml = tests(&[(
        "t",
        "run = 'cp report r.xml'\nresults = { junit = 'r.xml' }",
    )]);
    let report = "<testcase/>".repeat(299) + "<testcase><failure/></testcase>";
    let files = [
        ("reference/report", "<testcase/>"),
        ("class/ada/report", &report),
    ];
    assignment(w, &(toml + "[samples]\n'class/ada' = 1"), &files);
    fill(w, HAND_IN, &[("report", &report)]);
    for (format, words) in [
        ("text", ["Score: 0.997/1 ", " 0/0.0033", " 0.0033/0.0033"]),
        ("html", [">0.997 / 1<", ">0 / 0.0033<", ">0.0033 / 0.0033<"]),
        ("junit", ["\"0.997\"", "\"0\"", "\"0.0033\""]),
    ] {
        assert_mentions(&run(w, &["--format", format]).ok().stdout, &words);
    }
    ends(
        &w.call(&["grader", "check", HW]).run(),
        1,
        &["FAIL  class/ada: 0.997/1"],
    );

    w.copy("hw/class", "students");
    let class = "assignments: [{ name: a, submissions_dir: students, tasks: [{ name: t, assignment: hw }] }]";
    w.write("grader-config.yaml", class);
    w.call(&["grader", "class"]).ok();
    assert_mentions(
        &w.read("leaderboard-gradebook.csv"),
        &[",0.997,1,", ",0.997\n"],
    );
    assert_mentions(
        &w.read("leaderboard-students.html"),
        &["0.997 / 1", "median score 99%"],
    );
}
