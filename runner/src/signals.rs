//! Signals, by name and in a first-year student's words.

use nix::sys::signal::Signal;

/// The kernel's first real-time signal. The C library keeps two for itself, and `kill -l` counts from 34.
const FIRST_REAL_TIME: i32 = 34;

/// `SIGSEGV` for 11, `SIGRTMIN+1` for 35.
pub fn name(number: i32) -> String {
    match (Signal::try_from(number), number - FIRST_REAL_TIME) {
        (Ok(signal), _) => signal.as_str().into(),
        (_, 0) => "SIGRTMIN".into(),
        (_, offset @ 1..) => format!("SIGRTMIN+{offset}"),
        _ => format!("SIG{number}"),
    }
}

/// What happened to a program that this signal ended, and the usual cause.
pub fn explain(number: i32) -> String {
    let (event, cause) = match number {
        libc::SIGSEGV => (
            "crashed with a segmentation fault",
            "it used memory that it does not own. Look for a null or uninitialised pointer, an index past the end of an array, memory used after it was freed, or recursion that never stops",
        ),
        libc::SIGABRT => (
            "aborted",
            "it stopped itself. Look in its error output for a failed assert, an uncaught exception, a double free or a buffer overflow",
        ),
        libc::SIGBUS => (
            "crashed with a bus error",
            "it used an address that cannot be reached. Look for a wild or misaligned pointer, or a read past the end of a mapped file",
        ),
        libc::SIGILL => (
            "crashed on an illegal instruction",
            "it ran something that is not valid code. Look for a function that ends without returning its value, a bad function pointer, or an overwritten stack",
        ),
        libc::SIGFPE => (
            "crashed with an arithmetic error",
            "this is nearly always an integer division or remainder (/ or %) by zero",
        ),
        libc::SIGTRAP => (
            "hit a trap",
            "it reached a breakpoint, or a check that the compiler put in for undefined behaviour",
        ),
        libc::SIGPIPE => (
            "wrote to a broken pipe",
            "the other end of a pipe or socket had already been closed. Check that its reader is still running",
        ),
        libc::SIGKILL => (
            "was killed",
            "either one of its own processes sent that signal, or the machine ran out of memory. Look for a call of kill, or for memory that grows without end",
        ),
        libc::SIGALRM | libc::SIGVTALRM | libc::SIGPROF => (
            "was ended by its own timer",
            "an alarm went off, and there was no handler for it",
        ),
        libc::SIGXCPU => (
            "used up its CPU time",
            "look for a loop that never ends, or an algorithm that is too slow",
        ),
        libc::SIGXFSZ => (
            "wrote a file that grew too large",
            "look for a loop that writes without end",
        ),
        libc::SIGSYS => (
            "made a system call that is not available",
            "check that it was built for this machine",
        ),
        libc::SIGINT => (
            "was interrupted",
            "this is what Ctrl-C sends. Here it usually comes from the program's own call of kill or raise",
        ),
        libc::SIGTERM => (
            "was terminated",
            "something asked it to stop, usually its own call of kill or raise",
        ),
        _ => (
            "was ended by a signal",
            "it had no handler for it. The signal usually comes from the program's own call of kill or raise",
        ),
    };
    format!("The program {event} ({}): {cause}.", name(number))
}
