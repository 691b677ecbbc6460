//! `adjustments:`, staff's changes to single students' scores.

use std::collections::HashMap;
use std::path::Path;

use csv::StringRecord;
use serde::{Deserialize, Serialize};

use super::sources::Listing;
use super::sources::table::{self, Column, Flaw, Table, cell, position};
use crate::support::error::Result;
use crate::support::text;
use crate::support::yaml::likely_key;

const ID: Column = &["id", "student_id", "sid", "identifier"];
const CHANGES: [Column; 3] = [&["points"], &["score"], &["comment", "comments"]];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Adjustment {
    /// Added to the score.
    pub points: f64,
    /// Replaces what the tests gave.
    pub score: Option<f64>,
    pub comments: Vec<String>,
}

impl Adjustment {
    pub fn apply(&self, earned: Option<f64>) -> Option<f64> {
        Some((self.score.or(earned)? + self.points).max(0.0))
    }

    /// For the student and for staff.
    pub fn sentences(&self) -> Vec<String> {
        let set = self
            .score
            .map(|score| format!("Staff set the score to {}.", text::points(score)));
        let changed = (self.points != 0.0).then(|| {
            let verb = if self.points > 0.0 {
                "added"
            } else {
                "took off"
            };
            let unit = if self.points.abs() == 1.0 {
                "point"
            } else {
                "points"
            };
            format!("Staff {verb} {} {unit}.", text::points(self.points.abs()))
        });
        let comments = self
            .comments
            .iter()
            .map(|comment| format!("Comment from staff: {}", text::visible(comment)));
        set.into_iter().chain(changed).chain(comments).collect()
    }
}

/// By the student's place in the listing.
pub fn read(path: &Path, listing: &Listing) -> Result<HashMap<usize, Adjustment>> {
    table::read_with(path, |text| parse(text, listing))
}

fn parse(text: &str, listing: &Listing) -> Result<HashMap<usize, Adjustment>, Flaw> {
    let mut adjustments: HashMap<usize, Adjustment> = HashMap::new();
    if text.trim().is_empty() {
        return Ok(adjustments);
    }
    let is_header = |record: &StringRecord| {
        position(record, ID).is_some()
            && CHANGES
                .iter()
                .any(|column| position(record, column).is_some())
    };
    let no_header = "no row has the heading `id` and one of `points`, `score` and `comment`";
    let Table { header, records } = table::find(text, is_header)?.ok_or((1, no_header.into()))?;
    let absent: Vec<&str> = CHANGES
        .iter()
        .filter(|it| position(&header, it).is_none())
        .map(|it| it[0])
        .collect();
    if let Some((written, meant)) = header
        .iter()
        .find_map(|it| Some((it, likely_key(it, &absent)?)))
    {
        return Err((
            1,
            format!("the column `{written}` would have no effect; did you mean `{meant}`?"),
        ));
    }
    if absent.starts_with(&["points", "score"]) {
        let known = [ID, CHANGES[2]].map(|column| position(&header, column));
        let has_numbers = |at: &usize| {
            let mut cells = records.iter().map(|(_, record)| cell(record, Some(*at)));
            !known.contains(&Some(*at)) && cells.any(|it| table::number(it).is_some())
        };
        if let Some(at) = (0..header.len()).find(has_numbers) {
            let written = &header[at];
            return Err((
                1,
                format!(
                    "the numbers in the column `{written}` would have no effect; call it `points` or `score`, or remove it"
                ),
            ));
        }
    }

    let finder = listing.finder();
    for (line, record) in records {
        let id = cell(&record, position(&header, ID));
        let [points, score, comment] =
            CHANGES.map(|column| cell(&record, position(&header, column)));
        if [points, score, comment].concat().is_empty() {
            continue;
        }
        let student = match finder.find(id) {
            Ok(Some(student)) => student,
            Ok(None) if id.is_empty() => return Err((line, "this row has no id".into())),
            Ok(None) => return Err((line, finder.nobody(id))),
            Err(several) => return Err((line, several)),
        };
        let adjustment = adjustments.entry(student).or_default();
        adjustment.points += number(points).map_err(|why| (line, why))?.unwrap_or(0.0);
        match (number(score).map_err(|why| (line, why))?, adjustment.score) {
            (Some(score), _) if score < 0.0 => {
                return Err((
                    line,
                    "a score cannot be negative; to take points off, use the column `points`"
                        .into(),
                ));
            }
            (Some(new), Some(old)) if new != old => {
                return Err((line, format!("an earlier row gives {id} another score")));
            }
            (new, old) => adjustment.score = new.or(old),
        }
        adjustment
            .comments
            .extend((!comment.is_empty()).then(|| comment.into()));
    }
    Ok(adjustments)
}

fn number(cell: &str) -> Result<Option<f64>, String> {
    // A spreadsheet's user types an apostrophe to keep `+1` as it is.
    let cell = cell.trim_start_matches('\'');
    let may_be_thousands = cell.split_once(',').is_some_and(|(whole, rest)| {
        rest.len() == 3 && !rest.contains('.') && !whole.trim_matches(['+', '-', '0']).is_empty()
    });
    match table::number(cell) {
        _ if cell.is_empty() => Ok(None),
        Some(_) if may_be_thousands => Err(format!(
            "`{cell}` could be read in two ways; write it with a point, or without the comma"
        )),
        Some(number) if number.abs() < 1e9 => Ok(Some(number)),
        _ => Err(format!(
            "`{cell}` is not a number of points, such as 2 or -0.5"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::class::sources::{Origin, Student};

    fn parsed(text: &str) -> Result<HashMap<usize, Adjustment>, Flaw> {
        let student = |(name, id): (&str, &str)| Student {
            name: name.into(),
            id: id.into(),
            origin: Origin::Absent,
        };
        let students = [("Sam Lee", "007"), ("Sam Lee", "8"), ("ada", "")]
            .map(student)
            .into();
        parse(
            text,
            &Listing {
                students,
                ..Listing::default()
            },
        )
    }

    #[test]
    fn rows_add_up_and_no_score_falls_below_zero() {
        let read =
            parsed("Changes\nID;Points;Score;Comment\n007;-0,5;;a\n007;+2;;b\nada;-9;1;\n9;;;\n")
                .unwrap();
        assert_eq!(
            (read[&0].apply(Some(1.0)), read[&0].apply(None)),
            (Some(2.5), None)
        );
        assert_eq!(read[&0].comments, ["a", "b"]);
        assert_eq!(read[&2].apply(None), Some(0.0));
    }

    #[test]
    fn doubts_are_errors() {
        for (text, cause) in [
            ("id,points\n7,1\n", "did you mean 007"),
            ("id,points\nSam Lee,1\n", "007, 8"),
            ("id,points\n,1\n", "no id"),
            ("id,points\n8,ten\n", "`ten`"),
            ("id;points\n8;1,500\n", "two ways"),
            ("id,score\n8,1\n8,2\n", "another score"),
            ("id,pts,comment\n8,1,\n", "the column `pts`"),
            ("id,pionts,comment\n8,1,\n", "did you mean `points`"),
        ] {
            let (_, problem) = parsed(text).unwrap_err();
            assert!(problem.contains(cause), "{problem}");
        }
    }
}
