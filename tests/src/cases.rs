//! Runs a test's body once for each host, by executing the test binary again for each.

use std::cell::Cell;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;
use std::{env, thread};

use crate::emulated::{self, Share};
use crate::machine::Folders;
use crate::{Host, World, native, sys};

/// Tells a re-executed test which of its calls of [`on`] to carry out, and for which host: `0 docker`.
const CASE: &str = "E2E_CASE";
/// Printed by a case that passed, so that a run of no test at all is not taken for one.
const PASSED: &str = "[the case passed]";

/// Runs `body` in a new world for each of `hosts`, and panics with the output of those where it failed.
#[track_caller]
pub fn on(hosts: &[Host], body: impl FnOnce(&World)) {
    Setup::new().on(hosts, body);
}

/// Like [`on`], for a test that rearranges mounts or networks, which it may not do to a real host.
#[track_caller]
pub fn on_emulated(hosts: &[Host], body: impl FnOnce(&World)) {
    on(if native::host().is_some() { &[] } else { hosts }, body);
}

/// What a world has beyond the usual.
#[derive(Clone)]
pub struct Setup {
    pub(crate) shares: Vec<Share>,
    pub(crate) machine_network: bool,
    deadline: Duration,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            shares: Vec::new(),
            machine_network: false,
            deadline: Duration::from_secs(300),
        }
    }
}

impl Setup {
    pub fn new() -> Self {
        Self::default()
    }

    /// Shows the machine's file or folder `outside` at `inside`, read-only.
    pub fn share(mut self, outside: impl AsRef<Path>, inside: impl AsRef<Path>) -> Self {
        self.shares
            .push(Share::new(outside.as_ref(), inside.as_ref(), false));
        self
    }

    /// Like [`Setup::share`], but what the world writes there is real and stays. Give it a scratch folder.
    pub fn share_writable(mut self, outside: impl AsRef<Path>, inside: impl AsRef<Path>) -> Self {
        self.shares
            .push(Share::new(outside.as_ref(), inside.as_ref(), true));
        self
    }

    /// Keeps the network of the test process, to reach a server that its suite started.
    pub fn machine_network(mut self) -> Self {
        self.machine_network = true;
        self
    }

    /// How long a test may take on one host before it counts as hung: five minutes, unless set.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    /// Runs `body` in a new world, in a fork of this process, which must have no other thread. For benchmarks.
    #[track_caller]
    pub fn visit(&self, host: Host, body: impl FnOnce(&World)) {
        assert!(self.passes(host, body), "failed on {host}");
    }

    /// See [`on`].
    #[track_caller]
    pub fn on(&self, hosts: &[Host], body: impl FnOnce(&World)) {
        thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });
        let call = CALLS.replace(CALLS.get() + 1);
        if let Ok(case) = env::var(CASE) {
            if let Some(host) = case.strip_prefix(&format!("{call} ")) {
                self.be_the_case(host.parse().unwrap(), body);
            }
            return;
        }
        static REAL_HOST: Mutex<()> = Mutex::new(());
        let _turn = native::host().map(|_| REAL_HOST.lock());
        let failures: Vec<String> = hosts
            .iter()
            .filter(|&&host| chosen(host))
            .filter_map(|&host| failure(call, host))
            .collect();
        assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    }

    fn be_the_case(&self, host: Host, body: impl FnOnce(&World)) -> ! {
        let deadline = self.deadline;
        let passed = self.passes(host, |world| {
            thread::spawn(move || {
                thread::sleep(deadline);
                eprintln!("still not finished after {deadline:?}");
                std::process::exit(1);
            });
            body(world);
        });
        if passed {
            eprintln!("{PASSED}");
        }
        std::process::exit(i32::from(!passed))
    }

    fn passes(&self, host: Host, body: impl FnOnce(&World)) -> bool {
        let is_native = native::host().is_some();
        if !is_native {
            // Before the fork, so that a benchmark's worlds share the answer.
            Folders::get();
        }
        let inside = || {
            sys::heed_terminal_signals();
            body(&World::new(host, is_native));
            true
        };
        let outside = sys::fork(|| {
            if is_native {
                native::run(inside)
            } else {
                emulated::run(self, inside)
            }
        });
        sys::succeeds(outside.unwrap())
    }
}

fn chosen(host: Host) -> bool {
    match (native::host(), env::var("E2E_HOSTS")) {
        (Some(real), _) => real == host,
        (None, Ok(names)) => names
            .split(',')
            .any(|name| name.parse::<Host>().unwrap() == host),
        (None, Err(_)) => true,
    }
}

/// Runs the current test again for one host, and returns its output if it failed.
fn failure(call: u32, host: Host) -> Option<String> {
    let test = thread::current()
        .name()
        .expect("call this on a test's own thread")
        .to_owned();
    let mut case = Command::new(env::current_exe().unwrap());
    if native::host().is_none() {
        Folders::get().hand_to(&mut case);
    }
    let output = case
        .args([
            "--exact",
            &test,
            "--include-ignored",
            "--nocapture",
            "--quiet",
        ])
        .env(CASE, format!("{call} {host}"))
        .env("RUST_BACKTRACE", "0")
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout).replacen("\nrunning 1 test\n", "", 1);
    let stderr = String::from_utf8_lossy(&output.stderr);
    if output.status.success() && stderr.contains(PASSED) {
        print!("{stdout}");
        return None;
    }
    let lines = stdout
        .lines()
        .chain(stderr.lines())
        .filter(|line| !line.is_empty() && !line.contains("RUST_BACKTRACE"));
    Some(lines.fold(format!("on {host}:"), |text, line| text + "\n    " + line))
}
