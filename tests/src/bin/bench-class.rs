//! `grader class` against a serial shell loop with no sandbox, for classes with a C build and 20 tests each, and the largest
//! of those classes from Canvas's download against the same from folders.
//!
//! Arguments, if any, are the sizes of the classes.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use e2e::{Call, Host, Json, Setup, World};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

const TESTS: usize = 20;
const ROUNDS: usize = 3;

const PROGRAM: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int ascending(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
int main(void) {
    int numbers[100], count = 0;
    while (count < 100 && scanf("%d", &numbers[count]) == 1) count++;
    qsort(numbers, count, sizeof *numbers, ascending);
    for (int i = 0; i < count; i++) printf("%d\n", numbers[i]);
}
"#;
const BUILD: &str = "gcc -O2 -Wall -o sort sort.c";

/// What a course would write by hand: clone, build, and compare each test's output under a time limit.
fn shell_loop() -> String {
    format!(
        r#"tail -n +2 roster.csv | while IFS=, read -r name repository; do
    git clone -q "$repository" clone && cd clone && {BUILD} || exit
    passed=0
    for input in ../hw/in*; do
        timeout 10 ./sort <"$input" >output && cmp -s output "../hw/out${{input#../hw/in}}" && passed=$((passed + 1))
    done
    cd .. && rm -rf clone && echo "$name $passed"
done"#
    )
}

fn write_assignment(w: &World) {
    let mut assignment = format!("name = 'sort'\n[build]\nrun = '{BUILD}'\n");
    for test in 0..TESTS {
        let mut numbers: Vec<usize> = (0..50)
            .map(|index| (index * 7919 + test * 31) % 1000)
            .collect();
        let lines = |numbers: &[usize]| {
            numbers
                .iter()
                .map(|number| format!("{number}\n"))
                .collect::<String>()
        };
        w.write(format!("hw/in{test}"), lines(&numbers));
        numbers.sort();
        w.write(format!("hw/out{test}"), lines(&numbers));
        let files = format!("stdin_file = 'in{test}'\nstdout_file = 'out{test}'");
        writeln!(
            assignment,
            "[[test]]\nname = 'case {test}'\nrun = './sort'\n{files}"
        )
        .unwrap();
    }
    w.write("hw/assignment.toml", assignment);
}

fn lay_out(w: &World, students: usize) {
    write_assignment(w);
    let mut roster = String::from("name,repository\n");
    for student in 0..students {
        w.write(
            format!("/srv/repos/s{student}/sort.c"),
            format!("// {student}\n{PROGRAM}"),
        );
        writeln!(roster, "s{student},/srv/repos/s{student}").unwrap();
    }
    let commit = "git init -q -b main --template= && git add . && git -c user.name=s -c user.email=s@example.edu commit -qm work";
    w.sh(&format!(
        "for repository in /srv/repos/*; do cd $repository && {commit} || exit; done"
    ))
    .ok();
    w.write("roster.csv", roster);
    w.write(
        "grader-config.yaml",
        "assignments: [{name: hw, roster: roster.csv, tasks: [{name: tests, assignment: hw}]}]",
    );
}

struct Timed {
    wall: f64,
    cpu: f64,
    stdout: String,
}

fn timed(call: Call) -> Timed {
    let cpu_so_far = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
        (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
    };
    let (began, cpu_before) = (Instant::now(), cpu_so_far());
    let stdout = call.ok().stdout;
    Timed {
        wall: began.elapsed().as_secs_f64(),
        cpu: cpu_so_far() - cpu_before,
        stdout,
    }
}

/// The most that all processes together, compilers included, had resident, looking five times a second.
fn with_peak_megabytes<T>(w: &World, work: impl FnOnce() -> T) -> (T, f64) {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = 0;
            while !is_over.load(Ordering::Relaxed) {
                let resident = |process: &e2e::Process| {
                    process
                        .status("VmRSS")?
                        .split_whitespace()
                        .next()?
                        .parse::<u64>()
                        .ok()
                };
                peak = peak.max(w.processes().iter().filter_map(resident).sum());
                thread::sleep(Duration::from_millis(200));
            }
            peak as f64 / 1024.0
        });
        let done = work();
        is_over.store(true, Ordering::Relaxed);
        (done, watcher.join().unwrap())
    })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn measure(w: &World, students: usize) {
    lay_out(w, students);
    w.become_caller();
    let mut rounds = Vec::new();
    // A large class is its own average.
    for _ in 0..if students > 200 { 1 } else { ROUNDS } {
        let serial = timed(w.call(&["bash", "-c", &shell_loop()]));
        assert_eq!(
            serial.stdout.matches(&format!(" {TESTS}\n")).count(),
            students
        );

        let _ = fs::remove_dir_all(".grader-state");
        let (first, peak) = with_peak_megabytes(w, || timed(w.call(&["grader", "class"])));
        let grades = Json::parse(&w.read("leaderboard.json"));
        let has_full_marks = |entry: &&e2e::Value| entry["data"]["passed"] == TESTS + 1;
        assert_eq!(
            grades["hw"]
                .as_array()
                .unwrap()
                .iter()
                .filter(has_full_marks)
                .count(),
            students
        );

        let again = timed(w.call(&["grader", "class"]));
        assert!(again.stdout.contains("nothing new to grade"));
        rounds.push([
            first.wall * 1e3 / students as f64,
            first.wall / serial.wall,
            first.cpu / serial.cpu,
            100.0 * again.wall / first.wall,
            peak,
        ]);
    }
    let [each, ratio, cpu, again, peak] =
        [0, 1, 2, 3, 4].map(|column| median(rounds.iter().map(|round| round[column]).collect()));
    println!(
        "| {} | {students} | {each:.0} | {ratio:.2} | {cpu:.2} | {again:.1}% | {peak:.0} |",
        w.host
    );
}

