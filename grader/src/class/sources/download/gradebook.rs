//! `gradebook:`, Canvas's exported gradebook or Moodle's grading worksheet.

use std::collections::HashMap;
use std::path::Path;

use csv::StringRecord;

use super::Platform;
use crate::class::sources::table::{self, Flaw, Table, cell, heading, number, position};
use crate::support::error::Result;
use crate::support::text;

/// Canvas's importer takes a column for one of its own totals if the title has one of these.
const TOTALS: [&str; 6] = [
    "Current Score",
    "Current Points",
    "Current Grade",
    "Final Score",
    "Final Points",
    "Final Grade",
];

pub struct Gradebook {
    pub platform: Platform,
    /// The columns that the importer needs. The grade's is the last.
    pub headings: Vec<String>,
    /// Or why scores cannot be scaled to one.
    pub maximum: Result<f64, &'static str>,
    pub rows: Vec<Row>,
    pub notes: Vec<String>,
    by_id: HashMap<String, usize>,
}

#[derive(Default)]
pub struct Row {
    pub id: String,
    pub name: String,
    /// Under all of the headings but the last.
    pub cells: Vec<String>,
    /// The grade that the platform has already.
    pub grade: Option<f64>,
    /// Why no grade must be uploaded.
    pub closed: Option<&'static str>,
    pub is_test_student: bool,
    /// Moodle's word for a participant, which stands for the name under anonymous marking.
    pub word: String,
    /// The cells that may name their group.
    pub groups: Vec<String>,
    pub is_in_group: bool,
}

impl Gradebook {
    /// Without a `column`, Canvas's is the only one, or the one named like the `assignment`.
    pub fn read(path: &Path, column: Option<&str>, assignment: &str) -> Result<Self> {
        table::read_with(path, |text| Self::parse(text, column, assignment))
    }

    fn parse(text: &str, column: Option<&str>, assignment: &str) -> Result<Self, Flaw> {
        let has = |header: &StringRecord, column| position(header, column).is_some();
        let is_canvass = |it: &StringRecord| has(it, &["id"]) && has(it, &["student", "lastname"]);
        let is_moodles = |it: &StringRecord| has(it, &["identifier"]) && has(it, &["grade"]);
        // In any language, the worksheet has two headings with brackets.
        let is_translated =
            |it: &StringRecord| it.iter().filter(|it| has_brackets(it)).count() >= 2;
        if let Some(table) = table::find(text, is_canvass)? {
            canvas(&table, column, assignment)
        } else if let Some(table) = table::find(text, is_moodles)? {
            moodle(&table, Columns::by_heading(&table.header)?)
        } else {
            let table = table::find(text, is_translated)?;
            match table.as_ref().and_then(|table| Some((table, Columns::by_place(table)?))) {
                Some((table, columns)) => moodle(table, columns),
                None => Err((
                    1,
                    "this is neither Canvas's exported gradebook, with the headings `Student` and `ID`, nor Moodle's grading \
                     worksheet, with `Identifier` and `Grade`"
                        .into(),
                )),
            }
        }
    }

    /// The heading of the grades.
    pub fn column(&self) -> &str {
        self.headings.last().map_or("", String::as_str)
    }

    pub fn row(&self, id: &str) -> Option<&Row> {
        self.by_id.get(id).map(|at| &self.rows[*at])
    }

    fn new(platform: Platform, headings: Vec<String>, maximum: Result<f64, &'static str>) -> Self {
        Self {
            platform,
            headings,
            maximum,
            rows: Vec::new(),
            notes: Vec::new(),
            by_id: HashMap::new(),
        }
    }

    fn add(&mut self, line: u64, row: Row) -> Result<(), Flaw> {
        match self.row(&row.id) {
            Some(same) if same.name == row.name && same.closed == row.closed => {}
            Some(_) => return Err((line, format!("an earlier row has the id {} too", row.id))),
            None => {
                self.by_id.insert(row.id.clone(), self.rows.len());
                self.rows.push(row);
            }
        }
        Ok(())
    }
}

