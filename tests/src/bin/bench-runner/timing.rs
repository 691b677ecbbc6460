//! Interleaved rounds, so that a change in the machine's speed falls on every contender alike.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

pub type Contender<'a> = Box<dyn FnMut() -> Duration + 'a>;

/// Wall time from spawn to exit, which must be with `code`.
pub fn timed<'a>(mut command: Command, code: i32) -> Contender<'a> {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Box::new(move || {
        let began = Instant::now();
        let status = command.status().unwrap();
        let took = began.elapsed();
        assert_eq!(status.code(), Some(code), "{command:?}");
        took
    })
}

/// The CPU time of all the processes that `contender` starts, instead of its wall time.
pub fn cpu_time<'a>(mut contender: Contender<'a>) -> Contender<'a> {
    let so_far = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
        Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64)
    };
    Box::new(move || {
        let before = so_far();
        contender();
        so_far() - before
    })
}

/// Each contender's median, in milliseconds. Each round has a new order, because one leaves the caches cold for the next.
pub fn medians(rounds: usize, contenders: &mut [Contender]) -> Vec<f64> {
    let mut times = vec![Vec::new(); contenders.len()];
    for round in 0..rounds {
        let mut order: Vec<usize> = (0..contenders.len()).collect();
        order.sort_by_key(|index| {
            BuildHasherDefault::<DefaultHasher>::new().hash_one((round, index))
        });
        for index in order {
            times[index].push(contenders[index]().as_secs_f64() * 1000.0);
        }
    }
    times.into_iter().map(median).collect()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
