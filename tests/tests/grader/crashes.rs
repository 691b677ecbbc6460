//! The tracer works inside the sandbox of every kind of host.

use e2e::on;

use crate::*;

#[test]
fn a_crash_and_a_hang_get_their_lines() {
    on(Host::WORKING, |w| {
        let all = tests(&[
            ("crash", "run = './faults thread | cat'\nstdout = 'right'"),
            ("deadlock", "run = './faults deadlock'"),
            ("python", "run = 'python3 hangs.py spin'"),
        ]);
        let build =
            "[build]\nrun = 'gcc -w -g -pthread -o faults faults.c'\n[defaults]\ntimeout = '1s'\n";
        assignment(w, &(build.to_owned() + &all), &[]);
        let files = [
            (
                "faults.c",
                include_str!("../../../grader/tests/cli/crashes/faults.c"),
            ),
            (
                "hangs.py",
                include_str!("../../../grader/tests/cli/crashes/hangs.py"),
            ),
        ];
        let results = grade(w, &files);
        for (name, words) in [
            (
                "crash",
                "at faults.c:13, in `store`: it used a null pointer",
            ),
            ("deadlock", "deadlock: one thread waits at faults.c:62"),
            ("python", "running at hangs.py:4"),
        ] {
            let test = named(&results, name);
            assert!(test["message"].as_str().unwrap().contains(words), "{test}");
        }
    });
}
