//! What a grade command's words and script show about its needs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::log;
use crate::process::program::Program;
use crate::support::error::{Error, Result};
use crate::support::files::is_clutter;
use crate::support::shell::{self, Target};

const INTERPRETERS: [&str; 14] = [
    "sh", "bash", "dash", "zsh", "ksh", "env", "python", "pypy", "perl", "ruby", "node", "php",
    "java", "Rscript",
];
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
const MAX_REPOSITORY_FILES: usize = 20_000;
/// The programs that need root, and so cannot work inside the sandbox.
const USER_SWITCHES: [&str; 4] = ["su", "runuser", "sudo", "runner"];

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
            let words = shell::read(&text)
                .calls
                .into_iter()
                .take(1)
                .flat_map(|call| call.words)
                .map(|word| word.text);
            found.extend(code(
                &words
                    .skip_while(|word| word == "exec")
                    .map(OsString::from)
                    .collect::<Vec<_>>(),
            ));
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
pub fn check_fit_for_sandbox<'a>(
    words: &[OsString],
    setup: impl Iterator<Item = &'a [String]>,
    repository: &Path,
) -> Result<()> {
    let line = words
        .iter()
        .map(shell::quoted)
        .collect::<Vec<_>>()
        .join(" ");
    // The set-up may copy a script under another name.
    let originals = setup.filter_map(|command| match command {
        [program, .., from, to] if ["cp", "install", "ln"].contains(&program.as_str()) => line
            .contains(Path::new(to).file_name()?.to_str()?)
            .then_some(from.as_str()),
        _ => None,
    });
    let named: Vec<&str> = originals.chain([line.as_str()]).collect();
    let scripts = scripts_behind(&named.join(" "), repository);
    let mut texts = [(None, &line)]
        .into_iter()
        .chain(scripts.iter().map(|(path, text)| (path.extension(), text)));
    if let Some(tool) = texts
        .find_map(|(extension, text)| user_switch_in(text, extension.is_none_or(|it| it == "sh")))
    {
        return Err(Error::Invalid(format!(
            "grade_command calls {tool}, which cannot work inside the sandbox. Under grader: in configuration.yml, either \
             add `sandbox: false`, to run it as root as autograd did, or drop the call and add `sandbox: true`."
        )));
    }
    let script: String = own_files(words, repository, repository)
        .iter()
        .flat_map(|path| script_text(path))
        .collect();
    if script.contains("AUTOGRAD_GRADER_ROOT") || script.contains("/_grader") {
        log(
            "warning: the grade script names the grader repository, which the sandbox closes to it. \
             Copy what it needs in setup_commands, or list that under ro. To end this warning, set sandbox: true.",
        );
    }
    Ok(())
}

/// `None` for a file that is no text.
fn script_text(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SCRIPT_BYTES).read_to_end(&mut bytes))
        .ok()?;
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into())
}

fn repository_files(repository: &Path) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(repository).into_iter();
    let entries = walk
        .filter_entry(|entry| !is_clutter(&entry.file_name().to_string_lossy()))
        .flatten();
    entries
        .take(MAX_REPOSITORY_FILES)
        .map(|entry| entry.into_path())
        .filter(|path| path.is_file())
        .collect()
}

/// The repository's scripts that `line` names, and those that they name in turn, wherever the set-up copies them.
fn scripts_behind(line: &str, repository: &Path) -> Vec<(PathBuf, String)> {
    let (mut unnamed, mut found) = (repository_files(repository), Vec::new());
    let mut waiting = vec![line.to_owned()];
    while let Some(text) = waiting.pop() {
        let code = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        let names: BTreeSet<&str> = code
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)))
            .collect();
        for path in unnamed.extract_if(.., |path| {
            names.contains(&*path.file_name().unwrap_or_default().to_string_lossy())
        }) {
            let has_extension = path
                .extension()
                .is_some_and(|it| ["sh", "py", "pl", "rb"].iter().any(|known| it == *known));
            let is_makefile = path.ends_with("Makefile");
            if let Some(text) = script_text(&path)
                .filter(|text| has_extension || is_makefile || text.starts_with("#!"))
            {
                waiting.push(text.clone());
                found.push((path, text));
            }
        }
        if names.contains("make") && !names.contains("Makefile") {
            waiting.push("Makefile".into());
        }
    }
    found
}

