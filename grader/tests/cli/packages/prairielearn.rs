use super::package;
use crate::*;

fn question(w: &World, toml: &str, files: Files) -> Done {
    w.remove("out");
    assignment(w, toml, files);
    let done = package(w, "prairielearn");
    assert_eq!(done.code, 0, "{done}");
    done
}

fn options(w: &World) -> Value {
    Json::parse(&w.read("out/info.json"))["externalGradingOptions"].clone()
}

#[test]
fn the_image_has_what_the_commands_start_or_staff_are_told() {
    let w = &World::new();
    let files = [
        ("judge", "#!/usr/bin/env python3\n"),
        ("supplied/go.sh", "timeout 5 java Main"),
    ];
    let judged = "\nchecker = './judge'";
    // The test's keys, the image, what that lacks, and the base of the image to build.
    for (keys, image, lacking, base) in [
        ("run = 'python3 a.py | sort'", "python", "", ""),
        (
            "module = 'a.py'\ncall = 'f()'\nreturns = '1'",
            "python",
            "",
            "",
        ),
        ("run = 'sh go.sh'", "java", "", ""),
        ("run = 'gcc a.c && python3 b.py'", "python", "", ""),
        (
            &format!("run = 'g++ a.cpp'{judged}\n[package]\napt = ['python3']"),
            "c",
            "",
            "",
        ),
        (
            "run = 'python3 -m pytest'",
            "python",
            "pytest",
            "grader-python",
        ),
        (
            "run = 'pytest'\n[package]\napt = ['python3-pytest']",
            "python",
            "python3-pytest",
            "grader-python",
        ),
        (
            &format!("run = 'java Main'{judged}\n[submission]\nrequired = ['Main.java']"),
            "java",
            "python3",
            "grader-java",
        ),
        (
            "run = 'python3 a.py'\nmemcheck_points = 1",
            "c",
            "python3",
            "ubuntu",
        ),
        ("run = 'cmake .'", "c", "cmake", "grader-c"),
    ] {
        let done = question(w, &format!("[[test]]\n{keys}"), &files);
        assert_eq!(
            options(w)["image"],
            format!("prairielearn/grader-{image}"),
            "{keys}"
        );
        if lacking.is_empty() {
            assert_eq!(done.stderr, "", "{keys}");
        } else {
            assert_mentions(
                &done.stderr,
                &[&format!("lacks {lacking},"), "docker build"],
            );
            assert_mentions(&w.read("out/tests/grader-bin/Dockerfile"), &[base, lacking]);
        }
    }
    let done = question(w, "[[test]]\nrun = 'ghc a.hs'", &[]);
    assert_mentions(&done.stderr, &["ghc", "may not have"]);
    assert_eq!(options(w)["enabled"], true);

    assignment(w, "[[test]]\nrun = 'python3 a.py'", &[]);
    ends(
        &package(w, "prairielearn"),
        0,
        &["is now prairielearn/grader-python"],
    );
}

#[test]
fn a_supplied_makefiles_recipes_count() {
    if lacks(&[MAKE]) {
        return;
    }
    let w = &World::new();
    let makefile = ("supplied/Makefile", "all:\n\tjavac Main.java\n");
    question(w, "[[test]]\nrun = 'make'", &[makefile]);
    assert_eq!(options(w)["image"], "prairielearn/grader-java");
}

#[test]
fn debians_python_libraries_reach_a_python_that_is_not_the_systems() {
    let w = &World::new();
    w.write("venv/python3", "#!/bin/sh\n[ $1 = -m ] && echo \"$@\"\n");
    let install = |names: &str| {
        w.sh(&format!(
            "chmod +x venv/python3; PATH=$PWD/venv:$PATH sh {REPO}/images/install-packages {names}"
        ))
        .run()
    };
    let pip = "-m pip install --no-cache-dir pytest pyyaml\n";
    ends(&install("python3 python3-pytest python3-yaml"), 0, &[pip]);
    ends(
        &install("python3-magic"),
        1,
        &["python3-magic", "[package] pip"],
    );
}

/// Prints the names that the page demands, and those of its arguments that it takes.
const UPLOAD_ELEMENT: &str = r#"
import csv, fnmatch, html, re, sys
found = dict(re.findall(r'([a-z-]+)="(.*?)"', open("out/question.html").read()))
def items(name):
    return next(csv.reader([html.unescape(found.get(name, ""))], escapechar="\\", quoting=csv.QUOTE_NONE))
def takes(name):
    patterns = items("optional-file-patterns")
    return name in items("file-names") + items("optional-file-names") or any(fnmatch.fnmatch(name, it) for it in patterns)
print(*items("file-names"), "|", *filter(takes, sys.argv[1:]))
"#;

#[test]
fn the_upload_element_takes_the_files_that_the_grader_does() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let reference = [("reference/src/a.c", ""), ("reference/run", "")];
    for (required, uploads, warns) in [
        ("'*.{c,h}'", "| a.c b.c a.h a,b.c", false),
        ("'{a,b}.c', 'run'", "run | a.c b.c run", false),
        ("'[^a].c'", "| b.c", false),
        ("'a,b.c', '**/a.h'", "a,b.c a.h | a.h a,b.c", false),
        ("'{a.{c,h},lib/b.c}'", "| a.c b.c a.h work.zip", true),
        ("'lib/'", "| work.zip", true),
        ("'src', 'run'", "| run work.zip", true),
    ] {
        let toml = format!("submission.required = [{required}]\n[[test]]\nrun = 'test -f src/a.c'");
        let done = question(w, &toml, &reference);
        assert_eq!(
            done.stderr.contains("no folders"),
            warns,
            "{required}: {done}"
        );
        let element = [
            "python3",
            "-c",
            UPLOAD_ELEMENT,
            "a.c",
            "b.c",
            "a.h",
            "a,b.c",
            "src",
            "run",
            "work.zip",
        ];
        assert_eq!(w.call(&element).ok().stdout.trim(), uploads, "{required}");
    }
    ends(&package(w, "prairielearn"), 0, &["no folders"]);
    w.mkdir(HAND_IN);
    w.sh("cd hw/reference && python3 -m zipfile -c ../../hand-in/work.zip src run")
        .ok();
    all_are(&run(w, &["--format", "json"]).json(), "passed");
}
