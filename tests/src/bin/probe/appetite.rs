//! Uses memory, time, processes and folders, each up to a stated bound.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{self, Read};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use e2e::sys::{self, attempts};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::setsid;

use crate::number;

/// How long anything waits to be killed.
const LINGER: Duration = Duration::from_secs(100);

/// Carries out steps such as `memory 40 children 3 linger`, in order, keeping what each took.
pub fn indulge(mut steps: &[&str]) -> io::Result<()> {
    let (mut held, mut files) = (Vec::new(), Vec::new());
    while let [step, rest @ ..] = steps {
        steps = rest;
        let mut amount = || number::<usize>(steps.split_off_first().expect("an amount"));
        match *step {
            "memory" => held.push(black_box(vec![1_u8; amount() << 20])),
            "segments" => {
                (0..amount()).try_for_each(|_| attempts::fill_shared(None, 1 << 20, false))?
            }
            "mapped-segment" => attempts::fill_shared(None, amount() << 20, true)?,
            "memfd" | "mapped-memfd" => {
                files.push(File::from(memfd_create(c"probe", MFdFlags::empty())?));
                attempts::fill_shared(files.last(), amount() << 20, *step != "memfd")?;
            }
            "mapped-shm" => {
                files.push(new_file("/dev/shm/probe")?);
                attempts::fill_shared(files.last(), amount() << 20, true)?;
            }
            "unlinked" => {
                files.push(new_file("unlinked")?);
                fs::remove_file("unlinked")?;
                attempts::fill_shared(files.last(), amount() << 20, false)?;
            }
            "deadlock" => deadlock(),
            "address-space" => _ = attempts::reserve(amount() << 20)?,
            "cpu" => spin(Duration::from_millis(amount() as u64))?,
            "threads" => (0..amount())
                .for_each(|_| drop(thread::Builder::new().stack_size(1 << 16).spawn(linger))),
            "children" => {
                (0..amount()).for_each(|_| _ = sys::fork(|| setsid().is_ok() && linger()))
            }
            "doublings" => double(amount()),
            "hops" => hop(amount()),
            "depth" => dig(amount(), false)?,
            "comb" => dig(amount(), true)?,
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

fn new_file(path: &str) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create_new(true)
        .open(path)
}

/// Waits for a thread that waits for a lock of this one's.
fn deadlock() {
    let lock = std::sync::Mutex::new(());
    let _held = lock.lock();
    thread::scope(|scope| _ = scope.spawn(|| drop(lock.lock())));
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
        if left == 0 || began.elapsed() > LINGER {
            linger()
        } else {
            sys::fork(|| onwards(left - 1, began)).is_ok()
        }
    }
    let _ = sys::fork(|| onwards(times, Instant::now()));
}

/// Nests folders, with a file at the bottom. With `teeth`, a walk has to come back to each level.
fn dig(depth: usize, teeth: bool) -> io::Result<()> {
    for _ in 0..depth {
        if teeth { &["a", "d", "z"][..] } else { &["d"] }
            .iter()
            .try_for_each(fs::create_dir)?;
        nix::unistd::chdir("d")?;
    }
    fs::write("bottom", "")
}
