//! What `runner` answers: one line of JSON.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize};

/// The report format that this release writes.
pub const VERSION: u32 = 1;

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The command ended by itself; `exit_code` is set.
    Exited,
    /// The command was ended by a signal; `signal` is set.
    Signaled,
    /// It passed `--timeout` or `--fair-timeout`.
    Timeout,
    /// It passed `--cpu`.
    CpuLimit,
    /// It passed `--memory`.
    MemoryLimit,
    /// It passed `--max-output`.
    OutputLimit,
    /// It passed `--max-processes`.
    ProcessLimit,
    /// It passed `--max-file-size`.
    FileSizeLimit,
    /// `runner` got SIGTERM, SIGINT or SIGHUP, and ended the run.
    Cancelled,
    /// The command was not found, or is not executable.
    StartFailed,
    /// `runner` refused or failed. Never the student's fault.
    SandboxError,
    /// It passed `--max-disk`.
    DiskLimit,
    /// Under `--typed`, it waited for input and no line was left.
    WaitingForInput,
}

/// A mechanism that keeps a promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Layer {
    Uid,
    Permissions,
    Mounts,
    Landlock,
    Seccomp,
    Namespace,
    Subreaper,
}

/// The layers that were really applied, for each promise.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Isolation {
    pub files: Vec<Layer>,
    pub network: Vec<Layer>,
    pub processes: Vec<Layer>,
}

/// The exact bytes that the command wrote to one stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stream(pub Vec<u8>);

impl Stream {
    /// The bytes as text, with replacement characters for those that are not UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

/// The same text as [`Stream::text`], without a copy that could be three times the size.
impl fmt::Display for Stream {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            out.write_str(chunk.valid())?;
            if !chunk.invalid().is_empty() {
                out.write_str("\u{fffd}")?;
            }
        }
        Ok(())
    }
}

/// The outcome of one run. Its JSON form is [`Json`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    pub status: Status,
    pub exit_code: Option<i32>,
    pub signal: Option<String>,
    pub message: String,
    pub stdout: Stream,
    pub stderr: Stream,
    pub waits: Option<Vec<usize>>,
    pub wall_ms: f64,
    pub waited_ms: Option<f64>,
    pub cpu_ms: f64,
    pub peak_memory_bytes: u64,
    pub isolation: Isolation,
    pub warnings: Vec<String>,
}

/// An error without the number that Rust adds to the system's words, as in `Permission denied (os error 13)`.
#[doc(hidden)]
pub fn in_words(error: impl std::fmt::Display) -> String {
    let text = error.to_string();
    let words = text.split_once(" (os error ").and_then(|(before, rest)| {
        let (_, after) = rest.split_once(')')?;
        Some(format!("{before}{after}"))
    });
    words.unwrap_or(text)
}

impl Report {
    /// A report with no output, measurements or layers yet.
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            status,
            exit_code: None,
            signal: None,
            message: message.into(),
            stdout: Stream::default(),
            stderr: Stream::default(),
            waits: None,
            wall_ms: 0.0,
            waited_ms: None,
            cpu_ms: 0.0,
            peak_memory_bytes: 0,
            isolation: Isolation::default(),
            warnings: Vec::new(),
        }
    }

    /// Where its error messages are: under `--typed`, in the transcript.
    pub fn error_output(&self) -> &Stream {
        match self.waits {
            Some(_) => &self.stdout,
            None => &self.stderr,
        }
    }
}

