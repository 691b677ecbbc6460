//! The Python module, as the wheel installs it.

use e2e::{Host, REPO, World};

use crate::{block, with_release};

const EITHER_CALLER: &[Host] = &[Host::Gradescope, Host::Laptop];

fn install(w: &World) {
    let folder = w.mkdir("/srv/modules");
    w.sh(&format!("pip install --target {folder} *.whl")).ok();
    w.export("PYTHONPATH", &folder);
}

#[test]
fn passes_its_own_tests() {
    with_release(EITHER_CALLER, |w| {
        install(w);
        let tests = format!("{REPO}/python/tests");
        w.call(&["python3", "-m", "pytest", "-q", "--tb=short", &tests])
            .arg("-pno:cacheprovider")
            .ok();
    });
}

#[test]
fn the_manuals_harness_grades_and_keeps_its_answers() {
    with_release(EITHER_CALLER, |w| {
        install(w);
        w.write("grade.py", block(w, "runner-calling", "import run"));
        w.write("tests/1.in", "42\n");
        let answer = w.write("tests/1.out", "42\n");
        let grade = |body: &str| {
            let source = format!("#include <stdio.h>\nint main(void) {{ {body} }}");
            w.write("submission/student.c", source);
            w.call(&["python3", "grade.py"]).ok().stdout
        };
        let echo = "for (int c; (c = getchar()) != EOF;) putchar(c);";
        assert_eq!(grade(echo), "1: passed\n");
        assert_eq!(grade("puts(\"41\");"), "1: wrong output\n");
        assert!(grade("return *(volatile int *)0;").contains("segmentation fault"));
        assert!(grade("oops").contains("undeclared"));

        let cheat = format!("if (freopen(\"{answer}\", \"r\", stdin)) {echo}");
        assert_eq!(grade(&cheat), "1: wrong output\n");
        assert_eq!(w.sh("submission/student").ok().stdout, "42\n");
    });
}
