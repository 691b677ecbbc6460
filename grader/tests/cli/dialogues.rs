use crate::*;

const ADD: &str = "read -p 'a? ' a; echo thanks; read -sp 'b? ' b; echo; echo $((a + b))";

#[test]
fn prompts_can_be_left_out_of_records_and_comparisons() {
    let w = &World::new();
    let toml = |prompts| {
        format!(
            "[defaults]\nrun = 'bash add.sh'\nstdin = 'unused'\nrecord = ['stdout', 'exit_code']\nprompts = '{prompts}'\n"
        ) + &tests(&[
            ("sum", "typed = ['2', '3']"),
            ("asks", "typed = ['2']\nthen = 'asks'"),
        ])
    };
    assignment(w, &toml("any"), &[("reference/add.sh", ADD)]);
    w.call(&["grader", "record", HW]).ok();
    assert_eq!(w.read("hw/expected/sum/stdout"), "thanks\n5\n");
    all_are(
        &grade(w, &[("add.sh", &ADD.replace("? ", " is: "))]),
        "passed",
    );
    all_are(
        &grade(w, &[("add.sh", &ADD.replace("thanks", "ta"))]),
        "failed",
    );

    w.write("hw/assignment.toml", toml("exact"));
    assert_mentions(&run(w, &[]).run().stderr, &["outdated"]);
    w.call(&["grader", "record", HW]).ok();
    assert_eq!(w.read("hw/expected/sum/stdout"), "a? 2\nthanks\nb? \n5\n");

    w.write("hw/reference/add.sh", "read; read; read");
    ends(
        &w.call(&["grader", "record", HW]).run(),
        1,
        &["asked for more input"],
    );
}

#[test]
fn keys_that_contradict_a_dialogue_are_refused() {
    let w = &World::new();
    for (keys, words) in [
        ("typed = ['a']\nstderr = ''", "part of the transcript"),
        (
            "typed = ['a']\nrecord = ['stderr']",
            "part of the transcript",
        ),
        ("typed = ['a']\nstdin = 'a'", "both `typed` and `stdin`"),
        ("typed = [\"a\\nb\"]", "more than one line"),
        (
            "typed = []\nthen = 'asks'\nexit_code = 1",
            "has no exit code",
        ),
        ("then = 'asks'", "`then` needs `typed`"),
        ("prompts = 'any'", "`prompts` needs `typed`"),
    ] {
        assignment(w, &tests(&[("t", &format!("run = 'cat'\n{keys}"))]), &[]);
        assert_refused(run(w, &[]).run(), 2, &[words]);
    }
}

#[test]
fn valgrind_is_typed_to_as_well() {
    if lacks(&[GCC, VALGRIND]) {
        return;
    }
    let w = &World::new();
    let program = "#include <stdio.h>\n#include <stdlib.h>\nint main(void) {\nint n; char *p = malloc(2);\n\
        while (printf(\"n? \"), scanf(\"%d\", &n), n) p[n] = 1;\nfree(p); }";
    let list = [
        ("clean", "typed = ['1', '0']"),
        ("asks", "typed = ['1']\nthen = 'asks'"),
        ("beyond", "typed = ['2']\nthen = 'asks'"),
    ];
    let toml = "[build]\nrun = 'gcc -g -o p p.c'\n[defaults]\nrun = './p'\nmemcheck_points = 1\n";
    assignment(w, &(toml.to_owned() + &tests(&list)), &[]);
    let results = grade(w, &[("p.c", program)]);
    named(results.has(json!({"score": 5.0})), "beyond (memory)").says("message", "p.c:5");
}
