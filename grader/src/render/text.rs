//! For a terminal.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};

use super::{headlines, secrecy, tally};
use crate::model::feedback::{Body, Row, Section, Side};
use crate::model::results::{Results, Status, TestResult};
use crate::support::code_spans::plain;
use crate::support::text::out_of;

const INDENT: &str = "      ";
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GREEN: Style = AnsiColor::Green.on_default();
const RED: Style = AnsiColor::Red.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();

struct Page {
    text: String,
    colour: bool,
}

pub(super) fn render(results: &Results, colour: bool) -> String {
    let mut page = Page {
        text: String::new(),
        colour,
    };
    page.results(results).expect("a string takes anything");
    page.text
}

/// Only the notes, and the tests that did not pass, indented.
pub fn failures(results: &Results, colour: bool) -> String {
    let mut page = Page {
        text: results
            .notes
            .iter()
            .map(|note| format!("{note}\n"))
            .collect(),
        colour,
    };
    page.tests(
        results
            .tests
            .iter()
            .filter(|test| test.status != Status::Passed),
    )
    .expect("a string takes anything");
    page.text
        .lines()
        .map(|line| format!("{INDENT}{line}\n"))
        .collect()
}

impl Page {
    fn paint(&self, style: Style, text: impl fmt::Display) -> String {
        if self.colour {
            format!("{style}{text}{style:#}")
        } else {
            text.to_string()
        }
    }

    fn results(&mut self, results: &Results) -> fmt::Result {
        writeln!(self.text, "{}", self.paint(BOLD, &results.name))?;
        for line in headlines(results) {
            writeln!(self.text, "{}", self.paint(YELLOW, line))?;
        }
        for warning in &results.warnings {
            writeln!(self.text, "{} {warning}", self.paint(YELLOW, "For staff:"))?;
        }
        self.text.push('\n');
        self.tests(results.tests.iter())?;
        if !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        let score = match results.has_errors() {
            true => self.paint(
                YELLOW.bold(),
                "No score, because of a fault that is not the student's",
            ),
            false => self.paint(
                BOLD,
                format_args!("Score: {}", out_of(results.score, results.max_score)),
            ),
        };
        match results.tests[..] {
            [] => writeln!(self.text, "{score}"),
            _ => writeln!(self.text, "{score} ({})", tally(results)),
        }
    }

    fn tests<'a>(&mut self, tests: impl Iterator<Item = &'a TestResult> + Clone) -> fmt::Result {
        let width = tests
            .clone()
            .map(|test| plain(&test.name).chars().count())
            .filter(|width| *width <= 60)
            .max()
            .unwrap_or(0);
        let mut last_message = "";
        for test in tests {
            // One failed build need not be named a hundred times.
            let is_repeated = test.status == Status::Skipped && test.message == last_message;
            last_message = &test.message;
            self.test(test, width, is_repeated)?;
        }
        Ok(())
    }

    fn test(&mut self, test: &TestResult, width: usize, is_repeated: bool) -> fmt::Result {
        let label = match test.status {
            Status::Passed => self.paint(GREEN.bold(), "PASS "),
            Status::Failed => self.paint(RED.bold(), "FAIL "),
            Status::Skipped => self.paint(DIM, "SKIP "),
            Status::Error => self.paint(YELLOW.bold(), "ERROR"),
        };
        let secrecy = secrecy(test)
            .map(|words| self.paint(DIM, format_args!("  ({words})")))
            .unwrap_or_default();
        // The marks of code spans take no room.
        let width = width + test.name.chars().count() - plain(&test.name).chars().count();
        writeln!(
            self.text,
            "{label} {:width$}  {}{secrecy}",
            test.name,
            out_of(test.score, test.max_score)
        )?;
        if test.status != Status::Passed && !test.message.is_empty() && !is_repeated {
            let style = if test.status == Status::Skipped {
                DIM
            } else {
                BOLD
            };
            writeln!(self.text, "{INDENT}{}", self.paint(style, &test.message))?;
        }
        let for_staff = test.staff_output.clone().map(|text| Section {
            title: "For staff".into(),
            body: Body::Code(text),
        });
        for section in test.output.0.iter().chain(&for_staff) {
            for line in self.section(section).lines() {
                writeln!(self.text, "{INDENT}{line}")?;
            }
        }
        if !test.output.is_empty() || for_staff.is_some() {
            self.text.push('\n');
        }
        Ok(())
    }

    fn section(&self, section: &Section) -> String {
        let plain = section.to_string();
        let Some(rest) = plain
            .strip_prefix(&format!("{}:", section.title))
            .filter(|_| self.colour)
        else {
            return plain;
        };
        let mut text = self.paint(
            AnsiColor::Cyan.on_default(),
            format_args!("{}:", section.title),
        );
        let Body::Diff(rows) = &section.body else {
            return text + rest;
        };
        let width = Row::label_width(rows);
        for Row {
            side,
            label,
            before,
            changed,
            after,
        } in rows
        {
            let style = match side {
                Side::Both => DIM,
                Side::Expected => GREEN,
                Side::Actual => RED,
            };
            text += &format!(
                "\n  {}",
                self.paint(
                    style,
                    format_args!("{} {label:>width$} | {before}", side.sign())
                )
            );
            text += &(self.paint(style.invert(), changed) + &self.paint(style, after));
        }
        text
    }
}
