//! Work on many bytes takes turns, so that memory does not grow with the number of workers.

use std::cell::Cell;
use std::sync::Mutex;
use std::thread;

/// Work on more bytes than this waits its turn.
pub const LIGHT: u64 = 256 << 10;

/// Does `work`, which handles this many `bytes`. If they are many, no other such work runs meanwhile.
pub fn heavy_if<T: Send>(bytes: u64, work: impl FnOnce() -> T + Send) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    thread_local!(static HAS_TURN: Cell<bool> = const { Cell::new(false) });
    if bytes <= LIGHT || HAS_TURN.get() {
        return work();
    }
    let _turn = TURN.lock();
    // The C library keeps freed memory in the arena of the thread that used it. A thread that ends hands its arena to
    // the next one, so all large work shares one.
    thread::scope(|scope| {
        let thread = scope.spawn(|| {
            HAS_TURN.set(true);
            work()
        });
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
