//! The README's and the manual's commands, run as they are written.

use e2e::{DIST, Host, REPO, World, json, on};

use crate::fixtures::*;

fn blocks(w: &World, page: &str, language: &str) -> Vec<String> {
    let (page, fence) = (w.read(format!("{REPO}/{page}")), format!("```{language}\n"));
    page.split(&fence)
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().into())
        .collect()
}

#[test]
fn the_readmes_commands_work_in_a_checkout_in_the_callers_home() {
    on(Host::WORKING, |w| {
        w.copy(
            format!("{REPO}/examples"),
            format!("{}/checkout/examples", w.home),
        );
        w.symlink(DIST, format!("{}/checkout/dist", w.home));
        w.cd(format!("{}/checkout", w.home));
        let [install, checkout, alone] = &blocks(w, "README.md", "sh")[..] else {
            panic!("the README has other commands than this test knows");
        };
        let with_dist = |commands: &str| w.sh(&format!("set -e; PATH=$PWD/dist:$PATH\n{commands}"));
        let results = with_dist(install.split_once('\n').unwrap().1).ok();
        assert!(results.stdout.contains("Score: 7/12"), "{results}");
        let first = checkout.lines().next().unwrap();
        let results = w.sh(first.strip_prefix("scripts/build && ").unwrap()).ok();
        assert!(results.stdout.contains("Score: 1/4"), "{results}");
        with_dist(alone)
            .json()
            .has(json!({"signal": "SIGSEGV", "stdout": "step 1\nstep 2\nstep 3\n"}));
    });
}

#[test]
fn calling_it_from_a_shell() {
    on(EITHER_CALLER, |w| {
        w.write("student.c", "#include <stdio.h>\nint main(void) { for (int c; (c = getchar()) != EOF;) putchar(c); }");
        let page = "docs/runner-calling.md";
        w.sh("gcc -o student student.c").ok();
        assert_eq!(
            w.call(&["sh", "-ec", &blocks(w, page, "sh").concat()])
                .ok()
                .stdout,
            "passed\n1\nexited\n"
        );
    });
}

#[test]
fn the_function_for_tritongrader_confines_the_whole_line() {
    on(&[Host::Gradescope, Host::Docker], |w| {
        course(w);
        let input = w.write("/autograder/source/in-1", "input\n");
        let function = blocks(w, "docs/runner-calling.md", "python").pop().unwrap();
        let call = |line: &str| {
            let script = format!(
                "import subprocess\nclass CommandRunner: WRAPPER = 'runuser -u student -- '\n{function}\n\
                 sandboxed(CommandRunner.WRAPPER + '{line}', shell=True, stdout=None, stderr=None, timeout=1.0)"
            );
            w.call(&["python3", "-c", &script]).run()
        };
        assert_eq!(
            call(&format!("true && cat {ANSWERS} - < {input}")).stdout,
            "input\n"
        );
        assert!(call("sleep 30").stderr.contains("TimeoutExpired"));
    });
}
