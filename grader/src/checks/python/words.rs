//! What a beginner is told of a call that went wrong.

use super::difference::{Difference, What};
use super::outcome::{Outcome, Raised, Stage};
use crate::checks::diagnose::{self, Frame, Sources};
use crate::checks::step::Run;
use crate::checks::{Problem, ending};
use crate::model::call::{Call, Expected};
use crate::model::feedback::Feedback;
use crate::support::code_spans::{code, trusted};
use crate::support::literal::Value;
use crate::support::text;

/// A value that is written in no more bytes is read at a glance.
const SHORT: usize = 40;
const GUARD: &str = "Put that under `if __name__ == \"__main__\":`.";

pub struct Words<'a> {
    pub call: &'a Call,
    pub run: &'a Run<'a>,
}

impl Words<'_> {
    pub fn subject(&self) -> String {
        code(text::brief(&self.call.last, 80))
    }

    /// `` `f(1)` returned `` or `` `c.count` was ``.
    pub fn gave(&self) -> String {
        let is_call = self.call.last.ends_with(')');
        let verb = if is_call { "returned" } else { "was" };
        format!("{} {verb}", self.subject())
    }

    pub fn wrong_value(&self, expected: &Value, actual: &Value, found: Difference) -> Problem {
        let (gave, whole) = (self.gave(), [expected, actual].map(Value::to_string));
        let is_short = whole.iter().all(|it| it.len() <= SHORT);
        let printed = self.run.report.stdout.0.trim_ascii();
        let is_meant_to_print = self.run.trial.step.tests[0].dialogue.is_some()
            || !self.run.trial.step.tests[0].expected.is_empty();
        let place = match found.path.as_str() {
            "" => "It".into(),
            path => format!("At {} it", code(text::brief(path, 100))),
        };
        let wrong = format!("{gave} the wrong {}. {place}", noun(actual));
        let mut problem = Problem::new(match found.what {
            _ if matches!(actual, Value::None) && !printed.is_empty() && !is_meant_to_print => {
                let printed = text::brief(printed, SHORT);
                format!(
                    "{gave} {}. It printed {printed}: did you mean to return it?",
                    code("None")
                )
            }
            What::Unequal { .. } if found.path.is_empty() => {
                format!("{gave} {}.", contrast(expected, actual))
            }
            What::Unequal { expected, actual } if !is_short || noun(expected) != noun(actual) => {
                format!("{wrong} has {}.", contrast(expected, actual))
            }
            What::Unequal { .. } => format!("{gave} {}.", contrast(expected, actual)),
            _ if is_short => format!("{gave} {}.", contrast(expected, actual)),
            What::Length {
                expected,
                actual,
                next,
            } => format!(
                "{wrong} has {}, not {expected}, and the first {} one is {}.",
                text::count(actual, "item"),
                if actual < expected {
                    "missing"
                } else {
                    "extra"
                },
                shown(next)
            ),
            What::Missing(noun, member) => format!("{wrong} lacks the {noun} {}.", shown(member)),
            What::Extra(noun, member) => {
                format!("{wrong} should not have the {noun} {}.", shown(member))
            }
        });
        let advice = match actual {
            Value::None if gave.ends_with("returned") => {
                "A function returns `None` if it ends without reaching a `return` with a value."
            }
            Value::Other(kind) if kind.ends_with("function") || kind.ends_with("method") => {
                "To get a function's result, call it: put `(...)` after its name."
            }
            _ => "",
        };
        problem.feedback.prose("", &trusted(advice));
        for (title, value) in ["Expected value", "Your value"].iter().zip(whole) {
            problem.feedback.code(title, text::brief(value, 1000), 12);
        }
        problem
    }

    pub fn not_raised(&self, class: &str, actual: &Value) -> Problem {
        let (gave, actual) = (self.gave(), shown(actual));
        Problem::new(format!(
            "{gave} {actual}, but it should have raised {class}."
        ))
    }

    pub fn raised(&self, error: &Raised, outcome: &Outcome) -> Problem {
        let (subject, module) = (self.subject(), &self.call.module);
        let (at, trace) = self.trace(&frames(error));
        let what = format!("{}{at}{}", text::brief(error.class(), 80), said(error));
        // The line to move is the one at the top level, however deep the call is that it leads to.
        let mut top_level = frames(error);
        top_level.retain(|frame| frame.function == "<module>");
        let (top, _) = self.trace(&top_level);
        let message = match (outcome.stage, error.missing_name()) {
            (Stage::Compiling, _) => format!("This Python cannot read the test's call: {what}"),
            (Stage::Loading, _) if error.is("EOFError") => {
                format!(
                    "{module} calls input(){top} as it is imported. {}",
                    trusted(GUARD)
                )
            }
            (Stage::Loading, _) if error.is("SystemExit") => {
                format!(
                    "{module} calls exit(){top} as it is imported. {}",
                    trusted(GUARD)
                )
            }
            (Stage::Loading, _) => format!("{module} could not be imported: {what}"),
            (_, Some(name)) => self.missing(name, error, outcome),
            (Stage::SettingUp, _) => format!("A line before {subject} raised {what}"),
            _ if error.is("SystemExit") => format!("{subject} called exit(){at}."),
            _ if error.is("EOFError") => {
                format!("{subject} asked for input{at}, but the test has none left to give.")
            }
            _ => format!("{subject} raised {what}"),
        };
        let mut problem = Problem::new(match (&self.call.expected, outcome.stage) {
            (Expected::Raises(class), Stage::Calling) if error.missing_name().is_none() => {
                format!("{message} It should have raised {class}.")
            }
            _ => message,
        });
        problem.feedback.code("Where it was raised", trace, 24);
        problem
    }

    fn missing(&self, name: &str, error: &Raised, outcome: &Outcome) -> String {
        let owner = match error.text.split('\'').nth(1) {
            Some(owner) if error.is("AttributeError") => code(text::brief(owner, 80)),
            _ => self.call.module.clone(),
        };
        let name = text::brief(name, 80);
        let lead = format!("In {owner} there is no {}", code(&name));
        let would_define = |error: &&Raised| {
            let mut cells = error.places.iter().rev();
            let cell = cells.find_map(|it| ending::notebook_cell(&it.0));
            let source = |it: (_, _)| diagnose::cell_source(self.run.trial.dir, it.0, it.1);
            cell.and_then(source).is_some_and(|it| it.contains(&name))
        };
        if let Some(error) = outcome.cells.iter().take(20).find(would_define) {
            return format!("{lead}. Its cell stopped with {}", self.cell_error(error));
        }
        let distance =
            |other: &&String| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
        let others = outcome.names.iter().take(2000);
        let near = others
            .filter(|it| **it != name && it.len() <= 80)
            .min_by_key(distance);
        match near.filter(|it| distance(it) <= (name.len() + 1) / 4) {
            Some(near) => format!("{lead}, but there is {}.", code(text::one_line(near))),
            None => format!("{lead}."),
        }
    }

    fn cell_error(&self, error: &Raised) -> String {
        let (at, _) = self.trace(&frames(error));
        match error.class() {
            "EOFError" => format!("a call of input(){at}."),
            "SystemExit" => format!("a call of exit(){at}."),
            class => format!("{}{at}{}", text::brief(class, 80), said(error)),
        }
    }

    pub fn stopped_cells(&self, outcome: &Outcome) -> Feedback {
        let errors = outcome.cells.iter().take(20).map(|it| self.cell_error(it));
        let mut feedback = Feedback::default();
        feedback.code("Cells that stopped", Vec::from_iter(errors).join("\n"), 12);
        feedback
    }

    /// Adds the place of a crash, which Python printed as it died.
    pub fn place_crash(&self, problem: &mut Problem) {
        let dump = ending::error_text(&self.run.report);
        let of_thread = dump.rsplit_once("Current thread ").unwrap_or_default().1;
        let stacks = diagnose::python_stacks(of_thread);
        let (at, trace) = self.trace(stacks.first().map_or(&[], Vec::as_slice));
        if !at.is_empty() {
            problem.message = format!("{}{at}.", problem.message.trim_end_matches('.'));
            problem.feedback.code("Where it crashed", trace, 24);
        }
    }

    /// ` at stats.py:6`, and a listing of the student's frames.
    fn trace(&self, frames: &[Frame]) -> (String, String) {
        let sources = Sources {
            dir: Some(self.run.trial.dir),
            files: self.run.trial.files,
        };
        let own = sources.own(frames);
        let innermost = own.first().and_then(|it| it.file.as_ref().zip(it.line));
        let at = innermost.map(|(file, line)| format!(" at {}", ending::file_and_line(file, line)));
        (at.unwrap_or_default(), sources.listing(&own))
    }
}

