//! Splits `run_autograder` into what builds, which runs once, and what starts the tests, which may run often.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Autograder, RUN_SCRIPT, RUNNER_CLASS};
use crate::authoring::import::draft::Draft;
use crate::authoring::import::name_of;
use crate::support::error::{Error, Result};
use crate::support::shell::{self, Call, Script};
use crate::support::text;

const START: &str = "#!/usr/bin/env bash\ncd /autograder\n";
const MOVES: [&str; 3] = ["cd", "pushd", "popd"];
const SETTINGS: [&str; 4] = ["source", ".", "ulimit", "umask"];
/// These build nothing, and whether they fail says nothing about the student's code.
pub const PLUMBING: [&str; 12] = [
    "cp", "mv", "ln", "rsync", "rm", "mkdir", "chmod", "chown", "find", "ls", "cat", "echo",
];
/// These need root or a network.
const PRIVILEGED: [&str; 13] = [
    "sudo",
    "su",
    "runuser",
    "service",
    "systemctl",
    "useradd",
    "apt",
    "apt-get",
    "pip",
    "pip3",
    "git",
    "curl",
    "wget",
];

static PYTHON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(^|\s)(\S*/)?(python[\d.]*)\s").unwrap());

pub struct Stages {
    pub build: String,
    pub test: String,
    /// Whether the script could end before the tests, so that a failed build must stop them.
    pub can_stop_early: bool,
    /// New texts for the scripts through which it starts the tests.
    pub helpers: Vec<(String, String)>,
}

impl Stages {
    pub fn read(autograder: &Autograder, draft: &mut Draft) -> Result<Self> {
        let text = (autograder.code.get(RUN_SCRIPT))
            .ok_or_else(|| Error::Invalid(format!("cannot read {RUN_SCRIPT}")))?;
        let mut starters: Vec<&str> = autograder.saying(RUNNER_CLASS);
        if !shell::is_script(text) && starters.contains(&RUN_SCRIPT) {
            return Ok(Self {
                build: START.into(),
                test: format!("{START}python3 source/{RUN_SCRIPT}\n"),
                can_stop_early: false,
                helpers: Vec::new(),
            });
        }
        let mut helpers = Vec::new();
        for (name, helper) in autograder
            .code
            .iter()
            .filter(|(name, _)| name.ends_with(".sh"))
        {
            if shell::read(helper)
                .calls
                .iter()
                .any(|call| starts(call, &starters))
            {
                helpers.push((name.clone(), adapted(helper, &starters)));
                starters.push(name);
            }
        }
        let first_line = text.lines().next().unwrap_or_default();
        let is_strict = first_line.starts_with("#!") && first_line.contains("sh -e");
        let text =
            adapted(text, &starters).replacen('\n', if is_strict { "\nset -e\n" } else { "\n" }, 1);
        let script = shell::read(&text);
        let start = script.calls.iter().rfind(|call| starts(call, &starters));
        let Some(start) = start.filter(|_| shell::is_script(&text)) else {
            return Err(Error::Invalid(format!(
                "cannot tell where {RUN_SCRIPT} starts the tests. It must be a shell script that runs {} by name",
                text::list(&starters)
            )));
        };
        note_privileges(&script, draft);
        if script
            .calls
            .iter()
            .filter(|call| starts(call, &starters))
            .count()
            > 1
        {
            draft.note(format!(
                "{RUN_SCRIPT} starts tests more than once, and only those of the last time count."
            ));
        }
        let statements: Vec<&str> = script
            .statements
            .iter()
            .map(|it| &text[it.clone()])
            .collect();
        let last = script
            .statements
            .partition_point(|it| it.start <= start.start)
            - 1;
        let end = match shell::read(statements[last]).functions.is_empty() {
            true => last + 1,
            false => statements.len(),
        };
        // What runs in the background would end with the build.
        let first = statements[..last]
            .iter()
            .position(|it| it.ends_with('&'))
            .unwrap_or(last);
        note_dropped(&statements[end..], draft);
        let (build, can_stop_early) = build_script(&statements[..first]);
        let test = (statements[..first]
            .iter()
            .flat_map(|it| lasting_effects(it)))
        .chain(statements[first..end].iter().copied());
        Ok(Self {
            build,
            test: format!("{START}{}", lines(test)),
            can_stop_early,
            helpers,
        })
    }
}

fn lines<'a>(statements: impl IntoIterator<Item = &'a str>) -> String {
    statements.into_iter().flat_map(|it| [it, "\n"]).collect()
}

