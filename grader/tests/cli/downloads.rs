//! From a platform's download to its upload. All the people are invented.

use std::io::{Cursor, Write};

use crate::*;

const RIGHT: &str = "echo $1";
const HALF: &str = "echo a";
const TESTS: &str = "[submission]\nrequired = ['go.sh']\n\
    [[test]]\nname = 'first'\nrun = 'sh go.sh a'\nstdout = \"a\\n\"\n\
    [[test]]\nname = 'second'\nrun = 'sh go.sh b'\nstdout = \"b\\n\"\n";
const CANVAS: &str = "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (5),Lab 1 (6),Current Score\n\
    \x20   Points Possible,,,,,5.00,10.00,(read only)\n\
    \"Doe, Jane\",4711,S1,jdoe,A,4.00,,80.00\n\"Lee, Sam\",4712,S2,slee,A,3.00,,60.00\n\
    \"Lee, Sam\",4713,S3,slee2,A,2.00,,40.00\n\"Roe, Max\",4714,S4,mroe,A,1.00,EX,20.00\n\
    \"Poe, Zoë\",4715,S5,zpoe,A,1.00,9.00,20.00\n";
const HEADINGS: &str = "Student,ID,SIS User ID,SIS Login ID,Section,Lab 1 (6)\n";
const BOOK: &str = "    gradebook: {file: grades.csv, column: Lab 1}\n";

