//! The gradebook: one row for each student in each assignment, as CSV and for Excel.

use std::io::{self, Write};

use rust_xlsxwriter::{Format, Workbook};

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

enum Cell {
    Text(String),
    /// As it is shown; empty for none.
    Number(String),
}

pub fn write_csv(
    out: &mut dyn Write,
    standings: &[Standing],
    pseudonyms: &Pseudonyms,
) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    for row in rows(standings, pseudonyms) {
        csv.write_record(row.into_iter().map(|content| match content {
            Cell::Text(text) => cell(&text),
            Cell::Number(number) => number,
        }))?;
    }
    csv.flush()
}

/// Excel guesses a CSV file's encoding, and drops the zeros in front of an id. Here each cell has its type.
pub fn write_workbook(
    out: &mut dyn Write,
    standings: &[Standing],
    pseudonyms: &Pseudonyms,
) -> io::Result<()> {
    let build = || {
        let mut workbook = Workbook::new();
        let sheet = workbook.add_worksheet().set_name("Gradebook")?;
        sheet
            .set_freeze_panes(1, 1)?
            .set_row_format(0, &Format::new().set_bold())?;
        for (row, cells) in (0..).zip(rows(standings, pseudonyms)) {
            for (column, content) in (0..).zip(cells) {
                match content {
                    Cell::Text(text) => sheet.write_string(row, column, text::brief(text, 1000))?,
                    Cell::Number(number) => sheet.write(row, column, number.parse::<f64>().ok())?,
                };
            }
        }
        sheet.autofit();
        workbook.save_to_buffer()
    };
    out.write_all(&build().map_err(io::Error::other)?)
}

/// The headings come first.
fn rows(standings: &[Standing], pseudonyms: &Pseudonyms) -> Vec<Vec<Cell>> {
    let mut tasks: Vec<&String> = Vec::new();
    for task in standings.iter().flat_map(|standing| &standing.tasks) {
        if !tasks.contains(&task) {
            tasks.push(task);
        }
    }
    let headings = COLUMNS
        .into_iter()
        .map(Into::into)
        .chain(tasks.iter().map(|task| format!("score: {task}")));
    let mut rows = vec![headings.map(Cell::Text).collect()];
    for standing in standings {
        let mut entries: Vec<&Entry> = standing.entries.iter().collect();
        entries.sort_by_cached_key(|entry| (entry.name.to_lowercase(), &entry.id));
        rows.extend(
            entries
                .iter()
                .map(|entry| row(standing, entry, &tasks, pseudonyms)),
        );
    }
    rows
}

fn row(
    standing: &Standing,
    entry: &Entry,
    tasks: &[&String],
    pseudonyms: &Pseudonyms,
) -> Vec<Cell> {
    let tally = entry.tally();
    let [score, max_score] = text::score(
        entry.score().unwrap_or_default(),
        entry.max_score().unwrap_or_default(),
    );
    let number_if = |is_known: bool, number: String| {
        Cell::Number(if is_known { number } else { String::new() })
    };
    let has_results = entry.parts.iter().all(|part| part.result.is_some());
    let status = match entry.score() {
        None => "not graded",
        Some(_) if entry.has_error() && !entry.has_set_score() => "error",
        Some(_) => "graded",
    };
    let problems = entry.joined(|part| part.warning().or(part.error().map(Into::into)));
    let mut notes = entry.remarks();
    notes.extend((!problems.is_empty()).then(|| text::brief(problems, 300)));
    let mut cells = vec![
        Cell::Text(entry.name.clone()),
        Cell::Text(entry.id.clone()),
        Cell::Text(standing.name.clone()),
        number_if(entry.score().is_some(), score),
        number_if(entry.max_score().is_some(), max_score),
        number_if(has_results, tally.passed.to_string()),
        number_if(has_results, tally.total.to_string()),
        Cell::Number(
            tally
                .runtime()
                .map(|time| format!("{time:.3}"))
                .unwrap_or_default(),
        ),
        Cell::Text(status.into()),
        Cell::Text(entry.commit.clone()),
        Cell::Text(pseudonyms.of(standing, entry).unwrap_or_default()),
        Cell::Text(notes.join(" ")),
    ];
    cells.extend(tasks.iter().map(|task| {
        let part = entry
            .parts
            .iter()
            .find(|part| part.task == **task && part.result.is_some());
        let scores = part
            .map(Part::tally)
            .map(|tally| text::score(tally.score, tally.max_score));
        Cell::Number(scores.map(|[score, _]| score).unwrap_or_default())
    }));
    cells
}

/// An apostrophe keeps a spreadsheet from taking text for a formula.
///
/// It follows each semicolon too, where a spreadsheet in a locale with decimal commas would start a new cell.
pub fn cell(content: &str) -> String {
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
