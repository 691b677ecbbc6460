//! Tells a tool that is not installed, which is staff's fault, from a student's failure.
//!
//! A student's program can print any complaint. So only tools that staff's own text starts are suspected, and a probe
//! in an empty directory has the last word.

use runner::Report;

/// A tool that the run says it could not find.
#[derive(Debug, PartialEq)]
pub struct Suspect {
    pub name: String,
    /// A shell command that succeeds if the tool is there.
    pub probe: String,
}

impl Suspect {
    fn program(name: &str) -> Self {
        Self {
            name: name.into(),
            probe: format!("command -v -- {name}"),
        }
    }
}

fn is_system_program(word: &str) -> bool {
    let is_plain = word
        .chars()
        .all(|c| c.is_alphanumeric() || "/._+-".contains(c));
    is_plain
        && (!word.contains('/')
            || ["/usr/", "/bin/", "/opt/"]
                .iter()
                .any(|folder| word.starts_with(folder)))
}

/// `makefile_is_staffs` says whether what `make` starts is staff's choice too.
pub fn suspect(command: &str, makefile_is_staffs: bool, report: &Report) -> Option<Suspect> {
    let stderr = String::from_utf8_lossy(&report.stderr.0[..report.stderr.0.len().min(64 << 10)]);
    if stderr.is_empty() || command.contains("PATH=") {
        return None;
    }
    let is_lost = |complaint: &str| {
        [
            "command not found",
            "not found",
            "no such file or directory",
        ]
        .contains(&&*complaint.to_lowercase())
    };
    let complaints = || {
        stderr
            .lines()
            .filter_map(|line| line.rsplit_once(": "))
            .filter(|(_, complaint)| is_lost(complaint))
    };
    for words in simple_commands(command) {
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [program, ..] if !is_system_program(program) => {}
            [program, ..]
                if complaints().any(|(who, _)| who.ends_with(&format!(": {program}"))) =>
            {
                return Some(Suspect::program(program));
            }
            [python, "-m", "pytest", ..] if stderr.contains("No module named pytest") => {
                return Some(Suspect {
                    name: "pytest".into(),
                    probe: format!("{python} -c 'import pytest'"),
                });
            }
            ["make", ..] if makefile_is_staffs => {
                let mut programs = complaints().filter_map(|(who, _)| who.strip_prefix("make: "));
                return programs
                    .find(|program| {
                        ["cc", "gcc", "g++", "c++", "clang", "clang++", "javac"].contains(program)
                    })
                    .map(Suspect::program);
            }
            _ => {}
        }
    }
    None
}

/// The words of each command, from its program on, as far as the text is plain enough to be sure of.
fn simple_commands(text: &str) -> Vec<Vec<String>> {
    let mut commands = vec![String::new()];
    let (mut quote, mut previous) = (None, ' ');
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let command = commands.last_mut().expect("there is always one");
        match (quote, c) {
            (None | Some('"'), '\\') => command.extend([c].into_iter().chain(chars.next())),
            (_, '(' | '`')
                if quote != Some('\'') && (quote.is_none() || previous == '$' || c == '`') =>
            {
                break;
            }
            (None, '<') if previous == '<' => break,
            (None, '#') if previous.is_whitespace() => {
                while chars.next_if(|c| *c != '\n').is_some() {}
            }
            (None, ';' | '|' | '&' | '\n')
                if !"<>".contains(previous) && chars.peek() != Some(&'>') =>
            {
                commands.push(String::new())
            }
            (_, '\'' | '"') if quote.is_none_or(|open| open == c) => {
                quote = quote.xor(Some(c));
                command.push(c);
            }
            _ => command.push(c),
        }
        previous = c;
    }
    let is_lead_in = |word: &String| {
        word.contains('=')
            || ["exec", "time", "if", "then", "else", "do", "!"].contains(&word.as_str())
    };
    let words = commands
        .iter()
        .filter_map(|command| shlex::split(command))
        .map(|words| words.into_iter().skip_while(is_lead_in).collect());
    words
        .take_while(|words: &Vec<String>| {
            words
                .first()
                .is_none_or(|first| first != "case" && first != "[[")
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn suspected(command: &str, makefile_is_staffs: bool, stderr: &str) -> Option<String> {
        let mut report = Report::new(runner::Status::Exited, "");
        report.stderr.0 = stderr.into();
        suspect(command, makefile_is_staffs, &report).map(|suspect| suspect.name)
    }

    #[test]
    fn only_a_word_in_a_programs_place_is_suspected() {
        let said = "bash: line 1: x: command not found";
        for command in [
            "x a",
            "A='1 2' x",
            "./p && x",
            "./p 2>&1 | x",
            "ls\nif x; then ls; fi",
        ] {
            assert_eq!(
                suspected(command, false, said).as_deref(),
                Some("x"),
                "{command}"
            );
        }
        for command in [
            "./p x",
            "./p >&x",
            "echo 'a; x' \"; x\" | ./p",
            "./p <<E\nx\nE",
            "./p \\\nx",
            "./p # ; x",
            "a=(\nx)",
            "PATH=. x",
        ] {
            assert_eq!(suspected(command, false, said), None, "{command}");
        }
    }

    #[test]
    fn so_are_pytest_and_the_compiler_of_a_supplied_makefile() {
        assert!(
            suspected(
                "python3 -m pytest",
                false,
                "/usr/bin/python3: No module named pytest"
            )
            .is_some()
        );
        assert!(suspected("make all", true, "make: gcc: No such file or directory").is_some());
        assert!(suspected("make all", false, "make: gcc: No such file or directory").is_none());
    }
}
