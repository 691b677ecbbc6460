//! Uses memory, time, processes and folders, each up to a stated bound.

use std::fs;
use std::hint::black_box;
use std::io::{self, Read};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use e2e::sys::{self, attempts};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::setsid;

use crate::number;

/// How long anything waits to be killed.
const LINGER: Duration = Duration::from_secs(100);

/// Carries out steps such as `memory 40 children 3 linger`, in order, keeping what each took.
pub fn indulge(mut steps: &[&str]) -> io::Result<()> {
    let mut held = Vec::new();
    while let [step, rest @ ..] = steps {
        steps = rest;
        let mut amount = || number::<usize>(steps.split_off_first().expect("an amount"));
        match *step {
            "memory" => held.push(black_box(vec![1_u8; amount() << 20])),
            "address-space" => _ = attempts::reserve(amount() << 20)?,
            "cpu" => spin(Duration::from_millis(amount() as u64))?,
            "threads" => (0..amount()).for_each(|_| drop(thread::Builder::new().stack_size(1 << 16).spawn(linger))),
            "children" => (0..amount()).for_each(|_| _ = sys::fork(|| setsid().is_ok() && linger())),
            "doublings" => double(amount()),
            "hops" => hop(amount()),
            "depth" => dig(amount())?,
            "pause" => sleep(Duration::from_millis(amount() as u64)),
            "input" => _ = io::stdin().read_to_end(&mut Vec::new())?,
            "ready" => fs::write("ready", "")?,
            "linger" => _ = linger(),
            "first-thread-ends" => sys::end_thread(),
            _ => panic!("no such step: {step}"),
        }
    }
    Ok(())
}

fn linger() -> bool {
    sleep(LINGER);
    true
}

fn spin(time: Duration) -> io::Result<()> {
    while Duration::from(clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)?) < time {
        black_box((0..10_000_u64).map(black_box).sum::<u64>());
    }
    Ok(())
}

/// A fork bomb that stops at 2^`times` processes.
fn double(times: usize) {
    for left in (0..times).rev() {
        let _ = sys::fork(|| {
            double(left);
            linger()
        });
    }
}

/// Leaves one process that keeps moving to a new id and session, and then lingers.
fn hop(times: usize) {
    fn onwards(left: usize, began: Instant) -> bool {
        let _ = setsid();
        if left == 0 || began.elapsed() > LINGER { linger() } else { sys::fork(|| onwards(left - 1, began)).is_ok() }
    }
    let _ = sys::fork(|| onwards(times, Instant::now()));
}

/// Nests folders, with a file at the bottom.
fn dig(depth: usize) -> io::Result<()> {
    for _ in 0..depth {
        fs::create_dir("d")?;
        nix::unistd::chdir("d")?;
    }
    fs::write("bottom", "")
}
