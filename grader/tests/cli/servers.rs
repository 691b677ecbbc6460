//! `serve`, `interactor`, `mask`, `repeat` and `rw`.

use crate::*;

const JUDGE: &str = "import json, os\nprint('ready', flush=True)\nguess = int(input())\nprint('bye', flush=True)\n\
                     json.dump({'passed': guess == 37}, open(os.environ['GRADER_VERDICT'], 'w'))";
const TALK: &str =
    "[[test]]\nname = 't'\nrun = 'sh go.sh'\ninteractor = 'python3 judge.py'\ntimeout = '2s'";

fn feedback(w: &World, name: &str, programs: &[&str]) -> String {
    let one = |program: &&str| {
        let test = named(&grade(w, &[(name, program)]), "t");
        format!(
            "=== {program}\n{}: {}\n{}\n",
            test.text("status"),
            test.text("message"),
            test.text("output")
        )
    };
    programs.iter().map(one).collect()
}

#[test]
fn what_went_wrong_in_a_server_is_the_message() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let client = "import os, socket\ntry: print(socket.create_connection(('localhost', int(os.environ['PORT']))).recv(9).decode())\nexcept OSError: print()";
    let test = "serve = 'python3 s.py'\nrun = 'python3 c.py'\nsupplied = ['c.py']\nstdout = \"pong\\n\"\ntimeout = '1s'";
    assignment(w, &tests(&[("t", test)]), &[("c.py", client)]);
    let listen = |port, then| {
        format!(
            "import os, socket, time\nl = socket.create_server(('', {port}))\nc = l.accept()[0]\n{then}"
        )
    };
    let own = "int(os.environ['PORT'])";
    let cases = [
        (listen(own, "c.send(b'pong')"), "Passed."),
        (listen(own, "c.send(b'ping'); time.sleep(99)"), "is `ping`"),
        (
            listen(own, "c.send(answer)"),
            "The server stopped with an error at s.py:4",
        ),
        (listen(own, "os.abort()"), "The server"),
        (
            listen(own, "while True: pass"),
            "The server had not finished answering after the time limit of 1s; it was running at s.py:4",
        ),
        (
            listen(
                own,
                "import threading; threading.Thread(target=lambda: 1 / 0).start(); time.sleep(0.1); c.close(); time.sleep(99)",
            ),
            "s.py:4: ZeroDivisionError",
        ),
        (listen("0", ""), "The server listened on port"),
        (
            "import time; time.sleep(99)".into(),
            "The server never listened",
        ),
        (String::new(), "The server ended before it listened"),
    ];
    for (server, words) in cases {
        named(grade(w, &[("s.py", &server)]).exits(0), "t").says("message", words);
    }
    assignment(
        w,
        &tests(&[("t", "serve = 'no-such-server 2>&1'\nrun = 'true'")]),
        &[],
    );
    all_are(&grade(w, &[]), "error");
}

#[test]
fn an_interactor_judges_the_exchange() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    assignment(
        w,
        TALK,
        &[("judge.py", JUDGE), ("reference/go.sh", "echo 37")],
    );
    let programs = [
        "read a; echo 37; read b",
        "read a; echo 36; read b; while :; do :; done",
        "read a; echo 37; read b; exit 3",
        "read a; read b",
        "read a",
        "read a; echo word; read b",
    ];
    wording::snapshot("interactor", &feedback(w, "go.sh", &programs));
}

#[test]
fn an_interactor_that_fails_by_itself_is_a_fault() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    for judge in ["syntax error", "input(); 1 / 0", "pass"] {
        for reference in [&[][..], &[("reference/go.sh", "echo 37")]] {
            assignment(w, TALK, &[&[("judge.py", judge)], reference].concat());
            for program in ["echo 37", "echo 37; read a"] {
                named(grade(w, &[("go.sh", program)]).exits(1), "t")
                    .says("staff_output", "interactor");
            }
        }
    }
    assignment(w, TALK, &[("judge.py", JUDGE)]);
    all_are(&grade(w, &[("go.sh", "")]), "failed");
}