fn has_brackets(heading: &str) -> bool {
    heading.contains(['(', '（'])
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `Lab 1` of `Lab 1 (5501)`.
fn title(heading: &str) -> Option<&str> {
    let (title, id) = heading.strip_suffix(')')?.rsplit_once('(')?;
    is_digits(id).then_some(title.trim())
}

fn canvas_column(
    header: &StringRecord,
    column: Option<&str>,
    assignment: &str,
) -> Result<usize, Flaw> {
    let all: Vec<usize> = (0..header.len())
        .filter(|at| title(&header[*at]).is_some())
        .collect();
    let wanted = column.unwrap_or(assignment).trim();
    let matching = |is_same: &dyn Fn(&str) -> bool| {
        let is_named =
            |at: &usize| is_same(&header[*at]) || title(&header[*at]).is_some_and(is_same);
        Some(all.iter().copied().filter(is_named).collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
    };
    let found =
        matching(&|it| it == wanted).or_else(|| matching(&|it| heading(it) == heading(wanted)));
    let listed = |columns: &[usize]| {
        Vec::from_iter(columns.iter().map(|at| format!("`{}`", &header[*at]))).join(", ")
    };
    match (found.as_deref(), &all[..]) {
        (Some([at]), _) => Ok(*at),
        (None, [at]) if column.is_none() => Ok(*at),
        (Some(several), _) => Err(format!("several columns are named `{wanted}`; set `column` to one of {}", listed(several))),
        (None, []) => Err("no column is an assignment's, such as `Lab 1 (5501)`; publish the assignment, and export again".into()),
        (None, _) => Err(format!("no column is named `{wanted}`; set `column` to one of {}", listed(&all))),
    }
    .map_err(|problem| (1, problem))
}

fn canvas(
    Table { header, records }: &Table,
    column: Option<&str>,
    assignment: &str,
) -> Result<Gradebook, Flaw> {
    // The importer wants these very words, in this order.
    const IDENTITY: [&str; 9] = [
        "Student",
        "LastName",
        "FirstName",
        "ID",
        "SIS User ID",
        "SIS Login ID",
        "Integration ID",
        "Root Account",
        "Section",
    ];
    let at = |name: &str| header.iter().position(|it| heading(it) == heading(name));
    let identity: Vec<(&str, Option<usize>)> = (IDENTITY.into_iter().map(|name| (name, at(name))))
        .filter(|(name, at)| at.is_some() || ["SIS Login ID", "Section"].contains(name))
        .collect();
    let names = [at("Student"), at("LastName"), at("FirstName")];
    let (id, grade) = (at("ID"), canvas_column(header, column, assignment)?);

    // The only row with a number and no id is `Points Possible`, in the teacher's language.
    let special = records
        .iter()
        .filter(|(_, record)| cell(record, id).is_empty());
    let maximum = special
        .filter_map(|(_, record)| number(record.get(grade)?))
        .next();
    let maximum = maximum
        .filter(|it| *it > 0.0)
        .ok_or("the gradebook has no `Points Possible` above 0 for it");
    let headings = identity
        .iter()
        .map(|(name, _)| *name)
        .chain([&header[grade]]);
    let mut gradebook = Gradebook::new(
        Platform::Canvas,
        headings.map(Into::into).collect(),
        maximum,
    );
    if let Some(total) = TOTALS.iter().find(|total| header[grade].contains(*total)) {
        gradebook.notes.push(format!(
            "Canvas skips the whole column `{}` without a word, because its title has `{total}`; rename the assignment there, \
             and export again",
            &header[grade]
        ));
    }
    for (line, record) in records
        .iter()
        .filter(|(_, record)| !cell(record, id).is_empty())
    {
        if !is_digits(cell(record, id)) {
            return Err((
                *line,
                format!(
                    "the ID `{}` is not a whole number; export the gradebook again",
                    cell(record, id)
                ),
            ));
        }
        let text = |at: Option<usize>| {
            let guarded = cell(record, at)
                .strip_prefix("=\"")
                .and_then(|it| it.strip_suffix('"'));
            guarded.unwrap_or(cell(record, at)).to_owned()
        };
        let name =
            Vec::from_iter(names.into_iter().map(text).filter(|it| !it.is_empty())).join(", ");
        let row = Row {
            id: text(id),
            is_test_student: name == "Student, Test",
            name,
            cells: identity.iter().map(|(_, at)| text(*at)).collect(),
            grade: number(cell(record, Some(grade))),
            closed: match &*cell(record, Some(grade)).to_uppercase() {
                "EX" => Some("is excused"),
                "N/A" => Some("has N/A in the gradebook, so Canvas would take no grade"),
                _ => None,
            },
            ..Row::default()
        };
        gradebook.add(*line, row)?;
    }
    Ok(gradebook)
}

/// Where things are in Moodle's worksheet.
#[derive(Default)]
struct Columns {
    identifier: usize,
    name: Option<usize>,
    grade: usize,
    maximum: Option<usize>,
    modified: usize,
    status: Option<usize>,
    can_change: Option<usize>,
    group: Option<usize>,
    /// Those that may be the group's, where no heading tells.
    maybe_group: Vec<usize>,
}

impl Columns {
    fn by_heading(header: &StringRecord) -> Result<Self, Flaw> {
        let at = |column| position(header, column);
        let missing = "the column `Last modified (grade)` is missing, and Moodle needs it; download the worksheet again";
        Ok(Self {
            identifier: at(&["identifier"]).unwrap_or_default(),
            name: at(&["full_name"]),
            grade: at(&["grade"]).unwrap_or_default(),
            maximum: at(&["maximum_grade"]),
            modified: at(&["last_modified_grade"]).ok_or((1, missing.into()))?,
            status: at(&["status"]),
            can_change: at(&["grade_can_be_changed"]),
            group: at(&["group"]),
            maybe_group: Vec::new(),
        })
    }

    /// For a worksheet in another language. The grade stands before the maximum, which is the same in every row.
    fn by_place(Table { header, records }: &Table) -> Option<Self> {
        let (_, first) = records.first()?;
        participant(&first[0])?;
        let mut dates = (0..header.len())
            .rev()
            .filter(|at| has_brackets(&header[*at]));
        let (modified, submitted) = (dates.next()?, dates.next()?);
        let is_maximum = |at: &usize| {
            let text = cell(first, Some(*at));
            number(text).is_some() && records.iter().all(|(_, it)| cell(it, Some(*at)) == text)
        };
        let maximum = (3..submitted).rfind(is_maximum)?;
        let grade = maximum - 1;
        Some(Self {
            // Under anonymous marking, the status comes second and the grade third.
            name: (grade > 2).then_some(1),
            grade,
            maximum: Some(maximum),
            modified,
            maybe_group: (grade.saturating_sub(2).max(2)..grade).collect(),
            ..Self::default()
        })
    }
}

/// The word and the number of `Participant 12`.
fn participant(identifier: &str) -> Option<(&str, &str)> {
    let word = identifier.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((word.trim(), &identifier[word.len()..]))
        .filter(|(word, id)| !word.is_empty() && !id.is_empty())
}

fn moodle(Table { header, records }: &Table, columns: Columns) -> Result<Gradebook, Flaw> {
    let kept: Vec<usize> = [
        Some(columns.identifier),
        columns.name,
        Some(columns.modified),
    ]
    .into_iter()
    .flatten()
    .collect();
    let headings = kept
        .iter()
        .chain([&columns.grade])
        .map(|at| header[*at].into());
    let maximum = records
        .iter()
        .find_map(|(_, record)| number(cell(record, columns.maximum)));
    let maximum = maximum
        .filter(|it| *it > 0.0)
        .ok_or("the worksheet has no `Maximum grade`, as when it is graded on a scale");
    let mut gradebook = Gradebook::new(Platform::Moodle, headings.collect(), maximum);
    let mut drafts = Vec::new();
    for (line, record) in records {
        let identifier = cell(record, Some(columns.identifier));
        let Some((word, id)) = participant(identifier) else {
            if cell(record, Some(columns.modified)).is_empty() {
                // A total or a remark below the table.
                continue;
            }
            return Err((
                *line,
                format!("`{identifier}` is not an identifier such as `Participant 12`"),
            ));
        };
        let name = Some(cell(record, columns.name))
            .filter(|it| !it.is_empty())
            .unwrap_or(identifier);
        if cell(record, columns.status).starts_with("Draft") {
            drafts.push(name);
        }
        let groups = columns
            .group
            .iter()
            .chain(&columns.maybe_group)
            .map(|at| cell(record, Some(*at)));
        let row = Row {
            id: id.into(),
            name: name.into(),
            cells: kept
                .iter()
                .map(|at| cell(record, Some(*at)).into())
                .collect(),
            grade: number(cell(record, Some(columns.grade))),
            closed: (cell(record, columns.can_change).eq_ignore_ascii_case("no"))
                .then_some("has a locked grade, which Moodle would skip"),
            word: word.into(),
            groups: groups.filter(|it| !it.is_empty()).map(Into::into).collect(),
            is_in_group: columns.group.is_some(),
            is_test_student: false,
        };
        gradebook.add(*line, row)?;
    }
    if !drafts.is_empty() {
        gradebook.notes.push(format!(
            "Drafts are graded like any submission: {}",
            text::list(&drafts)
        ));
    }
    Ok(gradebook)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str, column: Option<&str>) -> Gradebook {
        Gradebook::parse(text, column, "hw").unwrap_or_else(|flaw| panic!("{flaw:?}"))
    }

    #[test]
    fn canvass_settings_change_nothing() {
        let text = "LastName;FirstName;ID;SIS Login ID;Integration ID;Section;Notes;Lab 1 (7);Lab 10 (8);Final Score\n\
                    ;;;;;;;Manual Posting;;\n    Points Possible;;;;;;;1.000,00;5,00;(schreibgeschützt)\n\
                    \"=\"\"=Doe\"\"\";Jane;4711;jd;i1;A;x;EX;7,50;80,00\n";
        let gradebook = parsed(text, Some("lab 1"));
        assert_eq!(
            gradebook.headings.join(","),
            "LastName,FirstName,ID,SIS Login ID,Integration ID,Section,Lab 1 (7)"
        );
        assert_eq!(gradebook.maximum, Ok(1000.0));
        let row = gradebook.row("4711").unwrap();
        assert_eq!((&*row.name, row.closed), ("=Doe, Jane", Some("is excused")));
    }

    #[test]
    fn a_column_is_never_guessed() {
        let text = "Student,ID,Section,Lab (7),Lab (8)\n";
        for column in [None, Some("Lab"), Some("La")] {
            let (_, problem) = Gradebook::parse(text, column, "hw").err().unwrap();
            assert!(problem.ends_with("`Lab (7)`, `Lab (8)`"), "{problem}");
        }
        assert_eq!(
            parsed(text, Some("Lab (8)")).headings.last().unwrap(),
            "Lab (8)"
        );
    }

    #[test]
    fn a_worksheet_may_be_in_another_language() {
        let text = "ID,Vollständiger Name,Status,Gruppe,Bewertung,Bestwertung,Bewertung kann geändert werden,\
                    Zuletzt geändert (Abgabe),Zuletzt geändert (Bewertung),Feedback als Kommentar\n\
                    Teilnehmer/in12,Zoë Roe,Abgegeben,Team 3,\"20,00\",\"20,00\",Ja,-,-,gut\n";
        let gradebook = parsed(text, None);
        assert_eq!(
            gradebook.headings.join(","),
            "ID,Vollständiger Name,Zuletzt geändert (Bewertung),Bewertung"
        );
        assert_eq!(gradebook.maximum, Ok(20.0));
        assert!(
            gradebook
                .row("12")
                .unwrap()
                .groups
                .contains(&"Team 3".into())
        );
    }
}