fn measure_download(w: &World, students: usize) {
    write_assignment(w);
    let mut gradebook =
        String::from("Student,ID,SIS Login ID,Section,Sort (1)\nPoints Possible,,,,10\n");
    for id in 1000..1000 + students {
        let source = format!("// {id}\n{PROGRAM}");
        w.write(format!("folders/s{id}/sort.c"), &source);
        w.write(format!("submissions/s_{id}_{id}0_sort.c"), &source);
        writeln!(gradebook, "S,{id},s{id},A,").unwrap();
    }
    w.write("grades.csv", gradebook);
    w.sh("cd submissions && python3 -m zipfile -c ../canvas.zip *")
        .ok();
    for (name, source) in [
        ("folders", "folders"),
        (
            "canvas",
            "canvas.zip, gradebook: {file: grades.csv}, return_dir: back",
        ),
    ] {
        let config = format!(
            "assignments: [{{name: hw, submissions_dir: {source}, tasks: [{{name: tests, assignment: hw}}]}}]"
        );
        w.write(format!("{name}.yaml"), config);
    }
    w.become_caller();
    let [(folders, _), (canvas, peak)] = ["folders.yaml", "canvas.yaml"].map(|config| {
        let (run, peak) = with_peak_megabytes(w, || timed(w.call(&["grader", "class", config])));
        assert!(
            run.stdout
                .contains(&format!("{students} passing every test"))
        );
        (run.wall, peak)
    });
    println!(
        "| {} | {students} | {canvas:.0} | {:.2} | {peak:.0} |",
        w.host,
        canvas / folders
    );
}

fn main() {
    let mut sizes: Vec<usize> = env::args()
        .skip(1)
        .map(|size| size.parse().expect("a number of students"))
        .collect();
    if sizes.is_empty() {
        sizes = vec![100, 1000];
    }
    println!(
        "| Host | Students | ms a student | Time / serial loop's | CPU / its CPU | Rerun / first run | Peak MB, all processes |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for host in [Host::Laptop, Host::Docker] {
        for &students in &sizes {
            Setup::new()
                .deadline(Duration::from_secs(3600))
                .visit(host, |w| measure(w, students));
        }
    }
    println!(
        "\n| Host | Students | Seconds from Canvas's zip | Time / from folders | Peak MB, all processes |"
    );
    println!("|---|--:|--:|--:|--:|");
    let students = sizes.into_iter().max().expect("there is a size");
    Setup::new()
        .deadline(Duration::from_secs(3600))
        .visit(Host::Laptop, |w| measure_download(w, students));
}
