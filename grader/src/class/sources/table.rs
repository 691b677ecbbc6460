//! CSV files as spreadsheets save them.

use std::path::Path;

use csv::{ReaderBuilder, StringRecord, Trim};
use regex::Regex;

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

/// A line's number, and what is wrong there.
pub type Flaw = (u64, String);

pub struct Table {
    pub header: StringRecord,
    /// Those that are not empty, each with its line.
    pub records: Vec<(u64, StringRecord)>,
}

/// Hands the file's text to `parse`, and puts the file's name in front of a flaw.
pub fn read_with<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T, Flaw>) -> Result<T> {
    if path.metadata().is_ok_and(|file| file.len() > LARGEST) {
        return Err(Error::Invalid(format!(
            "{} is larger than {} MB",
            path.display(),
            LARGEST >> 20
        )));
    }
    let text = read_staff_text(path)
        .map_err(|cause| Error::Invalid(format!("{cause}; it must be saved as CSV UTF-8")))?;
    parse(&text.replace('\r', "\n"))
        .map_err(|(line, problem)| Error::Invalid(format!("{}:{line}: {problem}", path.display())))
}

/// The rows that have something in one of the first two `columns`, both of which the file must have.
pub fn read<const N: usize>(path: &Path, columns: [Column; N]) -> Result<Vec<Row<N>>> {
    read_with(path, |text| parse(text, columns))
}

pub fn heading(cell: &str) -> String {
    let words = cell
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

pub fn position(header: &StringRecord, column: Column) -> Option<usize> {
    column
        .iter()
        .find_map(|spelling| header.iter().position(|cell| heading(cell) == *spelling))
}

pub fn cell(record: &StringRecord, at: Option<usize>) -> &str {
    at.and_then(|at| record.get(at)).unwrap_or_default()
}

/// A number in which the last point or comma is the decimal mark.
pub fn number(cell: &str) -> Option<f64> {
    let cell = cell.replace('−', "-").replace(char::is_whitespace, "");
    let (whole, fraction) = cell.rsplit_once(['.', ',']).unwrap_or((&cell, "0"));
    let plain = format!("{}.{fraction}", whole.replace(['.', ',', '\''], ""));
    let has_digits = cell.contains(|c: char| c.is_ascii_digit());
    let has_one_mark = cell.matches('.').count() < 2 || cell.ends_with(&format!(",{fraction}"));
    (plain.parse().ok()).filter(|it: &f64| it.is_finite() && has_digits && has_one_mark)
}

/// The table below the first row that `is_header`, whichever of the usual separators it has.
pub fn find(text: &str, is_header: impl Fn(&StringRecord) -> bool) -> Result<Option<Table>, Flaw> {
    for delimiter in *b",;\t|" {
        let mut reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All)
            .from_reader(text.as_bytes());
        let mut top = reader.records().map_while(Result::ok).take(LAST_HEADER_ROW);
        let Some(header) = top.find(&is_header) else {
            continue;
        };
        let well_quoted = well_quoted(delimiter);
        let (mut records, mut record) = (Vec::new(), StringRecord::new());
        let mut start = reader.position().clone();
        while let Ok(true) = reader.read_record(&mut record) {
            let written = &text[start.byte() as usize..reader.position().byte() as usize];
            // A record's position is that of the empty lines before it.
            let line = start.line() + written.bytes().take_while(|it| *it == b'\n').count() as u64;
            start = reader.position().clone();
            let width = (0..record.len()).rfind(|at| !record[*at].is_empty());
            if written.trim().contains('\n') && !well_quoted.is_match(written.trim_matches('\n')) {
                let problem =
                    "a quote is opened and never closed, which would swallow the rows after it";
                return Err((line, problem.into()));
            } else if width.is_some_and(|last| last >= header.len()) {
                let delimiter = char::from(delimiter);
                let problem = format!(
                    "more cells than headings; put a cell that has {delimiter:?} in quotes"
                );
                return Err((line, problem));
            } else if width.is_some() && record != header {
                records.push((line, record.clone()));
            }
        }
        return Ok(Some(Table { header, records }));
    }
    Ok(None)
}

/// A record in which each quoted cell ends at its closing quote. The reader takes any other without a word.
fn well_quoted(delimiter: u8) -> Regex {
    let between = format!(r"\x{delimiter:02x}");
    let cell = format!(r#"(?:"(?:[^"]|"")*" *|[^"{between}\n][^{between}\n]*|)"#);
    Regex::new(&format!("^{cell}(?:{between}{cell})*$")).expect("the pattern is valid")
}

pub fn parse<const N: usize>(text: &str, columns: [Column; N]) -> Result<Vec<Row<N>>, Flaw> {
    let is_header = |record: &StringRecord| {
        columns[..2]
            .iter()
            .all(|column| position(record, column).is_some())
    };
    let Table { header, records } = find(text, is_header)?.ok_or_else(|| {
        let [first, second] = [columns[0][0], columns[1][0]];
        (
            1,
            format!("no row has the headings `{first}` and `{second}`"),
        )
    })?;
    let positions = columns.map(|column| position(&header, column));
    let mut rows = Vec::new();
    for (line, record) in records {
        let cells = positions.map(|at| cell(&record, at).to_owned());
        if cells[1].contains('\n') || cells[0].contains('\n') && cells[1].is_empty() {
            return Err((
                line,
                "a cell runs over several lines; is a closing quote missing?".into(),
            ));
        } else if cells[..2].iter().any(|cell| !cell.is_empty()) {
            rows.push(Row { line, cells });
        }
    }
    Ok(rows)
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

    #[test]
    fn an_open_quote_in_any_column_loses_nobody() {
        let roster = |remarks: [&str; 2]| {
            let [first, second] = remarks;
            format!("name,repository,remark\na,/r/a,{first}\nb,/r/b,{second}\nc,/r/c,\n")
        };
        for remarks in [
            ["\"late", ""],
            ["\"late", "\"ill"],
            ["\"late", "\"ill, too\""],
        ] {
            assert_eq!(parse(&roster(remarks), COLUMNS).unwrap_err().0, 2);
        }
        assert_eq!(
            cells(&roster(["\"two\n\"\"lines\"\"\"", "5\" disk"])).len(),
            3
        );
    }

    #[test]
    fn numbers_have_either_decimal_mark() {
        for (written, meant) in [
            ("7,50", 7.5),
            ("1,000.00", 1e3),
            ("1.000,00", 1e3),
            ("+2", 2.0),
            ("−.5", -0.5),
        ] {
            assert_eq!(number(written), Some(meant), "{written}");
        }
        for written in ["", "-", "EX", "NaN", "inf", "1.2.3", "10%", "1/2"] {
            assert_eq!(number(written), None, "{written}");
        }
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
