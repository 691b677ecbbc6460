use e2e::{json, on};

use crate::*;

#[test]
fn each_test_gets_a_fresh_copy_that_make_finds_up_to_date() {
    on(USUAL, |w| {
        let keys = "run = 'make -q && test -L link && cat link && test ! -e mark && touch mark'\nstdout = 'staff'";
        let toml = "[build]\nrun = 'make -s && ln -s $PWD/out link && mkfifo fifo'\n".to_owned()
            + &tests(&[("a", keys), ("b", keys)]);
        assignment(
            w,
            &toml,
            &[
                ("supplied/data", "staff"),
                ("supplied/Makefile", "out: data\r\n\tcp data out\r\n"),
            ],
        );
        all_are(&grade(w, &[("data", "student")]), "passed");
    });
}

#[test]
fn a_shared_directory_and_student_files_over_supplied_ones_can_be_asked_for() {
    on(USUAL, |w| {
        let list = [
            ("a", "run = 'cp data copy; ln -s /etc more'"),
            (
                "b",
                "run = 'cat copy more/x'\nstdout = 'student x'\nsupplied = ['more']",
            ),
        ];
        let toml = "shared_directory = true\n[submission]\nreplaces_supplied = true\n".to_owned()
            + &tests(&list);
        assignment(w, &toml, &[("supplied/data", "staff"), ("more/x", " x")]);
        all_are(&grade(w, &[("data", "student")]), "passed");
        run(w, &["--format", "json", "--only", "b"])
            .json()
            .has(json!({"score": 1.0, "max_score": 1.0}));
    });
}

#[test]
fn runners_options_reach_the_command() {
    on(USUAL, |w| {
        let good = [
            (
                "env",
                "run = 'echo $A$B'\nenv = { A = '1', B = '2' }\nstdout = \"12\\n\"",
            ),
            ("tty", "run = 'test -t 1'\ntty = true"),
            (
                "ro",
                "run = 'cat /srv/hw/data/big'\nro = ['data']\nstdout = 'big'",
            ),
            (
                "content",
                "run = 'cat big'\nsupplied = ['data/.']\nstdout = 'big'",
            ),
            ("named", "run = 'exit 139'\nexit_code = 139"),
            (
                "unread input",
                "run = 'echo 7'\nstdin_file = 'input'\nstdout = \"7\\n\"",
            ),
            (
                "stack",
                "run = 'ulimit -s'\nstack = '64M'\nstdout = \"65536\\n\"",
            ),
            ("no input", "run = 'cat'\nstdout = ''"),
        ];
        assignment(
            w,
            &tests(&good),
            &[("data/big", "big"), ("input", &"x".repeat(5 << 20))],
        );
        all_are(&grade(w, &[]), "passed");
        let bad = [
            (
                "timeout",
                "run = 'echo right; sleep 100'\ntimeout = '200ms'",
            ),
            ("cpu", "run = 'while :; do :; done'\ncpu = '200ms'"),
            (
                "memory",
                "run = 'probe=$(head -c 200M /dev/zero | tr \"\\0\" x); sleep 5'\nmemory = '20M'",
            ),
            ("max_output", "run = 'seq 1000'\nmax_output = 100"),
            (
                "max_file_size",
                "run = 'head -c 5000 /dev/zero > f'\nmax_file_size = '1K'",
            ),
            (
                "max_disk",
                "run = 'head -c 2M /dev/zero > f'\nmax_disk = '1M'",
            ),
            ("signal", "run = 'kill -SEGV $$'\nexit_code = 139"),
        ];
        assignment(
            w,
            &("[defaults]\nexit_code = 'any'\n".to_owned() + &tests(&bad)),
            &[],
        );
        all_are(&grade(w, &[]), "failed");
    });
}

#[test]
fn an_arm_program_runs_under_its_interpreter() {
    on(USUAL, |w| {
        let program = ".global _start\n_start: mov r0, #1\n adr r1, text\n mov r2, #4\n mov r7, #4\n svc 0\n mov r0, #5\n mov r7, #1\n svc 0\ntext: .ascii \"arm\\n\"\n";
        let build = "[build]\nrun = 'arm-linux-gnueabihf-as -o a.o a.s && arm-linux-gnueabihf-ld -o a a.o'\n[defaults]\ninterpreter = 'qemu-arm'\n";
        let toml = build.to_owned()
            + &tests(&[(
                "arm",
                "run = 'X=\"a b\" ./a'\nstdout = \"arm\\n\"\nexit_code = 5",
            )])
            + "[[folder]]\npath = 't'";
        assignment(
            w,
            &toml,
            &[("t/cmd1", "#!/bin/sh\n./a | cat\n"), ("t/out1", "arm\n")],
        );
        all_are(&grade(w, &[("a.s", program)]), "passed");
    });
}

#[test]
fn a_missing_tool_is_a_fault_and_no_student_can_fake_one() {
    on(USUAL, |w| {
        assignment(
            w,
            &("[build]\nrun = 'true && no-such-cc a.c'\n".to_owned()
                + &tests(&[("t", "run = 'true'")])),
            &[],
        );
        let results = grade(w, &[]);
        all_are(results.exits(1), "error");
        named(&results, "build").says("staff_output", "no-such-cc");
        ends(&run(w, &[]).run(), 1, &["No score"]);

        let list = [
            ("fake", "run = 'sh go.sh'"),
            ("own", "run = './absent'"),
            ("refused", "run = 'true'\nro = ['/no/such']"),
        ];
        assignment(w, &tests(&list), &[]);
        let results = grade(
            w,
            &[(
                "go.sh",
                "echo 'bash: line 1: sh: command not found' >&2; exit 127",
            )],
        );
        results.exits(1).has(
            json!({"tests": [{"status": "failed"}, {"status": "failed"}, {"status": "error"}]}),
        );
    });
}

#[test]
fn without_a_sandbox_there_is_no_score() {
    on(&[Host::Bare], |w| {
        assignment(w, &tests(&[("t", "run = 'touch /srv/work/ran'")]), &[]);
        w.write("results.json", "old");
        let done = run(w, &["--format", "gradescope", "--output", "results.json"]).run();
        ends(&done, 1, &["Landlock"]);
        assert!(w.read("results.json") == "old" && !w.exists("ran"));
    });
}

#[test]
fn a_signal_ends_the_runs_and_leaves_nothing() {
    on(USUAL, |w| {
        assignment(
            w,
            &tests(&[("t", "run = 'sleep 1234'\ntimeout = 'none'")]),
            &[],
        );
        let running = run(w, &[]).spawn();
        let sleeps = || {
            w.sh("grep -qs 'sleep.123[4]' /proc/[0-9]*/cmdline")
                .run()
                .code
                == 0
        };
        e2e::wait_until("the test runs", sleeps);
        running.signal(nix::sys::signal::Signal::SIGTERM);
        ends(&running.wait(), 1, &["interrupted"]);
        assert!(!sleeps());
        assert_eq!(w.list("/tmp"), [""; 0]);
    });
}
