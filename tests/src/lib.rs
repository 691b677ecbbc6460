//! Throwaway hosts for end-to-end tests and benchmarks of the binaries in `dist/`.
//!
//! # Tests
//!
//! ```no_run
//! use e2e::{Host, json, on};
//!
//! // The body of a #[test]. The closure runs once for each host, each time in a new world.
//! on(Host::WORKING, |w| {
//!     w.write("hello.sh", "echo hello");
//!     w.runner(&["--timeout", "30s"], &["sh", "hello.sh"]).json().has(json!({"stdout": "hello\n"}));
//!
//!     let answers = w.write("/autograder/source/answers", "42");
//!     w.denied(&[], &format!("cat {answers}"));
//!
//!     let assignment = w.copy("/opt/e2e/repo/examples/c", "/srv/c");
//!     let done = w.call(&["grader", "check"]).cwd(&assignment).env("NO_COLOR", "1").run();
//!     assert_eq!(done.code, 0, "{done}");
//! });
//! ```
//!
//! A world has its own mount, PID, network, IPC and host-name namespaces and a root in memory, so a test may write
//! anywhere, listen on any port of 127.0.0.1 and leave servers running: all of it ends with the closure. The closure
//! itself is root and unrestricted, in the work directory, and may start threads. What it starts through
//! [`World::call`] is the [`Host`]'s caller, with that host's restrictions. Code outside the closure runs once for each
//! host too, because the test binary is executed again for each.
//!
//! | In a world | |
//! |---|---|
//! | `/usr`, `/bin`, `/lib*` | The machine's, read-only |
//! | `/etc` | The copies that `scripts/lib/etc` makes, read-only, with the users [`TEACHER`] and [`PUPIL`] added |
//! | [`DIST`] | `dist/`, read-only and on `PATH` |
//! | `probe` | On `PATH`: a static program that tries one system call or uses one resource |
//! | [`REPO`] | The repository, read-only |
//! | [`WORK`] | The caller's empty work directory; relative paths start here |
//!
//! [`Setup`] adds folders of the machine, or keeps its network. Making a world takes root, so a suite runs its tests
//! with `source scripts/lib/e2e.sh; e2e AREA [FILTER]`, which builds them as the user.
//!
//! | Variable | Effect |
//! |---|---|
//! | `E2E_HOSTS=docker,laptop` | Only these hosts |
//! | `E2E_DIST=DIR` | Binaries from this folder, however old; otherwise a `dist/` older than its sources is refused |
//!
//! # Benchmarks
//!
//! ```no_run
//! e2e::Setup::new().visit(e2e::Host::Docker, |w| {
//!     w.become_caller(); // From here on, a spawn is a plain one.
//!     w.call(&["runner", "--", "true"]).command().output().unwrap();
//! });
//! ```
//!
//! # Real hosts
//!
//! Inside a throwaway container or virtual machine, `E2E_NATIVE=HOST` runs the tests for that [`Host`] one at a time,
//! with nothing emulated. The name states what the test host must offer, and tests fail where it does not. Run the test
//! binary as root, with `runner` and `probe` on `PATH` under `/usr` or `/opt`, loopback up, and the usual `/proc`,
//! `/sys` and `/dev`. A host whose caller is a user uses [`TEACHER`], which is added to `/etc/passwd`. After each test,
//! new processes are killed and new files removed, so the test host must show that it is disposable: the file
//! `/.e2e-throwaway` must exist, and `E2E_OUTSIDE` must hold the [`whereabouts`] of the machine, with which it may share
//! no namespace.

mod call;
mod cases;
mod emulated;
mod host;
mod machine;
mod native;
mod outcome;
mod processes;
pub mod sys;
mod users;
mod world;

use std::time::{Duration, Instant};

pub use call::{Call, Running};
pub use cases::{Setup, on, on_emulated};
pub use emulated::{DIST, REPO, repository};
pub use host::Host;
pub use machine::{dist, whereabouts};
pub use outcome::{Done, Json};
pub use processes::Process;
pub use serde_json::{Value, json};
pub use users::{PUPIL, TEACHER, User};
pub use world::{WORK, World};

/// Waits until `condition` holds, and panics after a minute.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(
            began.elapsed() < Duration::from_secs(60),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(5).max(began.elapsed() / 20));
    }
}