#[test]
fn a_mask_hides_only_what_it_matches() {
    let w = &World::new();
    let test = |says| {
        format!(
            "run = 'echo \"[1] ($$) {says}\"'\nstdout = \"[1] (7) done\\n\"\nmask = ['\\(\\d+\\)']"
        )
    };
    assignment(
        w,
        &tests(&[("same", &test("done")), ("other", &test("lost"))]),
        &[],
    );
    grade(w, &[]).has(json!({"tests": [{"status": "passed"}, {"status": "failed"}]}));
    assignment(w, &tests(&[("t", "run = 'true'\nmask = ['(']")]), &[]);
    assert_refused(run(w, &[]).run(), 2, &["mask", "unclosed"]);
    assignment(
        w,
        &tests(&[(
            "t",
            "run = 'true'\nstdout = '42'\ncompare = 'contains'\nmask = ['^\\d+$']",
        )]),
        &[],
    );
    assert_refused(run(w, &[]).run(), 2, &["leaves nothing"]);
}

#[test]
fn each_repetition_starts_afresh_and_the_one_that_fails_is_named() {
    let w = &World::new();
    w.mkdir("count");
    let count = w.path("count");
    let third = format!(
        "run = 'echo >> {count}/n; test $(wc -l < {count}/n) != 3'\nrepeat = 9\nrw = ['{count}']"
    );
    assignment(
        w,
        &tests(&[
            ("fresh", "run = 'mkdir made'\nrepeat = 4"),
            ("third", &third),
        ]),
        &[],
    );
    let results = grade(w, &[]);
    named(&results, "fresh").has(json!({"status": "passed"}));
    named(&results, "third").says("message", "Run 3 of 9 failed.");
}

#[test]
fn a_checker_finds_a_runner_that_hides_the_assignment() {
    let w = &World::new();
    let checker = r#"checker = '''test -s assignment.toml && ! runner --passthrough -- cat assignment.toml >&2 &&
runner --passthrough -- sh -c "! cat $PWD/assignment.toml" >&2 && echo '{"passed": true}' '''"#;
    assignment(w, &tests(&[("t", checker)]), &[]);
    w.mkdir(HAND_IN);
    let grader = format!("{}/grader", binaries::FOLDER.display());
    all_are(
        &w.call(&[&grader, "run", HW, HAND_IN, "--format", "json"])
            .env("PATH", "/usr/bin:/bin")
            .json(),
        "passed",
    );
}

#[test]
fn a_crash_has_its_line_in_a_server_beside_an_interactor_and_in_a_repetition() {
    if lacks(&[GCC, PYTHON]) {
        return;
    }
    let w = &World::new();
    w.copy(format!("{REPO}/examples/http"), HW);
    let server = w
        .read("hw/reference/server.c")
        .replace("fclose(request);", "*(volatile int *)0 = 1;");
    let server = server.replace("dprintf(client,", "if (0) dprintf(client,");
    named(&grade(w, &[("server.c", &server)]), "greets")
        .says("message", "The server")
        .says("message", "server.c:17");

    let toml = format!(
        "{TALK}\n[[test]]\nname = 'r'\nrun = 'echo r | ./a.out'\nrepeat = 3\n[build]\nrun = 'gcc -g p.c'"
    );
    assignment(
        w,
        &toml.replace("sh go.sh", "./a.out"),
        &[("judge.py", JUDGE)],
    );
    let results = grade(
        w,
        &[(
            "p.c",
            "#include <stdio.h>\nint main(void) {\nif (getchar() == 'r') *(volatile int *)0 = 1;\n}",
        )],
    );
    named(&results, "t").says("message", "p.c:3");
    named(&results, "r")
        .says("message", "p.c:3")
        .says("message", "Run 1 of 3 failed");
}

#[test]
fn a_repeated_test_that_hangs_names_its_run_once() {
    let w = &World::new();
    let toml = "[build]\nrun = 'cc -g p.c'\n[[test]]\nname = 't'\nrun = './a.out'\nrepeat = 3\ntimeout = 0.3";
    assignment(w, toml, &[]);
    let results = grade(w, &[("p.c", "int main(void) { for (;;); }")]);
    let message = named(&results, "t").says("message", "p.c:1")["message"].to_string();
    assert_eq!(message.matches("Run 1 of 3").count(), 1, "{message}");
}
