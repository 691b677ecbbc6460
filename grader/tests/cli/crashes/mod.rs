//! Where a program crashed or hung, and what finding that out may not change.

use crate::wording::snapshot;
use crate::*;

const FAULTS: Files = &[("faults.c", include_str!("faults.c"))];
const BUILD: &str = "[build]\nrun = 'gcc -w -g -pthread -o faults faults.c'\n";
const NULL: &str = "at faults.c:13, in `store`";

/// Each command's message, and its feedback up to the command.
fn explained(build: &str, timeout: &str, commands: &[&str], files: Files) -> String {
    let w = &World::new();
    let test = |run| format!("[[test]]\nname = '{run}'\nrun = '{run}'\nstdout = 'right'\n");
    let all: String = commands.iter().map(test).collect();
    assignment(
        w,
        &format!("[build]\nrun = '{build}'\n[defaults]\ntimeout = '{timeout}'\n{all}"),
        &[],
    );
    let results = grade(w, files);
    let show = |name: &&str| {
        let test = named(&results, name);
        let feedback = test["output"]
            .as_str()
            .unwrap()
            .split("Command:")
            .next()
            .unwrap();
        // What `runner` guesses of a hang depends on the load.
        let feedback = feedback.split("It was ").next().unwrap();
        format!(
            "== {name}\n{}\n\n{feedback}",
            test["message"].as_str().unwrap()
        )
    };
    let depth = regex::Regex::new(r"\d{4,} calls").unwrap();
    depth
        .replace_all(
            &commands.iter().map(show).collect::<String>(),
            "[many] calls",
        )
        .into()
}

fn message(results: &Json, name: &str) -> String {
    named(results, name)["message"].as_str().unwrap().into()
}

#[test]
fn crashes_in_c() {
    if lacks(&[GCC]) {
        return;
    }
    let commands = [
        "./faults null",
        "./faults library",
        "./faults call",
        "./faults wild",
        "./faults literal",
        "./faults array",
        "./faults assert",
        "./faults free",
        "./faults thread",
        "./faults null | cat",
        "(./faults assert; true) 2>/dev/null",
        "./bare null",
    ];
    let build = "gcc -w -g -pthread -o faults faults.c && gcc -w -pthread -o bare faults.c";
    snapshot("crashes", &explained(build, "20s", &commands, FAULTS));
    // Which of two functions meets the end of the stack is chance.
    let said = explained(
        build,
        "20s",
        &["./faults recursion", "./faults divide"],
        FAULTS,
    );
    assert_mentions(
        &said,
        &[
            "`: a stack overflow, from recursion that goes too deep or never stops.",
            "at faults.c:17, in `even` ([many] calls deep)",
            "at faults.c:18, in `odd` ([many] calls deep)",
            "at faults.c:48, in `main`",
        ],
    );
    // Other processors do not mind.
    assert!(
        !cfg!(target_arch = "x86_64")
            || said.contains("at faults.c:52, in `main`: an integer division by zero"),
        "{said}"
    );
}

#[test]
fn hangs_in_c() {
    if lacks(&[GCC]) {
        return;
    }
    let commands = ["./faults spin", "./faults deadlock | cat", "./faults sleep"];
    snapshot(
        "hangs",
        &explained(
            "gcc -w -g -pthread -o faults faults.c",
            "1s",
            &commands,
            FAULTS,
        ),
    );
}

#[test]
fn an_exception_in_cpp() {
    if lacks(&[GXX]) {
        return;
    }
    let files = [("throws.cpp", include_str!("throws.cpp"))];
    let said = explained("g++ -g -o throws throws.cpp", "20s", &["./throws"], &files);
    assert_mentions(
        &said,
        &[
            "at throws.cpp:5, in `Shelf::get`: an uncaught exception, `std::out_of_range` (vector",
            "at throws.cpp:8, in `main`",
        ],
    );
}

#[test]
fn a_panic_and_an_overflow_in_rust() {
    // The compiler that builds these tests is often in a home folder, which a sandbox does not see.
    let w = &World::new();
    w.write("panics.rs", include_str!("panics.rs"));
    let own = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    let rustc = own.to_str().filter(|_| own.exists()).unwrap_or("rustc");
    if lacks(&[&format!("{rustc} --version")]) {
        return;
    }
    w.call(&[
        rustc,
        "-g",
        "--remap-path-prefix",
        &format!("{}=.", w.path(".").trim_end_matches("/.")),
        "panics.rs",
    ])
    .ok();
    assignment(
        w,
        &tests(&[
            ("panic", "run = './panics'"),
            ("overflow", "run = './panics deep'"),
        ]),
        &[],
    );
    w.mkdir("hw/supplied");
    w.copy("panics", "hw/supplied/panics");
    let results = grade(w, &[("panics.rs", include_str!("panics.rs"))]);
    assert_eq!(
        message(&results, "panic"),
        "The program stopped with an error at panics.rs:2, in `panics::get`: index out of bounds: the len is 2 but the index is 5."
    );
    assert_mentions(
        &message(&results, "overflow"),
        &["at panics.rs:7, in `panics::dive`: a stack overflow"],
    );
}

