//! What a program that has seen a hidden input can tell its author, and the answers that staff leave in its reach.

use crate::formats::FORMATS;
use crate::*;

const CLASS: &str = "assignments:\n  - name: a\n    submissions_dir: students\n    tasks: [{ name: t, assignment: hw }]\n";
const LAST_LINE: &str = r#"read n; echo "{\"passed\": $n, \"total\": 100000, \"times\": [$n]}""#;

fn one_test(w: &World, keys: &str, visibility: &str, files: Files) {
    let keys = format!(
        "run = 'sh go.sh'\nstdin = \"31337\\n\"\npoints = 100000\nvisibility = '{visibility}'\n{keys}"
    );
    assignment(w, &tests(&[("t", &keys)]), files);
}

/// All that a student may get to read after handing in `program`.
fn published(w: &World, program: &str) -> String {
    fill(w, HAND_IN, &[("go.sh", program)]);
    let mut text = FORMATS
        .map(|format| run(w, &["--format", format, "--student"]).run().stdout)
        .concat();
    let gradescope = run(w, &["--format", "gradescope"]).json();
    text += &format!("{} {}", gradescope["score"], gradescope["leaderboard"]);
    w.write("students/ada/go.sh", program);
    w.write("grader-config.yaml", CLASS);
    w.call(&["grader", "class", "--regrade"]).run();
    text + &w.read("leaderboard.json") + &w.read("leaderboard-students.html")
}

/// With a visible test as the control.
#[track_caller]
fn keeps_secret(keys: &str, reference: Option<&str>, program: &str, secret: &str) {
    for (visibility, shows) in [("visible", true), ("after_published", false)] {
        let w = &World::new();
        one_test(
            w,
            keys,
            visibility,
            &[("reference/go.sh", reference.unwrap_or_default())],
        );
        if reference.is_some() {
            w.call(&["grader", "record", HW]).ok();
        }
        let text = published(w, program);
        let number = regex::Regex::new(&format!(r"(^|[^0-9.]){secret}\b")).unwrap();
        assert_eq!(number.is_match(&text), shows, "{visibility}: {text}");
    }
}

#[test]
fn a_last_line_cannot_spell_out_a_hidden_input() {
    let keys = "results = 'last_line'";
    keeps_secret(keys, None, LAST_LINE, "31337");
    keeps_secret(
        keys,
        Some(r#"echo '{"passed": 4, "total": 4}'"#),
        LAST_LINE,
        "31337",
    );
}

#[test]
fn nor_can_the_number_the_times_or_the_names_of_cases() {
    let keys = "results = { junit = 'r.xml' }\nleaderboard = 'speed'";
    let counts = "read n; (yes '<testcase/>' | head -$((n / 1000)); yes '<testcase><skipped/></testcase>' | head -69) > r.xml";
    keeps_secret(keys, None, counts, "31000");
    let timed = r#"read n; echo "<testcase name='a' time='$n'/>" > r.xml"#;
    keeps_secret(keys, Some(timed), timed, "31337(000)?");
    let named = r#"read n; echo "<testcase name='a[$n]'/>" > r.xml"#;
    keeps_secret(keys, Some(named), named, "31337");
}

#[test]
fn nor_can_a_checkers_score_or_its_fault() {
    let checker = |prefix: &str| {
        format!(
            r#"checker = '''echo "{{\"passed\": false, \"score\": {prefix}$(cat $GRADER_WORKDIR/out)}}"'''"#
        )
    };
    keeps_secret(&checker("0."), None, "cat > out", "31337");
    keeps_secret(&checker(""), None, "cat > out", "31337");
}

#[test]
fn nor_can_the_time_that_it_takes() {
    let w = &World::new();
    one_test(w, "", "hidden", &[]);
    assert!(grade(w, &[("go.sh", "sleep 0.3")]).number("wall_ms") >= 300.0);
    run(w, &["--format", "json", "--student"])
        .json()
        .has(json!({"wall_ms": 0}));
    run(w, &["--format", "gradescope"])
        .json()
        .has(json!({"execution_time": 0}));
}

#[test]
fn honest_partial_credit_in_a_hidden_test_stands() {
    let w = &World::new();
    let line = |passed, total| format!(r#"echo '{{"passed": {passed}, "total": {total}}}'"#);
    let score = |passed, total| grade(w, &[("go.sh", &line(passed, total))]).number("score");
    one_test(
        w,
        "results = 'last_line'",
        "hidden",
        &[("reference/go.sh", &line(200, 200))],
    );
    assert_eq!(
        [score(3, 16), score(199, 200), score(200, 200)],
        [18750.0, 95000.0, 100000.0]
    );
    let check = || w.call(&["grader", "check", HW]).ok().stdout;
    assert_mentions(&check(), &["at most 20 steps", "grader record"]);
    w.call(&["grader", "record", HW]).ok();
    assert_eq!(score(199, 200), 99500.0);
    assert!(!check().contains("steps"));
}

#[test]
fn check_names_each_readable_file_that_holds_a_hidden_answer() {
    let w = &World::new();
    let hidden = |answer: &str, keys: &str| {
        format!("run = 'sh go.sh {answer}'\nvisibility = 'hidden'\ncompare = 'trim'\n{keys}")
    };
    let list = [
        ("own file", &*hidden("1", "stdout_file = 'supplied/1.out'")),
        ("copy", &hidden("2", "stdout = '2'")),
        ("quoted", &hidden("62674", "stdout = '62674'")),
        (
            "recorded",
            &hidden("4", "record = ['stdout']\nro = ['shown']"),
        ),
        (
            "with its input",
            &hidden("5", "stdout_file = 'data/5.out'\nsupplied = ['data']"),
        ),
        (
            "safe",
            &hidden("6", "stdout_file = 'private/6.out'\nstderr = ''"),
        ),
        ("like a visible one", &hidden("yes", "stdout = 'yes'")),
        (
            "open",
            "run = 'sh go.sh yes'\nstdout_file = 'supplied/open.out'",
        ),
    ];
    let files = [
        ("reference/go.sh", "echo $1"),
        ("supplied/1.out", "1\n"),
        ("supplied/windows.txt", "2\r\n"),
        ("supplied/test.py", "assert double(31337) == 62674\n"),
        ("shown/4.txt", "4\n"),
        ("data/5.out", "5\n"),
        ("private/6.out", "6\n"),
        ("supplied/open.out", "yes\n"),
        ("supplied/empty", ""),
        ("supplied/chance.h", "#define N 6\n#define M 1626740\n"),
    ];
    assignment(w, &tests(&list), &files);
    w.call(&["grader", "record", HW]).ok();
    let said = w.call(&["grader", "check", HW]).ok().stdout;
    let warning =
        regex::Regex::new(r"can read (.*), which holds the expected output of (.*)\. Keep")
            .unwrap();
    let found: Vec<_> = warning
        .captures_iter(&said)
        .map(|it| it.extract::<2>().1)
        .collect();
    let wanted = [
        ["data/5.out", "\"with its input\""],
        ["shown/4.txt", "\"recorded\""],
        ["supplied/1.out", "\"own file\""],
        ["supplied/test.py", "\"quoted\""],
        ["supplied/windows.txt", "\"copy\""],
    ];
    assert_eq!(found, wanted, "{said}");
}
