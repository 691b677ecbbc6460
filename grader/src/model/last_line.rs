//! `{"passed": 2, "total": 3, "times": [1.5]}`: how a test script sums itself up, on its last line.

use serde::{Deserialize, Serialize};

use crate::support::text;

const LONGEST: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastLine {
    pub passed: u32,
    pub total: u32,
    /// In milliseconds.
    #[serde(default)]
    pub times: Vec<f64>,
}

impl LastLine {
    /// The last line of `stdout` that is not blank.
    pub fn find(stdout: &[u8]) -> &[u8] {
        stdout
            .trim_ascii_end()
            .rsplit(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default()
            .trim_ascii()
    }

    /// Reads the last line of `stdout`. The error is a sentence for the student.
    pub fn parse(stdout: &[u8]) -> Result<Self, String> {
        let line = Self::find(stdout);
        let unreadable = |cause: &str| {
            format!(
                "The last line of the output is not a result such as {{\"passed\": 2, \"total\": 3, \"times\": [1.5]}}: {cause}."
            )
        };
        if line.is_empty() {
            return Err(unreadable("there was no output"));
        } else if !line.starts_with(b"{") || line.len() > LONGEST {
            return Err(unreadable(&format!("it is `{}`", text::brief(line, 80))));
        }
        let parsed: Self = serde_json::from_slice(line)
            .map_err(|cause| unreadable(&text::brief(cause.to_string(), 120)))?;
        if parsed.passed > parsed.total {
            Err(unreadable("`passed` is more than `total`"))
        } else if parsed.times.iter().any(|time| !(0.0..1e15).contains(time)) {
            Err(unreadable("one of its times is negative or far too large"))
        } else {
            Ok(parsed)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_last_line_among_noise() {
        let parsed = LastLine::parse(
            b"debug: {\xff\n {\"passed\": 1, \"total\": 2, \"times\": [3], \"x\": 0}\r\n\n",
        );
        assert_eq!(
            parsed,
            Ok(LastLine {
                passed: 1,
                total: 2,
                times: vec![3.0]
            })
        );
    }

    #[test]
    fn refuses_what_is_no_result() {
        let lines = [
            "",
            "42",
            "[1,2,[]]",
            r#"{"passed":3,"total":2}"#,
            r#"{"passed":-1,"total":2}"#,
            r#"{"total":2}"#,
        ];
        for line in lines
            .into_iter()
            .chain([r#"{"passed":1,"total":2,"times":[-1]}"#])
        {
            assert!(LastLine::parse(line.as_bytes()).is_err(), "{line}");
        }
    }
}
