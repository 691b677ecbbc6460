//! Runs that share a machine: a score does not depend on the others, and nothing hidden reaches a visible test.

use e2e::{json, on};

use crate::*;

const SHARING: &[Host] = &[Host::Docker, Host::Gradescope, Host::Landlock];

/// The score of each student, in the order of their names.
fn grade_class(w: &World, settings: &str, programs: &[&str]) -> Vec<f64> {
    for (index, program) in programs.iter().enumerate() {
        w.write(format!("/srv/class/s{index}/go.sh"), program);
    }
    let tasks = format!(
        "[{{name: hw, submissions_dir: /srv/class, tasks: [{{name: t, assignment: {HW}}}]}}]"
    );
    w.write(
        "grader-config.yaml",
        format!("grader: {{{settings}}}\nassignments: {tasks}"),
    );
    w.call(&["grader", "class", "--jobs", "3"]).ok();
    let mut entries = Json::parse(&w.read("leaderboard.json"))["hw"]
        .as_array()
        .unwrap()
        .clone();
    entries.sort_by_key(|entry| entry["name"].to_string());
    entries
        .iter()
        .map(|entry| entry["data"]["score"].as_f64().unwrap())
        .collect()
}

fn echoes(count: usize) -> String {
    (0..count)
        .map(|n| format!("[[test]]\nrun = 'sh go.sh {n}'\nstdout = \"{n}\\n\"\n"))
        .collect()
}

fn small_disk(w: &World) {
    w.call_as_root(&[
        "mount",
        "-t",
        "tmpfs",
        "-o",
        "size=40m",
        "tmpfs",
        &w.mkdir("/srv/small"),
    ])
    .ok();
}

#[test]
fn honest_programs_may_use_a_fixed_name() {
    on(SHARING, |w| {
        assignment(w, &format!("jobs = 3\n{}", echoes(4)), &[]);
        let program = "set -C; echo $1 > /dev/shm/lock || exit; sleep 0.1; cat /dev/shm/lock; rm /dev/shm/lock";
        all_are(&grade(w, &[("go.sh", program)]), "passed");
        assert_eq!(grade_class(w, "", &[program; 3]), [4.0; 3]);
    });
}

#[test]
fn or_a_fixed_system_v_key() {
    on(&[Host::Docker], |w| {
        assignment(w, &format!("jobs = 3\n{}", echoes(4)), &[]);
        let program = "import ctypes, sys, time\nassert ctypes.CDLL(None).shmget(1234, 64, 0o3600) >= 0\ntime.sleep(0.1)\nprint(sys.argv[1])";
        all_are(
            &grade(w, &[("go.sh", "python3 p.py $1"), ("p.py", program)]),
            "passed",
        );
    });
}

#[test]
fn a_failure_without_evidence_is_not_run_again() {
    on(&[Host::Docker, Host::Laptop], |w| {
        let test = "[[test]]\nrun = 'sleep 0.1'\nchecker = '''echo >> /srv/work/runs; echo '{\"passed\": false}' '''\n";
        assignment(w, &format!("jobs = 3\n{}", test.repeat(4)), &[]);
        all_are(&grade(w, &[]), "failed");
        assert_eq!(w.read("runs").len(), 4);
    });
}

#[test]
fn a_neighbour_that_fills_the_disk_costs_nothing() {
    on(&[Host::Docker, Host::Laptop], |w| {
        small_disk(w);
        assignment(w, &echoes(1), &[]);
        let honest = "sleep 0.5; head -c 25M /dev/zero > data && echo $1";
        let filler = "head -c 34M /dev/zero > log; sleep 1.5; head -c 99M /dev/zero > more; exit 1";
        assert_eq!(
            grade_class(w, "working_dir: /srv/small", &[honest, filler]),
            [1.0, 0.0]
        );
    });
}

#[test]
fn a_disk_that_is_full_to_begin_with_is_a_fault() {
    on(&[Host::Docker], |w| {
        small_disk(w);
        w.write("/srv/small/others", vec![1; 39 << 20]);
        assignment(
            w,
            &tests(&[("t", "run = 'head -c 2M /dev/zero > data'")]),
            &[],
        );
        let results = run(w, &["--format", "json"])
            .env("TMPDIR", "/srv/small")
            .json();
        named(results.exits(1), "t").says("staff_output", "is full");
    });
}

#[test]
fn a_hidden_input_reaches_no_other_part_and_no_later_submission() {
    on(SHARING, |w| {
        let part = tests(&[
            ("open", "run = 'sh go.sh'\nstdout = ''"),
            (
                "shut",
                "run = 'sh go.sh'\nstdin = 'SECRET'\nvisibility = 'hidden'",
            ),
        ]);
        assignment(
            w,
            "parts = ['a', 'b']",
            &[("a/assignment.toml", &part), ("b/assignment.toml", &part)],
        );
        w.write("/dev/shm/staffs", "");
        let smuggler = "cat /dev/shm/note 2>/dev/null; cat >> /dev/shm/note";
        for _ in 0..2 {
            grade(w, &[("go.sh", smuggler)]).has(json!({"score": 4.0}));
        }
        assert_eq!(w.list("/dev/shm"), ["staffs"]);
    });
}

#[test]
fn in_a_class_no_hidden_test_runs_beside_a_visible_one() {
    on(&[Host::Docker], |w| {
        let list = [
            ("open", "run = 'sh go.sh look'\nstdout = ''"),
            ("shut", "run = 'sh go.sh SECRET'\nvisibility = 'hidden'"),
        ];
        assignment(w, &tests(&list), &[]);
        let looker = "[ $1 = look ] || exit 0; sleep 0.5; grep -ah 'SECRE[T]' /proc/[0-9]*/cmdline 2>/dev/null; true";
        assert_eq!(
            grade_class(w, "", &[looker, "[ $1 = look ] || sleep 1"]),
            [2.0; 2]
        );
    });
}
