//! Reads a test script to see how it starts the student's code.
//!
//! A script that is taken to call `runner` runs outside the sandbox, so only a plain call counts: the word in a
//! comment, in a message or as the name of a student's `./runner` does not.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::shell::{self, Target, Word, launcher};

#[derive(Debug, Default, PartialEq)]
pub struct Calls {
    pub runner: bool,
    /// It spells out where `runner` is, and so passes by the one on its `PATH`.
    pub runner_by_path: bool,
    pub launcher: Option<&'static str>,
    /// A line that may call `runner`, and may only mention it.
    pub doubtful: Option<usize>,
}

pub fn calls(script: &str) -> Calls {
    if shell::is_script(script) {
        in_shell(script)
    } else {
        in_other_language(script)
    }
}

fn is_runner(word: &Word) -> bool {
    word.is_literal
        && (word.text == "runner" || word.text.starts_with('/') && word.text.ends_with("/runner"))
}

/// Whether they are `runner`, its options and `--`.
fn starts_a_run(words: &[Word]) -> bool {
    words.first().is_some_and(is_runner) && words.iter().any(|word| word.text == "--")
}

fn in_shell(text: &str) -> Calls {
    let (script, mut calls) = (shell::read(text), Calls::default());
    let commands = || {
        script
            .calls
            .iter()
            .filter(|call| !matches!(call.program(), "echo" | "printf"))
    };
    let words = commands()
        .flat_map(|call| &call.words)
        .chain(script.assignments.iter().map(|(_, value)| value));
    calls.launcher = words
        .flat_map(|word| word.text.split([' ', '=', '(']))
        .find_map(launcher);

    let is_redefined = script.functions.iter().any(|name| name == "runner");
    for call in
        commands().filter(|call| (0..call.words.len()).any(|at| starts_a_run(&call.words[at..])))
    {
        let answer = |target| match target {
            Target::Known(words) if call.is_sure && !is_redefined => Some(starts_a_run(&words)),
            _ => None,
        };
        let answers: Vec<Option<bool>> = script
            .targets(call, "runner")
            .into_iter()
            .map(answer)
            .collect();
        if answers.iter().all(|answer| *answer == Some(true)) {
            calls.runner = true;
            calls.runner_by_path |= call
                .words
                .iter()
                .any(|word| is_runner(word) && word.text != "runner");
        } else if answers.iter().any(|answer| *answer != Some(false)) {
            calls
                .doubtful
                .get_or_insert(text[..call.start].matches('\n').count() + 1);
        }
    }
    // One line that may start the student's code outside is enough.
    calls.runner &= calls.doubtful.is_none();
    calls
}

/// Python and the like: a command is a list of strings, or one string, given to a function that starts programs.
fn in_other_language(script: &str) -> Calls {
    static RUNNER: LazyLock<Regex> = LazyLock::new(|| {
        let list = r#"\[(?:\s*["'](?:srun|mpirun|mpiexec)["']\s*,(?:\s*(?:f?["'][-0-9{][^"']*["']|[\w.]+(?:\([^)]*\))?)\s*,)*)?\s*["']runner["']\s*,[^\]]*?["']--["']"#;
        let line = r#"(?:run|call|output|Popen|system|popen|exec\w*)\(\s*f?["'](?:(?:srun|mpirun|mpiexec) (?:[-0-9{%$][^"'\s]* )*)?runner (?:[^"'\n]* )?-- "#;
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
        launcher,
        ..Calls::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_call_of_runner_counts() {
        for script in [
            "runner -- ./student",
            "${SLURM_JOB_ID:+srun -n 2} runner -- ./student",
            "${LAUNCH:-srun} runner -- ./student",
            "LAUNCH=\"srun -n $N\"\n$LAUNCH runner -- ./student",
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
            "timeout 60 make runner -- X=1",
            "env A=1 nice make runner -- X=1",
            "MAKE=make; $MAKE runner -- X=1",
            "srun -J runner -- ./student",
            "#!/usr/bin/python3\nrunner = unittest.TextTestRunner()\nprint('runner -- done')",
            "#!/usr/bin/python3\nsubprocess.run(['make', 'runner', '--', 'x'])",
            "#!/usr/bin/python3\nsubprocess.run(['srun', 'make', 'runner', '--', 'x'])",
            "#!/usr/bin/python3\nos.system('srun make runner -- x')",
        ] {
            assert!(!calls(script).runner, "{script}");
        }
    }

    #[test]
    fn where_it_cannot_be_told_the_line_is_named() {
        for script in [
            "$X runner -- a",
            "srun --unheard-of make runner -- a",
            "runner() { \"$2\"; }; runner -- a",
            "${X:+make} runner -- a",
            "X=make; ${X:-srun} runner -- a",
            "X=; X=make; $X runner -- a",
        ] {
            let calls = calls(&format!("runner -- make\n{script}"));
            assert!(!calls.runner && calls.doubtful.is_some(), "{script}");
        }
        assert_eq!(calls("true\n$X runner -- a").doubtful, Some(2));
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
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_comment_never_makes_a_script_staff_code(before in "[a-z$()`'\"<;|é\\\\ \n-]{0,40}") {
            let script = format!("{before} # runner -- ./student\n");
            // The comment may be inside an open quote, but then it is no command either.
            proptest::prop_assert!(!calls(&script).runner);
        }
    }
}
