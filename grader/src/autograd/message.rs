//! The three JSON messages: job, started and result.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::json;

use crate::support::error::{Context, Error, Result};

/// RabbitMQ 3's own default limit. RabbitMQ 4's is 16 MiB, and can be raised.
pub const MAX_JOB_BYTES: usize = 128 << 20;

pub struct Job<'a> {
    pub gid: String,
    /// The message as it came, less a byte order mark.
    pub json: &'a [u8],
}

impl<'a> Job<'a> {
    pub fn parse(message: &'a [u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            gid: String,
        }
        const SHAPE: &str = r#"a job must be a JSON object with a "gid" string"#;
        if message.len() > MAX_JOB_BYTES {
            return Err(Error::Invalid(format!(
                "a job may have at most {} MiB",
                MAX_JOB_BYTES >> 20
            )));
        }
        let json = message
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(message);
        // serde would also take an array for a struct.
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(Error::Invalid(SHAPE.into()));
        }
        let Head { gid } = serde_json::from_slice(json).or_invalid(SHAPE)?;
        Ok(Self { gid, json })
    }

    pub fn started(&self) -> String {
        json!({ "gid": self.gid, "time": format!("{:.0}", jiff::Timestamp::now()) }).to_string()
    }

    pub fn graded(&self, score: u8, output: Vec<u8>) -> String {
        self.result(score, output, None)
    }

    pub fn aborted(&self, reason: &str, output: Vec<u8>) -> String {
        self.result(
            0,
            with_note(output, reason, "Grading did not finish, so the score is 0."),
            None,
        )
    }

    /// The protocol has no result without a score, so the feedback and `error` say that this one is none.
    pub fn failed(&self, error: &Error, output: Vec<u8>) -> String {
        let meaning = "This submission was NOT graded: its 0 is not a grade. Please show this to the course staff.";
        self.result(
            0,
            with_note(output, &error.to_string(), meaning),
            Some(error),
        )
    }

    fn result(&self, score: u8, feedback: Vec<u8>, error: Option<&Error>) -> String {
        let mut grading = json!({ "score": score, "feedback": (!feedback.is_empty()).then(|| STANDARD.encode(feedback)) });
        if let Some(error) = error {
            grading["error"] = error.to_string().into();
        }
        json!({ "gid": self.gid, "grading": grading }).to_string()
    }
}

/// Ends `output` with what happened, unless `runner` has just said so there, and what that means.
fn with_note(mut output: Vec<u8>, event: &str, meaning: &str) -> Vec<u8> {
    if !output.trim_ascii_end().ends_with(event.as_bytes()) {
        let gap = if output.is_empty() { "" } else { "\n" };
        output.extend(format!("{gap}{event}\n").bytes());
    }
    output.extend(format!("{meaning}\n").bytes());
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_object_with_a_gid_is_a_job() {
        for message in [
            "",
            "{",
            "null",
            "[\"g\"]",
            "{}",
            r#"{"gid":7}"#,
            r#"{"gid":null}"#,
            r#"{"gid":"g"} x"#,
        ] {
            assert!(
                matches!(Job::parse(message.as_bytes()), Err(Error::Invalid(_))),
                "{message}"
            );
        }
    }

    #[test]
    fn nothing_in_the_submission_makes_a_job_malformed() {
        let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
        for answer in [deep.as_bytes(), br#""\ud800""#, b"\"\xff\"", b"1e999"] {
            let message = [
                b"\xef\xbb\xbf\r\n{\"submission\":",
                answer,
                br#","gid":"g"}"#,
            ]
            .concat();
            let job = Job::parse(&message).unwrap();
            assert_eq!((job.gid.as_str(), job.json), ("g", &message[3..]));
        }
    }

    #[test]
    fn feedback_is_base64_or_null() {
        let job = Job::parse(br#"{"gid":"g"}"#).unwrap();
        assert_eq!(
            job.graded(3, vec![0xff]),
            r#"{"gid":"g","grading":{"score":3,"feedback":"/w=="}}"#
        );
        assert_eq!(
            job.graded(0, vec![]),
            r#"{"gid":"g","grading":{"score":0,"feedback":null}}"#
        );
    }
}
