use crate::*;

#[test]
fn crashes_and_exceptions_point_at_the_students_line() {
    if lacks(&[SANITIZER, PYTHON]) {
        return;
    }
    let w = &World::new();
    let list = [
        ("crash", "run = './crash'\nhint = 'Mind the pointer.'"),
        ("under a shell", "run = './crash | cat; ./crash; exit $?'"),
        ("tty", "run = './crash'\ntty = true"),
        ("sanitizer", "run = './overflow'"),
        ("python", "run = 'python3 main.py'\nstdin = 'seven'"),
        ("both", "run = 'echo 1; exit 3'\nstdout = \"2\\n\""),
    ];
    let build = "[build]\nrun = 'gcc -o crash crash.c && gcc -g -fsanitize=address -o overflow overflow.c'\n";
    assignment(w, &(build.to_owned() + &tests(&list)), &[]);
    let results = grade(
        w,
        &[
            (
                "crash.c",
                "#include <stdio.h>\nint main(void) { puts(\"step 1\"); *(volatile int *)0 = 1; }",
            ),
            (
                "overflow.c",
                "#include <stdlib.h>\nint main(void) {\n  char *p = malloc(4);\n  return p[4];\n}",
            ),
            ("main.py", "import json\n\njson.loads(input())\n"),
        ],
    );
    named(&results, "crash")
        .says("message", "segmentation fault (SIGSEGV)")
        .says("output", "buffer")
        .says("output", "Hint: Mind the pointer.");
    named(&results, "under a shell")
        .says("message", "SIGSEGV")
        .says("output", "exit code 139");
    named(&results, "tty").says("output", "step 1");
    named(&results, "sanitizer").says("message", "at overflow.c:4: heap-buffer-overflow");
    named(&results, "python")
        .says("message", "at main.py:3: json.decoder.JSONDecodeError")
        .says("output", "Input:\n  seven");
    named(&results, "both")
        .says("message", "exit code 3, but 0")
        .says("output", "+ 1 | 1");
}

#[test]
fn an_error_is_shown_at_the_students_own_path_and_advice_comes_once() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let cases = [
        ("unit", "run = 'python3 $PWD/a.py'\nresults = 'last_line'"),
        ("silent", "run = 'kill -SEGV $$'"),
    ];
    assignment(w, &tests(&cases), &[]);
    let results = grade(w, &[("a.py", "{}['key']")]);
    named(&results, "unit")
        .says("message", "a.py:1: KeyError")
        .says("output", "File \"a.py\"");
    assert_eq!(
        named(&results, "silent")
            .text("output")
            .matches("lost in a buffer")
            .count(),
        1,
        "{results}"
    );
}