fn frames(error: &Raised) -> Vec<Frame> {
    let frame = |((file, line, function), repeats): (&(String, u32, String), usize)| Frame {
        function: function.clone(),
        file: Some(file.clone()),
        line: Some(*line),
        is_local: false,
        repeats,
    };
    let places = diagnose::fold(error.places.iter());
    places.into_iter().take(100).map(frame).collect()
}

/// The end of a sentence, with the exception's own words.
fn said(error: &Raised) -> String {
    match text::brief(error.text.trim().trim_end_matches('.'), 200) {
        words if words.is_empty() => ".".into(),
        words => format!(": {}", text::closed(&words)),
    }
}

pub fn shown(value: &Value) -> String {
    match value {
        Value::Other(kind) => format!("an object of type {}", code(text::brief(kind, 80))),
        _ => code(text::brief(value.to_string(), 2 * SHORT)),
    }
}

fn noun(value: &Value) -> &'static str {
    match value {
        Value::None | Value::Bool(_) | Value::Other(_) => "value",
        Value::Int(_) | Value::Float(_) | Value::Complex(..) => "number",
        Value::Text(_) => "string",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Tuple(_) => "tuple",
        Value::Set(_) => "set",
        Value::Dict(_) => "dictionary",
    }
}

/// `` `2`, not `3` ``, with their types where those differ.
fn contrast(expected: &Value, actual: &Value) -> String {
    if let (Value::Text(wanted), Value::Text(got)) = (expected, actual) {
        let same = wanted.chars().zip(got.chars()).take_while(|(a, b)| a == b);
        let from = same.count().saturating_sub(10);
        if from > SHORT {
            let rest = |text: &str| shown(&Value::Text(text.chars().skip(from).collect()));
            let (got, wanted) = (rest(got), rest(wanted));
            return format!(
                "a string whose {} is {got}, not {wanted}",
                code(format_args!("[{from}:]"))
            );
        }
    }
    let named = |value: &Value| match noun(value) {
        own if own == "value" || noun(expected) == noun(actual) => shown(value),
        own => format!("the {own} {}", shown(value)),
    };
    format!("{}, not {}", named(actual), named(expected))
}
