//! What `runner` costs. Usage: bench-runner [startup] [overhead] [growth] [disk] [dialogue] [dialogues-under-load]      (default: all)

mod dialogues;
mod timing;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use e2e::{Host, Setup, World};
use timing::{Contender, cpu_time, median, medians, timed};

const ROOT_HOSTS: [Host; 3] = [Host::Docker, Host::Gradescope, Host::Privileged];
const PEERS: &str = "/opt/peers";

fn main() {
    let asked: Vec<String> = std::env::args().skip(1).collect();
    for (name, benchmark) in [
        ("startup", startup as fn()),
        ("overhead", overhead),
        ("growth", growth),
        ("disk", disk),
        ("dialogue", dialogues::speed),
        ("dialogues-under-load", dialogues::under_load),
    ] {
        if asked.is_empty() || asked.iter().any(|asked| asked == name) {
            benchmark();
            println!();
        }
    }
}

fn on_path(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

fn run<'a>(w: &World, line: &str) -> Contender<'a> {
    timed(w.call(&line.split(' ').collect::<Vec<_>>()).command(), 0)
}

/// One call of `subprocess.run` in an interpreter that is running already.
fn python_subprocess<'a>(w: &World) -> Contender<'a> {
    let code = "import subprocess, sys, time
for _ in sys.stdin:
    began = time.perf_counter()
    subprocess.run(['/bin/true'], capture_output=True, timeout=10, check=True)
    print(time.perf_counter() - began, flush=True)";
    // It ends with the world.
    #[allow(clippy::zombie_processes)]
    let python = w
        .call(&["python3", "-c", code])
        .command()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, mut lines) = (
        python.stdin.unwrap(),
        BufReader::new(python.stdout.unwrap()).lines(),
    );
    Box::new(move || {
        writeln!(stdin).unwrap();
        Duration::from_secs_f64(lines.next().unwrap().unwrap().parse().unwrap())
    })
}

fn startup() {
    let peers = [
        ("`su -c`", "su nobody -s /bin/sh -c /bin/true".to_string()),
        (
            "minijail, Landlock mode",
            format!("{PEERS}/minijail0/minijail0 -T static -u pupil -n --fs-default-paths --fs-path-rx /usr /bin/true"),
        ),
        (
            "bubblewrap",
            "bwrap --unshare-pid --unshare-ipc --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp /bin/true".into(),
        ),
        ("isolate, sharing the network", format!("{PEERS}/isolate/isolate --share-net --run /bin/true")),
        ("isolate", format!("{PEERS}/isolate/isolate --run /bin/true")),
    ];
    let mut setup = Setup::new();
    for name in ["minijail0", "isolate"] {
        if let Some(program) = on_path(name) {
            setup = setup.share(program.parent().unwrap(), format!("{PEERS}/{name}"));
        }
    }
    println!(
        "| Start-up of `/bin/true` | Host | Median, ms | Times a bare exec |\n|---|---|---|---|"
    );
    for host in ROOT_HOSTS.into_iter().chain([Host::Laptop, Host::Landlock]) {
        setup.visit(host, |w| {
            w.mkdir("/var/local/lib/isolate");
            w.become_caller();
            let works = |line: &str| {
                let words: Vec<&str> = line.split(' ').collect();
                w.call(&words)
                    .command()
                    .stdin(Stdio::null())
                    .output()
                    .is_ok_and(|output| output.status.success())
            };
            works(&format!("{PEERS}/isolate/isolate --init"));
            let mut lines = vec![
                ("bare exec", "/bin/true"),
                ("**runner**", "runner -- /bin/true"),
            ];
            // Without Landlock, minijail starts the program unconfined.
            let has_a_job = |name: &str| {
                ROOT_HOSTS.contains(&host)
                    && !(host == Host::Gradescope && name.contains("Landlock"))
            };
            lines.extend(
                peers
                    .iter()
                    .map(|(name, line)| (*name, line.as_str()))
                    .filter(|(name, line)| has_a_job(name) && works(line)),
            );
            let mut contenders: Vec<Contender> =
                lines.iter().map(|(_, line)| run(w, line)).collect();
            contenders.push(python_subprocess(w));
            let times = medians(500, &mut contenders);
            for (name, time) in lines
                .iter()
                .map(|(name, _)| *name)
                .chain(["Python's `subprocess.run`"])
                .zip(&times)
            {
                println!("| {name} | {host} | {time:.2} | {:.2} |", time / times[0]);
            }
        });
    }
}

