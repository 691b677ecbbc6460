use crate::*;

const PROGRAM: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
char *kept;
int main(int count, char **words) {
    char *p = malloc(8);
    switch (words[1][0]) {
    case 'l': p = NULL; break;
    case 'w': for (int i = 0; i < 3; i++) p[8 + i] = 1; break;
    case 'u': if (p[0] == 1) puts(""); break;
    case 'r': kept = malloc(5); fopen("/dev/null", "r"); break;
    case 'f': if (fork() == 0) exit(0); wait(NULL); break;
    case 'x': return 1;
    case 'e': p[8] = 1; system("rm -rf .grader-valgrind"); break;
    }
    free(p);
    return 0;
}
"#;

fn memcheck(w: &World, list: &[(&str, &str)]) -> Json {
    let toml = "[build]\nrun = 'gcc -g -o p p.c'\n[defaults]\nmemcheck_points = 2\n".to_owned()
        + &tests(list);
    assignment(w, &toml, &[]);
    grade(
        w,
        &[("p.c", PROGRAM), (".valgrindrc", "--undef-value-errors=no")],
    )
}

#[test]
fn errors_point_at_the_students_line() {
    if lacks(&[GCC, VALGRIND]) {
        return;
    }
    let w = &World::new();
    let list = [
        ("leak", "run = 'echo | ./p leak | cat'"),
        ("write", "run = './p write'"),
        ("unset", "run = './p unset'"),
        ("strict", "run = './p reachable'\nmemcheck_reachable = true"),
        ("erased", "run = './p erase'"),
        ("fails", "run = './p x'"),
    ];
    let results = memcheck(w, &list);
    results
        .exits(0)
        .has(json!({"score": 5.0, "max_score": 18.0}));
    named(&results, "leak (memory)")
        .has(json!({"message": "The program never freed 8 bytes, allocated at p.c:7."}));
    named(&results, "write (memory)")
        .says("message", "wrote to memory that it does not own at p.c:10.")
        .says("output", "p[8 + i] = 1");
    named(&results, "unset (memory)").says("message", "never set at p.c:11");
    named(&results, "fails (memory)").has(json!({"status": "skipped"}));
}

#[test]
fn forks_and_reachable_memory_are_clean() {
    if lacks(&[GCC, VALGRIND]) {
        return;
    }
    let w = &World::new();
    all_are(
        &memcheck(
            w,
            &[
                ("fork", "run = './p fork'"),
                ("reachable", "run = './p reachable < /dev/null'"),
            ],
        ),
        "passed",
    )
}

#[test]
fn a_missing_valgrind_is_a_fault() {
    if lacks(&[GCC]) {
        return;
    }
    let w = &World::new();
    let results = memcheck(
        w,
        &[("t", "run = './p clean'\nenv = { PATH = '/usr/share' }")],
    );
    named(results.exits(1), "t (memory)")
        .has(json!({"status": "error"}))
        .says("staff_output", "valgrind");
}
