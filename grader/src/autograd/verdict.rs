//! Which exit codes are scores.

use std::ffi::OsString;
use std::path::Path;

use runner::signals;

use crate::support::error::{Error, Result};

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Score(u8),
    /// The command crashed or hit a limit, most likely because of the submission. Says what happened.
    Aborted(String),
}

/// Shells, `timeout` and `runner` report a failure by exit code, and Python reports one as 1.
///
/// The submission can print anything, so no fault rests on `output`. `is_malformed` looks at staff's own script.
pub fn of_exit(
    code: u8,
    max_score: Option<u8>,
    words: &[OsString],
    output: &[u8],
    is_malformed: impl Fn() -> bool,
) -> Result<Verdict> {
    if code == 1 && is_uncaught_exception(words, output) {
        return Ok(Verdict::Aborted(
            "The grade command crashed with the Python error shown above.".into(),
        ));
    }
    if code == 2 && is_malformed() {
        return Err(Error::Fault(
            "The grade command's script has the syntax error shown above.".into(),
        ));
    }
    let is_score = max_score.map_or(!matches!(code, 124..=127 | 129..=159), |max| code <= max);
    if is_score {
        return Ok(Verdict::Score(code));
    }
    let ended = format!("The grade command ended with exit code {code}");
    let fix = match max_score {
        Some(max) => format!("(It is not a score, because max_score is {max}.)"),
        None => "(If it was meant as a score, the course staff must set max_score.)".into(),
    };
    let fault = |cause: &str| {
        Err(Error::Fault(format!(
            "{ended}, which means that {cause}. {fix}"
        )))
    };
    match code {
        124 => Ok(Verdict::Aborted(format!(
            "{ended}, which means that a program timed out or hit a limit. {fix}"
        ))),
        125 => fault("a program such as runner could not do its work"),
        126 => fault("a command was not executable"),
        127 => fault("a command was not found"),
        129..=159 => {
            let crash = signals::explain(i32::from(code) - 128);
            Ok(Verdict::Aborted(format!(
                "{ended}, which means that a signal ended a program. {crash} {fix}"
            )))
        }
        _ => Err(Error::Fault(format!("{ended}. {fix}"))),
    }
}

/// Whether a traceback starts in the command's own script. One that the script merely shows starts elsewhere.
fn is_uncaught_exception(words: &[OsString], output: &[u8]) -> bool {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let is_own = |file: &str| {
        let mut parts = words.iter().flat_map(|word| word.split_whitespace());
        match file {
            "<string>" => {
                parts.any(|part| part.contains("python")) && parts.any(|part| part == "-c")
            }
            _ => parts.any(|part| Path::new(part).file_name() == Path::new(file).file_name()),
        }
    };
    String::from_utf8_lossy(output).lines().any(|line| {
        let frame = line
            .strip_prefix("  File \"")
            .and_then(|rest| rest.split_once("\", line "));
        // A syntax error's frame has no function name.
        frame.is_some_and(|(file, rest)| {
            (rest.ends_with("in <module>") || !rest.contains(',')) && is_own(file)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_its_own_score_or_none() {
        for code in 0..=255 {
            let is_score = |max| matches!(of_exit(code, max, &[], b"", || false), Ok(Verdict::Score(score)) if score == code);
            assert_eq!(
                is_score(None),
                code < 124 || code == 128 || code > 159,
                "{code}"
            );
            for max in [0, 100, 150, 255] {
                assert_eq!(is_score(Some(max)), code <= max, "{code} of {max}");
            }
        }
    }

    #[test]
    fn only_the_script_s_own_traceback_is_a_crash() {
        let words = ["python3".into(), "grade.py".into()];
        for (frame, is_crash) in [
            ("  File \"/j/grade.py\", line 9, in <module>", true),
            ("  File \"/j/grade.py\", line 9", true),
            ("  File \"/j/grade.py\", line 9, in test_sum", false),
            ("  File \"/j/answer.py\", line 9, in <module>", false),
            ("  File \"<string>\", line 1, in <module>", false),
        ] {
            assert_eq!(
                of_exit(1, None, &words, frame.as_bytes(), || false).unwrap() != Verdict::Score(1),
                is_crash,
                "{frame}"
            );
            assert_eq!(
                of_exit(2, None, &words, frame.as_bytes(), || false).unwrap(),
                Verdict::Score(2)
            );
        }
    }
}
