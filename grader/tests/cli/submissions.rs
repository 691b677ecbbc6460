use crate::*;

fn grade_zip(w: &World, statements: &str) -> Json {
    let script = format!(
        "import os\nfrom zipfile import *\nwith ZipFile('in.zip', 'w', ZIP_DEFLATED) as z:\n  {statements}"
    );
    w.call(&["python3", "-c", &script]).ok();
    w.call(&["grader", "run", HW, "in.zip", "--format", "json"])
        .json()
}

#[test]
fn a_messy_zip_grades_like_a_clean_folder() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let test = "run = './go.sh; find . -mindepth 1 | sort'\nstdout = \"hi\\n./go.sh\\n./lib\\n./lib/a.h\\n\"";
    assignment(
        w,
        &("[submission]\nrequired = ['go.sh']\noptional = ['**/*.h', 'prog']\n".to_owned()
            + &tests(&[("t", test)])),
        &[],
    );
    let files = r"{'my hw/Go.SH': b'#!/bin/sh\r\necho hi\r\n', 'my hw\\lib\\a.h': b'', '__MACOSX/my hw/._a.h': b'', '.DS_Store': b'',
            'my hw/prog': b'\x7fELF', 'my hw/../../up.h': b'', os.path.abspath('absolute.h'): b''}";
    let link = "link = ZipInfo('my hw/link.h'); link.external_attr = 0o120777 << 16; z.writestr(link, os.path.abspath('hw/assignment.toml'))";
    let results = grade_zip(
        w,
        &format!("[z.writestr(*file) for file in {files}.items()]; {link}"),
    );
    all_are(&results, "passed");
    for words in [
        "folder my hw/",
        "Go.SH as go.sh",
        "line endings",
        "executable",
        "Compiled programs",
        "link.h",
        "up.h",
        "__MACOSX",
    ] {
        assert!(
            results["notes"].to_string().contains(words),
            "{words}: {results}"
        );
    }
    assert_eq!(w.list("."), [HW, "in.zip"]);
}

#[test]
fn what_is_too_large_or_damaged_is_refused_in_the_students_words() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    assignment(
        w,
        &("[submission]\nmax_size = '1M'\nmax_files = 50\n".to_owned()
            + &tests(&[("t", "run = 'true'")])),
        &[],
    );
    let refused = |results: Json, words: &str| {
        named(
            results
                .exits(0)
                .has(json!({"score": 0.0, "max_score": 1.0})),
            "t",
        )
        .says("message", words);
    };
    refused(
        grade_zip(w, "z.writestr('bomb', bytes(20 << 20))"),
        "more than 1MB",
    );
    refused(
        grade_zip(
            w,
            "z.writestr('liar', bytes(20 << 20)); z.filelist[0].file_size = 10",
        ),
        "",
    );
    refused(
        grade_zip(w, "[z.writestr(str(n), '') for n in range(51)]"),
        "more than 50 files",
    );
    refused(grade_zip(w, "z.writestr('a/' * 100 + 'b', '')"), "nested");
    refused(grade_zip(w, "z.writestr('a' * 300, '')"), "too long");
    refused(
        grade_zip(w, "z.writestr('a', 'text'); z.filelist[0].CRC = 1"),
        "zip file",
    );
    refused(
        grade_zip(w, "z.writestr('a', 'text'); z.filelist[0].flag_bits = 1"),
        "password",
    );
    w.write("in.zip", "not a zip");
    refused(
        w.call(&["grader", "run", HW, "in.zip", "--format", "json"])
            .json(),
        "zip file",
    );
    all_are(
        &grade_zip(w, "z.writestr('a', ''); z.writestr('a/b', '')"),
        "passed",
    );
}

#[test]
fn a_stale_build_is_dropped_and_its_folders_stay() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let test = "run = 'find . | sort'\nstdout = \".\\n./bin\\n./obj\\n\"";
    assignment(w, &tests(&[("t", test)]), &[]);
    all_are(
        &grade_zip(
            w,
            r"z.writestr('bin/', ''); z.writestr('obj/a.o', b'\x7fELF')",
        ),
        "passed",
    );
}

/// Checks that every test passed, and that the notes have each of `words`.
#[track_caller]
pub fn passes_with(results: Json, words: &[&str]) {
    all_are(&results, "passed");
    assert_mentions(&results["notes"].to_string(), words);
}

#[track_caller]
pub fn passes_without_notes(results: Json) {
    all_are(&results, "passed");
    assert!(
        results["notes"].as_array().is_none_or(Vec::is_empty),
        "{results}"
    );
}

#[track_caller]
pub fn earns_nothing_with(results: Json, words: &[&str]) {
    results.exits(0).has(json!({"score": 0}));
    assert_mentions(&results["notes"].to_string(), words);
}

/// Grades what `script` makes in an empty folder.
pub fn grade_made(w: &World, script: &str) -> Json {
    fill(w, HAND_IN, &[]);
    w.sh(&format!("set -e; {script}")).cwd(HAND_IN).ok();
    run(w, &["--format", "json"]).json()
}

