//! The gradebook: one row for each student in each assignment.

use std::io::{self, Write};

use super::pseudonyms::Pseudonyms;
use super::standing::{Entry, Part, Standing};
use crate::support::text;

const COLUMNS: [&str; 12] = [
    "name",
    "id",
    "assignment",
    "score",
    "max_score",
    "passed",
    "total",
    "avg_runtime_ms",
    "status",
    "commit",
    "pseudonym",
    "note",
];

pub fn write(
    out: &mut dyn Write,
    standings: &[Standing],
    pseudonyms: Option<&Pseudonyms>,
) -> io::Result<()> {
    let mut tasks: Vec<&String> = Vec::new();
    for task in standings.iter().flat_map(|standing| &standing.tasks) {
        if !tasks.contains(&task) {
            tasks.push(task);
        }
    }
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(
        COLUMNS
            .into_iter()
            .map(Into::into)
            .chain(tasks.iter().map(|task| cell(&format!("score: {task}")))),
    )?;
    for standing in standings {
        let mut entries: Vec<&Entry> = standing.entries.iter().collect();
        entries.sort_by_cached_key(|entry| entry.name.to_lowercase());
        for entry in entries {
            let tally = entry.tally();
            let [score, max_score] = text::score(tally.score, tally.max_score);
            let if_scored = |number: String| entry.score().map(|_| number).unwrap_or_default();
            let status = match entry.score() {
                None => "not graded",
                Some(_) if entry.has_error() => "error",
                Some(_) => "graded",
            };
            let note = entry.joined(|part| part.warning().or(part.error().map(Into::into)));
            let fixed = [
                cell(&entry.name),
                cell(&entry.id),
                cell(&standing.name),
                if_scored(score),
                entry.max_score().map(|_| max_score).unwrap_or_default(),
                if_scored(tally.passed.to_string()),
                if_scored(tally.total.to_string()),
                tally
                    .runtime()
                    .map(|time| format!("{time:.3}"))
                    .unwrap_or_default(),
                status.into(),
                entry.commit.clone(),
                pseudonyms
                    .map(|pseudonyms| pseudonyms.of(&entry.name))
                    .unwrap_or_default(),
                cell(&text::brief(note, 300)),
            ];
            let score = |task: &String| {
                let part = entry
                    .parts
                    .iter()
                    .find(|part| part.task == *task && part.result.is_some());
                part.map(Part::tally)
                    .map(|tally| text::score(tally.score, tally.max_score))
                    .map(|[score, _]| score)
                    .unwrap_or_default()
            };
            csv.write_record(fixed.into_iter().chain(tasks.iter().copied().map(score)))?;
        }
    }
    csv.flush()
}

/// An apostrophe keeps a spreadsheet from taking text for a formula.
///
/// It follows each semicolon too, where a spreadsheet in a locale with decimal commas would start a new cell.
fn cell(content: &str) -> String {
    let guard = |piece: &str| {
        let is_formula = piece
            .trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula {
            format!("'{piece}")
        } else {
            piece.into()
        }
    };
    text::one_line(content)
        .split(';')
        .map(guard)
        .collect::<Vec<_>>()
        .join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_stay_text() {
        for formula in ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\n=1"] {
            assert!(cell(formula).starts_with('\''), "{formula:?}");
        }
        assert_eq!(cell("a;=1"), "a;'=1");
        assert_eq!(cell("Jean-Luc O'Neill; Zoë"), "Jean-Luc O'Neill; Zoë");
    }
}