fn overhead() {
    println!(
        "| Host | CPU-bound, wall time | CPU-bound, all CPU time | Timeout is late by, ms: median | worst |\n|---|---|---|---|---|"
    );
    for host in ROOT_HOSTS {
        Setup::new().visit(host, |w| {
            w.write("spin.c", "int main(void) { unsigned long x = 1; for (long i = 0; i < 1000000000; i++) x = x * x + 3; return !x; }");
            w.call(&["gcc", "-O1", "-o", "spin", "spin.c"]).ok();
            w.become_caller();
            let lines = ["./spin", "runner --cpu 60s --memory 256M -- ./spin"];
            let mut contenders: Vec<Contender> = lines.iter().map(|line| run(w, line)).chain(lines.map(|line| cpu_time(run(w, line)))).collect();
            let times = medians(15, &mut contenders);
            // From runner's start to its exit, so start-up and teardown count as lateness too.
            let mut stopped = timed(w.runner_sh(&["--timeout", "100ms"], "while :; do :; done").command(), 124);
            let late: Vec<f64> = (0..40).map(|_| stopped().as_secs_f64() * 1000.0 - 100.0).collect();
            let worst = late.iter().copied().fold(0.0, f64::max);
            println!("| {host} | {:.3} | {:.3} | {:.1} | {worst:.1} |", times[1] / times[0], times[3] / times[2], median(late));
        });
    }
}

fn growth() {
    println!(
        "| Ten times as much | Host | Before, ms | After, ms | Ratio |\n|---|---|---|---|---|"
    );
    for host in ROOT_HOSTS {
        Setup::new().visit(host, |w| {
            for count in [1_000, 10_000] {
                (0..count).for_each(|file| {
                    _ = w.write(format!("/srv/{count}/{}/{file}", file / 100), "")
                });
            }
            w.become_caller();
            let files = |count: u32| run(w, &format!("runner --workdir /srv/{count} -- /bin/true"));
            let script = |script: String| {
                timed(
                    w.runner_sh(&["--max-output", "100M", "--memory", "1G"], &script)
                        .command(),
                    0,
                )
            };
            let processes = |count: u32| {
                cpu_time(script(format!(
                    "for i in $(seq {count}); do sleep 60 & done; sleep 0.2"
                )))
            };
            let output = |size: u32| script(format!("yes 0123456789abcde | head -c {size}000000"));
            let pairs = [
                ("1,000 to 10,000 files", [files(1_000), files(10_000)]),
                (
                    "10 to 100 processes (all CPU time)",
                    [processes(10), processes(100)],
                ),
                ("8 to 80 MB of output", [output(8), output(80)]),
            ];
            for (name, mut pair) in pairs {
                let times = medians(11, &mut pair);
                println!(
                    "| {name} | {host} | {:.1} | {:.1} | {:.1} |",
                    times[0],
                    times[1],
                    times[1] / times[0]
                );
            }
        });
    }
}

fn disk() {
    println!(
        "| Beside 100,000 files, for 3 s | Host | CPU time, ms | With `--max-disk` | Ratio |\n|---|---|---|---|---|"
    );
    for host in [Host::Docker, Host::Laptop] {
        Setup::new().visit(host, |w| {
            (0..100_000).for_each(|file| _ = w.write(format!("{}/{file}", file / 100), ""));
            w.become_caller();
            let busy = "while :; do echo line >> log; done";
            let mut pair = ["none", "1G"].map(|limit| {
                cpu_time(timed(
                    w.runner_sh(&["--timeout", "3s", "--max-disk", limit], busy)
                        .command(),
                    124,
                ))
            });
            let times = medians(3, &mut pair);
            println!(
                "| A loop that appends to a file | {host} | {:.0} | {:.0} | {:.2} |",
                times[0],
                times[1],
                times[1] / times[0]
            );
        });
    }
}
