//! The program's entry. Rust's own would spend a twentieth of a short run on a handler for stack overflows.

use std::os::fd::{AsRawFd, IntoRawFd};

use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

#[unsafe(no_mangle)]
extern "C" fn main() -> libc::c_int {
    // As Rust's does: a stream that the caller closed must not become the next file that runner opens.
    while let Ok(null) = open("/dev/null", OFlag::O_RDWR, Mode::empty()) {
        if null.as_raw_fd() > 2 {
            break;
        }
        let _ = null.into_raw_fd();
    }
    crate::run().into()
}
