//! Reads a test script to see how it starts the student's code.
//!
//! A script that is taken to call `runner` runs outside the sandbox, so only a plain call counts: the word in a
//! comment, in a message or as the name of a student's `./runner` does not.

use std::sync::LazyLock;

use regex::Regex;

const LAUNCHERS: [&str; 4] = ["srun", "sbatch", "mpirun", "mpiexec"];
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];
/// Words that may stand between the start of a command and the program that it runs.
const KEYWORDS: [&str; 10] = [
    "if", "then", "elif", "else", "while", "until", "do", "!", "{", "command",
];
const WRAPPERS: [&str; 9] = [
    "exec", "env", "time", "timeout", "nice", "nohup", "taskset", "numactl", "xargs",
];
const DEEPEST: usize = 32;

#[derive(Debug, Default, PartialEq)]
pub struct Calls {
    pub runner: bool,
    /// It spells out where `runner` is, and so passes by the one on its `PATH`.
    pub runner_by_path: bool,
    pub launcher: Option<&'static str>,
}

pub fn calls(script: &str) -> Calls {
    let first_line = script.lines().next().unwrap_or_default();
    let is_shell = !first_line.starts_with("#!")
        || first_line
            .split([' ', '/'])
            .any(|word| SHELLS.contains(&word));
    if is_shell {
        in_shell(script)
    } else {
        in_other_language(script)
    }
}

fn launcher(word: &str) -> Option<&'static str> {
    // Debian names them mpirun.openmpi and mpiexec.hydra as well.
    let program = word.rsplit('/').next()?;
    let program = if program.starts_with("mpi") {
        program.split('.').next()?
    } else {
        program
    };
    LAUNCHERS.into_iter().find(|name| *name == program)
}

fn in_shell(script: &str) -> Calls {
    let mut commands = Vec::new();
    Lexer {
        rest: script,
        here_documents: Vec::new(),
        commands: &mut commands,
    }
    .commands_until(None, 0);
    let mut calls = Calls::default();
    for words in &commands {
        let is_prelude = |word: &&String| KEYWORDS.contains(&word.as_str()) || word.contains('=');
        let program = words
            .iter()
            .find(|word| !is_prelude(word))
            .map_or("", String::as_str);
        if matches!(program, "echo" | "printf") {
            continue;
        }
        let mentioned = words
            .iter()
            .flat_map(|word| word.split([' ', '=']))
            .find_map(launcher);
        calls.launcher = calls.launcher.or(mentioned);

        let is_runner =
            |word: &str| word == "runner" || word.starts_with('/') && word.ends_with("/runner");
        let starts_others = launcher(program).is_some()
            || WRAPPERS.contains(&program.rsplit('/').next().unwrap_or_default());
        let is_variable = program.starts_with('$') && !program.contains(' ');
        let follows_variable =
            is_variable && words.windows(2).any(|pair| pair == [program, "runner"]);
        if (is_runner(program) || starts_others || follows_variable)
            && let Some(at) = words.iter().position(|word| is_runner(word))
            && words[at..].iter().any(|word| word == "--")
        {
            calls.runner = true;
            calls.runner_by_path |= words[at] != "runner";
        }
    }
    calls
}

/// Python and the like: a command is a list of strings, or one string, given to a function that starts programs.
fn in_other_language(script: &str) -> Calls {
    static RUNNER: LazyLock<Regex> = LazyLock::new(|| {
        let list = r#"\[(?:\s*["'](?:srun|mpirun|mpiexec)["'][^\]]*?)?\s*["']runner["']\s*,[^\]]*?["']--["']"#;
        let line = r#"(?:run|call|output|Popen|system|popen|exec\w*)\(\s*f?["'](?:(?:srun|mpirun|mpiexec) [^"'\n]*)?runner (?:[^"'\n]* )?-- "#;
        Regex::new(&format!("{list}|{line}")).expect("the pattern is valid")
    });
    let is_comment =
        |line: &&str| line.trim_start().starts_with('#') || line.trim_start().starts_with("//");
    let code = script
        .lines()
        .filter(|line| !is_comment(line))
        .collect::<Vec<_>>()
        .join("\n");
    let launcher = code
        .split(['"', '\'', '`'])
        .filter_map(|text| text.split(' ').next())
        .find_map(launcher);
    Calls {
        runner: RUNNER.is_match(&code),
        runner_by_path: false,
        launcher,
    }
}

/// Splits shell text into simple commands and those into words, less comments, quotes and here-documents.
struct Lexer<'a> {
    rest: &'a str,
    here_documents: Vec<String>,
    commands: &'a mut Vec<Vec<String>>,
}

