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

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, ..crate::seeded() })]

        #[test]
        fn a_shell_reads_back_any_word_and_a_terminal_obeys_none(
            words in prop::collection::vec(prop::collection::vec(
                prop_oneof![1..=255u8, prop::sample::select(&b"\n\t\\%'\"`$!-() 1\x1b"[..])], 0..8), 1..30),
        ) {
            let quoted: Vec<_> = words.iter().map(|word| pasteable(OsStr::from_bytes(word))).collect();
            let line = format!("printf '%s\\0' {}", quoted.join(" "));
            prop_assert!(line.chars().all(|c| c == '\n' || !c.is_control()));
            let wanted: Vec<u8> = words.iter().flat_map(|word| [word, &b"\0"[..]].concat()).collect();
            for shell in ["sh", "bash"] {
                let printed = std::process::Command::new(shell).args(["-c", &line]).output().unwrap().stdout;
                prop_assert_eq!(&printed, &wanted, "{}", line);
            }
        }
    }
}
