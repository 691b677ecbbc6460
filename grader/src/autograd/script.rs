//! What a grade command's words and script show about its needs.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::log;
use crate::error::{Context, Error, Result};

const INTERPRETERS: [&str; 14] = [
    "sh", "bash", "dash", "zsh", "ksh", "env", "python", "pypy", "perl", "ruby", "node", "php",
    "java", "Rscript",
];
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// The program, and the script if that is an interpreter: the words that name code, not data.
fn code(words: &[OsString]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut is_inline = false;
    for word in words {
        let text = word.to_string_lossy();
        if text.starts_with('-') || (!is_inline && text.contains('=')) {
            is_inline = text.starts_with('-') && text.ends_with('c');
            continue;
        }
        if is_inline {
            let inner = shlex::split(&text)
                .unwrap_or_default()
                .into_iter()
                .skip_while(|word| word == "exec");
            found.extend(code(&inner.map(OsString::from).collect::<Vec<_>>()));
            break;
        }
        found.push(word.into());
        let name = text.rsplit('/').next().unwrap_or_default();
        if !INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
        {
            break;
        }
    }
    found
}

/// The command's own file, if it is in the repository. Other files that it names, such as answers, are not its own.
pub fn own_files(words: &[OsString], directory: &Path, repository: &Path) -> Vec<PathBuf> {
    let repository = fs::canonicalize(repository).unwrap_or_else(|_| repository.into());
    let files = code(words)
        .into_iter()
        .filter_map(|path| fs::canonicalize(directory.join(path)).ok());
    files
        .filter(|path| path.starts_with(&repository) && path.is_file())
        .collect()
}

/// The script that an interpreter is to run, if there is no such file. Its complaint would exit with a score of 2.
pub fn missing<'a>(words: &'a [OsString], directory: &Path) -> Option<&'a Path> {
    let name = Path::new(words.first()?)
        .file_name()?
        .to_str()?
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let harmless: &[&str] = match name {
        "sh" | "bash" | "dash" => &["-e", "-u", "-x", "-eu", "-ex", "-eux"],
        "python" => &["-u", "-B", "-I"],
        "perl" | "ruby" | "node" => &[],
        _ => return None,
    };
    let script = words[1..]
        .iter()
        .find(|word| !harmless.iter().any(|option| word == option))?;
    (!script.as_encoded_bytes().starts_with(b"-") && !directory.join(script).exists())
        .then(|| Path::new(script))
}

/// Checks a command that may have been written for autograd, which ran it as root with the repository open.
///
/// One that drops root itself is refused: in the sandbox `su` fails, and everyone would get a score of 1.
pub fn check_fit_for_sandbox(words: &[OsString], repository: &Path) -> Result<()> {
    let mut script = Vec::new();
    for path in own_files(words, repository, repository) {
        let read =
            File::open(&path).and_then(|file| file.take(MAX_SCRIPT_BYTES).read_to_end(&mut script));
        read.or_fault(format_args!("cannot read {}", path.display()))?;
    }
    if let Some(tool) =
        user_switch_in(words.join(" ".as_ref()).as_encoded_bytes()).or(user_switch_in(&script))
    {
        return Err(needs_a_choice(&tool));
    }
    let script = String::from_utf8_lossy(&script);
    if script.contains("AUTOGRAD_GRADER_ROOT") || script.contains("/_grader") {
        log(
            "warning: the grade script names the grader repository, which the sandbox closes to it. \
             Copy what it needs in setup_commands, or list that under ro. To end this warning, set sandbox: true.",
        );
    }
    Ok(())
}

fn user_switch_in(text: &[u8]) -> Option<String> {
    // Each is called with an option, so a variable or a word of prose with the same name does not match.
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(concat!(
            r#"(?m-u)^(?:[^#\n]*?[ \t;&|(`"'/])?"#,
            r#"(?:(su|runuser|sudo)["', \t]+(?:[-\w${}]+["', \t]+)?-[a-z]?|(runner)["', \t]+--)"#
        ))
        .expect("a valid pattern")
    });
    CALL.captures(text)
        .map(|found| String::from_utf8_lossy(found.extract::<1>().1[0]).into())
}

/// `su`'s or `runuser`'s complaint, from a script that the grade command called in turn.
pub fn failed_user_switch(output: &[u8]) -> Option<&'static str> {
    let complains = |tool: &str| {
        let lines = output.split(|byte| *byte == b'\n');
        lines
            .map(|line| line.strip_prefix(b"Password: ").unwrap_or(line))
            .any(|line| {
                line.strip_prefix(tool.as_bytes())
                    .is_some_and(|rest| rest.starts_with(b": "))
            })
    };
    ["su", "runuser"].into_iter().find(|tool| complains(tool))
}

pub fn needs_a_choice(tool: &str) -> Error {
    Error::Invalid(format!(
        "grade_command calls {tool}, which cannot work inside the sandbox. Under grader: in configuration.yml, either \
         add `sandbox: false`, to run it as root as autograd did, or drop the call and add `sandbox: true`."
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_told_from_data() {
        for (words, last) in [
            (&["/r/grade", "/r/answers"][..], "/r/grade"),
            (&["bash", "-e", "/r/grade.sh", "/r/answers"], "/r/grade.sh"),
            (
                &["/usr/bin/env", "A=1", "python3.11", "-u", "/r/grade.py"],
                "/r/grade.py",
            ),
            (
                &["sh", "-ec", "exec python3 /r/grade.py --x=1 /r/answers"],
                "/r/grade.py",
            ),
            (&["sh", "-c", "cat /r/answers", "/r/answers"], "cat"),
            (&["diff", "/r/answers", "out"], "diff"),
        ] {
            let found = code(&words.iter().map(OsString::from).collect::<Vec<_>>());
            assert_eq!(found.last().unwrap(), Path::new(last), "{words:?}");
            assert!(!found.contains(&"/r/answers".into()), "{words:?}");
        }
    }

    #[test]
    fn a_call_is_told_from_a_mention() {
        for (script, tool) in [
            ("#!/bin/sh\nsu -c ./g -s /bin/bash student", Some("su")),
            ("cd x && /bin/su student -c ./g", Some("su")),
            (
                "subprocess.call(['runuser', '-u', 'student'])",
                Some("runuser"),
            ),
            ("  runner --timeout 2 -- ./a.out", Some("runner")),
            ("# su -c ./g", None),
            (
                "runner = unittest.TextTestRunner()\nrunner.run(suite)",
                None,
            ),
            ("./test-runner --all; sum -r f", None),
        ] {
            assert_eq!(
                user_switch_in(script.as_bytes()).as_deref(),
                tool,
                "{script}"
            );
        }
    }
}