impl Lexer<'_> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest
            .strip_prefix(text)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn take_until(&mut self, is_end: impl Fn(char) -> bool) -> String {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(is_end).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken.into()
    }

    fn commands_until(&mut self, closer: Option<char>, depth: usize) {
        let (mut words, mut word, mut quoted) = (Vec::new(), String::new(), false);
        while let Some(character) = self.next() {
            match character {
                '\\' => word.extend(self.next().filter(|escaped| *escaped != '\n')),
                '"' => quoted = !quoted,
                _ if !quoted && Some(character) == closer => break,
                '`' if depth < DEEPEST => self.commands_until(Some('`'), depth + 1),
                '$' if depth < DEEPEST && self.eat("(") => {
                    self.commands_until(Some(')'), depth + 1);
                    word.push('$');
                }
                _ if quoted => word.push(character),
                '\'' => {
                    word += &self.take_until(|next| next == '\'');
                    self.next();
                }
                '#' if word.is_empty() => drop(self.take_until(|next| next == '\n')),
                '<' if self.eat("<<") => {}
                '<' if self.eat("<") => self.note_here_document(),
                '&' if word.ends_with('>') => word.push(character),
                ' ' | '\t' | '\n' | ';' | '|' | '&' | '(' | ')' => {
                    words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
                    if !matches!(character, ' ' | '\t') {
                        self.commands.push(std::mem::take(&mut words));
                    }
                    if character == '\n' {
                        self.skip_here_documents();
                    }
                }
                _ => word.push(character),
            }
        }
        words.push(word);
        self.commands.push(words);
    }

    fn note_here_document(&mut self) {
        self.rest = self.rest.trim_start_matches(['-', ' ']);
        let end = self
            .take_until(|next| next.is_whitespace() || ";|&)>#".contains(next))
            .replace(['\'', '"', '\\'], "");
        // `1 << 20` is arithmetic.
        if end.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            self.here_documents.push(end);
        }
    }

    fn skip_here_documents(&mut self) {
        for end in std::mem::take(&mut self.here_documents) {
            if let Some(last) = self.rest.lines().position(|line| line.trim() == end) {
                self.rest = self
                    .rest
                    .splitn(last + 2, '\n')
                    .nth(last + 1)
                    .unwrap_or_default();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_call_of_runner_counts() {
        for script in [
            "runner -- ./student",
            "$LAUNCH runner -- ./student",
            "#!/usr/bin/env bash\nsrun -n 2 runner --mpi -- ./student",
            "report=$(runner --timeout 5 -- ./student) || exit",
            "report=\"$(srun runner -- ./student \"$n\")\"",
            "n=`runner --passthrough -- ./student`",
            "if OMP_NUM_THREADS=2 timeout 9 runner \\\n  --memory 1G \\\n  -- ./student; then :; fi",
            "for n in 1 2; do echo $n | runner -- ./student; done",
            "cat <<EOF\nit's text\nEOF\nrunner -- ./student",
            "echo \"$(runner -- ./student)\"",
            "n=$((1<<20)) # it's big\nrunner 2>&1 -- ./student",
            "#!/usr/bin/python3\nsubprocess.run([\"srun\", \"-n\", \"2\", \"runner\", \"--\", \"./student\"])",
            "#!/usr/bin/python3\nsubprocess.run([\n 'runner',\n '--', './student'])",
            "#!/usr/bin/python3\nos.system('srun runner -- ./student')",
        ] {
            let calls = calls(script);
            assert!(calls.runner && !calls.runner_by_path, "{script}");
        }
        assert!(calls("srun /opt/bin/runner -- ./student").runner_by_path);
    }

    #[test]
    fn a_mere_mention_of_runner_does_not() {
        for script in [
            "# runner -- ./student\n./student",
            "./student # was: runner -- ./student",
            "echo runner -- ./student",
            "echo \"first; runner -- ./student\"",
            "echo 'first\nrunner -- ./student'",
            "cat <<'EOF'\nrunner -- ./student\nEOF\n./student",
            "make runner && ./runner -- fast",
            "gcc -o runner -- main.c",
            "python3 test_runner.py -- x",
            "srun build/runner -- x",
            "which runner",
            "#!/usr/bin/python3\nrunner = unittest.TextTestRunner()\nprint('runner -- done')",
            "#!/usr/bin/python3\nsubprocess.run(['make', 'runner', '--', 'x'])",
        ] {
            assert!(!calls(script).runner, "{script}");
        }
    }

    #[test]
    fn launchers_are_found_but_not_in_comments_or_messages() {
        for (script, launcher) in [
            ("mpirun -n 1 sh go.sh", Some("mpirun")),
            ("make && time /usr/bin/srun ./x", Some("srun")),
            ("LAUNCH=\"srun -n 4\"\n$LAUNCH ./x", Some("srun")),
            ("out=$(sbatch --wait job.sh)", Some("sbatch")),
            ("mpirun.openmpi ./x", Some("mpirun")),
            ("#!/usr/bin/python3\nrun(['srun', './x'])", Some("srun")),
            ("# use srun on the cluster\n./x", None),
            ("echo not using srun\n./x > srun.log", None),
        ] {
            assert_eq!(calls(script).launcher, launcher, "{script}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::class::seeded())]

        #[test]
        fn a_comment_never_makes_a_script_staff_code(before in "[a-z$()`'\"<;|é\\\\ \n-]{0,40}") {
            let script = format!("{before} # runner -- ./student\n");
            // The comment may be inside an open quote, but then it is no command either.
            proptest::prop_assert!(!calls(&script).runner);
        }
    }
}
