//! CSV files as spreadsheets save them.

use std::path::Path;

use csv::{ReaderBuilder, StringRecord, Trim};

use crate::support::error::{Error, Result};
use crate::support::files::read_staff_text;

const LARGEST: u64 = 32 << 20;
/// Titles and notes may stand above the header.
const LAST_HEADER_ROW: usize = 50;

/// The spellings of a column's heading, in lower case and with `_` between words. The first is the usual one.
pub type Column = &'static [&'static str];

#[derive(Debug, PartialEq)]
pub struct Row<const N: usize> {
    pub line: u64,
    /// In the order asked for; empty where the file has no such column.
    pub cells: [String; N],
}

/// The rows that have something in one of the first two `columns`, both of which the file must have.
pub fn read<const N: usize>(path: &Path, columns: [Column; N]) -> Result<Vec<Row<N>>> {
    if path.metadata().is_ok_and(|file| file.len() > LARGEST) {
        return Err(Error::Invalid(format!(
            "{} is larger than {} MB",
            path.display(),
            LARGEST >> 20
        )));
    }
    let text = read_staff_text(path)
        .map_err(|cause| Error::Invalid(format!("{cause}; it must be saved as CSV UTF-8")))?;
    parse(&text.replace('\r', "\n"), columns)
        .map_err(|(line, problem)| Error::Invalid(format!("{}:{line}: {problem}", path.display())))
}

fn heading(cell: &str) -> String {
    let words = cell
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

fn position(header: &StringRecord, column: Column) -> Option<usize> {
    column
        .iter()
        .find_map(|spelling| header.iter().position(|cell| heading(cell) == *spelling))
}

pub fn parse<const N: usize>(
    text: &str,
    columns: [Column; N],
) -> Result<Vec<Row<N>>, (u64, String)> {
    for delimiter in *b",;\t|" {
        let mut reader = ReaderBuilder::new();
        let reader = reader
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All);
        let mut records = reader
            .from_reader(text.as_bytes())
            .into_records()
            .map_while(std::result::Result::ok);
        let is_header = |record: &StringRecord| {
            columns[..2]
                .iter()
                .all(|column| position(record, column).is_some())
        };
        let Some(header) = records.by_ref().take(LAST_HEADER_ROW).find(is_header) else {
            continue;
        };
        let positions = columns.map(|column| position(&header, column));
        let width = |record: &StringRecord| {
            (0..record.len())
                .rfind(|at| !record[*at].is_empty())
                .map_or(0, |at| at + 1)
        };
        let mut rows = Vec::new();
        for record in records.filter(|record| *record != header) {
            // A record's position is that of the empty lines before it.
            let start = record
                .position()
                .map_or((1, 0), |start| (start.line(), start.byte() as usize));
            let line = start.0
                + text.as_bytes()[start.1..]
                    .iter()
                    .take_while(|byte| **byte == b'\n')
                    .count() as u64;
            let cells = positions.map(|at| {
                at.and_then(|at| record.get(at))
                    .unwrap_or_default()
                    .to_owned()
            });
            if width(&record) > header.len() {
                let delimiter = char::from(delimiter);
                return Err((
                    line,
                    format!(
                        "more cells than headings; put a name that has {delimiter:?} in quotes"
                    ),
                ));
            } else if cells[1].contains('\n') || cells[0].contains('\n') && cells[1].is_empty() {
                return Err((
                    line,
                    "a cell runs over several lines; is a closing quote missing?".into(),
                ));
            } else if cells[..2].iter().any(|cell| !cell.is_empty()) {
                rows.push(Row { line, cells });
            }
        }
        return Ok(rows);
    }
    Err((
        1,
        format!(
            "no row has the headings `{}` and `{}`",
            columns[0][0], columns[1][0]
        ),
    ))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const COLUMNS: [Column; 2] = [&["name"], &["repository", "repo_url"]];

    fn cells(text: &str) -> Vec<[String; 2]> {
        parse(text, COLUMNS)
            .unwrap()
            .into_iter()
            .map(|row| row.cells)
            .collect()
    }

    #[test]
    fn spreadsheet_habits_change_nothing() {
        let clean = cells("name,repository\n\"Doe, Jane\",/r/a\nbo,/r/b\n");
        assert_eq!(clean, [["Doe, Jane", "/r/a"], ["bo", "/r/b"]]);
        for text in [
            "sep=;\nName;Repository\nDoe, Jane;/r/a\nbo;/r/b",
            "CS 101, autumn\t\t\n\t\t\nEmail\t Repo URL \tNAME\nj@x\t/r/a\tDoe, Jane\u{a0}\n\t\t\nb@x\t/r/b \tbo\n",
            ",name,repository,\n,\"Doe, Jane\",/r/a,\n\n,name,repository,\n,bo,/r/b,,,\n2 students,,,\n",
        ] {
            assert_eq!(cells(text), clean, "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_its_line() {
        let line = |text| parse(text, COLUMNS).unwrap_err().0;
        assert_eq!(line("name,repository\n\n\nDoe, Jane,/r/a\n"), 4);
        assert_eq!(line("name,repository\na,/r/a\n\"bo,/r/b\nc,/r/c\n"), 3);
        assert_eq!(line("a,/r/a\n"), 1);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_a_csv_writer_wrote_is_read_back(
            rows in prop::collection::vec(["[A-Zé][a-z,;\"' ]{0,8}[a-z]", "/[a-z,;]{1,8}"], 0..6),
            delimiter in prop::sample::select(&b",;\t"[..]),
        ) {
            let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
            writer.write_record(["Name", "Repository"]).unwrap();
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            prop_assert_eq!(cells(str::from_utf8(&writer.into_inner().unwrap()).unwrap()), rows);
        }
    }
}