/// Whether `call` runs one of the `starters`, as a file or as a module.
fn starts(call: &Call, starters: &[&str]) -> bool {
    let words = call.texts();
    let is_named = |starter: &&str| {
        let module = starter.trim_end_matches(".py").replace('/', ".");
        let file = name_of(Path::new(starter));
        words.iter().any(|word| Path::new(word).ends_with(&file))
            || words.windows(2).any(|pair| pair == ["-m", &module])
    };
    !PLUMBING.contains(&call.program()) && starters.iter().any(is_named)
}

/// `text`, with the tests started so that `grader` sees their output, and by a Python that is there.
fn adapted(text: &str, starters: &[&str]) -> String {
    static REDIRECTIONS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(([ \t]|\\\n)*[\d&]?>>?&?[ \t]*[^\s;&|)]+)+").unwrap());
    let mut text = text.to_owned();
    for call in shell::read(&text)
        .calls
        .iter()
        .rev()
        .filter(|call| starts(call, starters))
    {
        let redirected = REDIRECTIONS
            .find(&text[call.end..])
            .map_or(0, |it| it.end());
        text.replace_range(call.end..call.end + redirected, "");
        let Some(found) = PYTHON.captures(&text[call.start..call.end]) else {
            continue;
        };
        let python = match (found.get(2), &found[3]) {
            (None, "python" | "python3") => "python3 ".into(),
            _ => format!("\"$(command -v {} || echo python3)\" ", found[0].trim()),
        };
        // The sandbox chooses the user, and each case has a time limit of its own.
        let is_needless = ["sudo", "runuser", "timeout"].contains(&call.program());
        let from = found
            .get(1)
            .filter(|_| !is_needless)
            .map_or(0, |space| space.end());
        let to = found.get_match().end();
        text.replace_range(call.start + from..call.start + to, &python);
    }
    // A search path of the script's own must not hide grader's modules.
    text.replace("PYTHONPATH=", "PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}")
}

/// Whether a statement only sets variables, functions, limits or the directory.
fn is_setting(statement: &str) -> bool {
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(export\s+)?\w+=").unwrap());
    let script = shell::read(statement);
    let sets = |call: &Call| MOVES.contains(&call.program()) || SETTINGS.contains(&call.program());
    script.calls.iter().all(sets)
        || !script.functions.is_empty()
        || ASSIGNMENT.is_match(statement) && script.first_program() == 0
}

/// The parts of a statement that the tests' own shell must repeat.
fn lasting_effects(statement: &str) -> Vec<&str> {
    if is_setting(statement) {
        return vec![statement];
    }
    let script = shell::read(statement);
    let is_in_subshell = |call: &Call| {
        let before = &statement[..call.start];
        before.matches('(').count() > before.matches(')').count()
    };
    (script.calls.iter())
        .filter(|call| {
            MOVES.contains(&call.program()) && !call.is_conditional && !is_in_subshell(call)
        })
        .map(|call| &statement[call.start..call.end])
        .collect()
}

/// The script, and whether it can stop early.
fn build_script(statements: &[&str]) -> (String, bool) {
    let end = statements
        .iter()
        .rposition(|it| !is_setting(it))
        .map_or(0, |last| last + 1);
    let body = lines(statements[..end].iter().copied());
    let calls = shell::read(&body).calls;
    let stops = |call: &Call| match call.texts()[..] {
        ["exit", ..] => true,
        ["set", ref options @ ..] => {
            (options.iter()).any(|it| *it == "errexit" || it.starts_with('-') && it.contains('e'))
        }
        _ => false,
    };
    if calls.iter().any(stops) {
        let start =
            "# To stop before the end, with any status, fails the build.\ntrap 'exit 1' EXIT\n";
        return (format!("{START}{start}{body}trap - EXIT\n"), true);
    }
    let ends_in_plumbing = calls
        .last()
        .is_some_and(|call| call.is_conditional || PLUMBING.contains(&call.program()));
    let end = if ends_in_plumbing { "exit 0\n" } else { "" };
    (format!("{START}{body}{end}"), false)
}

fn note_privileges(script: &Script, draft: &mut Draft) {
    for call in script
        .calls
        .iter()
        .filter(|call| PRIVILEGED.contains(&call.program()))
    {
        draft.note(format!(
            "{RUN_SCRIPT} runs `{}`, which now has neither root nor a network.",
            text::brief(call.texts().join(" "), 80)
        ));
    }
}

fn note_dropped(statements: &[&str], draft: &mut Draft) {
    let matters = |statement: &&&str| {
        let is_idle = |call: &Call| {
            ["exit", "cd", "popd", "cat", "echo", "rm", "cp", "mv"].contains(&call.program())
        };
        !shell::read(statement).calls.iter().all(is_idle)
    };
    for statement in statements.iter().filter(matters) {
        draft.note(format!(
            "{RUN_SCRIPT} ran `{}` after the tests. That was left out, so it cannot change a score.",
            text::brief(statement, 80)
        ));
    }
}
