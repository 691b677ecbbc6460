use proptest::prelude::*;

use super::place::StaffFile;
use super::*;
use crate::model::assignment::Command;
use crate::model::test::{Exit, Target};

fn load_text(toml: &str) -> Result<Assignment> {
    let dir = tempfile::tempdir().unwrap();
    let files = [
        (FILE_NAME, toml),
        ("answer.txt", "42"),
        ("t/cmd1", "true"),
        ("u/cmd1", "true"),
        ("u/status1", "0"),
        ("plain.sh", "ls"),
    ];
    for (name, content) in files {
        fs::create_dir_all(dir.path().join(name).parent().unwrap()).unwrap();
        fs::write(dir.path().join(name), content).unwrap();
    }
    load_unrecorded(dir.path())
}

#[test]
fn each_mistake_is_shown_with_its_line_and_fix() {
    let test = |keys: &str| format!("[[test]]\nrun = 'true'\n{keys}");
    for (toml, line, words) in [
        (test("timout = 2"), 3, "did you mean `timeout`?"),
        (test("points = 1\ntimeout = 'soon'"), 4, "500ms"),
        (test("points = '2'"), 3, "expected a number"),
        (test("points =\u{a0}1"), 3, "non-breaking"),
        ("[[test]]\nrun = 'sh\u{a0}go.sh'".into(), 2, "non-breaking"),
        (test("points = -1"), 3, "from 0"),
        (test("visibility = 'hiden'"), 3, "`hidden`"),
        (test("exit_code = 256"), 3, "0 to 255"),
        (test("message = 'hi'"), 3, "top of the file"),
        (
            test("stdout_file = 'anwser.txt'"),
            3,
            "did you mean `answer.txt`?",
        ),
        (
            test("supplied = ['anwser.txt']"),
            3,
            "did you mean `answer.txt`?",
        ),
        (test("supplied = ['.']"), 3, "whole assignment"),
        (
            test("stdout = ''\nstdout_file = 'answer.txt'"),
            3,
            "keep one",
        ),
        (test("stdout = ''\nrecord = ['stdout']"), 4, "keep one"),
        (test("stdout = '('\ncompare = 'regex'"), 3, "unclosed group"),
        (test("stdout = \"\\d\""), 3, "single quotes"),
        (test("tolerance = 0.1"), 3, "compare = \"tokens\""),
        (
            test("output_files = { '../x' = 'answer.txt' }"),
            3,
            "relative path",
        ),
        (
            test("[submission]\nrequired = ['/etc/x']"),
            4,
            "relative path",
        ),
        (test("[late]\nzzz = 1"), 4, "unknown key"),
        ("\n[test]\nrun = 'true'".into(), 2, "[[test]]"),
        ("\n[[test]]\nname = 'x'".into(), 2, "no command"),
        ("\nversion = 2".into(), 2, "newer grader"),
        ("name = 'x'".into(), 1, "nothing to grade"),
        ("[[source]]\nname = 'x'".into(), 1, "checks nothing"),
        ("[[folder]]\npath = 't'".into(), 2, "nothing to compare"),
        ("[[folder]]\npath = '.'".into(), 2, "has no tests"),
        (
            "[[folder]]\npath = 'u'\n[folder.tests.2]\npoints = 1".into(),
            3,
            "no test `2`",
        ),
        (
            "[[folder]]\npath = 'u'\n[folder.tests.1]\nmemory = 'lots'".into(),
            4,
            "64M",
        ),
        ("[[script]]\npath = 'plain.sh'".into(), 2, "has no tests"),
        ("parts = ['t']".into(), 1, "cannot find"),
    ] {
        let Err(Error::Invalid(said)) = load_text(&toml) else {
            panic!("accepted: {toml}")
        };
        assert!(
            said.contains(&format!("{FILE_NAME}:{line}:")) && said.contains(words),
            "{said}"
        );
    }
}

#[test]
fn a_tests_own_keys_replace_the_defaults() {
    let toml = "\u{feff}[defaults]\r\nstdout_file = 'answer.txt'\r\nrecord = ['stdout', 'exit_code']\r\npoints = 3\r\n\
                [[test]]\r\nrun = 'a'\r\nstdout = '''x\r\n'''\r\n[[folder]]\r\npath = 'u'\r\n[[test]]\r\nrun = 'b'\r\nexit_code = 1\r\npoints = 0.5";
    let assignment = load_text(toml).unwrap();
    let tests: Vec<_> = assignment.parts[0]
        .steps()
        .flat_map(|step| &step.tests)
        .collect();
    assert_eq!(
        tests
            .iter()
            .map(|test| (&*test.name, test.points))
            .collect::<Vec<_>>(),
        [("test 1", 3.0), ("1", 3.0), ("test 2", 0.5)]
    );
    assert!(
        matches!(&tests[0].expected[..], [(Target::Stdout, Content::Text(text))] if text == "x\n")
    );
    assert!(matches!(
        &tests[2].expected[..],
        [(Target::Stdout, Content::Unrecorded)]
    ));
    assert_eq!(
        [tests[0].exit, tests[2].exit],
        [Exit::Unrecorded, Exit::Code(1)]
    );
}