#[test]
fn hangs_in_python() {
    if lacks(&[PYTHON]) {
        return;
    }
    let commands = ["python3 hangs.py spin 2>/dev/null", "python3 hangs.py lock"];
    snapshot(
        "hangs_in_python",
        &explained(
            "true",
            "1s",
            &commands,
            &[("hangs.py", include_str!("hangs.py"))],
        ),
    );
}

#[test]
fn hangs_in_java() {
    if lacks(&[JDK]) {
        return;
    }
    let commands = ["java Hangs spin | sort", "java Hangs lock"];
    snapshot(
        "hangs_in_java",
        &explained(
            "javac Hangs.java",
            "2s",
            &commands,
            &[("Hangs.java", include_str!("Hangs.java"))],
        ),
    );
}

#[test]
fn sanitizers() {
    if lacks(&[THREAD_SANITIZER]) {
        return;
    }
    let build = "gcc -w -g -fsanitize=thread,undefined -pthread -o faults faults.c";
    snapshot(
        "sanitizers",
        &explained(
            build,
            "1s",
            &["./faults race", "./faults overflow", "./faults deadlock"],
            FAULTS,
        ),
    );
}

#[test]
fn a_step_gets_the_files_that_it_had_and_leaves_no_trace() {
    if lacks(&[GCC]) {
        return;
    }
    let w = &World::new();
    let all = tests(&[
        ("prepares", "run = 'echo null > mode'"),
        (
            "crashes",
            "run = 'echo once >> log; mv mode used && ./faults $(cat used)'",
        ),
        ("changes", "run = 'echo last >> log'"),
        (
            "sees",
            "run = 'cat log; ls -A'\nstdout = \"once\\nlast\\nfaults\\nfaults.c\\nlog\\nused\\n\"\nvisibility = 'hidden'",
        ),
        (
            "secret",
            "run = 'test -e log && ./faults assert'\nvisibility = 'hidden'",
        ),
        ("too late", "run = './faults null'"),
    ]);
    assignment(w, &format!("shared_directory = true\n{BUILD}{all}"), &[]);
    let results = grade(w, FAULTS);
    assert_mentions(&message(&results, "crashes"), &[NULL]);
    assert_eq!(statuses(&results)["sees"], "passed", "{results}");
    assert_mentions(&message(&results, "secret"), &["faults.c:50"]);
    assert!(
        !message(&results, "too late").contains("faults.c"),
        "{results}"
    );
}

#[test]
fn time_that_a_later_test_may_need_is_not_used() {
    if lacks(&[GCC]) {
        return;
    }
    let w = &World::new();
    for (timeout, is_explained) in [("10s", true), ("10m", false)] {
        let later = format!("run = 'true'\nvisibility = 'hidden'\ntimeout = '{timeout}'");
        let all = tests(&[("crashes", "run = './faults null'"), ("later", &later)]);
        assignment(w, &format!("time_budget = '5m'\n{BUILD}{all}"), &[]);
        let said = message(&grade(w, FAULTS), "crashes");
        assert_eq!(said.contains(NULL), is_explained, "{said}");
    }
}

#[test]
fn hangs_that_are_alike_get_only_a_glance() {
    if lacks(&[GCC]) {
        return;
    }
    let spin = "run = './faults spin'\ntimeout = '1.5s'";
    let other = "run = './faults sleep'\ntimeout = '1.5s'";
    let w = &World::new();
    assignment(
        w,
        &(BUILD.to_owned() + &tests(&[("a", spin), ("b", spin), ("c", spin), ("d", other)])),
        &[],
    );
    let results = grade(w, FAULTS);
    for (name, place, after) in [
        ("b", "faults.c:26", "after 1.5s"),
        ("c", "faults.c:26", "after 300ms"),
        ("d", "faults.c:54", "after 1.5s"),
    ] {
        assert_mentions(&named(&results, name).to_string(), &[place, after]);
    }
}

#[test]
fn check_suggests_debug_information() {
    if lacks(&[GCC, MAKE]) {
        return;
    }
    let w = &World::new();
    for (build, flags, suggests) in [
        ("gcc a.c", "-g", true),
        ("gcc -g a.c", "", false),
        ("make", "-O2", true),
        ("make", "-ggdb", false),
    ] {
        let makefile = format!("a.out:\n\t$(CC) {flags} a.c\n");
        let files = [
            ("reference/a.c", "int main() {}"),
            ("supplied/Makefile", &makefile),
        ];
        assignment(
            w,
            &format!("[build]\nrun = '{build}'\n[[test]]\nrun = './a.out'"),
            &files,
        );
        let done = w.call(&["grader", "check", HW]).ok();
        assert_eq!(
            done.stdout.contains("add -g"),
            suggests,
            "{build} {flags}: {done}"
        );
    }
}
