//! A `[[script]]`: shell commands, one a line, scored by the `# @test{...}` line above each.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use runner::Time;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::place::{Place, StaffFile, suggest};
use super::schema::CommonKeys;
use super::{Finder, test};
use crate::model::assignment::{Amount, Job, Step};
use crate::model::results::Visibility;
use crate::model::test::{Content, Exit, Mode, Target, Test};
use crate::support::error::Result;
use crate::support::jargon::in_plain_words;
use crate::support::tree::inner_path;

const TIMEOUT: Time = Time(Some(Duration::from_secs(5)));
/// Set-up lines are mostly builds.
const SET_UP_TIMEOUT: Duration = Duration::from_secs(60);
const KEYS: [&str; 9] = [
    "stdout",
    "stderr",
    "return",
    "filename",
    "points",
    "stdin",
    "timeout",
    "name",
    "visibility",
];

/// What stands between the braces. The first three are points.
#[derive(Debug, Default, Deserialize)]
pub struct Annotation {
    pub stdout: Option<Amount>,
    pub stderr: Option<Amount>,
    #[serde(rename = "return")]
    pub exit_code: Option<Amount>,
    pub filename: Option<PathBuf>,
    pub points: Option<Amount>,
    pub stdin: Option<String>,
    pub timeout: Option<Time>,
    pub name: Option<String>,
    pub visibility: Option<Visibility>,
}

#[derive(Debug)]
pub struct Line {
    pub command: String,
    /// A set-up line has none.
    pub annotation: Option<Annotation>,
}

/// The commands of a script, in order.
pub fn parse(file: &StaffFile) -> Result<Vec<Line>> {
    let mut offset = 0;
    let mut lines = file.text.split_inclusive('\n').map(|line| {
        let start = offset + line.len() - line.trim_start().len();
        offset += line.len();
        (start..start + line.trim().len(), line.trim())
    });
    let mut parsed = Vec::new();
    let mut waiting: Option<(Range<usize>, Annotation)> = None;
    let no_command = |span| {
        file.error(
            span,
            "this annotation has no command",
            "put one on the very next line",
        )
    };
    while let Some((mut span, line)) = lines.next() {
        if !line.is_empty() && !line.starts_with('#') {
            let mut last = line;
            while continues(last)
                && let Some((next, line)) = lines.next()
            {
                if annotation_text(line).is_some() {
                    return Err(file.error(
                        span,
                        "this command goes on into an annotation",
                        "end it first",
                    ));
                }
                (span.end, last) = (next.end, line);
            }
            parsed.push(Line {
                command: file.text[span].into(),
                annotation: waiting.take().map(|(_, it)| it),
            });
        } else if let Some((span, _)) = waiting {
            return Err(no_command(span));
        } else if let Some(text) = annotation_text(line) {
            let mut text = text.to_owned();
            while text.ends_with('\\')
                && let Some((next, line)) = lines.next()
            {
                text.pop();
                text.push_str(line.trim_start_matches('#'));
                span.end = next.end;
            }
            let annotation = annotation(&text)
                .map_err(|(problem, fix)| file.error(span.clone(), problem, fix))?;
            waiting = Some((span, annotation));
        }
    }
    waiting.map_or(Ok(parsed), |(span, _)| Err(no_command(span)))
}

fn continues(line: &str) -> bool {
    let backslashes = line.len() - line.trim_end_matches('\\').len();
    backslashes % 2 == 1 || (line.ends_with('|') && !line.ends_with("\\|")) || line.ends_with("&&")
}

/// What follows `@test`. Near misses count, so that a typing slip is an error and not a lost test.
fn annotation_text(line: &str) -> Option<&str> {
    let comment = line.strip_prefix('#')?.trim_start();
    let (word, rest) = comment.split_at_checked("@test".len())?;
    word.eq_ignore_ascii_case("@test").then_some(rest)
}

/// The numbers of lines that look like annotations and are none. One may be switched off on purpose, as `## @test`.
fn near_misses(text: &str) -> impl Iterator<Item = usize> {
    let lookalike = regex::Regex::new(r"(?i)#\s*@?\s*test\s*\{").expect("the pattern is valid");
    let is_miss =
        move |line: &str| lookalike.is_match(line) && annotation_text(line.trim()).is_none();
    text.lines()
        .zip(1..)
        .filter(move |(line, _)| is_miss(line))
        .map(|(_, number)| number)
}

