//! What stands below a test's message, as data. All text in it is already safe to show.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::support::code_spans::trusted;
use crate::support::text;

/// In JSON it is its plain text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Feedback(pub Vec<Section>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    /// May be empty.
    pub title: String,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    /// Sentences.
    Prose(String),
    /// Text whose layout matters.
    Code(String),
    Diff(Vec<Row>),
}

/// One line of a diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub side: Side,
    /// A line number, or an offset.
    pub label: String,
    pub before: String,
    /// The part that differs from the other side.
    pub changed: String,
    pub after: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Both,
    Expected,
    Actual,
}

impl Feedback {
    /// Adds an excerpt of `bytes`, unless there are none.
    pub fn code(&mut self, title: &str, bytes: impl AsRef<[u8]>, max_lines: usize) {
        if !bytes.as_ref().is_empty() {
            self.0.push(Section {
                title: text::one_line(title),
                body: Body::Code(text::excerpt(bytes, max_lines)),
            });
        }
    }

    pub fn prose(&mut self, title: &str, sentences: &str) {
        if !sentences.is_empty() {
            self.0.push(Section {
                title: title.into(),
                body: Body::Prose(text::excerpt(sentences, 60)),
            });
        }
    }

    /// Staff's advice for a student who fails.
    pub fn hint(&mut self, hint: Option<&str>) {
        self.prose("Hint", &trusted(hint.unwrap_or_default()));
    }

    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Row {
    pub fn whole(side: Side, label: impl ToString, text: impl Into<String>) -> Self {
        Self {
            side,
            label: label.to_string(),
            before: text.into(),
            changed: String::new(),
            after: String::new(),
        }
    }

    /// The width that the labels of `rows` need.
    pub fn label_width(rows: &[Self]) -> usize {
        rows.iter().map(|row| row.label.len()).max().unwrap_or(0)
    }
}

impl Side {
    pub fn sign(self) -> char {
        match self {
            Self::Both => ' ',
            Self::Expected => '-',
            Self::Actual => '+',
        }
    }
}

impl fmt::Display for Section {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let indent = if self.title.is_empty() { "" } else { "  " };
        match &self.body {
            Body::Prose(text) if self.title.is_empty() => writeln!(out, "{text}"),
            Body::Prose(text) => writeln!(out, "{}: {text}", self.title),
            Body::Code(text) => {
                if !self.title.is_empty() {
                    writeln!(out, "{}:", self.title)?;
                }
                text.split('\n')
                    .try_for_each(|line| writeln!(out, "{indent}{line}"))
            }
            Body::Diff(rows) => {
                writeln!(out, "{}:", self.title)?;
                let width = Row::label_width(rows);
                for Row {
                    side,
                    label,
                    before,
                    changed,
                    after,
                } in rows
                {
                    writeln!(
                        out,
                        "  {} {label:>width$} | {before}{changed}{after}",
                        side.sign()
                    )?;
                    if !changed.is_empty() {
                        let gap: String = before
                            .chars()
                            .map(|c| if c == '\t' { c } else { ' ' })
                            .collect();
                        writeln!(
                            out,
                            "    {:width$} | {gap}{}",
                            "",
                            "^".repeat(changed.chars().count())
                        )?;
                    }
                }
                Ok(())
            }
        }
    }
}

impl fmt::Display for Feedback {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sections: Vec<String> = self.0.iter().map(Section::to_string).collect();
        out.write_str(sections.join("\n").trim_end_matches('\n'))
    }
}

impl From<Feedback> for String {
    fn from(feedback: Feedback) -> Self {
        feedback.to_string()
    }
}

impl From<String> for Feedback {
    fn from(plain: String) -> Self {
        let section = Section {
            title: String::new(),
            body: Body::Code(text::visible(&plain)),
        };
        Self(if plain.is_empty() {
            Vec::new()
        } else {
            vec![section]
        })
    }
}
