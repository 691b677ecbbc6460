//! `grader autograd`, against a real broker, sshd and container.

mod image;
mod job;
mod repository;
mod serve;
mod test_host;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use e2e::{Call, Json, Value, World};

const ROOT: &str = "/opt/autograd";
const JOB: &str = r#"{"gid": "g1", "submission": {"submittedAnswer": {"code": "é"}}}"#;

fn autograd(w: &World, action: &str) -> Call {
    w.call(&["grader", "autograd", action])
        .env("AUTOGRAD_ROOT", ROOT)
}

/// A grader repository's `configuration.yml`, with these lines under `grader:`.
fn configuration(lines: &[&str]) -> String {
    lines
        .iter()
        .fold("grader:\n".into(), |text, line| format!("{text}  {line}\n"))
}

fn grade(w: &World, lines: &[&str]) -> Json {
    w.write(
        format!("{ROOT}/_grader/configuration.yml"),
        configuration(lines),
    );
    autograd(w, "job").input(JOB).json()
}

fn feedback_bytes(result: &Value) -> Vec<u8> {
    STANDARD
        .decode(result["grading"]["feedback"].as_str().unwrap_or_default())
        .unwrap()
}

fn feedback(result: &Value) -> String {
    String::from_utf8_lossy(&feedback_bytes(result)).into_owned()
}

fn job_folders(w: &World, root: &str) -> Vec<String> {
    w.list(root)
        .into_iter()
        .filter(|name| name.starts_with("job_"))
        .collect()
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in:\n{text}");
}