fn user_switch_in(text: &str, may_be_shell: bool) -> Option<&'static str> {
    if may_be_shell && shell::is_script(text) {
        return user_switch_in_shell(text, 3);
    }
    // Each is called with an option, so a variable or a word of prose with the same name does not match.
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(concat!(
            r#"(?m)^(?:[^#\n]*?[ \t;&|(`"'/])?"#,
            r#"(?:(su|runuser|sudo)["', \t]+(?:[-0-9A-Za-z_${}]+["', \t]+)?-[a-z]?|(runner)["', \t]+--)"#
        ))
        .expect("a valid pattern")
    });
    let [name] = CALL.captures(text)?.extract().1;
    USER_SWITCHES.into_iter().find(|tool| *tool == name)
}

/// Looks into `sh -c` too, as far as `depth` allows.
fn user_switch_in_shell(text: &str, depth: usize) -> Option<&'static str> {
    let script = shell::read(text);
    script
        .calls
        .iter()
        .flat_map(|call| script.targets(call, "su"))
        .find_map(|target| {
            let Target::Known(words) = target else {
                return None;
            };
            let program = &words[0].text;
            let name = if program.starts_with('/') {
                program.rsplit('/').next()?
            } else {
                program
            };
            let is_real = |tool: &&str| {
                *tool == name
                    && (name != "runner" || words.iter().any(|word| word.text.starts_with("--")))
            };
            let inline = words
                .windows(2)
                .find(|pair| pair[0].text.starts_with('-') && pair[0].text.ends_with('c'));
            USER_SWITCHES.into_iter().find(is_real).or_else(|| {
                match inline.filter(|_| depth > 0)? {
                    [_, code] if name.ends_with("sh") => {
                        user_switch_in_shell(&code.text, depth - 1)
                    }
                    [_, code] => user_switch_in(&code.text, false),
                    _ => None,
                }
            })
        })
}

/// Whether the shell finds fault with the repository's own copy of the command's script.
pub fn has_syntax_error(words: &[OsString], repository: &Path) -> bool {
    let code = code(words);
    let is_named = |path: &PathBuf| code.iter().any(|word| word.file_name() == path.file_name());
    repository_files(repository)
        .into_iter()
        .filter(is_named)
        .any(|path| {
            let Some(text) = script_text(&path) else {
                return false;
            };
            let first_line = text
                .lines()
                .next()
                .and_then(|line| line.strip_prefix("#!"))
                .unwrap_or_default();
            let mut named = code
                .iter()
                .filter_map(|word| word.to_str())
                .chain(first_line.split_whitespace());
            let shell = named.find(|word| {
                ["sh", "bash", "dash"].contains(&word.rsplit('/').next().unwrap_or_default())
            });
            let checked = shell.map(|shell| {
                Program::new(shell)
                    .args(["-n".as_ref(), path.as_os_str()])
                    .output()
            });
            checked.is_some_and(|done| done.is_ok_and(|done| !done.ending.is_success()))
        })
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
                "#!/usr/bin/python3\nsubprocess.call(['runuser', '-u', 'student'])",
                Some("runuser"),
            ),
            ("  runner --timeout 2 -- ./a.out", Some("runner")),
            ("timeout 9 sh -c 'su student'", Some("su")),
            ("# su -c ./g", None),
            ("echo 'su -c is gone'; make runner -- X=1", None),
            (
                "#!/usr/bin/python3\nrunner = unittest.TextTestRunner()\nrunner.run(suite)",
                None,
            ),
            ("./test-runner --all; sum -r f", None),
        ] {
            assert_eq!(user_switch_in(script, true), tool, "{script}");
        }
    }
}