#[test]
fn an_interpreter_goes_before_the_first_program() {
    assert_eq!(
        test::command("A='x y' B=1 ./p | ./q", Some("qemu")),
        Command::Shell("A='x y' B=1 qemu ./p | ./q".into())
    );
    assert_eq!(
        test::command("#!/bin/sh\n\n./p a=b", Some("qemu")),
        Command::Script("#!/bin/sh\n\nqemu ./p a=b".into())
    );
}

fn parse_script(text: &str) -> Result<Vec<script::Line>> {
    script::parse(&StaffFile {
        path: "diffs.sh".into(),
        text: text.into(),
    })
}

#[test]
fn annotations_and_commands_may_continue() {
    let lines =
        parse_script("make\n  #@test {stdout: 0.15, \\\n# \"name\": 'x', }\n./p \\\n  a |\n  sort\n# comment\nls")
            .unwrap();
    assert_eq!(
        lines.iter().map(|line| &*line.command).collect::<Vec<_>>(),
        ["make", "./p \\\n  a |\n  sort", "ls"]
    );
    assert_eq!(
        lines
            .iter()
            .map(|line| line.annotation.as_ref().and_then(|it| it.name.as_deref()))
            .collect::<Vec<_>>(),
        [None, Some("x"), None]
    );
}

#[test]
fn no_slip_in_a_script_loses_a_test() {
    for (text, words) in [
        ("# @test{stdot: 1}\nls", "did you mean `stdout`?"),
        ("# @test{stdout: 1}\n\nls", "no command"),
        ("# @test{stdout: 1}\n# @test{stderr: 1}\nls", "no command"),
        ("# @test{stdout: 1}", "no command"),
        ("# @test{stdout: 1\nls", "cannot read"),
        ("# @tests{stdout: 1}\nls", "cannot read"),
        ("# @test{stdout: 'ten'}\nls", "`stdout`"),
        ("# @test{name: 'x'}\nls", "scores nothing"),
        ("# @test{points: 1}\nls", "go together"),
        ("# @test{filename: '../x', points: 1}\nls", "relative path"),
        (
            "ls \\\n# @test{stdout: 1}\nls",
            "goes on into an annotation",
        ),
    ] {
        let Err(Error::Invalid(said)) = parse_script(&format!("make\n{text}")) else {
            panic!("accepted: {text}")
        };
        assert!(
            said.contains("diffs.sh:2:") && said.contains(words),
            "{said}"
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_script_is_refused_or_keeps_every_annotation(
        lines in prop::collection::vec(prop::sample::select(&["# @test{stdout: 1}", "ls", "ls é", "", " ", "# é", "ls \\", "a |"][..]), 0..8),
    ) {
        if let Ok(parsed) = parse_script(&lines.join("\n")) {
            let annotations = lines.iter().filter(|line| line.contains("@test")).count();
            prop_assert_eq!(parsed.iter().filter(|line| line.annotation.is_some()).count(), annotations);
        }
    }

    #[test]
    fn any_toml_loads_or_is_invalid(
        pieces in prop::collection::vec(prop::sample::select(&["[[test]]\n", "[defaults]\n", "run", "points", "env", " = ", "'é'", "1", "\n", "{", "}", "[", "\""][..]), 0..12),
    ) {
        prop_assert!(!matches!(load_text(&pieces.concat()), Err(Error::Fault(_))));
    }
}

#[test]
fn a_bad_value_of_any_key_is_refused_in_plain_words() {
    let jargon = regex::Regex::new(
        r"\b([uif](8|16|32|64|size)|struct|enum|variant|sequence|map|string|integer|boolean|invalid|field|element)\b",
    )
    .unwrap();
    let schema = super::schema::json_schema(true);
    let top = &schema["properties"];
    let tables = [
        ("", &schema),
        ("[submission]", &top["submission"]),
        ("[build]", &top["build"]),
        ("[package]", &top["package"]),
        ("[late]", &top["late"]),
        ("[submission_limit]", &top["submission_limit"]),
        ("[[test]]", &top["test"]["items"]),
        ("[[source]]", &top["source"]["items"]),
    ];
    let mut unclear = std::collections::BTreeMap::new();
    for (header, table) in tables {
        for key in table["properties"].as_object().expect(header).keys() {
            for value in ["-1", "0", "1.5", "99999999999", "'x'", "true", "[1]", "{}"] {
                let toml = format!("{header}\n{key} = {value}\n");
                let said = load_text(&toml).err().map(|error| error.to_string());
                let said = said.iter().flat_map(|it| it.lines().take(1));
                unclear.extend(
                    said.filter(|line| jargon.is_match(line))
                        .map(|line| (line.to_owned(), toml.clone())),
                );
            }
        }
    }
    assert!(unclear.is_empty(), "{unclear:#?}");
}