pub const RUNS_GO: &str = "[[test]]\nrun = 'sh go.sh'\nstdout = \"hi\\n\"\n";
pub const REQUIRES_GO: &str = "submission.required = ['go.sh']\n";

#[test]
fn a_copy_is_taken_unless_two_could_be_meant() {
    let w = &World::new();
    assignment(w, &format!("{REQUIRES_GO}{RUNS_GO}"), &[]);
    let (right, wrong) = ("echo hi", "echo no");
    passes_with(
        grade(w, &[("go-2.sh", right)]),
        &["can change its name. The grader took go-2.sh as go.sh."],
    );
    passes_with(
        grade(w, &[("go (1).sh", right), ("go (2).sh", right)]),
        &["go (1).sh as go.sh"],
    );
    passes_with(
        grade(w, &[("go.sh", right), ("go (1).sh", wrong)]),
        &["look like copies", "go (1).sh"],
    );
    earns_nothing_with(
        grade(w, &[("go (1).sh", right), ("go-2.sh", wrong)]),
        &["go (1).sh, go-2.sh could each be go.sh"],
    );
    earns_nothing_with(
        grade(w, &[("a/go.sh", right), ("b/go.sh", wrong)]),
        &["The folders a/, b/ could each hold your work"],
    );
}

#[test]
fn a_name_that_the_students_own_code_uses_stays() {
    let w = &World::new();
    assignment(
        w,
        RUNS_GO,
        &[("reference/go.sh", ""), ("reference/lib.sh", "")],
    );
    let files = [("go.sh", ". ./lib-2.sh"), ("lib-2.sh", "echo hi")];
    let results = grade(w, &files);
    assert!(
        !results["notes"].to_string().contains("lib.sh"),
        "{results}"
    );
    all_are(&results, "passed");
}

#[test]
fn a_name_from_a_mac_is_composed() {
    let w = &World::new();
    assignment(
        w,
        "submission.required = ['é']\n[[test]]\nrun = 'cat é'",
        &[],
    );
    passes_with(grade(w, &[("e\u{301}", "")]), &["accented letters"]);
}

#[test]
fn a_nested_repository_is_graded_or_named() {
    if lacks(&["git --version"]) {
        return;
    }
    let w = &World::new();
    assignment(w, &format!("{REQUIRES_GO}{RUNS_GO}"), &[]);
    let commit = "git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm work";
    let nested = format!("mkdir hw; cd hw; echo echo hi >go.sh; {commit}; cd ..; {commit}");
    passes_with(grade_made(w, &nested), &["folder hw/"]);
    let link = "The folder hw was committed as a link to another repository";
    for name in ["in.zip", "in.tar.gz"] {
        w.sh(&format!("git archive -o ../{name} HEAD"))
            .cwd(HAND_IN)
            .ok();
        let call = w.call(&["grader", "run", HW, name, "--format", "json"]);
        earns_nothing_with(call.json(), &[link]);
    }
    earns_nothing_with(
        grade_made(w, "mkdir hw"),
        &["The folder hw is empty", "nested repository"],
    );
    earns_nothing_with(
        grade_made(w, "mkdir hw; echo 'path = hw' >.gitmodules"),
        &[link],
    );
    earns_nothing_with(
        grade_made(w, &format!("{nested}; touch go.sh")),
        &["hw/ is a nested repository with its own go.sh"],
    );
}

#[test]
fn a_failed_build_names_the_files_that_were_not_taken() {
    let w = &World::new();
    let toml =
        "[submission]\nrequired = ['main.sh']\n[build]\nrun = 'sh main.sh'\n[[test]]\nrun = 'true'";
    assignment(w, toml, &[]);
    let notes = |main| grade(w, &[("main.sh", main), ("helper.txt", "")])["notes"].to_string();
    assert!(notes("cat helper.txt").contains("left out: helper.txt"));
    assert!(!notes("true").contains("helper.txt"));
}

#[test]
fn one_source_file_is_a_submission_and_a_python_module_that_is_left_out_is_named() {
    let w = &World::new();
    let toml = "[submission]\nrequired = ['a.py']\n[[test]]\nrun = 'echo $PWD/a.py; cat a.py'\nstdout = 'x'";
    assignment(w, toml, &[]);
    let results = grade(w, &[("a.py", ""), ("helper.py", "")]);
    assert_mentions(&results["notes"].to_string(), &["left out: helper.py"]);

    w.write("a.py", "alone");
    let shown = w.call(&["grader", "run", HW, "a.py"]).ok().stdout;
    assert_mentions(&shown, &["+ 1 | a.py", "+ 2 | alone"]);
}

#[test]
fn the_usual_slips_of_a_first_assignment_are_named() {
    let w = &World::new();
    for (toml, words) in [
        ("[test]\nrun = 'a'\n[test]\nrun = 'b'", "as in [[test]]"),
        (
            "[[test]]\nrun = 'cat - a'\nstdin = '1'",
            "no `stdout` to compare",
        ),
    ] {
        assignment(w, toml, &[("reference/a", "")]);
        let done = w.call(&["grader", "check", HW]).run();
        assert_mentions(&(done.stdout + &done.stderr), &[words]);
    }
}