fn zipped(files: Files) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, content) in files {
        zip.start_file(name, stored).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn configure(w: &World, keys: &str) {
    let start =
        "assignments:\n  - name: lab\n    submissions_dir: download.zip\n    return_dir: back\n";
    w.write(
        "course/grader-config.yaml",
        format!("{start}{keys}    tasks: [{{name: t, assignment: hw}}]\n"),
    );
}

fn course(files: Files, gradebook: &str, keys: &str, more: &str) -> World {
    let w = World::new();
    w.write("course/hw/assignment.toml", format!("{TESTS}{more}"));
    w.write("course/download.zip", zipped(files));
    w.write("course/grades.csv", gradebook);
    configure(&w, keys);
    w
}

fn class(w: &World, options: &[&str]) -> Done {
    w.call(&[&["grader", "class"], options].concat())
        .cwd("course")
        .run()
}

fn unzipped(w: &World, path: &str) -> BTreeMap<String, String> {
    let mut zip = zip::ZipArchive::new(std::fs::File::open(w.path(path)).unwrap()).unwrap();
    let count = zip.len();
    let read = |at| {
        let file = zip.by_index(at).unwrap();
        (
            file.name().unwrap().to_string(),
            std::io::read_to_string(file).unwrap(),
        )
    };
    (0..count).map(read).collect()
}

fn feedback(w: &World) -> BTreeMap<String, String> {
    unzipped(w, "course/back/feedback.zip")
}

/// Each row's id and score.
fn scores(w: &World) -> Vec<String> {
    let gradebook = w.read("course/leaderboard-gradebook.csv");
    let rows = csv::Reader::from_reader(gradebook.as_bytes())
        .into_records()
        .flatten();
    rows.map(|row| format!("{}={}", &row[1], &row[3])).collect()
}

#[test]
fn canvas_gets_grades_that_harm_nothing_and_each_student_their_own_file() {
    let files = [
        ("doejane_4711_901_go.sh", RIGHT),
        ("leesam_4712_902_go-1.sh", HALF),
        ("leesam_LATE_4713_903_go.sh", RIGHT),
        ("roemax_4714_904_go.sh", RIGHT),
        ("poezoë_4715_text.html", ""),
        ("gonegus_4716_905_go.sh", RIGHT),
        ("notes.txt", ""),
    ];
    let w = &course(&files, CANVAS, BOOK, "[late]\npercent = 20\nper = '1d'\n");
    let done = class(w, &[]);
    assert_eq!(done.code, 0, "{done}");
    let mut summary = done.stdout.replace(&w.path("course/"), "");
    summary += &feedback(w)["leesam_4713_903_feedback.txt"];
    wording::snapshot("canvas", &summary);
    assert_eq!(
        w.read("course/back/grades.csv"),
        format!(
            "{HEADINGS}\"Doe, Jane\",4711,S1,jdoe,A,10\n\"Lee, Sam\",4712,S2,slee,A,5\n\"Lee, Sam\",4713,S3,slee2,A,8\n"
        )
    );
    assert_mentions(
        &feedback(w)["leesam_4712_902_feedback.txt"],
        &["sh go.sh b", "Score: 1/2"],
    );
    assert_eq!(w.list("course/back/feedback").len(), 5);
    assert!(!w.read("course/leaderboard-students.html").contains("Doe"));
    assert_mentions(
        &unzipped(w, "course/leaderboard-gradebook.xlsx")["xl/sharedStrings.xml"],
        &["Poe, Zoë", "<t>4711</t>"],
    );

    // The same files, unpacked.
    fill(w, "course/submissions", &files);
    let config = w
        .read("course/grader-config.yaml")
        .replace("download.zip", "submissions");
    w.write("course/grader-config.yaml", config);
    ends(&class(w, &[]), 0, &["6 students", "nothing new to grade"]);
}

#[test]
fn the_summary_names_what_a_hurried_upload_would_get_wrong() {
    let files = [
        ("doejane_4711_901_went.sh", RIGHT),
        ("leesam_4712_902_go.sh", HALF),
        ("leesam_4712_903_go-1.sh", RIGHT),
        ("leesam_4713_904_go.sh", RIGHT),
    ];
    let keys = "    gradebook: {file: grades.csv, column: Quiz}\n    adjustments: changes.csv\n";
    let w = &course(&files, CANVAS, keys, "");
    w.write("course/changes.csv", "id,score\n4713,4\n");
    let done = class(w, &[]);
    wording::snapshot("canvas_slips", &done.stdout.replace(&w.path("course/"), ""));
    ends(&class(w, &["--student", "jane doe"]), 0, &["Score: 0/2"]);

    let config = w.read("course/grader-config.yaml");
    w.write(
        "course/grader-config.yaml",
        config.replace("return_dir", "#"),
    );
    ends(&class(w, &[]), 0, &["name a folder in `return_dir`"]);
    configure(w, "    gradebook:\n      column: Lab 1: Loops\n");
    ends(&class(w, &[]), 2, &[":6: a colon is out of place"]);
}

#[test]
fn a_fault_or_a_damaged_file_is_no_grade_and_costs_only_its_student() {
    let files = [
        ("doejane_4711_901_go.sh", RIGHT),
        ("leesam_4712_902_go.sh", HALF),
    ];
    let w = &course(&files, CANVAS, BOOK, "");
    ends(&class(w, &[]), 0, &["2 grades"]);
    let mut damaged = zipped(&files);
    let at = damaged
        .windows(HALF.len())
        .position(|it| it == HALF.as_bytes())
        .unwrap();
    damaged[at] = b'X';
    w.write("course/download.zip", &damaged);
    ends(
        &class(w, &[]),
        0,
        &["go.sh is damaged", "Lee, Sam (4712) has no grade"],
    );
    assert_eq!(
        w.read("course/back/grades.csv"),
        format!("{HEADINGS}\"Doe, Jane\",4711,S1,jdoe,A,10\n")
    );

    w.write(
        "course/hw/assignment.toml",
        format!("{TESTS}[[test]]\nchecker = 'exit 3'\n"),
    );
    ends(&class(w, &[]), 1, &["Doe, Jane has no grade"]);
    assert_eq!(w.read("course/back/grades.csv"), HEADINGS);
    assert!(feedback(w).is_empty());
}

#[test]
fn a_bad_download_is_refused() {
    let w = &course(&[], CANVAS, "", "");
    let good = zipped(&[("doejane_4711_901_go.sh", RIGHT)]);
    let index = good.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
    let changed = |offset: usize, byte| {
        let mut zip = good.clone();
        zip[index + offset] = byte;
        zip
    };
    for (zip, cause) in [
        (good[..good.len() - 30].to_vec(), "damaged"),
        (changed(8, 1), "encrypted"),
        (changed(27, 0x70), "too large"),
        (
            zipped(&[("ada/go.sh", RIGHT), ("bo/go.sh", RIGHT)]),
            "not a download",
        ),
    ] {
        w.write("course/download.zip", zip);
        assert_refused(class(w, &[]), 2, &["download.zip", cause]);
    }
    w.write("course/download.zip", zipped(&[]));
    ends(&class(w, &[]), 0, &["has no students"]);
}

#[test]
fn no_name_in_a_download_leaves_its_students_folder() {
    let files = [
        ("Ada_1_assignsubmission_file/go.sh", HALF),
        ("Bo_2_assignsubmission_file/go.sh", HALF),
        (
            "Bo_2_assignsubmission_file/../../../../../../../escaped",
            "",
        ),
    ];
    let w = &course(&files, "", "", "");
    ends(&class(w, &[]), 0, &["2 new results"]);
    assert_eq!(w.sh("find . -name escaped").ok().stdout, "");
}

#[test]
fn moodles_groups_go_to_their_members_and_never_to_a_stranger() {
    let worksheet = "\u{feff}Identifier,Full name,Status,Group,Grade,Maximum grade,Grade can be changed,Last modified (grade),Feedback comments\n\
        Participant 12,Jane Doe,Submitted,Team_3,,100.00,Yes,-,Good\nParticipant 13,Zoë Poe,Submitted,Team_3,,100.00,No,-,\n\
        Participant 45,Max Roe,No submission,Team 4,,100.00,Yes,-,\nParticipant 46,=Sam Lee,Submitted,Team 5,,100.00,Yes,-,\n";
    let files = [
        ("Team 3_45_assignsubmission_file_/go.sh", HALF),
        ("Team 5_47_assignsubmission_file_go.sh", RIGHT),
        ("Team 9_12_assignsubmission_file/go.sh", RIGHT),
    ];
    let keys = "    gradebook: {file: grades.csv}\n    adjustments: changes.csv\n";
    let w = &course(&files, worksheet, keys, "[late]\npercent = 5\n");
    w.write("course/changes.csv", "id,points\nParticipant 46,1\n");
    let said = [
        "3 new results",
        "Team 9 (12) does not match a student",
        "Zoë Poe has a locked",
        "150, which Moodle skips",
        "[late] is not applied",
    ];
    ends(&class(w, &[]), 0, &said);
    assert_eq!(
        w.read("course/back/grades.csv"),
        "Identifier,Full name,Last modified (grade),Grade\nParticipant 12,Jane Doe,-,50\nParticipant 46,'=Sam Lee,-,150\n"
    );
    assert_eq!(
        Vec::from_iter(feedback(w).keys()),
        ["Team 5_47_assignsubmission_file_feedback.html"]
    );
}

#[test]
fn gradescopes_groups_are_graded_once_and_are_late_by_the_due_date() {
    let entry = |number, time: &str, people: &[(&str, &str)]| {
        let person = |(name, sid): &(&str, &str)| {
            format!("  - :name: {name}\n    :sid: {sid}\n    :email: {name}@example.org\n")
        };
        let people: String = people.iter().map(person).collect();
        format!(
            "submission_{number}:\n  :submitters:\n{people}  :created_at: {time}.123456000 Z\n  :results:\n    output: \"\\e\u{1}\n\n      x\"\n"
        )
    };
    let metadata = entry(1, "2026-03-02 09:00:00", &[("jane", "'007'"), ("max", "")])
        + &entry(2, "2026-03-03 09:00:01", &[("sam", "'009'")])
        + &entry(3, "2026-03-01 09:00:00", &[]);
    let files = [
        ("assignment_5_export/submission_metadata.yml", &*metadata),
        ("assignment_5_export/submission_1/go.sh", RIGHT),
        ("assignment_5_export/submission_2/go.sh", RIGHT),
        ("assignment_5_export/submission_3/go.sh", RIGHT),
    ];
    let w = &course(&files, "", "", "[late]\npercent = 10\nper = '1d'\n");
    ends(
        &class(w, &[]),
        0,
        &[
            "3 students",
            "2 new results",
            "submission_3 belongs to no student",
            "give it with `due`",
        ],
    );
    configure(w, "    due: 2026-03-02T09:00Z\n");
    ends(&class(w, &[]), 0, &["nothing new to grade"]);
    assert_eq!(scores(w), ["007=2", "max@example.org=2", "009=1.6"]);
    assert_eq!(w.list("course/back/feedback").len(), 3);
}

#[test]
fn hidden_results_wait_for_the_release() {
    let secret = "[[test]]\nname = 'third'\nrun = 'sh go.sh walrus'\nstdout = \"walrus\\n\"\nvisibility = 'hidden'\npoints = 6\n";
    let w = &course(&[("doejane_4711_901_go.sh", HALF)], CANVAS, BOOK, secret);
    let returned = || {
        let page = format!("course/back/feedback/{}", w.list("course/back/feedback")[0]);
        [w.read(page), feedback(w).pop_first().unwrap().1]
    };
    ends(&class(w, &[]), 0, &["release: true"]);
    assert_mentions(&w.read("course/back/grades.csv"), &[",1.25\n"]);
    for text in returned() {
        assert!(
            text.contains("held back") && !text.contains("third") && !text.contains("walrus"),
            "{text}"
        );
    }
    configure(w, &format!("{BOOK}    release: true\n"));
    ends(&class(w, &[]), 0, &["nothing new to grade"]);
    returned()
        .iter()
        .for_each(|text| assert_mentions(text, &["third", "walrus"]));
}

#[test]
fn adjustments_come_after_the_penalty_and_one_student_can_be_regraded() {
    let files = [
        ("doejane_4711_901_go.sh", RIGHT),
        ("leesam_LATE_4712_902_go.sh", HALF),
    ];
    let w = &course(
        &files,
        CANVAS,
        &format!("{BOOK}    adjustments: changes.csv\n"),
        "[late]\npercent = 50\n",
    );
    w.write(
        "course/changes.csv",
        "id,points,score,comment\n4712,0.5,,<b>Good</b> style\n4715,,2,By hand\n",
    );
    ends(
        &class(w, &["--student", "4712"]),
        0,
        &["FAIL  second", "Score: 1/2", "1 new result"],
    );
    assert_eq!(scores(w), ["4712=1"]);
    ends(&class(w, &[]), 0, &["1 new result"]);
    ends(
        &class(w, &["--regrade", "--student", "doe, jane"]),
        0,
        &["Score: 2/2", "1 new result"],
    );
    ends(&class(w, &[]), 0, &["nothing new to grade"]);
    assert_mentions(
        &w.read("course/back/grades.csv"),
        &["slee,A,5\n", "zpoe,A,10\n"],
    );
    assert_mentions(
        &w.read("course/leaderboard-gradebook.csv"),
        &["Good</b> style"],
    );
    let pages = w.sh("cat course/back/feedback/* course/*.html").ok().stdout;
    assert!(pages.contains("By hand") && !pages.contains("<b>Good"));

    assert_refused(class(w, &["--student", "Lee, Sam"]), 2, &["4712, 4713"]);
    assert_refused(
        class(w, &["--student", "1"]),
        2,
        &["no student has the id `1`"],
    );
    w.write("course/changes.csv", "id,points\n9999,1\n");
    assert_refused(class(w, &[]), 2, &["changes.csv:2", "9999"]);
}

#[test]
fn only_a_change_to_what_is_run_or_judged_regrades() {
    let w = &course(&[("doejane_4711_901_go.sh", RIGHT)], "", "", "");
    let edit = |file: &str, content: &str, said| {
        w.write(format!("course/hw/{file}"), content);
        ends(&class(w, &[]), 0, &[said]);
    };
    let (same, again) = ("nothing new to grade", "1 new result");
    edit("README.md", "first", again);
    edit("README.md", "second", same);
    edit(
        "assignment.toml",
        &format!(
            "# A comment\n\n{}[late]\npercent = 1\n",
            TESTS.replace("'first'", "\"first\"")
        ),
        same,
    );
    edit(
        "assignment.toml",
        &format!("{TESTS}[[test]]\nchecker = 'cat README.md >&2; cat verdict'\n")
            .replace("cat verdict", r#"echo {\"passed\": true}"#),
        again,
    );
    edit("README.md", "third", again);
    edit("supplied/notes.md", "", again);
}

#[test]
fn staff_see_who_failed_alike_and_get_files_for_a_plagiarism_checker() {
    let files = [
        ("ada_11_901_go.sh", "echo a"),
        ("bo_12_902_go.sh", "echo a #"),
        ("bo_12_903_lib.sh", "theirs"),
        ("cy_13_904_go.sh", "echo '<i>'"),
    ];
    let w = &course(&files, "", "", "");
    w.write(
        "course/hw/assignment.toml",
        TESTS.replace("['go.sh']", "['*.sh']"),
    );
    w.write("course/hw/supplied/lib.sh", "ours");
    ends(&class(w, &[]), 0, &["No grades.csv"]);
    let page = w.read("course/leaderboard-staff.html");
    let first = page.split("<details class=\"failure\"").nth(1).unwrap();
    assert_mentions(
        first,
        &["2 × second", "href=\"#results-1-0\"", ">ada<", ">bo<"],
    );
    assert!(
        page.contains("id=\"results-1-0\"") && !page.contains("<i>") && !first.contains(">cy<")
    );

    for _ in 0..2 {
        ends(
            &class(w, &["--similarity", "out"]),
            0,
            &["nothing new to grade", "JPlag"],
        );
    }
    let index = w.read("course/out/lab/info.csv");
    let listed: Vec<_> = index
        .lines()
        .skip(1)
        .map(|line| line.split(',').next().unwrap())
        .collect();
    assert_eq!(listed.len(), 3, "{index}");
    assert_eq!(w.read(format!("course/out/lab/{}", listed[1])), "echo a #");
    assert_eq!(w.sh("find course/out -name lib.sh").ok().stdout, "");
    w.write("course/mine/lab/thesis", "");
    assert_refused(
        class(w, &["--similarity", "mine"]),
        2,
        &["holds other files"],
    );
}

#[test]
fn a_test_script_gets_the_names_that_it_asks_for() {
    let w = &course(
        &[("ada_11_901_go-1.sh", RIGHT), ("ada_11_902_part-1.sh", "")],
        "",
        "",
        "",
    );
    w.write(
        "course/test.sh",
        "#!/bin/sh\nsh go.sh && ls part-* && echo '{\"passed\": 1, \"total\": 1}'\n",
    );
    let config = w
        .read("course/grader-config.yaml")
        .replace("assignment: hw", "test_script_path: test.sh");
    w.write("course/grader-config.yaml", config);
    ends(&class(w, &[]), 0, &["1 passing every test"]);
    assert_mentions(
        &feedback(w)["ada_11_901_feedback.txt"],
        &["part-1.sh", "Score: 1/1"],
    );
}

#[test]
fn no_returned_file_replaces_an_input() {
    let w = &course(&[], CANVAS, BOOK, "");
    let config = w
        .read("course/grader-config.yaml")
        .replace("return_dir: back", "return_dir: .");
    w.write("course/grader-config.yaml", config);
    assert_refused(class(w, &[]), 2, &["grades.csv is already used"]);
}
