//! What a student's editor, IDE and compiler do to their work.

use crate::submissions::*;
use crate::*;

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    marked.encode_utf16().flat_map(bytes).collect()
}

fn grade_bytes(w: &World, files: &[(&str, &[u8])]) -> Json {
    fill(w, HAND_IN, &[]);
    for (name, content) in files {
        w.write(format!("{HAND_IN}/{name}"), content);
    }
    run(w, &["--format", "json"]).json()
}

#[test]
fn source_becomes_utf8_and_data_stays() {
    let w = &World::new();
    let test = "run = './go; cat a.c A.java; wc -c <data.txt'\nstdout = \"hi\\né\\né\\n4\\n\"";
    assignment(w, &tests(&[("t", test)]), &[]);
    let files: &[(&str, &[u8])] = &[
        ("go", &utf16("#!/bin/sh\r\necho hi\r\n", u16::to_le_bytes)),
        ("a.c", &utf16("é\n", u16::to_be_bytes)),
        ("A.java", "\u{feff}é\n".as_bytes()),
        ("data.txt", &utf16("x", u16::to_le_bytes)),
    ];
    passes_with(
        grade_bytes(w, files),
        &["were converted to plain UTF-8: A.java, a.c, go."],
    );
}

#[test]
fn staffs_files_may_come_from_windows() {
    let w = &World::new();
    let toml = tests(&[
        ("utf-16", "run = 'echo é'\nstdout_file = 'wide'"),
        (
            "mark",
            "run = 'echo é >out'\noutput_files = { out = 'marked' }",
        ),
        (
            "meant",
            "run = 'cat'\nstdin_file = 'wide'\nstdout_file = 'wide'",
        ),
        ("wrong", "run = 'echo e'\nstdout_file = 'wide'"),
    ]);
    assignment(w, &toml, &[("marked", "\u{feff}é\n")]);
    w.write("hw/wide", utf16("é\r\n", u16::to_le_bytes));
    for toml in [
        toml.clone().into(),
        utf16(&toml.replace('\n', "\r\n"), u16::to_le_bytes),
    ] {
        w.write("hw/assignment.toml", toml);
        let results = grade(w, &[]);
        named(results.has(json!({"score": 3})), "wrong").says("status", "failed");
    }
}

#[test]
fn products_of_any_system_are_left_out() {
    let w = &World::new();
    let kept = "Library.class\\nList.java\\na.c\\ncube.obj\\nown.d\\n";
    let toml = format!("[[test]]\nrun = 'LC_ALL=C ls'\nstdout = \"{kept}\"");
    assignment(w, &toml, &[]);
    let mut program = b"MZx\0".to_vec();
    program.resize(0x3c, 0);
    program.extend(b"\x40\0\0\0PE\0\0");
    let files: &[(&str, &[u8])] = &[
        ("a.c", b""),
        ("a.o", b""),
        ("a.d", b"a.o: a.c /Library/stdio.h\n"),
        ("a.h.gch", b"gpch"),
        ("b.obj", b"\x64\x86\x03\0"),
        ("a.exe", &program),
        ("fat", b"\xca\xfe\xba\xbe\0\0\0\x03"),
        ("CMakeCache.txt", b""),
        ("List.java", b""),
        ("List$1.class", b""),
        (
            "Node.class",
            b"\xca\xfe\xba\xbe\0\0\0\x3d\x01\0\x09List.java",
        ),
        (
            "Library.class",
            b"\xca\xfe\xba\xbe\0\0\0\x3d\x01\0\x0cLibrary.java",
        ),
        ("cube.obj", b"v 0 0 0\n"),
        ("own.d", b"void main() {}\n"),
    ];
    passes_with(
        grade_bytes(w, files),
        &["products of a build", "CMakeCache.txt"],
    );
    assignment(
        w,
        "submission.optional = ['*.class', '*.java']\n[[test]]\nrun = 'cat Node.class'",
        &[],
    );
    passes_without_notes(grade_bytes(w, files));
}

#[test]
fn make_rebuilds_a_target_that_was_handed_in() {
    if lacks(&[MAKE]) {
        return;
    }
    let w = &World::new();
    let makefile = [("supplied/Makefile", "z: a.c\n\tcp a.c z\n")];
    assignment(
        w,
        "[[test]]\nrun = 'make -s; cat z'\nstdout = 'new'",
        &makefile,
    );
    all_are(&grade(w, &[("a.c", "new"), ("z", "old")]), "passed");
}

#[test]
fn a_package_line_is_ignored_or_named() {
    if lacks(&[JDK]) {
        return;
    }
    let w = &World::new();
    let main =
        "// mine\n/* ** */ package hw1;\nclass Main { public static void main(String[] a) {} }";
    assignment(
        w,
        "build.run = 'javac *.java'\n[[test]]\nrun = 'java Main'",
        &[],
    );
    passes_with(
        grade(w, &[("Main.java", main)]),
        &["the grader ignored: `package hw1;` at Main.java:2."],
    );
    let files = [("Main.java", main), ("B.java", "class B { hw1.Main m; }")];
    earns_nothing_with(
        grade(w, &files),
        &["If yours are not found, remove: `package hw1;` at Main.java:2."],
    );

    let toml = "build.run = 'javac -d . *.java'\n[[test]]\nrun = 'java hw1.Main'";
    assignment(w, toml, &[("reference/Main.java", main)]);
    passes_without_notes(grade(w, &[("Main.java", main)]));
    for (line, found) in [
        ("package hw2;", "`package hw2;` at Main.java:2"),
        ("", "no package line"),
    ] {
        let results = grade(w, &[("Main.java", &main.replace("package hw1;", line))]);
        earns_nothing_with(results, &["The tests expect `package hw1;`", found]);
    }
}
