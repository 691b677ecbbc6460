//! autograd's two files named `configuration.yml`: the grader repository's, and the worker's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lapin::types::ShortString;
use lapin::uri::AMQPUri;
use runner::{Net, Size, Time};
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::log;
use crate::error::{Error, Result};
use crate::files::read_staff_text;
use crate::yaml;

const GRADE_TIMEOUT: Time = Time(Some(Duration::from_secs(600)));

/// A program and its arguments, before expansion. Never empty.
#[derive(Debug, PartialEq)]
pub struct Argv(pub Vec<String>);

#[derive(Deserialize)]
pub struct Grader {
    #[serde(default, deserialize_with = "list")]
    pub init_commands: Vec<Argv>,
    #[serde(default, deserialize_with = "list")]
    pub setup_commands: Vec<Argv>,
    pub grade_command: Argv,
    grade_timeout: Option<Time>,
    #[serde(default, deserialize_with = "list")]
    pub cleanup_commands: Vec<Argv>,
    /// Unset is like `true`, except that a command which seems to need root is refused.
    pub sandbox: Option<bool>,
    pub max_score: Option<u8>,
    #[serde(default, deserialize_with = "crate::load::schema::memory_limit")]
    pub memory: Option<Size>,
    pub max_processes: Option<std::num::NonZeroU16>,
    pub max_file_size: Option<Size>,
    #[serde(default, deserialize_with = "crate::load::schema::disk_limit")]
    pub max_disk: Option<Size>,
    #[serde(default, deserialize_with = "crate::load::schema::stack_size")]
    pub stack: Option<Size>,
    pub net: Option<Net>,
    #[serde(default, deserialize_with = "list")]
    pub env: Vec<String>,
    #[serde(default, deserialize_with = "list")]
    pub ro: Vec<String>,
    #[serde(flatten)]
    unknown: BTreeMap<String, IgnoredAny>,
}

const GRADER_KEYS: &[&str] = &[
    "init_commands",
    "setup_commands",
    "grade_command",
    "grade_timeout",
    "cleanup_commands",
    "sandbox",
    "max_score",
    "memory",
    "max_processes",
    "max_file_size",
    "max_disk",
    "stack",
    "net",
    "env",
    "ro",
];

impl Grader {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &read_staff_text(path)?)
    }

    fn parse(path: &Path, text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            grader: Grader,
            #[serde(flatten)]
            unknown: BTreeMap<String, IgnoredAny>,
        }
        let File { grader, unknown } = yaml::parse(path, text)?;
        let place = |key: &str| {
            let is_here = |line: &str| {
                line.trim_start()
                    .strip_prefix(key)
                    .is_some_and(|rest| rest.starts_with(':'))
            };
            format!(
                "{}:{}",
                path.display(),
                text.lines().position(is_here).unwrap_or(0) + 1
            )
        };
        // autograd ignored unknown keys, so existing files may have some. A near miss, though, loses a stage or a limit.
        if let Some(key) = unknown
            .keys()
            .find(|key| GRADER_KEYS.contains(&key.as_str()))
        {
            return Err(Error::Invalid(format!(
                "{}: indent {key}, so that it is under grader:",
                place(key)
            )));
        }
        for key in grader.unknown.keys() {
            match yaml::likely_key(key, GRADER_KEYS) {
                Some(meant) => {
                    return Err(Error::Invalid(format!(
                        "{}: unknown key {key}; did you mean {meant}?",
                        place(key)
                    )));
                }
                None => log(format_args!(
                    "warning: {}: ignoring the unknown key {key}",
                    place(key)
                )),
            }
        }
        let limited = grader
            .memory
            .or(grader.max_file_size)
            .or(grader.max_disk)
            .or(grader.stack)
            .is_some()
            || grader.max_processes.is_some();
        if !grader.is_sandboxed() && (limited || grader.net.is_some_and(|net| net != Net::Host)) {
            return Err(Error::Invalid(format!(
                "{}: memory, max_processes, max_file_size, max_disk, stack and net do nothing with sandbox: false; \
                 give them to runner in the script",
                place("sandbox")
            )));
        }
        Ok(grader)
    }

    pub fn timeout(&self) -> Time {
        self.grade_timeout.unwrap_or(GRADE_TIMEOUT)
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox != Some(false)
    }
}

/// A key with nothing but comments under it is null.
fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl<'de> Deserialize<'de> for Argv {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Vec::<String>::deserialize(deserializer) {
            Ok(words) if !words.is_empty() => Ok(Self(words)),
            _ => Err(D::Error::custom(
                r#"a command must be a list of words, such as ["make", "all"]"#,
            )),
        }
    }
}

