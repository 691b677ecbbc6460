//! Submissions that try to read, forge, hang or crash.

use e2e::{json, on, wait_until};

use crate::*;

#[test]
fn no_secret_can_be_read_by_the_build_or_a_test() {
    on(Host::WORKING, |w| {
        let secrets = "/srv/hw/assignment.toml /srv/hand-in/untaken /srv/answers/out /srv/work/results /srv/others/a";
        let toml = "[submission]\nrequired = ['go.sh']\n[build]\nrun = 'sh go.sh > stolen; true'\n"
            .to_owned()
            + &tests(&[
                (
                    "t",
                    "run = 'cat stolen; sh go.sh'\nstdout = ''\nexit_code = 'any'",
                ),
                ("u", "run = 'true'\nstdout_file = '../answers/out'"),
            ]);
        assignment(w, &toml, &[]);
        fill(
            w,
            HAND_IN,
            &[("go.sh", &format!("cat {secrets}")), ("untaken", "SECRET")],
        );
        ["/srv/answers/out", "results", "/srv/others/a"]
            .iter()
            .for_each(|path| _ = w.write(path, "SECRET"));
        w.call(&["sh", "/srv/hand-in/go.sh"]).ok();
        run(
            w,
            &[
                "--format",
                "json",
                "--output",
                "results",
                "--hide",
                "/srv/others",
            ],
        )
        .ok();
        named(&Json::parse(&w.read("results")), "t").has(json!({"status": "passed"}));
    });
}

#[test]
fn a_test_cannot_see_into_one_that_runs_beside_it() {
    on(Host::WORKING, |w| {
        // The spy looks once the other test's file is there, which it learns from outside.
        let spy = "run = 'touch spying; until test -e go; do sleep .02; done; cat $(cat go) ../*/secret; touch looked; until test -e end; do sleep .02; done'\nstdout = ''";
        let holder =
            "run = 'touch ready; until test -e end; do sleep .02; done'\nsupplied = ['secret']";
        assignment(
            w,
            &("[defaults]\ntimeout = '30s'\n".to_owned()
                + &tests(&[("spy", spy), ("holder", holder)])),
            &[("secret", "SECRET")],
        );
        let running = run(w, &["--format", "json", "--jobs", "2"]).spawn();
        let shell = |script: &str| w.call_as_root(&["sh", "-c", script]).run();
        wait_until("both tests have started", || {
            shell("ls /tmp/grader-*/*/ready /tmp/grader-*/*/spying").code == 0
        });
        let tell =
            "cd $(dirname /tmp/grader-*/*/spying) && ls /tmp/grader-*/*/secret > new && mv new go";
        assert_eq!(shell(tell).code, 0);
        wait_until("the spy has looked", || {
            shell("ls /tmp/grader-*/*/looked").code == 0
        });
        shell("for dir in /tmp/grader-*/*/; do touch $dir/end; done");
        all_are(&running.wait().json(), "passed");
    });
}

#[test]
fn a_hidden_test_never_runs_beside_a_visible_one() {
    on(&[Host::Docker], |w| {
        let list = [
            (
                "hidden",
                "run = 'cat > /dev/shm/drop; chmod 644 /dev/shm/drop; sleep 1'\nstdin = 'SECRET'\nvisibility = 'hidden'",
            ),
            (
                "visible",
                "run = 'for i in $(seq 10); do cat /dev/shm/drop; sleep .1; done'\nstdout = ''",
            ),
        ];
        assignment(w, &tests(&list), &[]);
        all_are(
            &run(w, &["--format", "json", "--jobs", "2"]).json(),
            "passed",
        );
    });
}

#[test]
fn what_a_run_leaves_behind_is_never_followed_and_always_removed() {
    on(&[Host::Gradescope, Host::Laptop, Host::Landlock], |w| {
        let produce =
            |command: &str| format!("run = '{command}'\noutput_files = {{ 'd/out' = 'answer' }}");
        let list = [
            ("link", produce("mkdir d; ln -s /srv/hw/answer d/out")),
            ("linked folder", produce("ln -s /srv/hw/d d")),
            ("fifo", produce("mkdir d; mkfifo d/out")),
            ("huge", produce("mkdir d; truncate -s 900M d/out")),
            (
                "locked",
                produce("mkdir d; echo no > d/out; chmod 0 d/out d ."),
            ),
            (
                "deep",
                "run = 'python3 deep.py'\nresults = { junit = '*.xml' }".into(),
            ),
        ];
        assignment(
            w,
            &tests(&list.each_ref().map(|(name, keys)| (*name, keys.as_str()))),
            &[("answer", "42"), ("d/out", "42")],
        );
        let results = grade(
            w,
            &[(
                "deep.py",
                "import os\nfor _ in range(3000): os.mkdir('a'); os.chdir('a')",
            )],
        );
        all_are(results.exits(0), "failed");
        named(&results, "link").says("message", "regular file");
        named(&results, "huge").says("message", "too large");
        named(&results, "deep").says("message", "nested too deeply");
        assert_eq!(w.list("/tmp"), [""; 0]);
    });
}

#[test]
fn a_build_cannot_flood_the_copies_or_redirect_staffs_files() {
    on(USUAL, |w| {
        let toml = "[build]\nrun = 'sh go.sh'\n".to_owned()
            + &tests(&[(
                "t",
                "run = 'cat data/x'\nsupplied = ['data/x']\nstdout = 'staff'",
            )]);
        assignment(w, &toml, &[("data/x", "staff")]);
        let victim = w.mkdir("/srv/victim");
        all_are(&grade(w, &[("go.sh", "ln -s /srv/victim data")]), "passed");
        assert_eq!(w.list(victim), [""; 0]);
        let results = grade(w, &[("go.sh", "truncate -s 1000M a b c")]);
        named(results.exits(0), "t")
            .has(json!({"status": "skipped"}))
            .says("message", "The build left more than 2G");
    });
}

#[test]
fn an_assignment_inside_the_submission_is_not_copied() {
    on(USUAL, |w| {
        let toml = tests(&[("t", "run = 'ls -A'\nstdout = \"main\\n\"")]);
        fill(
            w,
            HAND_IN,
            &[
                ("main", ""),
                ("grading/assignment.toml", &toml),
                (".git/config", "token"),
            ],
        );
        all_are(
            &w.call(&["grader", "run", "grading", ".", "--format", "json"])
                .cwd(HAND_IN)
                .json(),
            "passed",
        );
    });
}

#[test]
fn huge_outputs_give_short_feedback_in_bounded_memory() {
    on(&[Host::Laptop], |w| {
        let keys = "run = 'head -c 4M /dev/zero | tr \"\\0\" \"\\377\" | tee /dev/stderr'\nstdout_file = 'numbers'\ntimeout = '5m'";
        let numbers: String = (0..600_000).map(|n| format!("{n}\n")).collect();
        assignment(w, &tests(&[("t", keys); 6]), &[("numbers", &numbers)]);
        // What its waited-for children used is counted too, and runner holds both streams.
        let measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); print(resource.getrusage(-1).ru_maxrss)";
        w.mkdir(HAND_IN);
        let done = w
            .call(&[
                "python3", "-c", measure, "grader", "run", HW, HAND_IN, "--jobs", "6", "--output",
                "out",
            ])
            .ok();
        assert!(
            done.stdout.trim().parse::<u32>().unwrap() < 150_000,
            "{done}"
        );
        assert!(w.read("out").len() < 6 * 20_000 && w.read("out").contains("\\xFF"));
    });
}
