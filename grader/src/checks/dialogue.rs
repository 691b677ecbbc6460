//! A dialogue: whether it ended where it should, and its transcript, for comparing and for showing.

use std::borrow::Cow;
use std::ops::Range;

use runner::{Report, Status};

use super::step::Run;
use super::{Problem, Verdict, ending};
use crate::model::dialogue::{Dialogue, Prompts, Then, split_final_key};
use crate::model::feedback::Feedback;
use crate::model::test::{Exit, Test};
use crate::support::code_spans::code;
use crate::support::text;

/// One time that the program waited, as places in the transcript.
struct Turn<'a> {
    prompt: Range<usize>,
    /// What was typed then, unless nothing was left.
    line: Option<&'a str>,
    /// The line as the terminal showed it, with its line end.
    echo: Range<usize>,
}

fn turns<'a>(dialogue: &'a Dialogue, report: &Report) -> Vec<Turn<'a>> {
    let (transcript, waits) = (&report.stdout.0, report.waits.as_deref().unwrap_or(&[]));
    let (mut turns, mut done) = (Vec::new(), 0);
    for (index, wait) in waits.iter().enumerate() {
        let at = (*wait).clamp(done, transcript.len());
        let next = waits.get(index + 1).unwrap_or(&usize::MAX);
        let after = &transcript[at..(*next).clamp(at, transcript.len())];
        let start = memchr::memrchr(b'\n', &transcript[done..at]).map_or(done, |it| done + it + 1);
        let line = dialogue.lines.get(index).map(String::as_str);
        done = at + line.map_or(0, |line| echo_length(line, after));
        turns.push(Turn {
            prompt: start..at,
            line,
            echo: at..done,
        });
    }
    turns
}

/// How much of the start of `after` is the echo of `line`. A password has only its line end, or not even that.
fn echo_length(line: &str, after: &[u8]) -> usize {
    let (text, final_key) = split_final_key(line);
    let echo = drawn(text)
        + &match final_key {
            None => "\n".into(),
            Some(4) => String::new(),
            Some(key) => drawn(&char::from(key).to_string()),
        };
    if after.starts_with(echo.as_bytes()) {
        echo.len()
    } else {
        usize::from(final_key.is_none() && after.starts_with(b"\n"))
    }
}

/// As a terminal echoes it, with `^C` for a control key.
fn drawn(keys: &str) -> String {
    let mut drawn = String::new();
    for key in keys.chars() {
        if key.is_ascii_control() && key != '\t' {
            drawn.extend(['^', char::from(key as u8 ^ 0x40)]);
        } else {
            drawn.push(key);
        }
    }
    drawn
}

/// The output that `test` compares and records.
pub fn compared_output<'a>(test: &Test, report: &'a Report) -> Cow<'a, [u8]> {
    let transcript = &report.stdout.0;
    let Some(dialogue) = (test.dialogue.as_ref()).filter(|it| it.prompts == Prompts::Any) else {
        return transcript.into();
    };
    let (mut kept, mut done) = (Vec::new(), 0);
    for turn in turns(dialogue, report) {
        kept.extend(&transcript[done..turn.prompt.start]);
        done = turn.echo.end;
    }
    kept.extend(&transcript[done..]);
    kept.into()
}

/// Whether a run that met no limit and no crash read every line, and then did what it should.
pub fn check_ending(test: &Test, run: &Run) -> Verdict {
    let (Some(dialogue), report) = (&test.dialogue, &run.report) else {
        return Ok(());
    };
    let has_asked = report.status == Status::WaitingForInput;
    let unread = dialogue
        .lines
        .get(report.waits.as_ref().map_or(0, Vec::len));
    let after = dialogue.lines.last().map(|line| name(line));
    let after = after.map_or(String::new(), |line| format!(" after {line}"));
    let sentence = match (unread, dialogue.then, has_asked) {
        (None, Then::Asks, true) | (None, Then::Ends, false) => return Ok(()),
        (_, _, true) => {
            format!("The program asked for more input{after}, but it should have ended.")
        }
        (Some(line), ..) => format!("The program ended before it read {}.", name(line)),
        (None, ..) => {
            format!("The program ended{after}, but it should have asked for input again.")
        }
    };
    // What stopped it says more than where it stopped.
    let could_not_run = matches!(report.exit_code, Some(126 | 127));
    if could_not_run || ending::uncaught(report, run.trial.files).is_some() {
        let mut problem = ending::exit_code(report, Exit::Code(0), run.trial.files);
        if let Err(problem) = &mut problem {
            problem.feedback.prose("", &sentence);
        }
        problem?;
    }
    Err(Problem::new(sentence))
}

/// A typed line, in a sentence.
fn name(line: &str) -> String {
    match line {
        "" => "an empty line".into(),
        "\u{4}" => "the end of the input (Control-D)".into(),
        _ => code(text::brief(drawn(line), 60)),
    }
}

/// The transcript, with what was typed marked in it.
pub fn transcript(dialogue: &Dialogue, run: &Run) -> Feedback {
    let (transcript, mut marked, mut done) = (&run.report.stdout.0, Vec::new(), 0);
    for Turn { line, echo, .. } in turns(dialogue, &run.report) {
        let Some(line) = line else { break };
        marked.extend(&transcript[done..echo.start]);
        marked.extend(format!("«{}»\n", drawn(line)).bytes());
        done = echo.end;
    }
    marked.extend(&transcript[done..]);
    let mut shown = Feedback::default();
    shown.code(
        "Transcript (what was typed is in «»)",
        text::without_folder(&text::without_colour(&marked), run.trial.dir),
        45,
    );
    if dialogue.prompts == Prompts::Any {
        shown.prose(
            "Note",
            "The typed lines are left out when the output is compared, and so is a prompt that is on the same line as \
             what was typed.",
        );
    }
    shown
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(128) })]

        #[test]
        fn only_the_programs_finished_lines_are_compared(
            turns in prop::collection::vec(("([ab ]{0,3}\n){0,2}", "[ab? ]{0,3}", "[abé]{0,3}", any::<bool>()), 0..5),
            last in "[ab\n]{0,4}",
        ) {
            let mut report = Report::new(Status::Exited, "");
            let (mut waits, mut lines, mut expected) = (Vec::new(), Vec::new(), String::new());
            for (output, prompt, line, is_echoed) in turns {
                report.stdout.0.extend([output.as_bytes(), prompt.as_bytes()].concat());
                waits.push(report.stdout.0.len());
                report.stdout.0.extend(line.bytes().filter(|_| is_echoed).chain([b'\n']));
                lines.push(line);
                expected += &output;
            }
            report.stdout.0.extend(last.bytes());
            report.waits = Some(waits);
            let dialogue = Some(Dialogue { lines, prompts: Prompts::Any, then: Then::Ends });
            let compared = compared_output(&Test { dialogue, ..Test::default() }, &report);
            prop_assert_eq!(String::from_utf8_lossy(&compared), expected + &last);
        }
    }
}
