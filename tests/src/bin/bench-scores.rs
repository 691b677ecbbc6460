//! Runs `scripts/lib/bench_scores.py` on `laptop`. The argument, if any, is the folder of the first release's binaries.

use std::time::Duration;

use e2e::{Host, REPO, Setup};

fn main() {
    let released: Vec<_> = std::env::args()
        .skip(1)
        .flat_map(|folder| {
            ["grader", "runner"]
                .map(|name| (name, std::fs::read(format!("{folder}/{name}")).unwrap()))
        })
        .collect();
    let students = std::env::var("STUDENTS").unwrap_or_default();
    Setup::new()
        .deadline(Duration::from_secs(3600))
        .visit(Host::Laptop, |w| {
            w.call_as_root(&[
                "mount",
                "-t",
                "tmpfs",
                "-o",
                "size=200m",
                "tmpfs",
                &w.mkdir("/srv/small"),
            ])
            .ok();
            for (name, content) in &released {
                w.script(format!("/srv/released/{name}"), content);
            }
            let script = format!("{REPO}/scripts/lib/bench_scores.py");
            let folder = if released.is_empty() {
                ""
            } else {
                "/srv/released"
            };
            let call = w
                .call(&["python3", &script, "`laptop`", "/srv/small", folder])
                .env("STUDENTS", &students);
            let done = call.ok();
            print!("{}{}", done.stdout, done.stderr);
        });
}
