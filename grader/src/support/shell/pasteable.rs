//! Words of a command that is printed for someone to paste into a shell.

use std::ffi::OsStr;
use std::fmt::Write;

use super::quoted;
use crate::support::text;

/// `word` as any POSIX shell reads it back, with no character that a terminal would obey or hide. It takes one line,
/// unless it ends in a newline, which a shell would drop from the output of `printf`.
pub fn pasteable(word: impl AsRef<OsStr>) -> String {
    let bytes = word.as_ref().as_encoded_bytes();
    if text::one_line(bytes).as_bytes() == bytes {
        return quoted(word);
    }
    let newlines = bytes.iter().rev().take_while(|it| **it == b'\n').count();
    let mut format = String::new();
    for (at, &byte) in bytes[..bytes.len() - newlines].iter().enumerate() {
        match byte {
            b'\n' => format.push_str(r"\n"),
            b'\\' => format.push_str(r"\\"),
            b'%' => format.push_str("%%"),
            // An interactive shell expands `!`, and a first dash would start an option.
            b' '..=b'~' if !b"'!".contains(&byte) && (at, byte) != (0, b'-') => {
                format.push(byte.into())
            }
            _ => _ = write!(format, "\\{byte:03o}"),
        }
    }
    format!("\"$(printf '{format}'){}\"", "\n".repeat(newlines))
}
