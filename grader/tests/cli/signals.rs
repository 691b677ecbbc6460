//! What becomes of a run when `grader` gets a signal.

use crate::*;

/// Shell functions. `alive` looks for a `sleep` whose time marks it as this test's.
const WAITING: &str = r#"
alive() { cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' ' ' | grep -q "[s]leep $1"; }
soon() { for _ in $(seq 200); do eval "$1" && return; sleep 0.05; done; exit 9; }
"#;

fn sleeper(seconds: u32) -> (World, String) {
    let (w, time) = (World::new(), format!("{seconds}.{}", std::process::id()));
    assignment(
        &w,
        &tests(&[("t", &format!("run = 'sleep {time}'\ntimeout = 100"))]),
        &[],
    );
    w.write("students/ada/x", "");
    (w, time)
}

#[test]
fn a_killed_grader_takes_the_students_program_with_it() {
    let (w, time) = sleeper(40);
    w.sh(&format!("{WAITING} grader run hw students/ada & soon 'alive {time}'; kill -KILL $!; soon '! alive {time}'")).ok();
}

#[test]
fn a_hangup_cancels_a_class_unless_it_was_ignored_at_the_start() {
    let (w, time) = sleeper(2);
    w.write(
        "grader-config.yaml",
        "assignments: [{name: a, submissions_dir: students, tasks: [{name: t, assignment: hw}]}]",
    );
    let hung_up = |wrapper| {
        w.sh(&format!(
            "{WAITING} {wrapper} grader class & soon 'alive {time}'; kill -HUP $!; wait $!"
        ))
        .run()
    };
    assert_eq!(hung_up("env --default-signal=HUP").code, 129);
    ends(&hung_up("nohup"), 0, &["1 passing every test"]);
}
