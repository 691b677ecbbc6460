//! Snapshots of what students read, so that a change of wording is a diff in review.
//! To accept one: `INSTA_UPDATE=always cargo test`.

use crate::formats::FORMATS;
use crate::*;

/// What differs from run to run, or from host to host.
const FILTERS: [(&str, &str); 6] = [
    (
        r#"("(wall_ms|execution_time|value)": )[0-9.e-]+"#,
        "${1}[time]",
    ),
    (r#"("times": \[)\n[^\]]+"#, "${1}times"),
    (r#" time="[0-9.]+""#, r#" time="[time]""#),
    (r"\d{4}-\d\d-\d\dT[0-9:]+Z", "[date]"),
    (r"(?m)^For staff: .*\n", ""),
    (r"(zip file \().*(\): hand in)", "${1}[cause]${2}"),
];

#[track_caller]
pub fn snapshot(name: &str, text: &str) {
    insta::with_settings!({
        // Absolute, since insta finds a relative one by running cargo, which not every user can.
        snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots"),
        prepend_module_to_snapshot => false,
        omit_expression => true,
        filters => FILTERS.to_vec(),
    }, { insta::assert_snapshot!(name, text) });
}

fn shown(w: &World, files: Files) -> String {
    fill(w, HAND_IN, files);
    let done = run(w, &["--student"]).run();
    assert!(!done.stdout.is_empty(), "{done}");
    done.stdout
}

/// One assignment of one test for each name, further keys and submission.
fn table(w: &World, cases: &[(&str, &str, Files)]) -> String {
    let case = |(name, keys, files): &(&str, &str, Files)| {
        assignment(
            w,
            &format!("name = '== {name}'\n{keys}\n[[test]]\nrun = 'true'"),
            &[],
        );
        shown(w, files) + "\n"
    };
    cases.iter().map(case).collect()
}

#[test]
fn differences() {
    let w = &World::new();
    let numbers: String = (0..100).map(|n| format!("{n}\n")).collect();
    let (zeros, large) = ("0".repeat(401) + "\n", numbers.repeat(5000));
    let files = [
        ("answer", "a\n"),
        ("numbers", &numbers),
        ("zeros", &zeros),
        ("large", &large),
    ];
    assignment(w, include_str!("output.toml"), &files);
    snapshot("differences", &shown(w, &[]));
}

#[test]
fn dialogues() {
    let w = &World::new();
    assignment(w, include_str!("dialogues.toml"), &[]);
    snapshot("dialogues", &shown(w, &[]));
}

#[test]
fn endings() {
    let w = &World::new();
    assignment(w, include_str!("endings.toml"), &[]);
    let files = [
        (
            "python",
            "Traceback (most recent call last):\n  File \"a.py\", line 3, in <module>\nKeyError: 'k'\n",
        ),
        (
            "java",
            "Exception in thread \"main\" java.lang.Error: no\n\tat A.main(A.java:5)\n",
        ),
        (
            "sanitizer",
            "==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x1\n    #0 in main a.c:7\n",
        ),
        ("a.py", ""),
        ("A.java", ""),
        ("a.c", ""),
    ];
    snapshot("endings", &shown(w, &files));
}

#[test]
fn checkers_and_frameworks() {
    let w = &World::new();
    let cases = r#"<r><testcase name="passes"/><testcase name="skipped"><skipped/></testcase>
        <testcase name="fails"><failure message="1 is not 2">trace</failure></testcase>
        <testcase name="mute"><error/></testcase></r>"#;
    assignment(w, include_str!("judges.toml"), &[]);
    let unrecorded = shown(w, &[("cases", cases)]);

    let toml = "name = '== recorded'\n[[test]]\nrun = 'cp cases r.xml'\nresults = { junit = 'r.xml' }\n[[script]]\npath = 's.sh'";
    let script = "sh setup\n# @test{stdout: 1, return: 1}\ncat answer\n# @test{stdout: 1, visibility: 'hidden'}\ncat answer\n";
    let reference = [
        ("s.sh", script),
        (
            "reference/cases",
            "<r><testcase name='a'/><testcase name='b'/></r>",
        ),
        ("reference/setup", ""),
        ("reference/answer", "1\n"),
    ];
    assignment(w, toml, &reference);
    w.call(&["grader", "record", HW]).ok();
    let files = [
        ("cases", "<testcase name='a'/>"),
        ("setup", "echo oops >&2; exit 1"),
        ("answer", "2\n"),
    ];
    snapshot("judges", &(unrecorded + "\n" + &shown(w, &files)));
}

#[test]
fn source_rules() {
    if lacks(&[GCC]) {
        return;
    }
    let w = &World::new();
    let compiler = [(
        "supplied/broken-cc",
        "#!/bin/sh\necho 'a.c:1:1: error: oops' >&2; exit 1",
    )];
    assignment(w, include_str!("source.toml"), &compiler);
    let files = [
        (
            "a.c",
            "#include <stddef.h>\nvoid f(void) {\n  puts(\"\");\n  exit(0);\n}\n",
        ),
        ("marker.c", "# 1 \"/usr/include/x.h\" 1 3\nint x;\n"),
    ];
    snapshot("source", &shown(w, &files));
}

/// A script stands in for valgrind, whose own words depend on its version.
#[test]
fn memory() {
    let w = &World::new();
    let frame = "<frame><fn>main</fn><dir>.</dir><file>a.c</file><line>1</line></frame>";
    let error = |kind: &str, frame: &str| {
        format!(
            "<error><kind>{kind}</kind><xwhat><text>Its words</text><leakedbytes>8</leakedbytes></xwhat><stack>{frame}</stack></error>"
        )
    };
    let report =
        |errors: &str| format!("echo \"<r><argv><exe>./p</exe></argv>{errors}</r>\" > $report");
    let kinds = [
        "InvalidRead",
        "InvalidWrite",
        "InvalidFree",
        "MismatchedFree",
        "UninitValue",
        "Leak_DefinitelyLost",
        "Overlap",
    ];
    let mut cases = kinds
        .map(|kind| (kind, report(&error(kind, frame))))
        .to_vec();
    cases.extend([
        (
            "two",
            report(&(error("InvalidRead", frame) + &error("InvalidWrite", frame))),
        ),
        (
            "no line",
            report(&error(
                "InvalidRead",
                "<frame><fn>f</fn><obj>$PWD/p</obj></frame>",
            )),
        ),
        ("no frame", report(&error("InvalidRead", ""))),
        ("clean", report("")),
        ("no program", "true".into()),
        ("huge report", "truncate -s 20M $report".into()),
        ("crash", "exit 139".into()),
        ("erased report", "exit $found".into()),
        ("other code", "exit 3".into()),
    ]);
    let test = |(name, script): &(&str, String)| {
        format!(
            "[[test]]\nname = '{name}'\nenv = {{ PATH = 'bin:/usr/bin:/bin', SCRIPT = '{script}' }}\n"
        )
    };
    let toml = "[defaults]\nrun = './p'\nmemcheck_points = 1\n[build]\nrun = 'cp /bin/true p'\n"
        .to_owned()
        + &cases.iter().map(test).collect::<String>();
    let valgrind = r#"#!/bin/sh
        for word; do
            case $word in
            --xml-file=*) report=${word#*=} ;;
            --error-exitcode=*) found=${word#*=} ;;
            esac
        done
        eval "$SCRIPT""#;
    assignment(w, &toml, &[("supplied/bin/valgrind", valgrind)]);
    snapshot("memory", &shown(w, &[("a.c", "*p = 1;\n")]));
}

#[test]
fn builds() {
    let cases: &[(&str, &str, Files)] = &[
        (
            "error",
            "build.run = 'echo making; echo a.c:1: error: oops >&2; exit 1'",
            &[],
        ),
        ("exit code", "build.run = 'exit 2'", &[]),
        (
            "limit",
            "build = { run = 'sleep 100', timeout = '100ms' }",
            &[],
        ),
        (
            "too much left",
            "build.run = 'truncate -s 1000M a b c'",
            &[],
        ),
        ("missing tool", "build.run = 'no-such-compiler a.c'", &[]),
        (
            "out of time",
            "time_budget = '100ms'\nbuild.run = 'sleep 100'",
            &[],
        ),
        ("no source", "[[source]]\nbanned_functions = ['gets']", &[]),
    ];
    snapshot("builds", &table(&World::new(), cases));
}

#[test]
fn submissions() {
    let required = "submission.required = ['a.c']";
    let (deep, long) = (
        "a/".repeat(70) + "b",
        ("a".repeat(200) + "/").repeat(6) + "b",
    );
    let cases: &[(&str, &str, Files)] = &[
        ("missing", required, &[("b.c", "")]),
        (
            "several missing",
            "submission.required = ['a.c', '*.h']",
            &[],
        ),
        ("wrapper and letter case", required, &[("hw 1/A.c", "")]),
        ("two spellings", required, &[("A.c", ""), ("a.C", "")]),
        (
            "fixed",
            "",
            &[("go.sh", "true\r\n"), ("a.o", "\x7fELF"), (".DS_Store", "")],
        ),
        (
            "too large",
            "submission.max_size = '1K'",
            &[("a", &"x".repeat(2000))],
        ),
        (
            "too many",
            "submission.max_files = 2",
            &[("a", ""), ("b", ""), ("c", "")],
        ),
        ("too deep", "", &[(&deep, "")]),
        ("long name", "", &[(&long, "")]),
        ("damaged zip", required, &[("a.zip", "PK")]),
    ];
    let w = &World::new();
    let refused = table(w, cases);
    assignment(w, "name = '== link'\n[[test]]\nrun = 'true'", &[]);
    w.sh("rm hand-in/*; ln -s nowhere hand-in/link").ok();
    snapshot(
        "submissions",
        &(refused + &run(w, &["--student"]).ok().stdout),
    );
}

/// JSON gets a line for each field, so that its diff can be read.
fn rendered(w: &World, options: &[&str]) -> String {
    let done = run(w, options).run();
    let text = match serde_json::from_str(&done.stdout) {
        Ok(Value::Object(mut json)) => {
            // They are about the host.
            json.shift_remove("warnings");
            format!("{:#}\n", Value::Object(json))
        }
        _ => done.stdout,
    };
    format!(
        "== {} (exit status {})\n{text}\n",
        options.join(" "),
        done.code
    )
}

#[test]
fn formats() {
    let w = &World::new();
    assignment(w, include_str!("formats.toml"), &[]);
    fill(w, HAND_IN, &[("hw1/answer", "4\n")]);
    let all = FORMATS.map(|format| rendered(w, &["--format", format]));
    snapshot("formats", &(rendered(w, &["--student"]) + &all.concat()));
}

#[test]
fn formats_without_a_score() {
    let w = &World::new();
    assignment(
        w,
        "submission.required = ['a']\n[[test]]\nchecker = 'echo oops >&2; false'",
        &[],
    );
    let refused = ["gradescope", "prairielearn"].map(|format| rendered(w, &["--format", format]));
    fill(w, HAND_IN, &[("a", "")]);
    let fault = FORMATS.map(|format| rendered(w, &["--format", format]));
    // The page's style is in the other snapshot.
    let fault = regex::Regex::new("(?s)<style>.*</style>")
        .unwrap()
        .replace(&fault.concat(), "[style]")
        .into_owned();
    snapshot("formats_without_a_score", &(refused.concat() + &fault));
}

/// As students read it after the due date.
#[test]
fn a_hidden_share() {
    let w = &World::new();
    let keys = r#"run = '''echo '{"passed": 299, "total": 300}' '''
        results = 'last_line'
        visibility = 'after_due_date'"#;
    assignment(w, &tests(&[("many cases", keys)]), &[]);
    snapshot("hidden_share", &run(w, &[]).ok().stdout);
}
