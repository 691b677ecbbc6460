//! What importing needs to know of a course's shell scripts.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::shell::{self, quoted};

pub struct Line {
    pub number: usize,
    pub text: String,
    pub words: Vec<String>,
}

/// A script's commands, with continued lines joined and comments left out.
pub fn lines(script: &str) -> Vec<Line> {
    let line = |range: std::ops::Range<usize>| {
        let text = script[range.clone()].replace("\\\n", "").trim().to_owned();
        let words = shlex::split(&text).unwrap_or_else(|| vec![text.clone()]);
        Line {
            number: script[..range.start].matches('\n').count() + 1,
            text,
            words,
        }
    };
    shell::read(script)
        .statements
        .into_iter()
        .map(line)
        .filter(|line| !line.words.is_empty())
        .collect()
}

/// The packages of a plain `apt-get install`; none for an update; `None` for any other command.
pub fn apt_packages(words: &[String]) -> Option<Vec<String>> {
    static PACKAGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("^[a-z0-9][a-z0-9+.-]+$").unwrap());
    let mut words = words
        .iter()
        .map(String::as_str)
        .filter(|word| !word.starts_with('-') && *word != "sudo");
    match (words.next()?, words.next()?) {
        ("apt" | "apt-get", "update" | "upgrade") => words.next().is_none().then(Vec::new),
        ("apt" | "apt-get", "install") => words
            .map(|word| PACKAGE.is_match(word).then(|| word.into()))
            .collect(),
        _ => None,
    }
}

/// Whether `command` prints something else under bash than under Ubuntu's `sh`, whose `echo` obeys backslashes.
pub fn depends_on_sh(command: &str) -> bool {
    static ECHO: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\becho\b(\s+-[eE]|.*\\)").unwrap());
    ECHO.is_match(command)
}

/// A command that the old tool gave to `sh`, as a `run` key.
pub fn from_sh(command: &str) -> String {
    if depends_on_sh(command) {
        format!("sh -c {}", quoted(command))
    } else {
        command.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_continued_and_quoted_lines() {
        let found = lines("# it's a comment\nA=\"a \\\n b\n c\"\n\nmake \\\n  all # done\nls; ls");
        let found: Vec<_> = found
            .iter()
            .map(|line| (line.number, line.words.join("|")))
            .collect();
        assert_eq!(
            found,
            [(2, "A=a  b\n c"), (6, "make|all"), (8, "ls;|ls")].map(|(n, w)| (n, w.into()))
        );
    }

    #[test]
    fn takes_packages_only_from_plain_installs() {
        let packages =
            |line| apt_packages(&shlex::split(line).unwrap()).map(|names| names.join(" "));
        assert_eq!(
            packages("sudo apt-get -y install g++ ant").as_deref(),
            Some("g++ ant")
        );
        assert_eq!(packages("apt update").as_deref(), Some(""));
        for other in [
            "apt-get install a1 && reboot",
            "apt install $X",
            "apt update && make",
            "ln -s a b",
        ] {
            assert_eq!(packages(other), None, "{other}");
        }
    }
}
