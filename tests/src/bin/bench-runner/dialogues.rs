//! What `--typed` costs, and whether its transcripts stay right on a busy machine.

use std::io::{PipeReader, Write};
use std::time::Instant;

use e2e::{Host, Setup, World, json};

use crate::timing::{Contender, medians};

const HOSTS: [Host; 4] = [Host::Docker, Host::Gradescope, Host::Laptop, Host::Landlock];
const LINES: usize = 20;
/// It never flushes. With an argument, a second thread works out each answer.
const PROGRAM: &str = r#"#include <pthread.h>
#include <stdio.h>
void *answer(void *n) { printf("%d\n", 2 * *(int *)n); return 0; }
int main(int count, char **words) {
    for (int i = 0, n; i < 20; i++) {
        pthread_t thread;
        printf("n? ");
        if (scanf("%d", &n) != 1) return 1;
        if (count == 1) answer(&n);
        else pthread_create(&thread, 0, answer, &n), pthread_join(thread, 0);
    }
}"#;

fn prepare(w: &World) {
    w.write("twice.c", PROGRAM);
    w.call(&["gcc", "-pthread", "-o", "twice", "twice.c"]).ok();
    w.become_caller();
}

/// Filled beforehand, since no thread can start once this process has become a caller on Linux 4.14.
fn keys() -> PipeReader {
    let (reader, mut writer) = std::io::pipe().unwrap();
    (0..LINES).for_each(|n| writeln!(writer, "{n}").unwrap());
    reader
}

pub fn speed() {
    println!(
        "| A dialogue of 20 lines | Host | Pipe, ms | `--typed`, ms | Allowed: 3 times, plus 20 |\n|---|---|---|---|---|"
    );
    let python = [
        "python3",
        "-c",
        "for _ in range(20): print(2 * int(input('n? ')))",
    ];
    for host in HOSTS {
        Setup::new().visit(host, |w| {
            prepare(w);
            for (name, command) in [("C", &["./twice"][..]), ("Python", &python)] {
                let mut pair = [&[][..], &["--typed"]].map(|options| -> Contender {
                    Box::new(move || {
                        let began = Instant::now();
                        w.runner(options, command).stdin(keys()).ok();
                        began.elapsed()
                    })
                });
                let times = medians(31, &mut pair);
                let allowed = 3.0 * times[0] + 20.0;
                println!(
                    "| {name} | {host} | {:.1} | {:.1} | {allowed:.1} |",
                    times[0], times[1]
                );
            }
        });
    }
}

/// `DIALOGUES` replaces the total of 10,000.
pub fn under_load() {
    const AT_ONCE: usize = 10;
    let total = std::env::var("DIALOGUES").map_or(10_000, |it| it.parse::<usize>().unwrap());
    let each = total.div_ceil(HOSTS.len() * AT_ONCE);
    let transcript: String = (0..LINES).map(|n| format!("n? {n}\n{}\n", 2 * n)).collect();
    let waits: Vec<usize> = transcript
        .match_indices("n? ")
        .map(|(at, _)| at + 3)
        .collect();
    let commands = [
        &["./twice"][..],
        &["./twice", "threads"],
        &["sh", "-c", "./twice; exit"],
    ];
    println!(
        "| Host | Dialogues, {AT_ONCE} at a time beside a loop on each core | Wrong |\n|---|---|---|"
    );
    for host in HOSTS {
        Setup::new().visit(host, |w| {
            prepare(w);
            // They end with the world.
            let _loops: Vec<_> = (0..std::thread::available_parallelism().unwrap().get())
                .map(|_| {
                    w.call(&["timeout", "1h", "sh", "-c", "while :; do :; done"])
                        .spawn()
                })
                .collect();
            let mut wrong = 0;
            for _ in 0..each {
                let start =
                    |command: &&[&str]| w.runner(&["--typed"], command).stdin(keys()).spawn();
                let running: Vec<_> = commands.iter().cycle().take(AT_ONCE).map(start).collect();
                for report in running.into_iter().map(|it| it.wait().json()) {
                    if report["stdout"] != transcript
                        || report["waits"] != json!(waits)
                        || report["exit_code"] != 0
                    {
                        eprintln!("{report}");
                        wrong += 1;
                    }
                }
            }
            println!("| {host} | {} | {wrong} |", each * AT_ONCE);
            assert_eq!(wrong, 0);
        });
    }
}
