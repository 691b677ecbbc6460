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
