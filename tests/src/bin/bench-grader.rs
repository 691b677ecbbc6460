//! What `grader` costs over an unsandboxed shell loop, and its time and memory on huge outputs.

use std::process::{Command, Stdio};
use std::time::Instant;

use e2e::{Host, Setup, World};

const ROUNDS: usize = 5;
const PROGRAM: &str =
    "#include <stdio.h>\nint main(void) { int n; scanf(\"%d\", &n); printf(\"%d\\n\", 2 * n); }";

struct Cost {
    seconds: f64,
    /// Of the process, or of the largest of its descendants.
    peak_megabytes: f64,
}

fn measure(mut command: Command) -> Cost {
    let began = Instant::now();
    let status = command.stdout(Stdio::null()).status().unwrap();
    let seconds = began.elapsed().as_secs_f64();
    assert!(status.success(), "{command:?} ended with {status}");
    let usage =
        nix::sys::resource::getrusage(nix::sys::resource::UsageWho::RUSAGE_CHILDREN).unwrap();
    Cost {
        seconds,
        peak_megabytes: usage.max_rss() as f64 * 1024.0 / 1e6,
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn grader(w: &World, assignment: &str, more: &[&str]) -> Command {
    w.call(
        &[
            &[
                "grader",
                "run",
                assignment,
                "hand-in",
                "--format",
                "last_line",
            ],
            more,
        ]
        .concat(),
    )
    .command()
}

/// Both sides run a program that is built already.
fn small_tests(w: &World, host: Host, count: usize) {
    let hw = format!("hw{count}");
    w.write(
        format!("{hw}/assignment.toml"),
        "[[folder]]\npath = 'tests'",
    );
    w.copy("double", format!("{hw}/supplied/double"));
    for n in 0..count {
        for (kind, content) in [
            ("cmd", "./double".into()),
            ("test", n.to_string()),
            ("out", format!("{}\n", 2 * n)),
        ] {
            w.write(format!("{hw}/tests/{kind}{n}"), content);
        }
    }
    let passed = grader(w, &hw, &[]).output().unwrap().stdout;
    assert!(
        passed.starts_with(format!("{{\"passed\":{count},").as_bytes()),
        "{}",
        String::from_utf8_lossy(&passed)
    );
    let shell = format!(
        "for n in $(seq 0 {}); do sh -c ./double < {hw}/tests/test$n | cmp - {hw}/tests/out$n || exit; done",
        count - 1
    );
    let rounds: Vec<[f64; 3]> = (0..ROUNDS)
        .map(|_| {
            [
                w.sh(&shell).command(),
                grader(w, &hw, &[]),
                grader(w, &hw, &["--jobs", "1"]),
            ]
            .map(|it| measure(it).seconds)
        })
        .collect();
    let of = |figure: fn(&[f64; 3]) -> f64| median(rounds.iter().map(figure).collect());
    let (each, all_cores, one_core) = (
        of(|it| it[0]) * 1e3 / count as f64,
        of(|it| it[1] / it[0]),
        of(|it| it[2] / it[0]),
    );
    println!("| `{host}` | {count} | {each:.2} ms | {all_cores:.2} | {one_core:.2} |");
}

fn huge_outputs(w: &World, what: &str, command: &str, count: usize) {
    w.call(&[
        "sh",
        "-c",
        "mkdir -p huge; seq 9999999 | head -c 8000000 > huge/expected",
    ])
    .ok();
    w.write(
        "huge/assignment.toml",
        format!("[[test]]\nrun = '''{command}'''\nstdout_file = 'expected'\n").repeat(count),
    );
    let cost = measure(grader(w, "huge", &["--jobs", "8"]));
    println!(
        "| {what} | {count} | {:.2} s | {:.0} MB |",
        cost.seconds, cost.peak_megabytes
    );
}

fn main() {
    let prepared = |host, body: &dyn Fn(&World)| {
        Setup::new().visit(host, |w| {
            w.mkdir("hand-in");
            w.write("double.c", PROGRAM);
            w.call(&["gcc", "-O2", "-w", "-o", "double", "double.c"])
                .ok();
            w.become_caller();
            body(w);
        });
    };
    for (index, host) in [Host::Gradescope, Host::Docker, Host::Laptop]
        .into_iter()
        .enumerate()
    {
        prepared(host, &|w| {
            if index == 0 {
                println!(
                    "Small tests, as a multiple of `sh -c CMD | cmp` in a loop (medians of {ROUNDS} interleaved rounds):\n"
                );
                println!(
                    "| Host | Tests | The loop, each | `grader` | `grader --jobs 1` |\n|---|---|---|---|---|"
                );
            }
            [100, 1000]
                .into_iter()
                .for_each(|count| small_tests(w, host, count));
        });
    }
    prepared(Host::Docker, &|w| {
        println!(
            "\n8 MB outputs that differ everywhere, with `--jobs 8`. Memory is the peak up to that row:\n"
        );
        println!("| Output | Tests | Time | Memory |\n|---|---|---|---|");
        let text = "seq 9999999 | tr 0-9 a-j | head -c 8000000";
        huge_outputs(w, "Text", text, 1);
        huge_outputs(w, "Text", text, 40);
        let binary = r"head -c 8000000 /dev/zero | tr '\0' '\377' | tee /dev/stderr";
        huge_outputs(w, "Not UTF-8, on both streams", binary, 1);
        huge_outputs(w, "Not UTF-8, on both streams", binary, 16);
    });
}