/// The error is a problem and its fix.
fn annotation(text: &str) -> Result<Annotation, (String, String)> {
    let example = || r#"write it as # @test{"stdout": 10, "name": "adds"}"#.to_owned();
    // The parser recurses, and no annotation has any depth.
    if text.matches(['{', '[']).count() > 500 {
        return Err(("this annotation has too many brackets".into(), example()));
    }
    let keys: Map<String, Value> = json5::from_str(text)
        .map_err(|cause| (format!("cannot read this annotation: {cause}"), example()))?;
    for (key, value) in &keys {
        if !KEYS.contains(&key.as_str()) {
            return Err((format!("unknown key `{key}`"), suggest(key, &KEYS)));
        }
        let alone = Value::Object([(key.clone(), value.clone())].into_iter().collect());
        Annotation::deserialize(alone).map_err(|cause| {
            (
                format!("`{key}`: {}", in_plain_words(&cause.to_string())),
                example(),
            )
        })?;
    }
    let parsed = Annotation::deserialize(Value::Object(keys))
        .map_err(|cause| (cause.to_string(), example()))?;
    if parsed.filename.is_some() != parsed.points.is_some() {
        return Err((
            "`filename` and `points` go together".into(),
            r#"for a stream, write "stdout": POINTS"#.into(),
        ));
    }
    if parsed
        .filename
        .as_ref()
        .is_some_and(|name| inner_path(name).is_none())
    {
        return Err((
            "`filename` is not in the script's directory".into(),
            "use a relative path".into(),
        ));
    }
    if [
        parsed.stdout,
        parsed.stderr,
        parsed.exit_code,
        parsed.points,
    ]
    .iter()
    .all(Option::is_none)
    {
        return Err(("this annotation scores nothing".into(), example()));
    }
    Ok(parsed)
}

pub(super) fn load(path: &Path, place: &Place, finder: &mut Finder) -> Result<Job> {
    let file = StaffFile::read(&finder.file(place, "path", path)?)?;
    let lines = parse(&file)?;
    finder
        .warnings
        .extend(near_misses(&file.text).map(|number| {
            format!(
                "{}:{number}: this is no test, because the line does not start with `# @test`",
                path.display()
            )
        }));
    if lines.iter().all(|line| line.annotation.is_none()) {
        return Err(place.error(
            "path",
            "this script has no tests",
            "put # @test{\"stdout\": 10} above a command",
        ));
    }
    let keys: CommonKeys = place.read()?;
    let shared = finder.options(&keys.options, place)?;
    let template = test::common(&keys, Mode::Trim, place)?;
    if template.comparison.mode == Mode::Regex {
        return Err(place.error(
            "compare",
            "recorded output is no regular expression",
            "choose another `compare`",
        ));
    }
    let timeout = shared.timeout.unwrap_or(TIMEOUT);
    let mut number = 0;
    let steps = lines.into_iter().map(
        |Line {
             command,
             annotation,
         }| {
            let mut options = shared.clone();
            let Some(annotation) = annotation else {
                // A test's memory and CPU limits would stop a compiler.
                let limits = &mut options.limits;
                (limits.cpu, limits.memory, limits.max_processes) = (None, None, None);
                (limits.max_disk, limits.stack) = (None, None);
                options.timeout = Some(Time(timeout.0.map(|time| time.max(SET_UP_TIMEOUT))));
                return Step {
                    command: Some(test::command(&command, None)),
                    stdin: None,
                    options,
                    tests: Vec::new(),
                    ..Step::default()
                };
            };
            number += 1;
            options.timeout = Some(annotation.timeout.unwrap_or(timeout));
            Step {
                tests: scored_parts(&annotation, &command, number, &template),
                command: Some(test::command(&command, keys.interpreter.as_deref())),
                stdin: annotation.stdin.map(Content::Text),
                options,
                ..Step::default()
            }
        },
    );
    Ok(Job {
        steps: steps.collect(),
        supplied: finder.supplied(place, keys.supplied.as_deref().unwrap_or_default())?,
    })
}

fn scored_parts(
    annotation: &Annotation,
    command: &str,
    number: usize,
    template: &Test,
) -> Vec<Test> {
    let visibility = annotation.visibility.unwrap_or(template.visibility);
    let file = annotation
        .filename
        .as_deref()
        .and_then(inner_path)
        .unwrap_or_default();
    let parts = [
        (annotation.stdout, "stdout".to_owned(), Some(Target::Stdout)),
        (annotation.stderr, "stderr".to_owned(), Some(Target::Stderr)),
        (annotation.exit_code, "return".to_owned(), None),
        (
            annotation.points,
            file.display().to_string(),
            Some(Target::File(file)),
        ),
    ];
    let test = |(points, part, target): (Option<Amount>, String, Option<Target>)| {
        Some(Test {
            points: points?.0,
            name: match &annotation.name {
                Some(name) => format!("{name} ({part})"),
                None if visibility == Visibility::Visible => {
                    format!("Checking {part} from {}", command.replace("\\\n", ""))
                }
                // Students see the name, and the command is a secret.
                None => format!("test {number} ({part})"),
            },
            visibility,
            exit: if target.is_none() {
                Exit::Unrecorded
            } else {
                Exit::Any
            },
            expected: target
                .map(|target| (target, Content::Unrecorded))
                .into_iter()
                .collect(),
            ..template.clone()
        })
    };
    parts.into_iter().filter_map(test).collect()
}
