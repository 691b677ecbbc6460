//! The grader repository's `configuration.yml`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use runner::{Net, Time};
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::log;
use crate::model::options::{Limits, with_limits};
use crate::support::error::{Error, Result};
use crate::support::files::read_staff_text;
use crate::support::yaml;

const GRADE_TIMEOUT: Time = Time(Some(Duration::from_secs(600)));

/// A program and its arguments, before expansion. Never empty.
#[derive(Debug, PartialEq)]
pub struct Argv(pub Vec<String>);

with_limits! {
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
        pub net: Option<Net>,
        #[serde(default, deserialize_with = "list")]
        pub env: Vec<String>,
        #[serde(default, deserialize_with = "list")]
        pub ro: Vec<String>,
        #[serde(flatten)]
        unknown: BTreeMap<String, IgnoredAny>,
    }
}

/// A near miss of one of these is an error. Of a later key it is only a warning, since it may be a course's own.
const VERSION_1_KEYS: &[&str] = &[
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
            .find(|key| VERSION_1_KEYS.contains(&key.as_str()))
        {
            return Err(Error::Invalid(format!(
                "{}: indent {key}, so that it is under grader:",
                place(key)
            )));
        }
        for key in grader.unknown.keys() {
            match yaml::likely_key(key, VERSION_1_KEYS) {
                Some(meant) => {
                    return Err(Error::Invalid(format!(
                        "{}: unknown key {key}; did you mean {meant}?",
                        place(key)
                    )));
                }
                None => {
                    let hint = yaml::likely_key(key, Limits::KEYS)
                        .map(|meant| format!("; did you mean {meant}?"));
                    log(format_args!(
                        "warning: {}: ignoring the unknown key {key}{}",
                        place(key),
                        hint.unwrap_or_default()
                    ));
                }
            }
        }
        let limited = grader.limits() != Limits::default();
        if !grader.is_sandboxed() && (limited || grader.net.is_some_and(|net| net != Net::Host)) {
            return Err(Error::Invalid(format!(
                "{}: net, memory and the other limits do nothing with sandbox: false; \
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