/// The report of one run of `runner`. Later releases may add fields.
#[derive(Deserialize)]
#[cfg_attr(
    feature = "schemars",
    derive(schemars::JsonSchema),
    schemars(title = "runner report")
)]
pub struct Json {
    /// The version of this format.
    version: u32,
    status: Status,
    /// The command's exit code, when `status` is `exited`.
    exit_code: Option<i32>,
    /// The signal's name, such as `SIGSEGV`, when `status` is `signaled`.
    signal: Option<String>,
    /// What happened and its usual cause: for the student or, with `sandbox_error`, for staff.
    message: String,
    /// Standard output, with replacement characters for bytes that are not UTF-8.
    stdout: String,
    /// The exact bytes of standard output. Present only when they are not UTF-8.
    stdout_base64: Option<String>,
    /// Standard error, like `stdout`.
    stderr: String,
    /// The exact bytes of standard error. Present only when they are not UTF-8.
    stderr_base64: Option<String>,
    /// The offsets in the bytes of `stdout` at which it waited for input. Present only with `--typed`.
    waits: Option<Vec<usize>>,
    /// Milliseconds from the command's start to its end.
    wall_ms: f64,
    /// How much of that it spent waiting for a core. Present only with `--fair-timeout`.
    waited_ms: Option<f64>,
    /// Milliseconds of CPU time, user and system, of all its processes.
    cpu_ms: f64,
    /// The most memory that its processes were seen to use at once.
    peak_memory_bytes: u64,
    isolation: Isolation,
    /// What staff should know about this run.
    warnings: Vec<String>,
}

impl TryFrom<Json> for Report {
    type Error = String;

    fn try_from(json: Json) -> Result<Self, String> {
        if json.version != VERSION {
            return Err(format!(
                "the report has version {}, not {VERSION}",
                json.version
            ));
        }
        let stream = |text: String, exact: Option<String>| match exact {
            Some(encoded) => STANDARD
                .decode(encoded)
                .map(Stream)
                .map_err(|error| error.to_string()),
            None => Ok(Stream(text.into_bytes())),
        };
        Ok(Self {
            status: json.status,
            exit_code: json.exit_code,
            signal: json.signal,
            message: json.message,
            stdout: stream(json.stdout, json.stdout_base64)?,
            stderr: stream(json.stderr, json.stderr_base64)?,
            waits: json.waits,
            wall_ms: json.wall_ms,
            waited_ms: json.waited_ms,
            cpu_ms: json.cpu_ms,
            peak_memory_bytes: json.peak_memory_bytes,
            isolation: json.isolation,
            warnings: json.warnings,
        })
    }
}

/// Skips a stream's text, which can be three times its size, where its exact bytes came first.
impl<'de> Deserialize<'de> for Report {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields)
    }
}

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Report;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a report")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Report, A::Error> {
        let mut fields = serde_json::Map::new();
        while let Some(name) = map.next_key::<String>()? {
            let is_known = fields
                .get(&format!("{name}_base64"))
                .is_some_and(serde_json::Value::is_string);
            let value = if is_known {
                map.next_value().map(|IgnoredAny| "".into())
            } else {
                map.next_value()
            }?;
            fields.insert(name, value);
        }
        Json::deserialize(fields)
            .map_err(Error::custom)?
            .try_into()
            .map_err(Error::custom)
    }
}

/// Written by hand, so that the output is streamed and never held a second time.
impl Serialize for Report {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("version", &VERSION)?;
        map.serialize_entry("status", &self.status)?;
        map.serialize_entry("exit_code", &self.exit_code)?;
        map.serialize_entry("signal", &self.signal)?;
        map.serialize_entry("message", &self.message)?;
        for (name, exact_name, stream) in [
            ("stdout", "stdout_base64", &self.stdout),
            ("stderr", "stderr_base64", &self.stderr),
        ] {
            if let Ok(text) = str::from_utf8(&stream.0) {
                map.serialize_entry(name, text)?;
            } else {
                let exact = Base64Display::new(&stream.0, &STANDARD);
                map.serialize_entry(exact_name, &format_args!("{exact}"))?;
                map.serialize_entry(name, &format_args!("{stream}"))?;
            }
        }
        if let Some(waits) = &self.waits {
            map.serialize_entry("waits", waits)?;
        }
        map.serialize_entry("wall_ms", &self.wall_ms)?;
        if let Some(waited) = self.waited_ms {
            map.serialize_entry("waited_ms", &waited)?;
        }
        map.serialize_entry("cpu_ms", &self.cpu_ms)?;
        map.serialize_entry("peak_memory_bytes", &self.peak_memory_bytes)?;
        map.serialize_entry("isolation", &self.isolation)?;
        map.serialize_entry("warnings", &self.warnings)?;
        map.end()
    }
}
