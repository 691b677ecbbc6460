//! `grader run --verbose` and `--keep`. Each printed command is run as a user would paste it.

use std::os::unix::fs::PermissionsExt;

use crate::*;

/// A folder name that needs every kind of quoting.
const KEPT: &str = "it's $kept";

/// Grades with `--keep`, checks that this changes no result, and gives what was printed for staff.
fn keep(w: &World, hand_in: &str, folder: &str) -> String {
    let grade = |more: &[&str]| {
        let words = [&["grader", "run", HW, hand_in, "--format", "json"], more].concat();
        w.call(&words).json()
    };
    let (plain, kept) = (grade(&[]), grade(&["--keep", folder]));
    assert_eq!(statuses(&plain), statuses(&kept));
    assert_eq!(plain["score"], kept["score"]);
    kept.from.unwrap().stderr
}

/// Pastes the command that is printed for `test` into a shell, and gives runner's report.
#[track_caller]
fn repeat(w: &World, account: &str, test: &str) -> Json {
    let about = account.split_once(&format!("Failed: {test}"));
    let mut lines = about.expect(account).1.lines();
    lines.find(|line| line.contains("To repeat it:"));
    w.sh(lines.next().expect(account)).cwd("../home").json()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn verbose_names_every_command_with_its_limits_and_changes_no_output() {
    let w = &World::new();
    let many: String = (0..20)
        .map(|n| tests(&[(&format!("t{n}"), &format!("run = 'echo {n}'"))]))
        .collect();
    let toml = "[build]\nrun = 'true built'\ntimeout = 7\n".to_owned()
        + &tests(&[
            ("slow", "run = 'echo a'\ntimeout = 3\nmemory = '100M'"),
            ("judged", "run = 'echo b'\nchecker = 'sh check.sh'"),
            ("odd", "run = \"echo '\\u001b[2J'\\necho c\""),
        ])
        + &many;
    assignment(w, &toml, &[("check.sh", r#"echo '{"passed": true}'"#)]);
    let options = ["--jobs", "4", "--format", "classroom50"];
    let quiet = run(w, &options).json();
    let verbose = run(w, &[&options[..], &["--verbose"]].concat()).json();
    assert_eq!(quiet["tests"], verbose["tests"]);
    assert_eq!(quiet.from.unwrap().stderr, "");

    let said = verbose.from.unwrap().stderr;
    assert_mentions(
        &said,
        &[
            "] $ bash -c 'true built'\n",
            "] limits: timeout 7s,",
            "[slow] $ bash -c 'echo a'\n[slow] limits: timeout 3s, cpu none, memory 100M,",
            "[slow] ended after",
            "[judged] $ sh check.sh\n[judged] limits: checker_timeout",
        ],
    );
    for n in 0..20 {
        let both = format!("[t{n}] $ bash -c 'echo {n}'\n[t{n}] limits: ");
        assert_mentions(&said, &[&both]);
    }
    assert!(said.lines().all(|it| it.starts_with('[')), "{said}");
    assert!(!said.contains('\x1b'), "{said}");
}

#[test]
fn the_printed_command_has_the_tests_files_input_environment_limits_and_secrets() {
    let w = &World::new();
    let script = format!(
        "cat; echo \"$WORD\"; cat once.txt && rm once.txt; echo left > left.txt\ncat {}/assignment.toml\n",
        w.path(HW)
    );
    let toml = "[build]\nrun = 'echo once > once.txt'\n".to_owned()
        + &tests(&[
            ("fine", "run = 'true'"),
            (
                "../$(touch x) `y` 'z'",
                "run = '''\ntrue !\nsh go.sh\n'''\nstdin = \"in\\n\"\nstdout = 'no'\nenv = [\"WORD=a 'b' $c\"]",
            ),
            ("hangs", "run = 'sleep 30'\ntimeout = 0.3"),
        ]);
    assignment(w, &toml, &[]);
    let hand_in = "a\x1b[2J'\n$(touch x)";
    fill(w, hand_in, &[("go.sh", &script)]);
    let account = keep(w, hand_in, KEPT);
    assert!(!account.contains('\x1b'), "{account}");
    assert_eq!(w.list(KEPT), ["hangs", "touch-x-y-z"]);
    assert_eq!(w.list("../tmp"), [""; 0]);
    assert_eq!(
        w.read(format!("{KEPT}/touch-x-y-z/after/left.txt")),
        "left\n"
    );

    let report = repeat(w, &account, "../$(touch x)");
    assert_eq!(report["stdout"], "in\na 'b' $c\nonce\n", "{report}");
    assert_mentions(text(&report["stderr"]), &["assignment.toml"]);
    assert_eq!(repeat(w, &account, "hangs")["status"], "timeout");
    assert_eq!(w.list("../home"), [""; 0]);

    let script = format!("{KEPT}/touch-x-y-z/repeat.sh");
    let again = w.call(&["sh", &script, "--passthrough"]).run();
    assert_eq!(again.stdout, "in\na 'b' $c\n");
}

#[test]
fn a_failed_build_is_kept() {
    let w = &World::new();
    let toml = "[build]\nname = 'Make'\nrun = 'mkdir out && echo broken && false'\n";
    assignment(
        w,
        &(toml.to_owned() + &tests(&[("t", "run = 'true'")])),
        &[],
    );
    fill(w, HAND_IN, &[("main.c", "")]);
    let account = keep(w, HAND_IN, "kept");
    assert_eq!(w.list("kept"), ["Make"]);
    assert_eq!(w.list("kept/Make/after"), ["main.c", "out"]);
    assert_eq!(repeat(w, &account, "Make")["stdout"], "broken\n");
}

#[test]
fn what_is_kept_is_harmless_and_replaces_nothing() {
    let w = &World::new();
    w.write("outside/secret", "secret");
    w.write("kept/t/notes.txt", "mine");
    let leave = format!(
        "mkdir d; echo x > d/real; ln -s ../d/real d/inner; ln -s {} out; ln -s ../.. up; ln -s d/.. top; \
         ln -s top/.. sneaky; mkfifo pipe; touch program; chmod 777 program; chmod u+s,g+s program; false",
        w.path("outside")
    );
    assignment(w, &tests(&[("t", "run = 'sh go.sh'")]), &[]);
    fill(w, HAND_IN, &[("go.sh", &leave)]);
    let account = keep(w, HAND_IN, "kept");
    assert_eq!(w.list("kept/t"), ["notes.txt"]);
    assert_eq!(w.list("kept/t.2/after"), ["d", "go.sh", "program", "top"]);
    assert_eq!(w.read("kept/t.2/after/top/d/inner"), "x\n");
    assert_mentions(&account, &["left out of after/", "pipe", "sneaky"]);
    let mode = |path| {
        std::fs::metadata(w.path(path))
            .unwrap()
            .permissions()
            .mode()
            & 0o7777
    };
    assert_eq!(
        [mode("kept/t.2"), mode("kept/t.2/after/program")],
        [0o700, 0o755]
    );

    w.write("file", "");
    for (folder, words) in [("file", "needs a folder"), (".", "which grading needs")] {
        assert_refused(run(w, &["--keep", folder]).run(), 2, &[words]);
    }
}

#[test]
fn keeping_changes_nothing_that_a_later_test_sees() {
    let w = &World::new();
    let look = format!(
        "run = 'stat -c %a d f; ls {} 2> /dev/null; ls -A'\nstdout = \"555\\n0\\nd\\nf\\n\"",
        w.path("hand-in/kept")
    );
    let toml = "shared_directory = true\n".to_owned()
        + &tests(&[
            ("locks", "run = 'mkdir -m 555 d; touch f; chmod 0 f; false'"),
            ("looks", &format!("{look}\nro = ['{}']", w.path(""))),
        ]);
    assignment(w, &toml, &[]);
    for _ in 0..2 {
        let results = run(w, &["--format", "json", "--keep", "hand-in/kept"]).json();
        assert_eq!(statuses(&results)["looks"], "passed", "{results}");
    }
    assert_eq!(w.list("hand-in/kept"), ["locks", "locks.2"]);
}

#[test]
fn dialogues_interactors_calls_and_servers_come_as_close_as_one_command_can() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let server = "import os, socket\ns = socket.create_server(('127.0.0.1', int(os.environ['PORT'])))\n\
                  s.accept()[0].sendall(b'served')\n";
    let client = "import os, socket, time\nfor _ in range(200):\n  try:\n    \
                  print(socket.create_connection(('127.0.0.1', int(os.environ['PORT']))).recv(9)); break\n  \
                  except OSError: time.sleep(0.05)\n";
    let toml = tests(&[
        (
            "asks",
            "run = 'python3 ask.py'\ntyped = ['Ada']\nstdout = 'no'",
        ),
        (
            "talks",
            "run = 'python3 ask.py'\ninteractor = 'sh judge.sh'",
        ),
        (
            "calls",
            "module = 'work.py'\ncall = 'twice(21)'\nreturns = '42'",
        ),
        (
            "serves",
            "serve = 'python3 server.py'\nrun = 'python3 client.py'\nsupplied = ['client.py']\nstdout = 'no'",
        ),
    ]);
    let judge = r#"echo Bo; read -r _; echo '{"passed": false}' > "$GRADER_VERDICT""#;
    assignment(w, &toml, &[("judge.sh", judge), ("client.py", client)]);
    let files = [
        ("ask.py", "print('Hi', input('Name? '))"),
        ("work.py", "def twice(n): return n * 3"),
        ("server.py", server),
    ];
    fill(w, HAND_IN, &files);
    let account = keep(w, HAND_IN, KEPT);
    assert_mentions(
        &account,
        &["does not run your interactor", "runs both in one"],
    );
    for (test, output) in [
        ("asks", "Name? Ada\nHi Ada"),
        ("talks", "Hi Bo"),
        ("serves", "served"),
    ] {
        let report = repeat(w, &account, test);
        assert!(text(&report["stdout"]).contains(output), "{report}");
    }
    assert_eq!(repeat(w, &account, "calls")["exit_code"], 0);
    let outcome = w.read(format!("{KEPT}/calls/before/.grader-call/outcome"));
    assert!(outcome.ends_with("\n63"), "{outcome}");
}

#[test]
fn a_suite_is_repeated_with_only_its_failed_cases() {
    if lacks(&[PYTHON]) {
        return;
    }
    let suite = "import unittest, work\nclass T(unittest.TestCase):\n  \
                 def test_good(self): self.assertEqual(work.twice(0), 0)\n  \
                 def test_bad(self): self.assertEqual(work.twice(21), 42)\n";
    for more in ["", "student_modules = ['work']"] {
        let w = &World::new();
        let keys = format!(
            "framework = 'unittest'\nrun = 'python3 -m unittest test_work'\nsupplied = ['test_work.py']\n{more}"
        );
        let reference = ("reference/work.py", "def twice(n): return n * 2");
        assignment(
            w,
            &tests(&[("suite", &keys)]),
            &[("test_work.py", suite), reference],
        );
        w.call(&["grader", "record", HW]).ok();
        fill(w, HAND_IN, &[("work.py", "def twice(n): return n * 3")]);
        let account = keep(w, HAND_IN, KEPT);
        assert_eq!(account.contains("two sandboxes"), !more.is_empty());
        let report = repeat(w, &account, "").to_string();
        assert!(
            report.contains("63 != 42") && !report.contains("test_good"),
            "{report}"
        );
    }
}

#[test]
fn a_memory_test_is_repeated_under_valgrind() {
    if lacks(&[GCC, VALGRIND]) {
        return;
    }
    let w = &World::new();
    let toml = "[build]\nrun = 'cc -g -o leak leak.c'\n".to_owned()
        + &tests(&[("t", "run = './leak'\nmemcheck_points = 1")]);
    assignment(w, &toml, &[]);
    let leak = "#include <stdlib.h>\nint main(void) { return !malloc(99); }";
    fill(w, HAND_IN, &[("leak.c", leak)]);
    let report = repeat(w, &keep(w, HAND_IN, KEPT), "t");
    assert_mentions(text(&report["stderr"]), &["99 bytes", "leak.c:2"]);
}

#[test]
fn files_that_name_the_directory_of_the_build_name_the_copy() {
    let w = &World::new();
    let toml = "[build]\nrun = 'echo hi > data; echo \"cat $PWD/data\" > go.sh'\n".to_owned()
        + &tests(&[("t", "run = 'sh go.sh'\nstdout = 'no'")]);
    assignment(w, &toml, &[]);
    w.mkdir(HAND_IN);
    assert_eq!(repeat(w, &keep(w, HAND_IN, "kept"), "t")["stdout"], "hi\n");
}