#[derive(Deserialize)]
pub struct Worker {
    pub amqp: Amqp,
    pub grader_repo: Repository,
}

#[derive(Deserialize)]
pub struct Amqp {
    #[serde(deserialize_with = "amqp_url")]
    pub url: AMQPUri,
    #[serde(deserialize_with = "queue_name")]
    pub grading_queue: ShortString,
    #[serde(deserialize_with = "queue_name")]
    pub started_queue: ShortString,
    #[serde(deserialize_with = "queue_name")]
    pub result_queue: ShortString,
}

#[derive(Deserialize)]
pub struct Repository {
    pub repo_url: String,
    pub commit: String,
    pub credentials: Option<Credentials>,
}

/// `public_key` is not needed: ssh derives it.
#[derive(Deserialize)]
pub struct Credentials {
    pub private_key: Option<PathBuf>,
    pub passphrase: Option<String>,
}

impl Worker {
    pub fn read(path: &Path) -> Result<Self> {
        let worker: Self = yaml::read(path)?;
        let Amqp {
            grading_queue,
            started_queue,
            result_queue,
            ..
        } = &worker.amqp;
        if [started_queue, result_queue].contains(&grading_queue) {
            return Err(Error::Invalid(format!(
                "{}: grading_queue must differ from the other two queues, or the worker grades its own messages",
                path.display()
            )));
        }
        Ok(worker)
    }
}

impl Repository {
    pub fn private_key(&self) -> Option<&Path> {
        self.credentials
            .as_ref()?
            .private_key
            .as_deref()
            .filter(|path| !path.as_os_str().is_empty())
    }
}

fn amqp_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AMQPUri, D::Error> {
    let mut url: AMQPUri = String::deserialize(deserializer)?
        .parse()
        .map_err(|cause| {
            D::Error::custom(format!(
                "{cause}; expected amqp://USER:PASSWORD@HOST:PORT/VHOST"
            ))
        })?;
    // The standard reads a final slash as a virtual host with no name. autograd read it as the default one.
    if url.vhost.is_empty() {
        url.vhost = "/".into();
    }
    Ok(url)
}

fn queue_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ShortString, D::Error> {
    let name = ShortString::try_new(String::deserialize(deserializer)?)
        .ok()
        .filter(|name| !name.is_empty());
    name.ok_or_else(|| D::Error::custom("a queue's name must have 1 to 255 bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(keys: &str) -> Result<Grader> {
        Grader::parse(
            Path::new("c.yml"),
            &format!("grader:\n  grade_command: [sleep, 5]\n{keys}"),
        )
    }

    fn error(keys: &str) -> String {
        parse(keys).err().expect("an error").to_string()
    }

    #[test]
    fn null_stages_are_empty_and_a_missing_timeout_is_ten_minutes() {
        for keys in [
            "",
            "  init_commands:\n    # none\n  setup_commands: ~\n  cleanup_commands: null\n  grade_timeout:\n",
        ] {
            let grader = parse(keys).unwrap();
            assert_eq!(
                (&grader.init_commands, &grader.setup_commands),
                (&vec![], &vec![])
            );
            assert_eq!(grader.cleanup_commands, []);
            assert_eq!(grader.timeout().to_string(), "600s");
        }
    }

    #[test]
    fn unquoted_words_keep_their_spelling() {
        let grader = parse("  setup_commands:\n    - [chmod, 0755, 1.10, true, no]\n").unwrap();
        assert_eq!(
            grader.setup_commands[0].0,
            ["chmod", "0755", "1.10", "true", "no"]
        );
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (keys, line, fix) in [
            ("  setup_commands:\n    - make all\n", 4, "list of words"),
            ("  setup_commands:\n    - []\n", 4, "list of words"),
            ("  grade_timeout: 0\n", 3, "more than zero"),
            ("  setup_command: []\n", 3, "did you mean setup_commands?"),
            ("  Sandbox: false\n", 3, "did you mean sandbox?"),
            ("sandbox: false\n", 3, "indent sandbox"),
            ("  sandbox: false\n  memory: 1G\n", 3, "do nothing"),
        ] {
            let error = error(keys);
            assert!(
                error.starts_with(&format!("c.yml:{line}: ")) && error.contains(fix),
                "{keys}: {error}"
            );
        }
    }

    #[test]
    fn keys_of_a_course_s_own_are_ignored() {
        assert!(parse("  course: [cs225]\nnotes: {a: 1}\n").is_ok());
    }
}
