//! Ctrl-C and SIGTERM, as a flag that every wait of the main process looks at.
//!
//! SIGHUP is left alone, so that `nohup` works. Without it, a lost terminal leaves SLURM's jobs to the next run.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::{Context, Error, Result};

pub const CHECK: Duration = Duration::from_millis(50);

static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

pub fn listen() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, SIGNAL.clone(), signal as usize)
            .or_fault("cannot handle signals")?;
        signal_hook::flag::register(signal, FLAG.clone()).or_fault("cannot handle signals")?;
    }
    Ok(())
}

pub fn flag() -> &'static AtomicBool {
    &FLAG
}

pub fn requested() -> bool {
    FLAG.load(Ordering::SeqCst)
}

pub fn check() -> Result<()> {
    if requested() {
        Err(Error::Fault("interrupted".into()))
    } else {
        Ok(())
    }
}

/// What a shell reports for a program that the signal ended.
pub fn exit_status() -> u8 {
    128 + SIGNAL.load(Ordering::SeqCst) as u8
}

pub fn sleep(time: Duration) -> Result<()> {
    let began = Instant::now();
    while let Some(left) = time.checked_sub(began.elapsed()) {
        check()?;
        std::thread::sleep(left.min(CHECK));
    }
    check()
}
