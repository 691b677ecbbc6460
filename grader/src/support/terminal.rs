//! Standard output and standard error.

use std::io::{ErrorKind, IsTerminal, Write};

use super::error::{Context, Result};

pub fn wants_colour() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    std::io::stdout().is_terminal()
        && !is_set("NO_COLOR")
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// A reader that stops early, as `head` does, is no fault.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.or_fault("cannot print the results"),
    }
}

/// Writes to standard error in one piece, whatever other threads print. Nothing depends on its being read.
pub fn tell(text: &str) {
    _ = std::io::stderr().lock().write_all(text.as_bytes());
}
